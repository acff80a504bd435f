"""The state of a fitted `AutoNB`, and the scores that follow from it."""

import dataclasses
import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Reals
from ..counts.rounding import ErrorBound
from ..encoders.base import Names
from ..inputs import Input
from ..inputs.records import Records
from ..kernels.common.faults import BadCell
from ..kernels.network.level_columns import UNKNOWN, write_planes
from ..kernels.network.tables import TABLE_PADDING
from ..kernels.reading.blocks import dense_reader
from ..kernels.scoring.scorer import BEST, from_joint
from ..model.kinds import ignored_columns
from ..model.learned import Learned
from ..model.settings import Settings
from ..model.terms import SIZEABLE_ROWS, warn_of_unknown_columns
from ..text.state import TextModel
from ..threads import parallel_map, plan
from .counting import LinkCounts
from .network import Network
from .texts import column_texts

# What scoring a text costs, in the planner's unit.
TEXT_WORK = 2**12
# A span has a row for every so many values of the table.
VALUES_PER_ROW = 2**11


@dataclass(frozen=True, eq=False, kw_only=True)
class AutoSettings(Settings):
    max_parents: int


@dataclass(eq=False)
class AutoModel(Learned):
    """scores = log prior + offsets + a row of `table` for each link + each text model's evidence

    Its counts never change: more rows make a new one.
    """

    settings: AutoSettings
    classes: np.ndarray
    class_count: Reals
    names: Names
    kinds: list[str | None]
    counts: LinkCounts
    # By link. A column's own link stays, at a weight of 0, while other links read the column.
    weights: Reals
    # By column of X.
    texts: dict[int, TextModel]
    offsets: Reals
    # The weight of one independent row, in which smoothing is measured.
    unit: float
    # None until rows have been taken out.
    error_bound: ErrorBound | None = None

    def __post_init__(self) -> None:
        self.n_columns, self.cache = len(self.kinds), {}
        self.weighted_links = np.flatnonzero(self.weights)
        self.ignored = ignored_columns(self.settings, self.n_columns, self.names)

    @property
    def network(self) -> Network:
        return self.counts.network

    def parents(self) -> list[list[int]]:
        """For each column of X, those that it depends on in any link, from the weightiest down."""
        strengths: list[Counter[int]] = [Counter() for _ in range(self.n_columns)]
        for (child, *parents), weight in zip(
            self.network.features.tolist(), self.weights, strict=True
        ):
            strengths[child].update({parent: weight for parent in parents if parent >= 0})
        return [[parent for parent, _ in found.most_common()] for found in strengths]

    def scoring_prior(self) -> Reals:
        self.check_has_weight()
        return self.derived("prior", lambda _: self.log_prior() + self.offsets)

    def table(self, n_threads: int | None) -> np.ndarray:
        """What each cell adds to each class, flat and padded, as `Links.score` takes it."""
        return self.derived("table", lambda _: self._table(n_threads))

    def _table(self, n_threads: int | None) -> np.ndarray:
        size, n_links = self.counts.cells.size, len(self.weights)
        table = np.zeros(size + TABLE_PADDING, np.float32)
        terms = self.counts.terms(self.unit, n_threads)
        fill = functools.partial(terms.fill_table, self.weights, table)
        plan.map_ranges(fill, n_links, size / max(n_links, 1), n_threads)
        return table

    def score(self, data: Input, mode: int, n_threads: int | None) -> np.ndarray:
        network, n_classes, owner = self.network, len(self.classes), self.settings.owner
        arguments = self.table(n_threads), self.weighted_links, self.scoring_prior()
        out = np.empty(data.n_rows, np.intp) if mode == BEST else np.empty((data.n_rows, n_classes))
        matched: dict[int, bool] = {}

        def score(span: plan.Range) -> None:
            part = data.rows(*span)
            joint = network.links.score(network.planes(part, owner, matched), *arguments)
            for column, model in self.texts.items():
                joint += model.scores(column_texts(part, column), 1)
            out[slice(*span)] = from_joint(joint, mode)

        work = plan.row_scoring_work(len(self.weights), n_classes, sparse=False)
        work += len(network.sizes) + TEXT_WORK * len(self.texts)
        converted = network.columns.rows_to_convert(data)
        # A span goes through the whole table, so a large one wants many rows to share each fetch.
        fewest = min(self.counts.cells.size // VALUES_PER_ROW, 4096)
        parallel_map(score, plan.sweeping_spans(data.n_rows, work, fewest, converted), n_threads)
        warn_of_unknown_columns(data, matched)
        return out

    def score_records(self, records: Records, mode: int) -> np.ndarray | None:
        """The short way. Returns None for records that need the general one, or its messages."""
        short_way = self.cache.get("records") or self.derived("records", AutoModel._short_way)
        if not short_way or len(records) >= SIZEABLE_ROWS:
            return None
        reader, parts, arguments = short_way
        if (rows := reader.read(records)) is None:
            return None
        network = self.counts.network
        planes = np.empty((len(network.sizes), len(rows)), np.uint16)
        try:
            for decoder, places, own in parts:
                write_planes(decoder, dense_reader(rows, places), planes[own])
        except BadCell:
            return None
        network.views.fill(planes)
        return from_joint(network.links.score(planes, *arguments), mode)

    def _short_way(self) -> tuple[Any, ...]:
        columns = self.network.columns
        if not self.names or self.texts or (columns.bins and not columns.bins.reads_numbers):
            return ()
        seen = columns.categories.seen.values() if columns.categories else ()
        codes = [None] * columns.n_numbers + [values.codes for values in seen]
        parts, first = [], 0
        for encoder in columns.encoders:
            stop = first + len(encoder.columns)
            parts.append((encoder.decoder, np.arange(first, stop), slice(first, stop)))
            first = stop
        reader = self.record_reader(columns.positions.tolist(), codes, UNKNOWN)
        return reader, parts, (self.table(1), self.weighted_links, self.scoring_prior())

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return state | {"counts": self.counts.snapshot(), "expects_names": self.expects_names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        facts, arrays = state["counts"]
        vars(self).update(state, counts=LinkCounts.restored(facts, arrays, len(state["classes"])))
        self.__post_init__()
