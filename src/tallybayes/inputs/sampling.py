"""Draw samples of rows, the same on every run, and say how many rows some weights amount to."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..kernels.counting.grouping import class_weights
from ..threads import plan
from .rows import Rows

# A weighted row is one row, unless it has more than this share of all weight. Then it is several,
# as the lines of a short table of frequencies are.
HEAVIEST_SHARE = 0.01
# Rows side by side often belong together, so they are drawn in stretches of this many.
STRETCH_ROWS = 128
STEP_ROWS = 512 * STRETCH_ROWS


def new_generator() -> np.random.Generator:
    # With a seed that people use too, a draw would follow the very numbers that made their data.
    return np.random.default_rng(list(b"tallybayes"))


class Sample(NamedTuple):
    """The rows from which parts learn how to read all of them."""

    rows: Rows
    # Those that were drawn: their positions, they themselves, and how many rows each stands for.
    chosen: Positions
    drawn: Rows
    stand_for: Reals
    # The weight of one row.
    row_weight: float
    # The columns of each kind, and which columns owe their kind to their values.
    kinds: Mapping[str, Positions]
    is_inferred: Mask

    @property
    def sizes(self) -> Reals:
        """Each drawn row's weight, in rows of the mean weight."""
        weights = self.drawn.weights
        return np.ones(len(self.chosen)) if weights is None else weights / self.row_weight

    @property
    def n_rows(self) -> float:
        """How many it stands for."""
        return float((self.sizes * self.stand_for).sum())


def heaviest_row(total_weight: float) -> float:
    """The most that one row weighs. It is never under 1, the weight of a row without weights."""
    return max(HEAVIEST_SHARE * total_weight, 1.0)


def rows_in(weights: Reals, stand_for: Reals) -> Reals:
    """How many rows each drawn one is: 1, unless it is very heavy."""
    return np.maximum(weights / heaviest_row(float((weights * stand_for).sum())), 1)


def row_weight(weights: Reals | None, stand_for: Reals) -> float:
    """The mean weight of a row, from drawn ones."""
    if weights is None:
        return 1.0
    return float((weights * stand_for).sum() / (rows_in(weights, stand_for) * stand_for).sum())


def draw(codes: Codes, weights: Reals | None, n_wanted: int) -> tuple[Positions, Reals]:
    """About so many of the rows that have weight, and how many rows each of them stands for."""
    if _n_weighty(codes, weights) <= n_wanted:
        return _all_weighty(codes, weights)
    generator, rows, stand_for = new_generator(), [], []
    for start, chances in _chances(codes, weights, n_wanted):
        drawn = np.flatnonzero(generator.random(len(chances)) < chances)
        rows.append(start + drawn)
        stand_for.append(1 / np.minimum(chances[drawn], 1))
    return np.concatenate(rows), np.concatenate(stand_for)


def draw_stretches(
    codes: Codes, weights: Reals | None, n_wanted: int, length: int = STRETCH_ROWS
) -> tuple[Positions, Reals]:
    """As `draw`, but rows come with those beside them. `length` is a power of two."""
    if _n_weighty(codes, weights) <= n_wanted:
        return _all_weighty(codes, weights)
    by_step = [
        np.add.reduceat(chances, np.arange(0, len(chances), length))
        for _, chances in _chances(codes, weights, max(n_wanted / length, 2))
    ]
    chances = np.minimum(np.concatenate(by_step), 1)
    # Evenly along the rows, as they may be sorted. But not at even steps, as they may repeat.
    order = np.argsort(chances.cumsum() + new_generator().random(len(chances)))
    drawn = np.sort(order[np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0])
    rows = (length * drawn[:, None] + np.arange(length)).ravel()
    rows = rows[rows < len(codes)]
    rows = rows if weights is None else rows[weights[rows] > 0]
    return rows, 1 / chances[rows // length]


def _n_weighty(codes: Codes, weights: Reals | None) -> int:
    return len(codes) if weights is None else int(np.count_nonzero(weights))


def _all_weighty(codes: Codes, weights: Reals | None) -> tuple[Positions, Reals]:
    rows = np.arange(len(codes)) if weights is None else np.flatnonzero(weights)
    return rows, np.ones(len(rows))


def _chances(codes: Codes, weights: Reals | None, n_wanted: float) -> Iterator[tuple[int, Reals]]:
    """Step by step, the first row and each row's chance to be drawn.

    A class gets its share, or half of an equal share if that is more. Within it, half of the
    chances go by weight.
    """
    n_classes = int(codes.max()) + 1
    sizes = class_weights(codes, None if weights is None else np.sign(weights), n_classes)
    totals = sizes if weights is None else class_weights(codes, weights, n_classes)
    quotas = n_wanted * np.maximum(totals / totals.sum(), 0.5 / np.count_nonzero(sizes))
    by_row, totals = quotas / np.maximum(sizes, 1), np.where(totals > 0, totals, 1)
    for start, stop in plan.ranges(len(codes), STEP_ROWS):
        labels = codes[start:stop]
        chances = by_row.take(labels)
        if weights is not None:
            own = weights[start:stop]
            chances = (chances * (own > 0) + quotas.take(labels) * (own / totals[labels])) / 2
        yield start, chances
