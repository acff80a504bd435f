"""Write the term of all numbers jointly into a `Formula`."""

import numpy as np

from ..arrays import Reals
from ..kernels.joint.ellipsoids import REACH
from ..model.tally import Tally
from ..parts.joint.part import JointPart
from ..parts.joint.shapes import FREEDOMS
from ..parts.joint.term import JointTerm
from .formula import Density, Formula, Projection
from .readings import domain_of, held_by
from .terms import add_term

# A smaller number is rounding error. Without those, no product underflows.
NEGLIGIBLE = 1e-25


@add_term.register
def _add_joint(term: JointTerm, part: JointPart, tally: Tally, formula: Formula) -> None:
    directions, shapes = term.directions, term.shapes
    encoder, lows, highs = directions.encoder, directions.lows, directions.highs
    formula.holds |= held_by(encoder)
    formula.domains |= dict.fromkeys(encoder.columns.tolist(), domain_of(encoder.decoder))
    all_roots = None, _without_noise(shapes.covariance_roots)
    densities = [
        Density(weight, freedom, _without_noise(shapes.means), roots)
        for weight, freedom, roots in zip(term.weights, FREEDOMS, all_roots, strict=True)
        if weight
    ]
    if densities:
        axes = _without_noise(directions.axes, 1 / (highs - lows)[:, None])
        arrays = lows, highs, directions.centres, axes, _without_noise(directions.gap_blurs)
        formula.projection = Projection(encoder.columns, *arrays, REACH, densities)


def _without_noise(values: Reals, units: Reals | float = 1.0) -> Reals:
    return np.where(np.abs(values) > NEGLIGIBLE * units, values, 0.0)
