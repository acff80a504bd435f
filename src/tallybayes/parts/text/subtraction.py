"""Take token counts out of token counts."""

import numpy as np

from ...arrays import Codes, Mask, Positions, ranges_of
from ...counts.removal import Removal
from ...counts.rounding import Overdrawn, remainder
from ...kernels.text.token_counts import TokenCounts
from .arrays import Cells, from_arrays, select, to_arrays
from .token_types import PAIRS, WORDS, Wanted, words_of_pairs


def subtracted(
    whole: TokenCounts, leaving: TokenCounts, wanted: Wanted, removal: Removal
) -> TokenCounts:
    """New counts, without the tokens that only `leaving` had. Raises `Refused`."""
    numbers = whole.vocabulary.numbers_of(leaving.vocabulary)
    tokens, cells = to_arrays(whole)
    for token_type, own in enumerate(cells):
        gone = Cells(*leaving.cells(token_type))
        _subtract(own, gone, numbers[token_type], removal, is_strict=not whole.is_pruned)
    if not len(removal.kept):
        return whole
    cells = [_without_zeros(own, removal) for own in cells]
    kept = [own.lengths > 0 for own in cells]
    _keep_pairs_with_words(kept, words_of_pairs(tokens.pairs), counts_words=wanted[WORDS])
    class_count = removal.class_count[removal.kept]
    return from_arrays(*select(tokens, cells, kept), class_count, is_pruned=whole.is_pruned)


def _subtract(
    cells: Cells, gone: Cells, numbers: Codes, removal: Removal, *, is_strict: bool
) -> None:
    """In place. `numbers` has our number for each token that leaves, or -1.

    Once tokens have been dropped, a count can lack what a text once added, and so stops at 0.
    """
    bound, classes = removal.error_bound, removal.places[gone.labels]
    found = _find(cells, numbers[gone.tokens()], classes)
    is_known, had = found >= 0, np.zeros(len(found))
    had[is_known] = cells.counts[found[is_known]]
    left = remainder(had, gone.counts, bound.weights[classes], bound.tolerance)
    if is_strict and (left < 0).any():
        raise Overdrawn(int(gone.labels[np.argmax(left < 0)]))
    cells.counts[found[is_known]] = np.maximum(left[is_known], 0)
    if len(removal.emptied):
        is_orphan = np.isin(cells.labels, removal.emptied)
        labels = cells.labels[is_orphan]
        is_real = cells.counts[is_orphan] > bound.tolerance * bound.weights[labels]
        if is_strict and is_real.any():
            raise Overdrawn(int(np.argmax(removal.places == labels[is_real][0])))
        cells.counts[is_orphan] = 0


def _without_zeros(cells: Cells, removal: Removal) -> Cells:
    """With the classes numbered among those that are kept."""
    empty, lengths = np.flatnonzero(cells.counts == 0), cells.lengths.copy()
    np.subtract.at(lengths, cells.lengths.cumsum().searchsorted(empty, "right"), 1)
    labels = np.delete(cells.labels, empty)
    if len(removal.kept) < len(removal.class_count):
        labels = removal.kept.searchsorted(labels).astype(np.int32)
    return Cells(lengths, labels, np.delete(cells.counts, empty))


def _find(cells: Cells, tokens: Codes, classes: Positions) -> Positions:
    """The cell of each (token, class), or -1. Only the cells of those tokens are looked at."""
    is_wanted = np.zeros(len(cells.lengths) + 1, dtype=bool)
    is_wanted[tokens] = True
    known = np.flatnonzero(is_wanted[:-1])
    widths = cells.lengths[known].astype(np.intp)
    candidates = ranges_of(cells.lengths.cumsum()[known] - widths, widths)
    # A token's classes go from high to low, so these keys rise.
    keys = (known.astype(np.int64) << 32).repeat(widths) - cells.labels[candidates]
    wanted = (tokens.astype(np.int64) << 32) - classes
    # A search for rising keys stays in cache.
    at, order = np.empty(len(wanted), np.intp), wanted.argsort()
    at[order] = keys.searchsorted(wanted[order])
    return np.where(np.append(keys, 1)[at] == wanted, np.append(candidates, -1)[at], -1)


def _keep_pairs_with_words(kept: list[Mask], pair_words: np.ndarray, *, counts_words: bool) -> None:
    """A pair is stored as the numbers of its words, or with OPENING or START for the first."""
    is_kept = np.append(kept[WORDS], [True, True])
    if not counts_words:
        is_kept[pair_words[kept[PAIRS]]] = True
        kept[WORDS] = is_kept[:-2]
    elif not is_kept.all():
        kept[PAIRS] &= is_kept[pair_words[:, 0]] & is_kept[pair_words[:, 1]]
