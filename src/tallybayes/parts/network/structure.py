"""Which tables a network gets: the columns' own, and those of a few chains and gates."""

from collections.abc import Iterator

import numpy as np

from ...arrays import Codes, Reals
from .chains import Chain, Proposal, Room, kinship_of
from .coarse_bins import CoarseBins
from .columns import Columns
from .gates import Gate, hidden_triple
from .network import Network
from .search import Search

# They differ so that their errors do.
CHAINS = (
    Chain(8, 0.5, "down"),
    Chain(4, 0, "up"),
    Chain(4, 0.5, "down", "telling"),
    Chain(24, 0.5, "shuffled"),
)
# These too, while rows times columns times classes are within the number below.
MORE_CHAINS = (Chain(5, 0, "shuffled"), Chain(3, 0.5, "shuffled"), Chain(12, 0, "up"))
SMALL_WORK = 2**17
# In fewer rows, a gate's columns are picked by luck as much as for what they say.
GATE_ROWS = 1000
GATES = (
    Gate(6, 6, 0, 1),
    Gate(8, 4, 0.5, 0.5),
    Gate(4, 3, 0, 0.4),
    Gate(4, 12, 0.5, 0.5),
)
# A chain whose bins leave no room for two parents gets this many.
FEW_BINS = 5
# The most cells of one table, and of one table for each row.
TABLE_CELLS, CELLS_PER_ROW = 2**14, 16
# The most cells of all tables, times the classes.
NETWORK_CELLS = 2**25
# The most tables of a chain, and of a gate.
CHAIN_TABLES, GATE_TABLES = 256, 48
# With more parents, even a table of binary columns would have too many cells.
MOST_PARENTS = 11
# The most columns that are searched, and those times the classes.
SEARCHED_COLUMNS, SEARCHED_COLUMN_CLASSES = 2**9, 2**14
# As a multiple of a histogram's.
WIDE_BANDWIDTH = 3
# Smoothing makes no difference to a number with fewer levels, counting that of missing cells.
FEWEST_LEVELS = 4
# In a wide table, only so many numbers get more tables of their own: those with the most bins.
MOST_SMOOTHED = 256


def learn_network(
    columns: Columns,
    fine: np.ndarray,
    codes: Codes,
    n_classes: int,
    weights: Reals,
    n_rows: float,
    max_parents: int,
    n_threads: int | None,
) -> Network:
    """From a sample, whose `weights` count rows. The network will count `n_rows`."""
    n_fine = len(columns.sizes)
    depth = max(min(max_parents, n_fine - 1, MOST_PARENTS), 0)
    own = np.full((n_fine, 1 + depth), -1)
    own[:, 0] = np.arange(n_fine)
    # Numbers get two more tables: a widely smoothed one for trends, and one that is not smoothed,
    # for single values that mean something.
    sizes = columns.sizes[: columns.n_numbers]
    finest = np.argsort(-sizes, kind="stable")[
        : min(MOST_SMOOTHED, np.count_nonzero(sizes >= FEWEST_LEVELS))
    ]
    numbers = own[np.sort(finest)]
    all_axes, all_bins, n_axes = [own, numbers, numbers], [], n_fine
    if depth and n_classes > 1:
        search = Search(columns, fine, codes, n_classes, weights, n_threads)
        for bins, axes in _proposals(search, depth, n_rows * search.independent_share):
            used = np.unique(axes[axes >= 0])
            axes = np.where(axes < 0, -1, used.searchsorted(axes) + n_axes)
            # Tables with as many parents lie together, as they first share a weight.
            all_axes.append(axes[np.argsort((axes >= 0).sum(axis=1), kind="stable")])
            all_bins.append(bins.select(used))
            n_axes += len(used)
    bandwidths = np.zeros(sum(map(len, all_axes)))
    bandwidths[: columns.n_numbers], bandwidths[n_fine : n_fine + len(numbers)] = 1, WIDE_BANDWIDTH
    return Network(columns, CoarseBins.joined(all_bins), np.concatenate(all_axes), bandwidths)


def _proposals(search: Search, depth: int, n_rows: float) -> Iterator[Proposal]:
    ranked = search.ranked()[: min(SEARCHED_COLUMNS, SEARCHED_COLUMN_CLASSES // search.n_classes)]
    if len(ranked) < 2:
        return
    n_tables = len(CHAINS) * min(len(ranked), CHAIN_TABLES) + len(GATES) * min(
        len(ranked), GATE_TABLES
    )
    n_cells = min(
        TABLE_CELLS, CELLS_PER_ROW * n_rows, NETWORK_CELLS // (n_tables * search.n_classes)
    )
    kinship = kinship_of(search, ranked)
    is_small = n_rows * len(ranked) * search.n_classes <= SMALL_WORK
    for chain in CHAINS + MORE_CHAINS if is_small else CHAINS:
        if chain.n_bins**3 > n_cells:
            chain = chain._replace(n_bins=min(chain.n_bins, FEW_BINS))
        yield chain.proposal(search, ranked, kinship, Room(CHAIN_TABLES, depth, n_cells))
    gates = list(GATES) if n_rows >= GATE_ROWS else []
    if depth > 1 and (triple := hidden_triple(search, ranked)):
        gates.append(Gate(2, 2, 0, 1, triple))
    for gate in gates:
        yield gate.proposal(search, ranked, Room(GATE_TABLES, depth, n_cells))
