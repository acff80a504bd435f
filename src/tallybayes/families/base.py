"""What every family provides, and the helpers that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..inputs import Input
from ..kernels.blocks import Reader
from ..kernels.faults import BadCell
from ..kernels.grouping import Counter
from ..kernels.likelihood import Term, new_table
from ..kernels.tables import fill_log_table
from ..threads import map_ranges
from .settings import Settings

# Classes times columns, or times levels: 2 GiB of float64.
MAX_CELLS = 2**28
# With weights of up to 1e30, sums of squares of such values cannot overflow.
MAX_VALUE = 1e130
# No sum of counts can get this far, so a saved tally that does is damaged.
MAX_COUNT = 1e200


class Survey(NamedTuple):
    """What a family may look at to lay out its tally before counting."""

    data: Input
    # The smallest and largest value of some columns, in all rows or the first few.
    extent: Callable[[Positions, int], tuple[Reals, Reals]]
    # False for a batch or a partition, which cannot speak for the rest of the data.
    is_all_data: bool


class Terms(NamedTuple):
    """A family's log table and, if alpha=0 left zero factors, the table that counts them."""

    finite: Term
    table: Reals
    zeros: Term | None = None
    zero_table: Reals | None = None

    def of_classes(self, classes: slice | list[int]) -> Self:
        """With tables of these classes only, and so without padding."""
        zero_table = None if self.zero_table is None else self.zero_table[:, classes]
        return self._replace(table=self.table[:, classes], zero_table=zero_table)

    def log_probs(self, arrange: Callable[[Reals], Reals]) -> Reals:
        """A new array of log probabilities, which `arrange` picks from either table."""
        logs = np.array(arrange(self.table), order="C")
        if self.zero_table is not None:
            logs[arrange(self.zero_table) > 0] = -np.inf
        return logs


class CellScores(NamedTuple):
    """Per cell and class, finite log factors and counts of zero factors. And the cells to skip."""

    finite: Reals
    zeros: Reals | None
    skipped: Mask


class Family(ABC):
    """The tally of some columns.

    Once a model holds a family, only its counts change. Its columns and levels never do.
    """

    kind: ClassVar[str]
    # The fewest rows of a class whose leave-one-out scores are like those of new rows.
    min_class_rows: ClassVar[int] = 2
    counts_zeros: ClassVar[bool] = True
    # Positions in X, in rising order.
    columns: Positions
    n_classes: int

    # Laying out, merging and storing

    @classmethod
    @abstractmethod
    def start(
        cls, columns: Positions, n_classes: int, settings: Settings, survey: Survey, earlier: Any
    ) -> Self:
        """An empty tally. `earlier` is the model's family of this kind so far, or None."""

    @abstractmethod
    def blank(self, n_classes: int, other: Self | None = None) -> Self:
        """An empty tally with room for this one's columns and levels, and the other's."""

    @abstractmethod
    def add(self, other: Self, classes: Positions) -> None:
        """The one merge: add a tally that this one has room for. `classes` places its classes."""

    def has_room_for(self, other: Self) -> bool:
        return np.array_equal(self.columns, other.columns)

    def absorb(self, other: Self, classes: Positions) -> Self:
        """Add another tally: in place if there is room, or else in a larger copy."""
        target = self
        if not self.has_room_for(other):
            target = self.blank(self.n_classes, other)
            target.add(self, np.arange(self.n_classes))
        target.add(other, classes)
        return target

    def check_mergeable(self, other: Self, names: tuple[str, ...] | None) -> None:  # noqa: B027
        """Refuse a tally of the same kind whose counts mean something else."""

    @abstractmethod
    def select(self, keep: Mask) -> Self:
        """A copy with some of the columns."""

    @property
    @abstractmethod
    def n_cells(self) -> int:
        """The tally's size in float64 values."""

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The plain values and the arrays that `restore` needs, beside the columns."""

    @classmethod
    @abstractmethod
    def restore(
        cls,
        columns: Positions,
        class_count: Reals,
        facts: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> Self:
        """Check and copy a state. Raises ValueError if no counting could have given it."""

    # Counting

    def read(self, data: Input, matched: dict[int, bool] | None = None) -> Reader:
        """`matched` collects, for columns matched by value, whether any value was known."""
        return data.numbers(None if len(self.columns) == data.n_columns else self.columns)

    def read_to_count(self, data: Input, weights: Reals | None, *, may_grow: bool) -> Reader:
        reader = self.read(data)
        # Unstored zeros are counted by subtraction, in which heavy rows would swallow light ones.
        if reader.sparse and self.counts_zeros and are_uneven(weights):
            reader.visit_zeros()
        return reader

    @abstractmethod
    def counter(self, settings: Settings) -> Counter: ...

    def widened(self, settings: Settings, survey: Survey) -> Self:
        """An empty tally for data that raised Outgrown in this one."""
        raise NotImplementedError

    def settled(self, settings: Settings) -> Self:
        """This tally without the spare room that it was counted in."""
        return self

    @abstractmethod
    def observed(self) -> Mask:
        """Which columns have had a value."""

    def refusal(self, cell: BadCell, data: Input, settings: Settings) -> ValueError:
        if np.isinf(cell.value):
            fault, remedy = "Input X contains infinity", "Clip it, or replace it."
        else:
            fault, remedy = self.objection(cell.value, settings)
        return ValueError(
            f"{fault}: {data.describe(self.columns[cell.column])} holds {cell.value!r} in row "
            f"{data.first_row + cell.row}. {remedy}"
        )

    @abstractmethod
    def objection(self, value: float, settings: Settings) -> tuple[str, str]:
        """What is wrong with a value that this family's decoder refused, and the remedy."""

    # Scoring

    def check_scorable(self, settings: Settings, names: tuple[str, ...] | None) -> None:  # noqa: B027
        """Refuse a tally that has no table, though more rows might give it one."""

    @abstractmethod
    def terms(self, settings: Settings, n_threads: int | None) -> Terms: ...

    @abstractmethod
    def cell_scores(self, terms: Terms, row: Reals, settings: Settings) -> CellScores:
        """What each cell of a row adds to each class of `terms.of_classes(...)`."""

    @abstractmethod
    def held_out_term(
        self, settings: Settings, weights: Reals | None, n_threads: int | None
    ) -> Term:
        """A term that scores the rows that were counted, each without itself."""

    def borrow_from(self, full: Self) -> None:  # noqa: B027
        """Take from the fit on all rows whatever leave-one-out does not recompute."""


