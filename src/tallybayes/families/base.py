"""What every family provides, and the smoothed shares that most of them use."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..arrays import Positions, Reals
from ..counts.base import Counts, lightest
from ..encoders.base import Encoder
from ..inputs.base import Names
from ..kernels.likelihoods.log_tables import fill_log_shares
from ..kernels.scoring.terms import LikelihoodKernel, new_table
from ..threads.plan import map_ranges
from .likelihoods import Likelihood, Observed
from .profiles import Profile

# The most edges at which a continuous likelihood is cut into levels. More add only time.
MAX_EDGES = 64
# Each class's edges reach this many deviations from its mean, which leaves out next to nothing.
REACH = 4
# However many classes there are, each offers an edge at its mean and one on each side.
FEWEST_EDGES_EACH = 3
# A weight that is added to a sum this many times its size still keeps 12 of its bits.
TRUSTED_RATIO = 2.0**40


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """Holds a kind's parameters, and nothing that is learned."""

    kind: ClassVar[str]
    counts_type: ClassVar[type[Counts]]
    # The fewest rows of a class whose leave-one-out scores are like those of new rows.
    min_class_rows: ClassVar[int] = 2
    # Whether a mixed table may give it dates, times and durations.
    suits_times: ClassVar[bool] = False

    # Pseudo-counts: one number, or one per column of X, or one per level.
    alpha: Reals

    @classmethod
    def in_mixed_table(cls, alpha: Reals, n_columns: int) -> Self:
        return cls(alpha)

    @abstractmethod
    def encoder(self, columns: Positions) -> Encoder:
        """One that has seen no rows."""

    def new_counts(self, encoder: Any, n_classes: int, for_left_out: bool = False) -> Counts:
        return self.counts_type(encoder, n_classes)

    @property
    def has_zero_factors(self) -> bool:
        return not self.alpha.all()

    def check_scorable(self, counts: Any, names: Names) -> None:  # noqa: B027
        """Refuse counts that give no term, though more rows might mend that."""

    def outlier_shifts(self, counts: Any, rest: Any) -> Reals | float:
        """By class: what every row's score gains from an outlier that `rest` has lost."""
        return 0.0

    def before_alpha(self, counts: Any, n_threads: int | None) -> Any:
        """What `left_out` takes for the counts, and `likelihood` may. It serves every alpha."""
        return counts

    @abstractmethod
    def likelihood(self, counts: Any, n_threads: int | None, full: Any = None) -> Likelihood:
        """The likelihood. In leave-one-out, `full` lends what is not derived again."""

    @abstractmethod
    def left_out(self, counts: Any, likelihood: Any, weights: Reals | None) -> LikelihoodKernel:
        """The kernel that scores the rows that were counted, each without its weight."""

    @property
    def has_class_sums(self) -> bool:
        """Whether a column's likelihood needs just one number per class from all the others."""
        return False

    def class_sum(self, counts: Any, label: int) -> float:
        raise NotImplementedError

    def for_columns(self, counts: Any, columns: Positions, sums: Reals) -> tuple[Likelihood, Reals]:
        """The likelihood of these slots, side by side and then a spare one, and what zeros in all
        the others add. `sums` has each `class_sum`."""
        raise NotImplementedError

    def observed(self, counts: Any) -> Observed:
        """By the slots of the likelihood. This suits any that is a lookup."""
        table, _ = self.joint_table(counts, None)
        return Observed(table)

    def profile(self, counts: Any) -> Profile:
        return self.likelihood(counts, 1).profile()

    @abstractmethod
    def joint_table(self, counts: Any, class_shares: Reals | None) -> tuple[Reals, Positions]:
        """Classes by levels, and where each column starts. Given the classes'
        shares it is P(class, level) by the likelihood, and else the counts."""


def observed_bag(sums: Reals) -> Observed:
    return Observed(np.broadcast_to(sums.sum(axis=1, keepdims=True), sums.shape), sums)


def per_column(values: np.ndarray, columns: Positions) -> np.ndarray:
    """From one value for all columns of X, or one for each."""
    return values[columns] if values.ndim else np.full(len(columns), values)


def log_probabilities(
    sums: Reals,
    alpha: Reals,
    totals: Reals,
    offsets: Positions,
    n_levels: Positions,
    n_threads: int | None,
    *,
    with_zeros: bool,
    sign: float = 1.0,
) -> tuple[Reals, Reals | None]:
    """Tables of log((sums + alpha) / totals) and of its zero factors, with a row per slot.

    `totals` has a column for each run of slots that `offsets` marks.
    """
    n_classes, n_slots = sums.shape
    groups = np.repeat(np.arange(len(n_levels), dtype=np.int32), np.diff(offsets))
    tables = new_table(n_slots, n_classes), new_table(n_slots, n_classes) if with_zeros else None
    map_ranges(
        lambda *tile: fill_log_shares(sums, alpha, groups, totals, n_levels, sign, *tables, *tile),
        n_slots,
        n_classes,
        n_threads,
    )
    return tables


def cut_distributions(
    means: Reals, deviations: Reals, weights: Reals, share_up_to: Callable[[Reals], Reals]
) -> tuple[Reals, Positions]:
    """`joint_table` for continuous likelihoods, from their means and deviations by class and
    column. `share_up_to` is the cumulative distribution at one edge per column."""
    steps = np.linspace(-REACH, REACH, max(MAX_EDGES // len(means), FEWEST_EDGES_EACH))[
        :, None, None
    ]
    edges = np.sort((means + steps * deviations).reshape(-1, means.shape[1]), axis=0)
    edges = edges[:: math.ceil(len(edges) / MAX_EDGES)]
    shares = np.diff(np.stack([share_up_to(row) for row in edges], axis=2), prepend=0, append=1)
    counts = np.maximum(shares, 0) * np.broadcast_to(weights, means.shape)[:, :, None]
    return counts.reshape(len(means), -1), (len(edges) + 1) * np.arange(means.shape[1] + 1)


def trusted_count(weights: Reals | None) -> float:
    """A count below this cannot have swallowed a row's weight in rounding."""
    return TRUSTED_RATIO * lightest(weights)
