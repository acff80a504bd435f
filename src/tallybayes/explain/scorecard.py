"""What a model has learned as one table, with a row per feature, level and class."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Positions, Reals
from ..encoders.bin_names import LARGEST_IN_FULL
from ..encoders.bins import Bins
from ..encoders.levels import Levels
from ..encoders.numbers import EqualWidths
from ..families.likelihoods import (
    Likelihood,
    Linear,
    LinearInBits,
    LinearInWords,
    Lookup,
    Observed,
    Quadratic,
)
from ..inputs.cells import plain, plain_list
from ..inputs.value_types.times import TICKS_PER_SECOND
from .against_rest import log_odds_against_rest
from .counted_terms import CountedTerm

Card = dict[str, np.ndarray]
COLUMNS = (
    "feature", "level", "class", "count", "log_odds", "score", "prior",
    "low", "high", "rate", "mean", "variance",
)  # fmt: skip
TEXT_COLUMNS = "feature", "level", "given"


class Section(NamedTuple):
    """Some lines of a scorecard, each of which becomes a row per class."""

    # Each line's column of X.
    columns: Positions
    # By the card's column: a value per line, or lines by classes.
    cells: dict[str, np.ndarray]


def card_of(classes: np.ndarray, log_prior: Reals, places: np.ndarray, **cells: np.ndarray) -> Card:
    """`places` has each row's class. Columns that are not given are NaN."""
    cells |= {"class": classes[places], "prior": log_prior[places]}
    empty = {name: np.full(len(places), np.nan) for name in COLUMNS if name not in cells}
    return {name: (cells | empty)[name] for name in dict.fromkeys([*COLUMNS, *cells])}


def level_text(value: Any) -> str:
    value = plain(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_IN_FULL:
        # A missing cell turns a column of whole numbers into floats, with the same levels.
        value = int(value)
    # UTF-8 has no lone surrogates, which stand for bytes that were not text.
    return str(value).encode(errors="backslashreplace").decode()


def have_order(levels: list[Any]) -> bool:
    """Whether levels, as they are shown, have an order that means something.

    Words come sorted for want of one, unless their dtype has put them in another.
    """
    are_words = all(isinstance(level, str) for level in levels)
    return not are_words or levels != sorted(levels)


def with_plain_types(card: Card) -> Card:
    """The card with one type in each column, as Arrow, Polars and Parquet need."""
    texts = {name: _as_text(card[name]) for name in TEXT_COLUMNS if name in card}
    return card | texts | {"class": _as_labels(card["class"])}


def _as_text(values: np.ndarray) -> np.ndarray:
    """Polars takes an array of objects for text only if it starts with text, so None becomes ""."""
    if not len(values):
        return np.empty(0, dtype=str)
    return _objects(map(_cell_text, values.tolist()))


def _cell_text(value: Any) -> str:
    if type(value) is str and value.isascii():
        return value
    return "" if value is None else level_text(value)


def _as_labels(classes: np.ndarray) -> np.ndarray:
    """Labels keep their type if NumPy has one for it, and else become text."""
    if classes.dtype.kind in "mM" and np.datetime_data(classes.dtype)[0] not in TICKS_PER_SECOND:
        # Polars has no coarser unit than this for both moments and durations.
        return classes.astype(f"{classes.dtype.kind}8[ms]")
    if classes.dtype.kind not in "OT":
        return classes
    labels = plain_list(classes)
    if not any(isinstance(label, str) for label in labels):
        typed = np.array(labels)
        if typed.dtype.kind in "biuf" and typed.tolist() == labels:
            return typed
    return _as_text(classes)


def scorecard(
    sections: Iterable[Section], names: np.ndarray, classes: np.ndarray, log_prior: Reals
) -> Card:
    n_classes, nothing = len(classes), np.empty(0, dtype=object)
    sections = [Section(np.empty(0, np.intp), {"level": nothing}), *sections]
    columns = np.concatenate([section.columns for section in sections])
    order = np.argsort(columns, kind="stable")
    cells: Card = {}
    start = 0
    for own, given in sections:
        if "score" in given:
            given = given | {"log_odds": log_odds_against_rest(given["score"], log_prior)}
        for name, values in given.items():
            if name not in cells:
                blank = None if values.dtype == object else np.nan
                cells[name] = np.full((len(columns), n_classes), blank)
            cells[name][start : start + len(own)] = values if values.ndim == 2 else values[:, None]
        start += len(own)
    return card_of(
        classes,
        log_prior,
        np.tile(np.arange(n_classes), len(columns)),
        feature=names[columns[order]].repeat(n_classes),
        **{name: values[order].ravel() for name, values in cells.items()},
    )


def section_of(term: CountedTerm) -> Section:
    columns, cells = _section(term.likelihood, term.observed)
    if "score" in cells:
        cells["score"] = term.weight * cells["score"]
    return Section(columns, cells)


@functools.singledispatch
def _section(likelihood: Likelihood, observed: Observed) -> Section:
    raise NotImplementedError(type(likelihood))


def _objects(values: Iterable[Any]) -> np.ndarray:
    return np.fromiter(values, dtype=object)


def level_cells(levels: Levels) -> dict[str, np.ndarray]:
    """What to call each level, in the order of `ordered_slots`, and where a bin lies."""
    places = np.arange(len(levels.widths)).repeat(levels.widths)
    numbers = levels.live_slots() - levels.offsets[places]
    if isinstance(levels, Bins):
        high = levels.edges[levels.live_slots()]
        texts = _objects(
            map(levels.name, places.tolist(), numbers.tolist(), numbers.tolist(), strict=True)
        )
        return {"level": texts, "low": np.where(numbers, np.roll(high, 1), -np.inf), "high": high}
    cells = {"level": _objects(v for values in levels.level_values() for v in values.tolist())}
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
    texts = _objects(word for _, word, _ in words)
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
        columns.repeat(2), cells | {"level": np.tile(_objects([False, True]), len(columns))}
    )


@_section.register
def _of_quadratic(likelihood: Quadratic, observed: Observed) -> Section:
    cells = {
        "count": observed.weights.T,
        "mean": likelihood.means.T,
        "variance": likelihood.variances.T,
    }
    return Section(likelihood.encoder.columns, cells)
