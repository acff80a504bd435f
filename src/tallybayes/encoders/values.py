"""Levels that are the values seen: words, or any others."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs import Input
from ..inputs.base import Names, describe_column
from ..inputs.cells import CATEGORY, TEXT, Distinct, sort_key, type_name, type_names, united_order
from ..inputs.rows import Rows
from ..inputs.value_types.quantities import MAX_STRAYS, MIN_QUANTITIES, refuse_numbers_as_text
from ..kernels.reading.blocks import Reader, dense_reader
from ..limits import MAX_LEVELS, require
from ..snapshots import Snapshot
from .base import SharedSlots, united_columns
from .levels import Levels

# Fewer levels may be a few stray cells, and the first of many numbers.
TELLING_LEVELS = MIN_QUANTITIES + MAX_STRAYS


class SeenValues:
    """One column's levels, numbered in the order in which they came."""

    def __init__(self, values: Any = (), is_declared: bool = False, order: Any = ()) -> None:
        self.codes: dict[Any, int] = {}
        self.types: set[str] = set()
        # Whether a kind or a dtype has said that these are categories, whatever they look like.
        self.is_declared = is_declared
        # Whether enough of them have been seen to be no numbers in disguise.
        self.is_judged = False
        # The categories of an ordered dtype. Those that no row has yet keep their place for later.
        self.order: list[Any] = list(order)
        self.learn(values)

    def with_values(self, values: Any) -> SeenValues:
        """The same column with other levels. Those that are gone leave no trace in the order."""
        result = SeenValues(values, self.is_declared)
        result.is_judged = self.is_judged
        result.order = [v for v in self.order if v in result.codes or v not in self.codes]
        return result

    def absorb(self, other: SeenValues) -> None:
        self.learn(other.codes)
        self.is_declared |= other.is_declared
        self.is_judged |= other.is_judged
        if other.order != self.order:
            self.order = united_order(self.order, other.order)

    def learn(self, values: Any) -> None:
        new = [value for value in dict.fromkeys(values) if value not in self.codes]
        self.codes.update(zip(new, itertools.count(len(self.codes))))
        self.types |= type_names(new)

    @property
    def is_plain_text(self) -> bool:
        return not self.is_declared and self.types == {TEXT}

    def check_types(self, values: Any, column: str) -> None:
        """A word among numbers, or a number among words, is a reader's doing and no new level."""
        if self.types and (strange := type_names(values) - self.types):
            value = next(value for value in values if type_name(type(value)) in strange)
            raise ValueError(
                f"The levels of {column} are {' and '.join(sorted(self.types))} values, but it "
                f"also holds the {type_name(type(value))} value {value!r}. Read all of it with "
                "one dtype."
            )

    def in_display_order(self) -> list[Any]:
        """The levels in the order of their dtype, and then the others, sorted."""
        placed = [value for value in self.order if value in self.codes]
        return placed + sorted(self.codes.keys() - placed, key=sort_key)


def _as_array(values: list[Any]) -> np.ndarray:
    types = set(map(type, values))
    if types in ({bool}, {float}) or (types == {int} and np.array(values).dtype.kind in "iu"):
        return np.array(values)
    return np.fromiter(values, dtype=object)


