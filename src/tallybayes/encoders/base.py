"""The plainest encoder, which reads numbers as they are. All others build on it."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Mask, Positions, Reals
from ..inputs import Input
from ..inputs.base import Names
from ..inputs.rows import Rows
from ..kernels.common.faults import BadCell
from ..kernels.reading.blocks import Reader
from ..kernels.reading.decoding import Decoder
from ..limits import MAX_VALUE
from ..snapshots import Snapshot


class SharedSlots(NamedTuple):
    """The slots that mean the same in two encoders."""

    theirs: Positions
    ours: Positions


class Encoder:
    """Reads some columns of X, and gives each a slot in the counts. Fixed once counting ends."""

    # Whether it reads X's numbers where they are, or must translate its values first.
    reads_numbers = True
    # Whether it knows how to read all its columns, so that rows can be added without `prepared`.
    is_settled = True

    def __init__(self, columns: Positions, decoder: Decoder) -> None:
        """`columns` are positions in X, in rising order."""
        self.columns, self.decoder = columns, decoder

    @property
    def n_slots(self) -> int:
        return len(self.columns)

    @property
    def read_columns(self) -> Positions:
        """The column of X behind each column of its readers."""
        return self.columns

    def slot_columns(self) -> Positions:
        """The column of X behind each slot."""
        return self.read_columns

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        """`matched` collects, for columns matched by value, whether any value was known."""
        return data.numbers(None if len(self.columns) == data.n_columns else self.columns)

    def read_to_count(self, data: Input) -> Reader:
        """A value with no slot must not be skipped: either this or the counter refuses it."""
        return self.read(data)

    def unit(self, place: int) -> str | None:
        """What a column's numbers are the seconds of, if they are."""
        return None

    @contextlib.contextmanager
    def refusing(self, data: Input, owner: str) -> Iterator[None]:
        try:
            yield
        except BadCell as cell:
            raise self.refusal(cell, data, owner) from None

    def refusal(self, cell: BadCell, data: Input, owner: str) -> ValueError:
        if np.isinf(cell.value):
            fault, remedy = "Input X contains infinity", "Clip it, or replace it."
        elif abs(cell.value) > MAX_VALUE and self.decoder.largest >= MAX_VALUE:
            fault, remedy = f"Input X contains a value too large, past {MAX_VALUE:g}", "Rescale it."
        else:
            fault, remedy = self.objection(cell.value, owner)
        return ValueError(
            f"{fault}: {data.describe(self.read_columns[cell.column])} holds {cell.value!r} in row "
            f"{data.first_row + cell.row}. {remedy}"
        )

    def objection(self, value: float, owner: str) -> tuple[str, str]:
        """What is wrong with a value of ordinary size that the decoder refused, and the remedy."""
        if np.isnan(value):
            return "Input X contains NaN, and counts have no missing value", "Use 0 for none."
        return (
            f"Negative values in data passed to {owner} (input X)",
            "Counts start at 0. Clip them, or model such a column as Gaussian.",
        )

    # Learning from rows, in this order

    def prepared(self, rows: Rows, earlier: Any, is_all_data: bool, n_threads: int | None) -> Self:
        """Settle what all spans must agree on. `earlier` is the model's encoder so far, or None."""
        return self

    def for_span(self) -> Self:
        """One that a span may extend while other spans do the same."""
        return self

    def extended(self, data: Input, weights: Reals | None, n_threads: int) -> tuple[Self, Reader]:
        """One that has a slot for every value of these rows, and its reader of them."""
        return self, self.read(data)

    def check_batch(self, rows: Rows, is_inferred: Mask, has_values: Callable[[], Mask]) -> None:
        """Judge the counted rows as a whole. `is_inferred` says how each column got its kind."""

    def check_all_values(self, names: Names) -> None:
        """Refuse what only the values of all batches so far can show."""

    # Uniting and selecting

    def check_unitable(self, others: Sequence[Self], names: Names) -> None:
        """Refuse encoders of other batches or models whose slots mean something else."""

    def united(self, others: Sequence[Self]) -> Self:
        """One with the columns and slots of all, which reads as the last of them does."""
        columns, last = united_columns([self, *others]), others[-1] if others else self
        return last if len(columns) == len(last.columns) else last._with_columns(columns)

    def surely_unites(self, other: Self) -> bool:
        """Whether both checks above will pass, told at the cost of `other` alone."""
        return True

    def select(self, keep: Mask) -> Self:
        return self._with_columns(self.columns[keep])

    def _with_columns(self, columns: Positions) -> Self:
        result = copy.copy(self)
        result.columns = columns
        return result

    def shared_columns(self, other: Self) -> SharedSlots:
        ours = self.columns.searchsorted(other.columns)
        theirs = np.flatnonzero(self.columns.take(ours, mode="clip") == other.columns)
        return SharedSlots(theirs, ours[theirs])

    def shared_slots(self, other: Self) -> SharedSlots | None:
        """None if the two have the same slots."""
        if self is other or np.array_equal(self.columns, other.columns):
            return None
        return self.shared_columns(other)

    def slots_of(self, other: Self) -> Positions:
        """Our slot for each of the other's, or -1."""
        if (shared := self.shared_slots(other)) is None:
            return np.arange(other.n_slots)
        slots = np.full(other.n_slots, -1)
        slots[shared.theirs] = shared.ours
        return slots

    def shrunk(self, used_slots: Callable[[], Mask], unlearned: Self) -> Self:
        """One without the slots that rows added and no row has now. `unlearned` saw no rows."""
        return self

    # Storing

    def snapshot(self) -> Snapshot:
        """What it has learned beside its columns, as plain values and arrays."""
        return {}, {}

    def restored(self, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError for a snapshot that no rows could have given."""
        return self


def united_columns(encoders: Sequence[Encoder]) -> Positions:
    first = encoders[0].columns
    odd = [
        e.columns
        for e in encoders
        if e.columns is not first and not np.array_equal(e.columns, first)
    ]
    return np.unique(np.concatenate([first, *odd])) if odd else first


def real_decoder(*, signed: bool, gaps_allowed: bool) -> Decoder:
    return Decoder(MAX_VALUE, signed_values=signed, whole_values=False, gaps_allowed=gaps_allowed)


REALS = real_decoder(signed=True, gaps_allowed=True)
