"""Write a network's term into a `Formula`, table by table."""

import numpy as np

from ..arrays import Positions
from ..encoders.numbers_or_times import UNDECIDED
from ..kernels.network.tables import Tables
from ..model.tally import Tally
from ..parts.network.network import Network
from ..parts.network.part import NetworkPart
from ..parts.network.survey import CATEGORY_KIND
from ..parts.network.table_counts import MISSING_CELL
from ..parts.network.term import NetworkTerm
from ..parts.text.part import TextSettings
from .formula import TEXT, Formula, Key, Table
from .readings import held_by, read_levels
from .terms import add_term


@add_term.register
def _add_network(term: NetworkTerm, part: NetworkPart, tally: Tally, formula: Formula) -> None:
    network = term.network
    formula.holds |= dict.fromkeys(likely_text_columns(tally), TEXT)
    fine_levels = _fine_levels(network, formula)

    def key(axis: int) -> Key:
        column = int(network.columns.positions[network.sources[axis]])
        unknown = network.sizes[axis]
        levels = np.append(network.level_map(axis), unknown)[fine_levels[column]]
        return Key(column, tuple(np.minimum(levels, unknown).tolist()))

    for table in term.weighted_tables.tolist():
        axes = network.axes[table][network.axes[table] >= 0]
        cells = term.cell_scores[network.starts[table] : network.starts[table + 1]]
        formula.add_table(_table(network.sizes[axes], list(map(key, axes.tolist())), cells))


def likely_text_columns(tally: Tally) -> list[int]:
    """Of a column that the fit dropped, only the kind is known."""
    declared = tally.settings.kinds.declared or {}

    def is_text(column: int, kind: str | None) -> bool:
        if kind == CATEGORY_KIND:
            return bool(tally.schema.names) or column not in declared
        return kind == TextSettings.name

    return [column for column, kind in enumerate(tally.kinds()) if is_text(column, kind)]


def _fine_levels(network: Network, formula: Formula) -> dict[int, Positions]:
    """By column, the fine column's level for each of the formula's. Its size stands for unseen."""
    by_column = {}
    for encoder in network.columns.encoders:
        # Even where no level is left, a missing cell differs from an unseen one.
        formula.holds |= {c: held for c, held in held_by(encoder).items() if held != UNDECIDED}
        for place, levels in read_levels(encoder, formula):
            # Missing cells come last in a formula, and first in a level column.
            by_column[int(encoder.columns[place])] = np.append(1 + levels, 0)
    return by_column


def _table(sizes: Positions, keys: list[Key], cells: np.ndarray) -> Table:
    """`cells` are one table's. A key equal to its axis's size stands for an unknown level."""
    child, *parents = (max(key.groups or ()) + 1 for key in keys)
    contexts = _contexts(sizes, parents)
    known = cells[MISSING_CELL:].reshape(-1, sizes[0], cells.shape[1])
    scores = np.pad(known.astype(np.float64), [(0, 0), (0, 1), (0, 0)])[contexts, :child]
    scores, pages = np.unique(scores, axis=0, return_inverse=True)
    return Table(keys[0], scores, tuple(keys[1:]), pages.reshape(parents))


def _contexts(sizes: Positions, n_parent_keys: list[int]) -> np.ndarray:
    """For all keys of the parents. The kernel knows which stands in where a parent is unknown."""
    n_axes = len(sizes)
    levels = np.indices([1, *n_parent_keys], dtype=np.uint16).reshape(n_axes, -1)
    child, parents = levels[:1].astype(np.uint32), levels[1:]
    (cells,) = Tables(sizes, np.arange(n_axes)[None], n_fine=1).cells(child, parents)
    return (cells - MISSING_CELL) // sizes[0]
