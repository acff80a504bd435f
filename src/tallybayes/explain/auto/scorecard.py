"""The scorecard of links. With parents, it has the combinations of levels that training saw."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...auto.state import AutoModel
from ..chance import ratio
from ..scorecard import Card, Section, scorecard, with_plain_types
from ..words import text_scorecard
from .levels import PlaneLevels
from .links import Link, links_of


def link_scorecard(model: AutoModel, names: np.ndarray, n_threads: int | None) -> Card:
    levels, prior = PlaneLevels(model), model.scoring_prior()
    sections = [Section(np.empty(0, np.intp), {"given": np.empty(0, dtype=object)})]
    for link in _merged_links(model, n_threads):
        sections += _sections(link, levels, names)
    cards = [scorecard(sections, names, model.classes, prior)]
    for column, text in model.texts.items():
        card = text_scorecard(text, prior)
        token_types, card["feature"] = card["feature"], names[[column]].repeat(len(card["feature"]))
        cards.append(card | {"given": token_types})
    return with_plain_types(
        {name: np.concatenate([card[name] for card in cards]) for name in cards[0]}
    )


def _merged_links(model: AutoModel, n_threads: int | None) -> Iterable[Link]:
    """Links that cut the same columns alike become one, or their rows would look like repeats."""
    merged: dict[tuple[Any, ...], Link] = {}
    for link in links_of(model, n_threads):
        cuts = (model.network.plane_levels(plane).tobytes() for plane in link.planes)
        earlier = merged.setdefault(key := (*link.columns, *cuts), link)
        if earlier is not link:
            pairs = zip(earlier.scores, link.scores, strict=True)
            merged[key] = link._replace(scores=[np.add(*both, dtype=float) for both in pairs])
    return merged.values()


def _sections(link: Link, levels: PlaneLevels, names: np.ndarray) -> list[Section]:
    """One for each number of parents whose levels were known."""
    own, given, sections = levels.cells(link.planes[0]), np.array([""], dtype=object), []
    context_ranks = np.zeros(1, np.intp)
    for depth, (counts, scores) in enumerate(zip(link.counts, link.scores, strict=True)):
        contexts, seen = np.nonzero(counts.any(axis=2))
        order = np.lexsort((levels.ranks(link.planes[0])[seen], context_ranks[contexts]))
        contexts, seen = contexts[order], seen[order]
        cells = {name: values[seen] for name, values in own.items()}
        cells |= {"count": counts[contexts, seen], "score": scores[contexts, seen] + np.float64(0)}
        if depth + 1 < len(link.planes):
            separator = ", " if depth else ""
            start = given + f"{separator}{names[link.columns[depth + 1]]} = "
            parent_ranks = levels.ranks(link.planes[depth + 1]).argsort().argsort()
            context_ranks = np.add.outer(context_ranks * len(parent_ranks), parent_ranks).ravel()
            cells["given"] = start[contexts] + "unknown"
            given = np.add.outer(start, levels.texts(link.planes[depth + 1])).ravel()
        elif depth:
            cells["given"] = given[contexts]
        sections.append(Section(np.full(len(seen), link.columns[0]), cells))
    return sections


def averaged_section(model: AutoModel, column: int, levels: PlaneLevels) -> Section:
    """A column's own levels, with all its links' scores averaged over its parents' levels."""
    own, *others = links_of(model, 1, column)
    counts, scores = own.counts[0][0], own.scores[0][0].astype(float)
    for link in others:
        weights = np.concatenate(link.counts).sum(axis=2, keepdims=True)
        means = ratio((weights * np.concatenate(link.scores)).sum(axis=0), weights.sum(axis=0))
        coarse = model.network.plane_levels(link.planes[0])
        scores[coarse < len(means)] += means[coarse[coarse < len(means)]]
    cells = levels.cells(own.planes[0]) | {"count": counts, "score": scores}
    if levels.is_binned(own.planes[0]):
        shown = np.arange(1, len(counts))
    else:
        shown, cells["level"] = np.flatnonzero(counts.any(axis=1)), levels.texts(own.planes[0])
        shown = shown[np.argsort(levels.ranks(own.planes[0])[shown])]
        del cells["low"], cells["high"]
    return Section(np.full(len(shown), column), {k: values[shown] for k, values in cells.items()})