def zeros(n_classes: int, width: int, what: str = "columns") -> Reals:
    require_size(n_classes, width, what)
    return np.zeros((n_classes, width))


def require_size(n_classes: int, width: int, what: str) -> None:
    if n_classes * width > MAX_CELLS:
        raise ValueError(
            f"A table of {n_classes:,} classes by {width:,} {what} is past the limit of "
            f"{MAX_CELLS:,} cells. Use fewer classes, columns or levels."
        )


def united_columns(family: Family, other: Family | None) -> Positions:
    if other is None or np.array_equal(family.columns, other.columns):
        return family.columns
    return np.union1d(family.columns, other.columns)


def places_of(part: Family, whole: Family) -> Positions | None:
    """Where the part's columns are among the whole's, or None if they are all of them."""
    return (
        None
        if len(part.columns) == len(whole.columns)
        else whole.columns.searchsorted(part.columns)
    )


def add_into(target: Reals, source: Reals, rows: Positions, columns: Positions | None) -> None:
    """`target[rows, columns] += source`, without NumPy's slow indexing where it can be spared."""
    if columns is not None:
        target[np.ix_(rows, columns)] += source
    elif len(rows) == len(target):
        target += source
    else:
        target[rows] += source


def per_column(values: np.ndarray, columns: Positions) -> np.ndarray:
    """From one value for all columns of X, or one for each."""
    return values[columns] if values.ndim else np.full(len(columns), values)


def log_table(
    counts: Reals,
    alpha: Reals,
    groups: Codes,
    totals: Reals,
    n_threads: int | None,
    scales: Any = 1.0,
) -> Reals:
    """log((counts + alpha) / totals[:, groups]), with a row per column of counts."""
    n_classes, n_slots = counts.shape
    table, log_totals = new_table(n_slots, n_classes), np.log(totals)
    scales = np.full(n_classes, scales)
    map_ranges(
        lambda start, stop: fill_log_table(
            counts, alpha, groups, log_totals, scales, table, start, stop
        ),
        n_slots,
        n_classes,
        n_threads,
    )
    return table


def table_from(rows: np.ndarray) -> Reals:
    table = new_table(len(rows), rows.shape[1])
    table[:] = 0
    table[: len(rows), : rows.shape[1]] = rows
    return table


def are_uneven(weights: Reals | None) -> bool:
    """Whether rounding their sum can lose a visible part of a light row, or of a count of 1."""
    return weights is not None and weights.sum() > 2.0**30 * max(trusted_count(weights) / 2**40, 1)


def trusted_count(weights: Reals | None) -> float:
    """A count below this cannot have swallowed a row's weight in rounding."""
    return 2.0**40 * (1.0 if weights is None else weights.min(where=weights > 0, initial=np.inf))


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def restored_array(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> Reals:
    array = arrays[name]
    require(
        array.shape == shape and array.dtype.str[1:] == "f8",
        f"{name} should be float64 of shape {shape}, not {array.dtype} of shape {array.shape}",
    )
    return np.array(array, dtype=np.float64, order="C")


def restored_counts(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> Reals:
    counts = restored_array(arrays, name, shape)
    require(
        counts.min(initial=0) >= 0 and counts.max(initial=0) <= MAX_COUNT,
        f"{name} has a count that is negative, infinite or NaN",
    )
    return counts


def require_within(totals: Reals, class_count: Reals) -> None:
    require(
        (class_count * (1 + 1e-6) >= totals.T).all(),
        "a column has more values than its class has rows",
    )
