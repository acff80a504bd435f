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
    means, roots = _without_noise(shapes.means), shapes.covariance_roots
    heights = _without_noise(np.log(np.linalg.diagonal(roots))), shapes.log_shares
    both = (
        Density(term.weights[0], FREEDOMS[0], means[-1:], None, *heights),
        Density(term.weights[1], FREEDOMS[1], means, _without_noise(roots), *heights),
    )
    if densities := [density for density in both if density.weight]:
        axes = _without_noise(directions.axes, 1 / (highs - lows)[:, None])
        blurs, prototypes = map(_without_noise, (directions.gap_blurs, directions.prototypes))
        arrays = lows, highs, directions.centres, axes, blurs, prototypes
        formula.projection = Projection(encoder.columns, *arrays, REACH, densities)


def _without_noise(values: Reals, units: Reals | float = 1.0) -> Reals:
    return np.where(np.abs(values) > NEGLIGIBLE * units, values, 0.0)
