"""The scorecard of tables. With parents, it has the combinations of levels that training saw."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...parts.network.network import Network
from ..common.chance import ratio
from ..common.scorecard import Section
from .levels import LevelNames
from .tables import Table


def sections_of(tables: Iterable[Table], levels: LevelNames, names: np.ndarray) -> list[Section]:
    # The card has the column "given" even if no table has a parent.
    sections = [Section(np.empty(0, np.intp), {"given": np.empty(0, dtype=object)})]
    for table in _merged_tables(tables, levels.network):
        sections += _sections(table, levels, names)
    return sections


def _merged_tables(tables: Iterable[Table], network: Network) -> Iterable[Table]:
    """Tables that cut the same columns alike become one, or their rows would look like repeats."""
    merged: dict[tuple[Any, ...], Table] = {}
    for table in tables:
        cuts = (network.level_map(axis).tobytes() for axis in table.axes)
        earlier = merged.setdefault(key := (*table.columns, *cuts), table)
        if earlier is not table:
            pairs = zip(earlier.scores, table.scores, strict=True)
            merged[key] = table._replace(scores=[np.add(*both, dtype=float) for both in pairs])
    return merged.values()


def _sections(table: Table, levels: LevelNames, names: np.ndarray) -> list[Section]:
    """One for each number of parents whose levels were known."""
    own, given, sections = levels.cells(table.axes[0]), np.array([""], dtype=object), []
    context_ranks = np.zeros(1, np.intp)
    for depth, (counts, scores) in enumerate(zip(table.counts, table.scores, strict=True)):
        contexts, seen = np.nonzero(counts.any(axis=2))
        order = np.lexsort((levels.ranks(table.axes[0])[seen], context_ranks[contexts]))
        contexts, seen = contexts[order], seen[order]
        cells = {name: values[seen] for name, values in own.items()}
        cells |= {"count": counts[contexts, seen], "score": scores[contexts, seen] + np.float64(0)}
        if depth + 1 < len(table.axes):
            separator = ", " if depth else ""
            start = given + f"{separator}{names[table.columns[depth + 1]]} = "
            parent_ranks = levels.ranks(table.axes[depth + 1]).argsort().argsort()
            context_ranks = np.add.outer(context_ranks * len(parent_ranks), parent_ranks).ravel()
            cells["given"] = start[contexts] + "unknown"
            given = np.add.outer(start, levels.texts(table.axes[depth + 1])).ravel()
        elif depth:
            cells["given"] = given[contexts]
        sections.append(Section(np.full(len(seen), table.columns[0]), cells))
    return sections


def averaged_section(tables: Iterable[Table], levels: LevelNames) -> Section:
    """A column's own levels, with its tables' scores averaged over its parents' levels."""
    own, *others = tables
    counts, scores = own.counts[0][0], own.scores[0][0].astype(float)
    for table in others:
        weights = np.concatenate(table.counts).sum(axis=2, keepdims=True)
        means = ratio((weights * np.concatenate(table.scores)).sum(axis=0), weights.sum(axis=0))
        coarse = levels.network.level_map(table.axes[0])
        scores[coarse < len(means)] += means[coarse[coarse < len(means)]]
    cells = levels.cells(own.axes[0]) | {"count": counts, "score": scores}
    if levels.is_binned(own.axes[0]):
        shown = np.arange(1, len(counts))
    else:
        shown, cells["level"] = np.flatnonzero(counts.any(axis=1)), levels.texts(own.axes[0])
        shown = shown[np.argsort(levels.ranks(own.axes[0])[shown])]
        del cells["low"], cells["high"]
    return Section(
        np.full(len(shown), own.columns[0]), {k: values[shown] for k, values in cells.items()}
    )
