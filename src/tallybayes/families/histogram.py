"""Numbers of any distribution: P(bin) = (smoothed count + 2 alpha pooled share) / (T + 2 alpha)."""

import functools
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Positions, Reals
from ..counts.sketch import Sketch
from ..counts.sums import LevelCounts
from ..encoders.bins import Bins, whole_below_of
from ..encoders.numbers_or_times import NumbersOrTimes
from ..kernels.likelihoods.binning import EDGES_ROOM, add_to_bins, fill_edges, smooth_bins
from ..kernels.reading.decoding import Decoder
from ..kernels.scoring.terms import LikelihoodKernel
from ..threads.plan import map_ranges
from .base import Family
from .categorical import left_out_shares, lookup_of_shares
from .likelihoods import Lookup
from .profiles import Profile, Ranks

ANY_FINITE = Decoder(sys.float_info.max, signed_values=True, whole_values=False, gaps_allowed=True)
# Sorting a column's keys and smoothing its bins cost about as much as this many logarithms a key.
KEY_CELLS = 16


class Smoothed(NamedTuple):
    counts: LevelCounts
    # Per slot: the bin's share of all classes together, and how much of a count stays in it.
    shares: Reals
    kept: Reals


def _for_columns(kernel: Any, sketch: Sketch, n_threads: int | None, *arguments: Any) -> None:
    cells_each = sketch.sizes.mean() * (KEY_CELLS + sketch.n_classes)
    map_ranges(functools.partial(kernel, *arguments), len(sketch.sizes), cells_each, n_threads)


def bins_of(
    sketch: Sketch, n_threads: int | None, most_bins: float = np.inf, tail_weight: float = np.inf
) -> Bins:
    edges = np.empty((len(sketch.sizes), min(sketch.keys.shape[1] + 1, EDGES_ROOM)))
    widths = np.empty(len(edges), dtype=np.intp)
    _for_columns(
        fill_edges, sketch, n_threads, *sketch.arrays(), most_bins, tail_weight, edges, widths
    )
    whole_below = whole_below_of(sketch.encoder, sketch.keys, sketch.sizes, sketch.shifts)
    edges = edges[np.arange(edges.shape[1]) < widths[:, None]]
    return Bins(sketch.encoder, widths, edges, whole_below)


def _binned(sketch: Sketch, n_threads: int | None, bins: Any = None) -> LevelCounts:
    bins = bins or bins_of(sketch, n_threads)
    counts, layout = LevelCounts(bins, sketch.n_classes), (bins.edges, bins.offsets, bins.widths)
    _for_columns(add_to_bins, sketch, n_threads, *sketch.arrays(), *layout, counts.sums)
    return counts


def _smoothed(sketch: Sketch, n_threads: int | None, full: Sketch | None = None) -> Smoothed:
    """The bins and their smoothing are those of `full`, if it is given."""
    counts = _binned(full or sketch, n_threads)
    bins, pooled = counts.encoder, counts.sums.sum(axis=0)
    n_seen = max(np.count_nonzero(counts.sums.any(axis=1)), 1)
    if full:
        counts = _binned(sketch, n_threads, bins)
    shares, kept = np.zeros((2, len(pooled)))
    arguments = pooled, bins.offsets, bins.widths, n_seen, counts.sums, shares, kept
    _for_columns(smooth_bins, sketch, n_threads, *arguments)
    return Smoothed(counts, shares, kept)


@dataclass(frozen=True, eq=False)
class Histogram(Family):
    kind = "histogram"
    suits_times = True

    n_table_columns: int

    @classmethod
    def in_mixed_table(cls, alpha: Reals, n_columns: int) -> Self:
        return cls(alpha, n_columns)

    def encoder(self, columns: Positions) -> NumbersOrTimes:
        return NumbersOrTimes(columns, ANY_FINITE)

    def new_counts(self, encoder: Any, n_classes: int, for_left_out: bool = False) -> Sketch:
        return Sketch(encoder, n_classes, self.n_table_columns)

    def _slot_alphas(self, shares: Reals) -> Reals:
        return 2 * self.alpha * shares

    def _lookup(self, smoothed: Smoothed, n_threads: int | None) -> Lookup:
        counts, alpha = smoothed.counts, self._slot_alphas(smoothed.shares)
        skipped = counts.encoder.spare_slots()
        return lookup_of_shares(counts, alpha, skipped, n_threads, self.has_zero_factors)

    def before_alpha(self, counts: Sketch, n_threads: int | None) -> Smoothed:
        return _smoothed(counts, n_threads)

    def likelihood(
        self, counts: Sketch | Smoothed, n_threads: int | None, full: Any = None
    ) -> Lookup:
        smoothed = counts if isinstance(counts, Smoothed) else _smoothed(counts, n_threads, full)
        return self._lookup(smoothed, n_threads)

    def left_out(
        self, counts: Smoothed, likelihood: Lookup, weights: Reals | None
    ) -> LikelihoodKernel:
        binned, shares, kept = counts
        return left_out_shares(binned, likelihood, self._slot_alphas(shares), weights, kept=kept)

    def joint_table(self, counts: Sketch, class_shares: Reals | None) -> tuple[Reals, Positions]:
        if class_shares is None:
            binned = _binned(counts, 1)
            return binned.sums, binned.encoder.offsets
        return self.likelihood(counts, 1).joint(class_shares)

    def profile(self, counts: Sketch) -> Profile:
        smoothed = _smoothed(counts, 1)
        bins: Any = smoothed.counts.encoder
        profile, shares = self._lookup(smoothed, 1).profile(), bins.by_column(smoothed.shares[None])

        def distribution(place: int) -> Ranks:
            heights = profile.distribution(place).heights / shares[place]
            naming = bins.inner_edges(place), bins.unit(place), bins.whole_below[place]
            return Ranks(shares[place][0], heights, *naming)

        return profile._replace(distribution=distribution)