class ByValue(Levels):
    reads_numbers = False

    def __init__(self, columns: Positions, refuses_numbers_as_text: bool) -> None:
        super().__init__(columns, np.zeros(len(columns), dtype=np.intp))
        self.seen = {column: SeenValues() for column in columns.tolist()}
        self.refuses_numbers_as_text = refuses_numbers_as_text

    def with_seen(self, seen: dict[int, SeenValues]) -> Self:
        widths = np.array([len(values.codes) for values in seen.values()], dtype=np.intp)
        result = self.resized(np.array(list(seen), dtype=np.intp), widths)
        result.seen = seen
        return result

    def _encode(
        self, data: Input, on_values: Callable[[int, SeenValues, Distinct], None]
    ) -> Reader:
        codes = np.empty((data.n_rows, len(self.columns)), dtype=np.float32, order="F")
        for place, (column, seen) in enumerate(self.seen.items()):
            distinct = data.distinct(column)
            on_values(column, seen, distinct)
            code_of = seen.codes.get
            distinct.translate(
                [np.nan if v is None else code_of(v, MAX_LEVELS) for v in distinct.values],
                codes[:, place],
            )
        return dense_reader(codes)

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        def check(column: int, seen: SeenValues, distinct: Distinct) -> None:
            values = [value for value in distinct.values if value is not None]
            if new := [value for value in values if value not in seen.codes]:
                seen.check_types(new, data.describe(column))
                _refuse_infinity(new, data.describe(column))
            if matched is not None and values:
                if len(new) < len(values):
                    matched[column] = True
                matched.setdefault(column, False)

        return self._encode(data, check)

    def for_span(self) -> Self:
        return self.with_seen({column: SeenValues() for column in self.seen})

    def extended(self, data: Input, weights: Reals | None, n_threads: int) -> tuple[Self, Reader]:
        def learn(column: int, seen: SeenValues, distinct: Distinct) -> None:
            values = distinct.values if weights is None else distinct.occurring(weights > 0)
            _refuse_infinity(values, data.describe(column))
            seen.learn(value for value in values if value is not None)
            _check_size(seen, data.describe(column))

        # Values only get added, so the slots that this encoder has keep their meaning.
        reader = self._encode(data, learn)
        result = self.with_seen(self.seen)
        return self if np.array_equal(result.widths, self.widths) else result, reader

    def check_batch(self, rows: Rows, is_inferred: Mask, has_values: Callable[[], Mask]) -> None:
        typed = set(rows.data.stored_types(self.columns).get(CATEGORY, ()))
        for inferred, (column, seen) in zip(is_inferred, self.seen.items(), strict=True):
            seen.is_declared = not inferred or column in typed
            if column in typed:
                seen.order = rows.data.declared_order(column) or []
            # Only a column that the user gave its kind may mix types.
            if inferred and len(seen.types) > 1:
                raise rows.data.stray_cell(column, rows.weights)

    def _awaits_judging(self, seen: SeenValues) -> bool:
        return self.refuses_numbers_as_text and seen.is_plain_text and not seen.is_judged

    def check_all_values(self, names: Names) -> None:
        """A column is judged once, as soon as it has enough levels, and then keeps its kind."""
        for column, seen in self.seen.items():
            if self._awaits_judging(seen):
                refuse_numbers_as_text(seen.codes, describe_column(names, column))
                seen.is_judged = len(seen.codes) >= TELLING_LEVELS

    def check_unitable(self, others: Sequence[Self], names: Names) -> None:
        first = {column: seen for column, seen in self.seen.items() if seen.types}
        for other in others:
            for column, theirs in other.seen.items():
                if theirs.types and not theirs.types <= first.setdefault(column, theirs).types:
                    first[column].check_types(theirs.codes, describe_column(names, column))

    def united(self, others: Sequence[Self]) -> Self:
        encoders = [self, *others]
        seen = {column: SeenValues() for column in united_columns(encoders).tolist()}
        for encoder in encoders:
            for column, theirs in encoder.seen.items():
                seen[column].absorb(theirs)
                _check_size(seen[column], describe_column(None, column))
        return self.with_seen(seen)

    def surely_unites(self, other: Self) -> bool:
        for column, theirs in other.seen.items():
            ours = self.seen[column]
            # Batches wait only until they are as large as the model, which leaves ample room.
            may_overflow = len(ours.codes) > MAX_LEVELS // 4
            needs_judging = self._awaits_judging(ours) and theirs.codes.keys() - ours.codes.keys()
            if may_overflow or needs_judging or not theirs.types <= ours.types:
                return False
        return True

    def select(self, keep: Mask) -> Self:
        return self.with_seen({column: self.seen[column] for column in self.columns[keep].tolist()})

    def shared_slots(self, other: Self) -> SharedSlots | None:
        if all(self.seen.get(column, seen) is seen for column, seen in other.seen.items()):
            return super().shared_slots(other)
        slots = np.full(other.n_slots, -1)
        for theirs, ours in zip(*self.shared_columns(other), strict=True):
            column = int(self.columns[ours])
            known, values = self.seen[column].codes, other.seen[column].codes
            codes = np.fromiter(map(known.get, values, itertools.repeat(-1)), np.intp, len(values))
            first = other.offsets[theirs]
            slots[first : first + len(codes)] = np.where(codes < 0, -1, self.offsets[ours] + codes)
        shared = np.flatnonzero(slots >= 0)
        return SharedSlots(shared, slots[shared])

    def shrunk(self, used_slots: Callable[[], Mask], unlearned: Self) -> Self:
        is_used, seen = used_slots(), dict(self.seen)
        changed = np.flatnonzero(self.sum_by_column(is_used.astype(np.intp)) < self.widths)
        for place in changed:
            column = int(self.columns[place])
            stays = is_used[self.offsets[place] : self.offsets[place + 1]].tolist()
            seen[column] = seen[column].with_values(itertools.compress(seen[column].codes, stays))
        return self.with_seen(seen) if len(changed) else self

    def ordered_slots(self) -> Positions:
        slots = [
            first + seen.codes[value]
            for first, seen in zip(self.offsets[:-1].tolist(), self.seen.values(), strict=True)
            for value in seen.in_display_order()
        ]
        return np.array(slots, dtype=np.intp)

    def slot_numbers(self) -> Reals:
        """Words have no order, and so no mean."""
        return np.full(self.n_slots, np.nan)

    def level_values(self) -> list[np.ndarray]:
        return [_as_array(seen.in_display_order()) for seen in self.seen.values()]

    def without_declared_order(self) -> Self:
        if not any(seen.order for seen in self.seen.values()):
            return self
        return self.with_seen({c: SeenValues(seen.codes) for c, seen in self.seen.items()})

    def snapshot(self) -> Snapshot:
        columns = self.seen.values()
        facts: dict[str, Any] = {
            "levels": [list(seen.codes) for seen in columns],
            "declared": [seen.is_declared for seen in columns],
        }
        if any(seen.is_judged for seen in columns):
            facts["judged"] = [seen.is_judged for seen in columns]
        if any(seen.order for seen in columns):
            facts["orders"] = [list(seen.order) for seen in columns]
        return facts, {}

    def restored(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        n_columns, levels, declared = len(self.seen), facts["levels"], facts["declared"]
        judged = facts.get("judged", [False] * n_columns)
        orders = facts.get("orders", [[]] * n_columns)
        require(
            len(levels) == len(declared) == len(judged) == len(orders) == n_columns,
            "the levels do not fit the columns",
        )
        require(all(len(set(order)) == len(order) for order in orders), "an order repeats a level")
        by_column = {}
        for place, column in enumerate(self.seen):
            by_column[column] = SeenValues(levels[place], bool(declared[place]), orders[place])
            by_column[column].is_judged = bool(judged[place])
        result = self.with_seen(by_column)
        require(
            result.widths.tolist() == list(map(len, levels)) and not any(None in v for v in levels),
            "a level is repeated or missing",
        )
        return result


def _check_size(seen: SeenValues, column: str) -> None:
    if len(seen.codes) > MAX_LEVELS:
        raise ValueError(
            f"{column} is past the limit of {MAX_LEVELS:,} levels. If it identifies rows, leave it "
            "out."
        )


def _refuse_infinity(values: list[Any], column: str) -> None:
    if np.inf in values or -np.inf in values:
        raise ValueError(f"Input X contains infinity in {column}. Clip it, or replace it.")
