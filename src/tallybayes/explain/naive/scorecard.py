"""The scorecard's lines for each type of likelihood."""

import functools
import itertools

import numpy as np

from ...encoders.bins import Bins
from ...encoders.levels import Levels
from ...encoders.numbers import EqualWidths
from ...families.likelihoods import (
    Likelihood,
    Linear,
    LinearInBits,
    LinearInWords,
    Lookup,
    Observed,
    Quadratic,
)
from ..common.scorecard import Section, objects
from .counted import CountedLikelihood


def section_of(counted: CountedLikelihood) -> Section:
    columns, cells = _section(counted.likelihood, counted.observed)
    if "score" in cells:
        cells["score"] = counted.weight * cells["score"]
    return Section(columns, cells)


@functools.singledispatch
def _section(likelihood: Likelihood, observed: Observed) -> Section:
    raise NotImplementedError(type(likelihood))


def level_cells(levels: Levels) -> dict[str, np.ndarray]:
    """What to call each level, in the order of `ordered_slots`, and where a bin lies."""
    places = np.arange(len(levels.widths)).repeat(levels.widths)
    numbers = levels.live_slots() - levels.offsets[places]
    if isinstance(levels, Bins):
        high = levels.edges[levels.live_slots()]
        texts = objects(
            map(levels.name, places.tolist(), numbers.tolist(), numbers.tolist(), strict=True)
        )
        return {"level": texts, "low": np.where(numbers, np.roll(high, 1), -np.inf), "high": high}
    cells = {"level": objects(v for values in levels.level_values() for v in values.tolist())}
    if isinstance(levels, EqualWidths):
        low, high = levels.ends[:, levels.columns[places]]
        width = (high - low) / levels.n_levels
        cells["low"] = np.where(numbers, low + numbers * width, -np.inf)
        cells["high"] = np.where(numbers + 1 < levels.n_levels, low + (numbers + 1) * width, np.inf)
    return cells


@_section.register
def _of_lookup(likelihood: Lookup, observed: Observed) -> Section:
    levels, slots = likelihood.encoder, likelihood.encoder.ordered_slots()
    cells = {"count": observed.weights.T[slots], "score": likelihood.log_probs().T[slots]}
    return Section(levels.columns.repeat(levels.widths), level_cells(levels) | cells)


@_section.register
def _of_linear(likelihood: Linear, observed: Observed) -> Section:
    """The score is that of one count."""
    slopes, rates = likelihood.log_probs().T, likelihood.rates().T
    cells = {"count": np.asarray(observed.sums).T, "score": slopes, "rate": rates}
    return Section(likelihood.encoder.columns, cells)


@_section.register
def _of_words(likelihood: LinearInWords, observed: Observed) -> Section:
    # Slots are in the order in which words came, which batches would change.
    words = sorted(
        zip(likelihood.encoder.read_columns.tolist(), likelihood.encoder.words(), itertools.count())
    )
    slots = np.array([slot for _, _, slot in words], np.intp)
    cells = {name: values[slots] for name, values in _of_linear(likelihood, observed).cells.items()}
    texts = objects(word for _, word, _ in words)
    return Section(likelihood.encoder.read_columns[slots], cells | {"level": texts})


@_section.register
def _of_bits(likelihood: LinearInBits, observed: Observed) -> Section:
    ones, columns = np.asarray(observed.sums), likelihood.encoder.columns
    by_level = {
        "count": np.stack([observed.weights - ones, ones], axis=2),
        "score": likelihood.log_probs(),
    }
    cells = {name: values.reshape(len(ones), -1).T for name, values in by_level.items()}
    return Section(
        columns.repeat(2), cells | {"level": np.tile(objects([False, True]), len(columns))}
    )


@_section.register
def _of_quadratic(likelihood: Quadratic, observed: Observed) -> Section:
    cells = {
        "count": observed.weights.T,
        "mean": likelihood.means.T,
        "variance": likelihood.variances.T,
    }
    return Section(likelihood.encoder.columns, cells)
