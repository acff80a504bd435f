"""The counts of each naive kind of column."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import scipy.sparse

from ...arrays import Mask, Positions, Reals
from ...counts.base import Counts, are_uneven, merge_counts
from ...counts.removal import Removal
from ...counts.rounding import Overdrawn
from ...families import Family
from ...families.likelihoods import Likelihood
from ...inputs import Input
from ...inputs.base import describe_column
from ...inputs.rows import Rows
from ...inputs.sparse import SparseInput
from ...inputs.value_types.kinds import KindRules
from ...kernels.counting.grouping import Counter, add_all_or_nothing
from ...limits import require
from ...snapshots import Snapshot, members_under, prefixed
from ..base import Addition, Part, PartSettings
from ..term import Baseline
from .counting import count_rows
from .few_columns import FewColumns
from .information import highest, information
from .term import NaiveTerm

# A batch is added in place, at the price of reading it twice, while that beats copying the counts.
# So the limit on its cells is their number, within these bounds.
FEWEST_BATCH_CELLS, MOST_BATCH_CELLS = 2**16, 2**22


@dataclass(frozen=True, eq=False)
class NaiveSettings(PartSettings):
    name = "naive"

    # By kind, in the order in which their likelihoods are added.
    families: Mapping[str, Family]
    kinds: KindRules
    max_features: int | None = None
    # Whether to count what only leave-one-out needs too.
    for_left_out: bool = False

    def with_kinds(self, kinds: KindRules) -> Self:
        return dataclasses.replace(self, kinds=kinds)

    def empty(self) -> NaivePart:
        return NaivePart(self, {})

    def restored(
        self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray], class_count: Reals
    ) -> NaivePart:
        counts, is_taken = {}, np.zeros(self.schema.n_columns, dtype=bool)
        for kind, own_facts in facts["families"].items():
            own_arrays, family = members_under(kind, arrays), self.families[kind]
            columns = own_arrays["columns"]
            require(
                _are_rising_columns(columns, len(is_taken)) and not is_taken[columns].any(),
                f"the {kind} columns are out of order, out of range or of two kinds",
            )
            is_taken[columns] = True
            encoder = family.encoder(columns.astype(np.intp)).restored(own_facts, own_arrays)
            counts[kind] = family.new_counts(encoder, len(class_count))
            counts[kind].restore(own_facts, own_arrays, class_count)
        return NaivePart(self, {kind: counts[kind] for kind in self.families if kind in counts})


def _are_rising_columns(columns: np.ndarray, n_columns: int) -> bool:
    if columns.dtype.kind != "i" or columns.ndim != 1 or not len(columns):
        return False
    return bool(columns[0] >= 0 and (np.diff(columns) > 0).all() and columns[-1] < n_columns)


@dataclass(eq=False)
class NaivePart(Part):
    """A column that has had no value yet has no kind, and no counts."""

    settings: NaiveSettings
    # By kind, in the order of the settings' families.
    counts: dict[str, Counts]
    # None until a batch has been added in place.
    few_columns: FewColumns | None = dataclasses.field(default=None, init=False)

    def families(self) -> list[tuple[Any, Any]]:
        """Each family that has columns, and its counts."""
        return [(self.settings.families[kind], counts) for kind, counts in self.counts.items()]

    @functools.cached_property
    def n_cells(self) -> int:
        return sum(counts.n_filled for counts in self.counts.values())

    def kinds(self) -> dict[str, Positions]:
        return {kind: counts.encoder.columns for kind, counts in self.counts.items()}

    @functools.cached_property
    def has_all_kinds(self) -> bool:
        schema = self.settings.schema
        return sum(map(len, self.kinds().values())) + len(schema.ignored) == schema.n_columns

    @property
    def takes_batches_apart(self) -> bool:
        # The next batch must keep to the kind that this one gave a column.
        return self.has_all_kinds

    def count(self, rows: Rows, n_threads: int | None, *, is_all_data: bool) -> Self:
        settings, owner = self.settings, self.settings.schema.owner
        assigned, is_inferred = settings.kinds.assign(rows, self.kinds(), is_all_data=is_all_data)
        kinds = [kind for kind in settings.families if kind in assigned]
        empty = []
        for kind in kinds:
            family, earlier = settings.families[kind], self.counts.get(kind)
            encoder = family.encoder(assigned[kind])
            with encoder.refusing(rows.data, owner):
                encoder = encoder.prepared(
                    rows, earlier and earlier.encoder, is_all_data, n_threads
                )
            empty.append(
                family.new_counts(encoder.for_span(), rows.n_classes, settings.for_left_out)
            )
        kept = {}
        for kind, counts in zip(kinds, count_rows(empty, rows, owner, n_threads), strict=True):
            inferred = is_inferred[counts.encoder.columns]
            counts.encoder.check_batch(rows, inferred, counts.has_values)
            # A dtype says nothing about a column that has no values.
            keep = ~inferred | counts.has_values() if inferred.any() else ~inferred
            if keep.any():
                kept[kind] = counts.select(keep)
        return type(self)(settings, kept)

    def plus(
        self,
        others: Sequence[Self],
        places: Sequence[Positions],
        n_classes: int,
        n_threads: int | None,
    ) -> Self:
        """The last of them has the settings, and its encoders read for all."""
        parts, merged = [self, *others], {}
        settings = parts[-1].settings
        _refuse_two_kinds(parts)
        for kind in settings.families:
            having = [number for number, part in enumerate(parts) if kind in part.counts]
            if having:
                pieces = [parts[number].counts[kind] for number in having]
                first, *later = (counts.encoder for counts in pieces)
                first.check_unitable(later, settings.schema.names)
                merged[kind] = merge_counts(pieces, [places[k] for k in having], n_classes)
        return type(self)(settings, merged)

    def minus(self, rows: Rows, removal: Removal, n_threads: int | None) -> Self:
        leaving = self.count(rows, n_threads, is_all_data=False).counts
        for kind, counts in leaving.items():
            if kind not in self.counts:
                raise Overdrawn(0, counts.encoder.columns[0])
        everyone, left = np.arange(len(removal.class_count)), {}
        for kind, whole in self.counts.items():
            gone = leaving.get(kind) or whole.blank(whole.encoder, rows.n_classes, [whole])
            whole.encoder.check_unitable([gone.encoder], self.settings.schema.names)
            counts = whole.of_classes(everyone)
            _subtract(counts, gone, removal)
            left[kind] = counts
        if not len(removal.kept):
            return type(self)(self.settings, {})
        for kind, counts in left.items():
            counts.clear(removal.emptied)
            if len(removal.kept) < len(everyone):
                counts = counts.of_classes(removal.kept)
            left[kind] = counts.shrunk(self.settings.families[kind].encoder(counts.encoder.columns))
        return type(self)(self.settings, left)

    def scaled(self, factors: Reals) -> Self:
        counts = {kind: own.scaled(factors) for kind, own in self.counts.items()}
        return type(self)(self.settings, counts)

    def snapshot(self) -> Snapshot:
        families = {}
        arrays: dict[str, np.ndarray] = {}
        for kind, counts in self.counts.items():
            encoder_facts, encoder_arrays = counts.encoder.snapshot()
            count_facts, count_arrays = counts.snapshot()
            families[kind] = encoder_facts | count_facts
            columns = {"columns": counts.encoder.columns.astype(np.int64)}
            arrays |= prefixed(kind, columns | encoder_arrays | count_arrays)
        return {"families": families}, {name: array.copy() for name, array in arrays.items()}

    def check(self) -> None:
        for counts in self.counts.values():
            counts.encoder.check_all_values(self.settings.schema.names)

    def surely_adds(self, other: Self) -> bool:
        return self.has_all_kinds and all(
            self.counts[kind].encoder.surely_unites(counts.encoder)
            for kind, counts in other.counts.items()
        )

    def check_scorable(self) -> None:
        for family, counts in self.families():
            family.check_scorable(counts, self.settings.schema.names)

    def default_weights(self) -> Reals:
        """All likelihoods share one."""
        return np.ones(1)

    def information(self, n_threads: int | None, class_shares: Reals | None = None) -> Reals:
        n_columns = self.settings.schema.n_columns
        return information(self.families(), n_columns, class_shares, n_threads)

    def support(self, n_threads: int | None) -> Mask:
        """Which columns are scored."""
        if self.settings.max_features is None:
            return np.ones(self.settings.schema.n_columns, dtype=bool)
        return highest(self.information(n_threads), self.settings.max_features)

    def likelihoods(self, n_threads: int | None, full: Self | None = None) -> list[Likelihood]:
        """One for each kind that is scored. For `full`, see `Family.likelihood`."""
        is_scored, found = self.support(n_threads), []
        for family, counts in self.families():
            keep = is_scored[counts.encoder.columns]
            if keep.any():
                whole = full and full.counts[family.kind]
                found.append(family.likelihood(counts.select(keep), n_threads, whole))
        return found

    def term(self, weights: Reals, baseline: Baseline, n_threads: int | None) -> NaiveTerm:
        likelihoods = self.likelihoods(n_threads)
        return NaiveTerm(self.settings.schema, likelihoods, float(weights[0]), baseline.scores)

    @functools.cached_property
    def _most_batch_cells(self) -> int:
        """0 while a column has had no value, as each batch must then be looked at anew."""
        if self.has_all_kinds and all(c.encoder.is_settled for c in self.counts.values()):
            return min(max(self.n_cells, FEWEST_BATCH_CELLS), MOST_BATCH_CELLS)
        return 0

    @functools.cached_property
    def _counters(self) -> list[Counter]:
        return [counts.counter() for counts in self.counts.values()]

    def takes_in_place(self, data: Input) -> bool:
        return data.n_rows * data.row_cells <= self._most_batch_cells

    def addition(self, rows: Rows, n_threads: int | None) -> Addition | None:
        data, codes, weights = rows.data, rows.codes, rows.weights
        if data.sparse and are_uneven(weights):
            return None
        try:
            readers = [counts.encoder.read_to_count(data) for counts in self.counts.values()]
        except ValueError:
            return None

        def add(class_count: Reals) -> bool:
            if self.few_columns:
                self.few_columns.note_batch(codes)
            elif self._suits_few_columns:
                self.few_columns = FewColumns(*self.families()[0], self.settings.schema)
            return add_all_or_nothing(self._counters, readers, codes, weights, class_count)

        return add

    @functools.cached_property
    def _suits_few_columns(self) -> bool:
        if len(self.counts) != 1 or self.settings.max_features:
            return False
        ((family, counts),) = self.families()
        has_all_columns = len(counts.encoder.columns) == self.settings.schema.n_columns
        return has_all_columns and family.has_class_sums and not family.has_zero_factors

    def scores_without_term(self, X: Any) -> bool:
        return self.few_columns is not None and scipy.sparse.issparse(X)

    def score_from_counts(
        self, data: Input, weights: Reals, baseline: Baseline, mode: int
    ) -> np.ndarray | None:
        if self.few_columns is None or not isinstance(data, SparseInput):
            return None
        return self.few_columns.score(data, float(weights[0]), baseline.scores, mode)


def naive_part(parts: Sequence[Part]) -> NaivePart:
    """The one part of a plain classifier."""
    (part,) = parts
    return cast(NaivePart, part)


def _refuse_two_kinds(parts: Sequence[NaivePart]) -> None:
    if len({kind for part in parts for kind in part.counts}) < 2:
        return
    settings = parts[0].settings
    known = np.full(settings.schema.n_columns, "", dtype=object)
    for part in parts:
        for kind, columns in part.kinds().items():
            differing = columns[(known[columns] != "") & (known[columns] != kind)]
            if len(differing):
                remedy = ", or name its kind in kinds" if settings.kinds.can_be_declared else ""
                raise ValueError(
                    f"The kind of {describe_column(settings.schema.names, differing[0])} is "
                    f"{known[differing[0]]} in one model and {kind} in another. Read it with the "
                    f"same dtype everywhere{remedy}."
                )
            known[columns] = kind


def _subtract(counts: Counts, gone: Counts, removal: Removal) -> None:
    """In place, in both the counts and the removal's `class_count`."""
    places, bound = removal.places, removal.error_bound
    seen = counts.subtract(gone, places, bound, removal.class_count)
    most, left = seen.max(axis=1), removal.class_count[places]
    # Missing cells have no count of their own, but it must not be negative either.
    is_overdrawn = most - left > bound.tolerance * bound.weights[places]
    if is_overdrawn.any():
        place = int(is_overdrawn.argmax())
        raise Overdrawn(place, counts.encoder.columns[seen[place].argmax()])
    # Rounding errors of a far heavier past must not leave a column heavier than its class.
    is_short = (left > 0) & (most > left * (1 + 1e-9))
    removal.class_count[places[is_short]] = most[is_short]
