"""A model as plain arrays: all that the writers of ONNX and of SQL know of it.

The last axis of every array of scores has a lane per class. With alpha=0 it has a second lane per
class, after those, which counts the factors of zero. Weights are multiplied in.
"""

import math
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs.base import Names, describe_column
from ..inputs.cells import as_levels, plain_list

# What a column holds, if not a unit of time. Integers are those that float64 would confuse.
NUMBERS, INTEGERS, TEXT = "numbers", "integers", "text"
# As in the scoring kernels: how far rounding may part equal scores, relative to their size.
TIE = 2.0**-44
# Likewise, the ratio by which it may part equal counts of zeros.
ZEROS_TIE = 1 + 1e-12


class Domain(NamedTuple):
    """The numbers that the model scores. It refuses a row with any other."""

    low: float
    high: float
    is_whole: bool
    may_be_missing: bool


class Cuts(NamedTuple):
    """A number's level is how many of the rising `marks` it exceeds."""

    marks: Reals


class Matches(NamedTuple):
    """A value's level is its place among the sorted `marks`, or their count if it is unseen."""

    marks: np.ndarray


def missing_level(rule: Cuts | Matches) -> int:
    """The last level under either rule."""
    return len(rule.marks) + 1


class Key(NamedTuple):
    """Numbers a cell by its level or, if there are groups, by groups[its level]."""

    column: int
    groups: tuple[int, ...] | None = None


class Table(NamedTuple):
    """A row adds scores[pages[the keys of its parents], its own key].

    `pages` has an axis per parent. Contexts whose scores are all equal share a page.
    """

    key: Key
    scores: Reals
    parents: tuple[Key, ...] = ()
    pages: Positions = np.zeros((), dtype=np.intp)

    @property
    def cells(self) -> Reals:
        return self.scores.reshape(-1, self.scores.shape[2])

    @property
    def first_cells(self) -> Positions:
        """Where the page of each context starts."""
        return self.pages.ravel() * self.scores.shape[1]

    @property
    def strides(self) -> list[int]:
        """A context is the sum of these times the parents' keys."""
        return [math.prod(self.pages.shape[k + 1 :]) for k in range(len(self.parents))]


class Lines(NamedTuple):
    """A cell that is not missing adds x * slope + constant. A threshold first makes x a bit."""

    columns: Positions
    slopes: Reals
    constants: Reals
    threshold: float | None


class Curves(NamedTuple):
    """A cell that is not missing adds height - ((x - centre) * scale)**2."""

    columns: Positions
    centres: Reals
    scales: Reals
    heights: Reals


class Density(NamedTuple):
    """With clarities q and r = point - means[region, c], a row adds to class c `weight` times

    -(freedom + sum(q)) / 2 * log(1 + q @ ((q * r) @ roots[region, c])**2 / freedom)
        + q @ log_diagonals[region, c] + log_shares[region, c]

    A density without roots has one region, q @ r**2 in the first line, and no second line.
    """

    weight: float
    freedom: float
    means: Reals
    roots: Reals | None
    log_diagonals: Reals
    log_shares: Reals


class Projection(NamedTuple):
    """A cell is a gap unless it is within its bounds, and then counts as its centre.

    point = clip((x - centres) @ axes, -reach, reach)
    clarities = 1 - minimum(is_gap @ gap_blurs, 1)
    region = the nearest prototype, or the number after the last one's for a row with a gap
    """

    columns: Positions
    lows: Reals
    highs: Reals
    centres: Reals
    axes: Reals
    gap_blurs: Reals
    prototypes: Reals
    reach: float
    densities: list[Density]

    @property
    def half_squares(self) -> Reals:
        """The nearest prototype has the largest product with the point, less this."""
        return np.square(self.prototypes).sum(axis=1) / 2


@dataclass
class Formula:
    """scores = prior + all tables, lines, curves and densities. Columns are positions in X."""

    labels: np.ndarray
    log_prior: Reals
    n_columns: int
    names: Names
    # Every column but the ignored ones. Those without a domain or levels are never read.
    holds: dict[int, str]
    domains: dict[int, Domain] = field(default_factory=dict)
    levels: dict[int, Cuts | Matches] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    lines: list[Lines] = field(default_factory=list)
    curves: list[Curves] = field(default_factory=list)
    projection: Projection | None = None
    # Whether scores have the second lanes.
    counts_zeros: bool = False
    # The size of the constants that scores are made of, which decides what is a tie.
    magnitude: float = 1.0

    def __post_init__(self) -> None:
        if self.names:
            self.names = _names_as_text(self.names)

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    @property
    def is_possible(self) -> Mask:
        return self.log_prior > -np.inf

    @property
    def read_columns(self) -> list[int]:
        return sorted(self.domains.keys() | self.levels.keys())

    @property
    def keys(self) -> list[Key]:
        return list(dict.fromkeys(key for t in self.tables for key in (t.key, *t.parents)))

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x{column}"

    def describe(self, column: int) -> str:
        return describe_column(self.names, column)

    def add_table(self, table: Table) -> None:
        """Only differences between classes matter, so the first class needs no numbers."""
        scores = table.scores.copy()
        self.magnitude += np.abs(scores[..., : self.n_classes]).max()
        scores[..., : self.n_classes] -= table.scores[..., [self.is_possible.argmax()]]
        self.tables.append(table._replace(scores=scores))

    def lanes(self, scores: Reals, zeros: Any = 0.0) -> Reals:
        if not self.counts_zeros:
            return scores
        return np.concatenate([scores, np.broadcast_to(zeros, scores.shape)], axis=-1)


def _names_as_text(names: tuple[Any, ...]) -> tuple[str, ...]:
    """A number or a tuple as pandas writes it to a database or a file."""
    by_text: dict[str, Any] = {}
    for name in names:
        if str(name) in by_text:
            raise ValueError(
                f"Cannot export the columns {by_text[str(name)]!r} and {name!r}: as text, their "
                "names are the same. Rename one."
            )
        by_text[str(name)] = name
    return tuple(by_text)


def require_unicode(text: str, what: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(
            f"Cannot export {what}: {text!r:.200} is not valid UTF-8. Decode it before fitting."
        ) from None
    return text


def refuse_raw_text(what: str, remedy: str) -> NoReturn:
    raise ValueError(
        f"Cannot export {what}: it reads raw text, and neither ONNX nor SQL can cut that into the "
        f"same words. {remedy}"
    )


def labels_of(classes: np.ndarray) -> np.ndarray:
    """As booleans, integers or floats if they are such, and otherwise as text."""
    values = as_levels([v.value if isinstance(v, Enum) else v for v in plain_list(classes)])
    if set(map(type, values)) <= {bool, int, float}:
        numbers = np.array(values)
        if numbers.dtype.kind in "bif" and numbers.tolist() == values:
            return numbers
    return np.array([require_unicode(str(value), "a label") for value in values], dtype=object)


def refuse_text_column(column: str) -> NoReturn:
    refuse_raw_text(column, "Fit with the kind 'ignore' or 'categorical' for it.")
