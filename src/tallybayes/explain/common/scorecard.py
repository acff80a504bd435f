"""What a model has learned as one table, with a row per feature, level and class."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Positions, Reals
from ...encoders.bin_names import LARGEST_IN_FULL
from ...inputs.cells import plain, plain_list
from ...inputs.value_types.times import TICKS_PER_SECOND
from .against_rest import log_odds_against_rest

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


def objects(values: Iterable[Any]) -> np.ndarray:
    return np.fromiter(values, dtype=object)


def joined(cards: Sequence[Card]) -> Card:
    """One after another. A card is blank in the columns that only others have."""
    if len(cards) == 1:
        return cards[0]

    def column(card: Card, name: str) -> np.ndarray:
        if name in card:
            return card[name]
        return np.full(len(card["class"]), None if name in TEXT_COLUMNS else np.nan)

    names = dict.fromkeys(name for card in cards for name in card)
    return {name: np.concatenate([column(card, name) for card in cards]) for name in names}


def with_plain_types(card: Card) -> Card:
    """The card with one type in each column, as Arrow, Polars and Parquet need."""
    texts = {name: as_text(card[name]) for name in TEXT_COLUMNS if name in card}
    return card | texts | {"class": _as_labels(card["class"])}


def as_text(values: np.ndarray) -> np.ndarray:
    """Polars takes an array of objects for text only if it starts with text, so None becomes ""."""
    if not len(values):
        return np.empty(0, dtype=str)
    return objects(map(_cell_text, values.tolist()))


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
    return as_text(classes)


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
