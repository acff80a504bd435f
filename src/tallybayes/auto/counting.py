"""A network's counts: made from rows, added together, and cut down."""

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..encoders.levels import runs
from ..inputs.rows import Rows
from ..kernels.likelihoods.binning import smooth_bins
from ..kernels.network.level_columns import UNKNOWN
from ..kernels.network.table_scores import LinkTerms
from ..kernels.reading.blocks import Reader
from ..kernels.text.token_counts import TokenCounts
from ..limits import MAX_COUNT, require, require_size
from ..snapshots import Snapshot
from ..text.term_counting import TextRows, count_terms
from ..threads import parallel_map, plan
from .columns import new_planes
from .network import Network
from .texts import ALL_BLOCKS, MAX_TERMS, column_texts

# The planes of a step have at most this many cells.
STEP_CELLS = 2**25


@dataclass(frozen=True, eq=False)
class LinkCounts:
    """`cells` is (cells, classes). A row is in one cell of each link. Never changes once made."""

    network: Network
    cells: Reals

    @classmethod
    def empty(cls, network: Network, n_classes: int) -> Self:
        return cls(network, np.zeros((network.links.n_cells, n_classes)))

    def add_planes(
        self, planes: np.ndarray, codes: Any, weights: Any, n_threads: int | None
    ) -> None:
        links = self.network.links
        add = functools.partial(links.count, planes, codes, weights, self.cells)
        plan.map_ranges(add, links.n_links, len(codes), n_threads, 1)

    def with_levels(self, levels: list[list[Any]]) -> Self:
        """The same counts for these categories. Those that are gone become unknown."""
        old = self.network
        if levels == old.columns.levels:
            return self
        columns, first = old.columns.with_levels(levels), old.columns.n_numbers
        assert columns.categories
        # Where each level of each plane goes, or -1.
        moves = [runs(np.zeros(first, np.intp), old.sizes[:first])] + [
            np.array([0, *(seen.codes.get(value, -2) + 1 for value in values)])
            for seen, values in zip(
                columns.categories.seen.values(), old.columns.levels, strict=True
            )
        ]
        moved, lengths = np.concatenate(moves), np.diff(old.views.starts)
        places = moved[runs(np.append(0, old.columns.sizes).cumsum()[old.views.sources], lengths)]
        starts = np.append(0, columns.sizes[old.views.sources]).cumsum()
        maps = np.full(starts[-1], UNKNOWN, np.uint16)
        maps[(starts[:-1].repeat(lengths) + places)[places >= 0]] = old.views.maps[places >= 0]
        views, n_kept = (
            old.views._replace(starts=starts, maps=maps),
            [(m >= 0).sum() for m in moves],
        )
        for view in np.flatnonzero(views.sources >= first).tolist():
            views.place_new_levels(view, n_kept[1 + views.sources[view] - first])
        network = Network(columns, views, old.axes)
        result, n = self.empty(network, self.cells.shape[1]), old.n_own
        ours, theirs = network.links.starts[: n + 1], old.links.starts[: n + 1]
        targets = (ours[:-1] + 1).repeat(old.columns.sizes) + moved
        sources = runs(theirs[:-1] + 1, old.columns.sizes)
        result.cells[targets[moved >= 0]] = self.cells[sources[moved >= 0]]
        result.cells[ours[:-1]] = self.cells[theirs[:-1]]
        lost = ours[:-1].repeat(old.columns.sizes)[moved < 0]
        np.add.at(result.cells, lost, self.cells[sources[moved < 0]])
        result.cells[ours[-1] :] = self.cells[theirs[-1] :]
        return result

    def plus(self, other: Self, room: int) -> Self:
        """With the categories of both, as far as a column has room."""
        pairs = zip(self.network.columns.levels, other.network.columns.levels, strict=True)
        levels = [list(dict.fromkeys(ours + theirs))[:room] for ours, theirs in pairs]
        ours = self.with_levels(levels)
        return type(self)(ours.network, ours.cells + other.with_levels(levels).cells)

    def without_unused_levels(self) -> Self:
        columns, is_used = self.network.columns, self.cells.sum(axis=1) > 0
        firsts = self.network.starts[columns.n_numbers :] + 2
        levels = [
            list(itertools.compress(values, is_used[first : first + len(values)]))
            for values, first in zip(columns.levels, firsts, strict=False)
        ]
        return self.with_levels(levels)

    def reduced(self, is_wanted: Mask) -> tuple[Self, Positions]:
        """As `Network.reduced`."""
        network, kept = self.network.reduced(is_wanted)
        cells = runs(self.network.starts[kept], np.diff(network.starts))
        return type(self)(network, self.cells.take(cells, axis=0)), kept

    def snapshot(self) -> Snapshot:
        """Most cells are 0, so only the others are kept, with a bit for each that says which."""
        facts, arrays = self.network.snapshot()
        is_used = self.cells.ravel() > 0
        counts = self.cells.ravel()[is_used]
        bounded = np.minimum(counts, 2**32 - 1)
        narrow = bounded.astype(np.min_scalar_type(int(bounded.max(initial=0))))
        counts = narrow if np.array_equal(narrow, counts) else counts
        return facts, arrays | {"used": np.packbits(is_used), "counts": counts}

    @classmethod
    def restored(
        cls, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], n_classes: int
    ) -> Self:
        network, used, counts = Network.restored(facts, arrays), arrays["used"], arrays["counts"]
        size = network.links.n_cells * n_classes
        require_size(n_classes, network.links.n_cells, "levels")
        require(used.dtype == np.uint8 and used.shape == (-(-size // 8),), "the cells do not fit")
        is_used = np.unpackbits(used, count=size).view(bool)
        require(
            counts.dtype.kind in "uf"
            and counts.shape == (np.count_nonzero(is_used),)
            and ((counts > 0) & (counts.astype(np.float64) <= MAX_COUNT)).all(),
            "a count is missing, negative, infinite or NaN",
        )
        result = cls.empty(network, n_classes)
        result.cells.ravel()[is_used] = counts
        return result

    def terms(self, unit: float, n_threads: int | None) -> LinkTerms:
        """`unit` is the weight of one row."""
        links, columns = self.network.links, self.network.columns
        starts, n = links.starts, columns.n_numbers
        own = np.array(self.cells[: starts[n]].T, order="C")
        # The kernel wants room after a column's bins, and a link starts with two other cells.
        own = np.pad(own, ((0, 0), (0, 1)))
        pooled, (shares, kept) = own.sum(axis=0), np.ones((2, own.shape[1]))
        n_seen = unit * max(int(own.any(axis=1).sum()), 1)
        layout = starts[: n + 1] + 2, columns.sizes[:n] - 1
        smooth = functools.partial(smooth_bins, pooled, *layout, n_seen, own, shares, kept)
        plan.map_ranges(smooth, n, (starts[n] / max(n, 1)) ** 2 * (4 + len(own)), n_threads, 1 / 4)
        return LinkTerms(links, self.cells, np.ascontiguousarray(own.T[:-1]), kept[:-1], unit)


def count_links(
    network: Network,
    rows: Rows,
    room: int,
    owner: str,
    n_threads: int | None,
    watch: Callable[[list[Reader], Rows], Any] | None = None,
) -> tuple[LinkCounts, Any]:
    """The counts of these rows alone, with new categories while a column has `room`. And the sum of
    what `watch` gives for each span."""
    counts, seen = LinkCounts.empty(network, len(rows.classes)), 0
    n_steps = -(-rows.data.n_rows * max(len(network.sizes), 1) // STEP_CELLS)
    steps = plan.even_ranges(rows.data.n_rows, n_steps)
    memory = new_planes(len(network.sizes), max(stop - start for start, stop in steps))
    for step in steps:
        part = rows.between(*step)
        planes = memory[:, : part.data.n_rows]
        row_cells = max(part.data.row_cells, len(network.sizes))
        converted = network.columns.rows_to_convert(part.data)
        spans = plan.reading_spans(part.data.n_rows, row_cells, converted)
        read = functools.partial(_read, counts.network, part, planes, owner, room)
        results = parallel_map(functools.partial(read, watch), spans, n_threads)
        seen += sum(watched for watched, _ in results)
        if again := [span for span, (_, new) in zip(spans, results, strict=True) if new]:
            levels = [dict.fromkeys(values) for values in counts.network.columns.levels]
            for place, values in (item for _, new in results for item in new.items()):
                levels[place].update(dict.fromkeys(values))
            counts = counts.with_levels([list(values)[:room] for values in levels])
            read = functools.partial(_read, counts.network, part, planes, owner, 0, None)
            parallel_map(read, again, n_threads)
        counts.add_planes(planes, part.codes, part.weights, n_threads)
    return counts, seen


def _read(
    network: Network,
    rows: Rows,
    planes: np.ndarray,
    owner: str,
    room: int,
    watch: Callable[[list[Reader], Rows], Any] | None,
    span: plan.Range,
) -> tuple[Any, dict[int, list[Any]]]:
    """Fill a span of the planes. Also gives the new categories of columns that have room."""
    rows, planes, columns = rows.between(*span), planes[:, slice(*span)], network.columns
    readers, new = columns.read(rows.data), {}
    columns.write(readers, planes, rows.data, owner)
    network.views.fill(planes)
    known = columns.categories.seen if columns.categories else {}
    for place, (column, seen) in enumerate(known.items()):
        plane = planes[columns.n_numbers + place]
        if len(seen.codes) < room and plane.max() == UNKNOWN:
            is_new = (plane == UNKNOWN) & (True if rows.weights is None else rows.weights > 0)
            found = rows.data.distinct(column).occurring(is_new)
            new[place] = [value for value in found if value is not None][:room]
    return watch(readers, rows) if watch else 0, new


def count_texts(rows: Rows, column: int, n_threads: int | None) -> TokenCounts:
    return count_terms(text_rows(rows, column), ALL_BLOCKS, MAX_TERMS, n_threads)[0]


def text_rows(rows: Rows, column: int) -> TextRows:
    weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights
    return TextRows(column_texts(rows.data, column), rows.classes, rows.codes, weights)
