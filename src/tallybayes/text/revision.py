"""New text models from a fitted one: without some texts, or decayed. The old one stays."""

import dataclasses
import sys

import numpy as np

from ..arrays import Codes, Mask, Positions
from ..counts.rounding import Overdrawn, class_factors, decayed, remainder
from ..encoders.levels import runs
from ..kernels.text.token_counts import TokenCounts
from ..model.departure import Departure, explaining_refusals, with_weighty_classes
from ..threads import lock_for
from .blocks import NAMES, PAIRS, WORDS, words_of_pairs
from .state import TextModel
from .term_counting import Cells, TextRows, count_terms, with_terms


def without_texts(model: TextModel, rows: TextRows, n_threads: int | None) -> TextModel | None:
    """The model of the other texts, or None if it would have no class."""
    if (leaving := with_weighty_classes(rows)) is None:
        return model
    batch, _ = count_terms(leaving, model.settings.wanted, sys.maxsize, n_threads)
    with lock_for(model), explaining_refusals(model, leaving.classes):
        counts, n_rows = model.counts, len(rows.codes)
        gone = Departure.of(model, leaving.classes, batch.totals[-1], n_rows, model.error_bound)
        numbers = counts.vocabulary.numbers_of(batch.vocabulary)
        terms = counts.vocabulary.to_arrays()
        cells = [
            _subtracted(counts, batch, block, numbers[block], gone) for block in range(len(NAMES))
        ]
    if not len(gone.kept):
        return None
    kept = [lengths > 0 for lengths, _, _ in cells]
    _keep_pairs_with_words(kept, words_of_pairs(terms[2]), model.settings.wanted[WORDS])
    rest = with_terms(terms, cells, kept, gone.class_count[gone.kept], counts.is_pruned)
    return dataclasses.replace(
        model,
        classes=model.classes[gone.kept],
        counts=rest,
        offsets=model.offsets[gone.kept],
        error_bound=gone.error_bound.of_classes(gone.kept),
    )


def _subtracted(
    counts: TokenCounts, batch: TokenCounts, block: int, numbers: Codes, gone: Departure
) -> Cells:
    """A block's cells that are left, with their classes numbered among those that are kept."""
    (lengths, labels, sums), (own_lengths, places, part) = counts.cells(block), batch.cells(block)
    ends, error_bound, classes = lengths.cumsum(), gone.error_bound, gone.places[places]
    found = _find(ends, lengths, labels, numbers[: len(own_lengths)].repeat(own_lengths), classes)
    whole, is_known = np.zeros(len(part)), found >= 0
    whole[is_known] = sums[found[is_known]]
    left = remainder(whole, part, error_bound.weights[classes], error_bound.tolerance)
    sums[found[is_known]] = np.maximum(left[is_known], 0)
    orphans = np.flatnonzero(np.isin(labels, gone.emptied)) if len(gone.emptied) else found[:0]
    # Once terms have been dropped, a count can lack what a text once added to it.
    if not counts.is_pruned:
        for cell in np.flatnonzero(left < 0)[:1]:
            raise Overdrawn(places[cell])
        for cell in orphans[
            sums[orphans] > error_bound.tolerance * error_bound.weights[labels[orphans]]
        ][:1]:
            raise Overdrawn(np.flatnonzero(gone.places == labels[cell])[0])
    sums[orphans] = 0
    empty = np.flatnonzero(sums == 0)
    np.subtract.at(lengths, ends.searchsorted(empty, "right"), 1)
    labels = np.delete(labels, empty)
    if len(gone.kept) < counts.n_classes:
        labels = gone.kept.searchsorted(labels).astype(np.int32)
    return lengths, labels, np.delete(sums, empty)


def _find(
    ends: Positions, lengths: Codes, labels: Codes, terms: Codes, classes: Positions
) -> Positions:
    """The cell of each (term, class), or -1. Only the cells of those terms are looked at."""
    is_wanted = np.zeros(len(lengths) + 1, dtype=bool)
    is_wanted[terms] = True
    known = np.flatnonzero(is_wanted[:-1])
    widths = lengths[known].astype(np.intp)
    cells = runs(ends[known] - widths, widths)
    # A term's classes go from high to low, so these keys rise.
    keys = (known.astype(np.int64) << 32).repeat(widths) - labels[cells]
    wanted = (terms.astype(np.int64) << 32) - classes
    # A search for rising keys stays in cache.
    at, order = np.empty(len(wanted), np.intp), wanted.argsort()
    at[order] = keys.searchsorted(wanted[order])
    return np.where(np.append(keys, 1)[at] == wanted, np.append(cells, -1)[at], -1)


def _keep_pairs_with_words(kept: list[Mask], pair_words: np.ndarray, counts_words: bool) -> None:
    """A pair is stored as the numbers of its words, with -1 for the start of a text."""
    is_kept = np.append(kept[WORDS], True)
    if not counts_words:
        is_kept[pair_words[kept[PAIRS]]] = True
        kept[WORDS] = is_kept[:-1]
    elif not is_kept.all():
        kept[PAIRS] &= is_kept[pair_words[:, 0]] & is_kept[pair_words[:, 1]]


def decayed_texts(model: TextModel, factor: float) -> TextModel:
    with lock_for(model):
        counts, class_count = model.counts, model.class_count
        terms, factors = counts.vocabulary.to_arrays(), class_factors(class_count, factor)
        cells = [
            (lengths, labels, decayed(sums, factors.take(labels)))
            for lengths, labels, sums in map(counts.cells, range(len(NAMES)))
        ]
    kept = [np.ones(len(lengths), dtype=bool) for lengths, _, _ in cells]
    scaled = with_terms(terms, cells, kept, class_count * factors, counts.is_pruned)
    return dataclasses.replace(
        model, counts=scaled, error_bound=model.error_bound and model.error_bound.scaled(factors)
    )
