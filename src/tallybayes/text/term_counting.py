"""Count texts on threads, add counts together, and keep them within a number of terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Codes, Mask, Positions, Reals
from ..inputs.labels import check_weights, encode_labels, require_length
from ..inputs.texts import read_texts
from ..kernels.text.texts import Texts
from ..kernels.text.token_counts import TokenCounts, counts_from_arrays
from ..kernels.text.tokeniser import Tokeniser
from ..threads import parallel_map, plan
from .blocks import CHARACTERS, PAIRS, WORDS, Wanted, keys_of_pairs, words_of_pairs

# The counts of at most this many spans are held at once.
SPANS_AT_ONCE = 32
# Pruning frees this share of the limit, so that it is not needed again at the next text.
HEADROOM = 1 / 8
# A block's counts, as `TokenCounts.cells` gives them.
Cells = tuple[Codes, Codes, Reals]


class TextRows(NamedTuple):
    """Texts, the sorted labels, and each text's position among those and weight."""

    texts: Texts
    classes: np.ndarray
    codes: Codes
    weights: Reals

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def by_class(self) -> Positions:
        """The rows that have any weight, in the order of their classes."""
        order = self.codes.argsort(kind="stable")
        return order[self.weights[order] > 0]


def read_text_rows(X: Any, y: Any, sample_weight: Any) -> TextRows:
    texts, labels = read_texts(X), encode_labels(y)
    require_length("y", len(labels.codes), len(texts))
    weights = check_weights(sample_weight, len(texts))
    return TextRows(texts, *labels, np.ones(len(texts)) if weights is None else weights)


def count_terms(
    rows: TextRows, wanted: Wanted, max_terms: int, n_threads: int | None
) -> tuple[TokenCounts, np.ndarray]:
    """The counts, and for each row a fingerprint that it shares with its copies."""
    order, fingerprints = rows.by_class(), np.zeros(len(rows.texts), np.uint64)
    same_classes = np.arange(rows.n_classes, dtype=np.int32)

    def count_span(span: slice) -> TokenCounts:
        counts = TokenCounts(rows.n_classes)
        counts.add_rows(
            Tokeniser(wanted), rows.texts, order[span], rows.codes, rows.weights, fingerprints
        )
        return counts

    cuts = plan.text_spans(rows.texts.sizes()[order]) if len(order) > 1 else []
    cuts, total = cuts or [slice(None)], None
    for first in range(0, len(cuts), SPANS_AT_ONCE):
        parts = parallel_map(count_span, cuts[first : first + SPANS_AT_ONCE], n_threads)
        total = total or parts.pop(0)
        add_all(total, [(part, same_classes) for part in parts], n_threads)
        del parts
        total = pruned(total, max_terms)
    assert total
    return total, fingerprints


def add_all(
    total: TokenCounts, parts: Sequence[tuple[TokenCounts, Codes]], n_threads: int | None
) -> None:
    """Add counts, each with its classes' positions, to a total that nothing else refers to."""

    def add_half(characters: bool) -> None:
        for part, positions in parts:
            total.add_part(part, positions, characters)

    if parts:
        parallel_map(add_half, [False, True], n_threads)


def pruned(counts: TokenCounts, max_terms: int) -> TokenCounts:
    """The same counts if they are within the limit, and else new ones without the rarest terms."""
    if sum(counts.vocabulary.sizes) <= max_terms:
        return counts
    terms = counts.vocabulary.to_arrays()
    cells, pair_words = [counts.cells(block) for block in range(3)], words_of_pairs(terms[2])
    masses = [np.bincount(np.arange(len(n)).repeat(n), sums, len(n)) for n, _, sums in cells]
    kept = _commonest(masses, pair_words, max_terms - int(HEADROOM * max_terms))
    return with_terms(terms, cells, kept, counts.totals[-1], is_pruned=True)


def with_terms(
    terms: Sequence[np.ndarray],
    cells: Sequence[Cells],
    kept: Sequence[Mask],
    class_count: Reals,
    is_pruned: bool,
) -> TokenCounts:
    """New counts of the terms that are kept, by block. A pair can be kept only with its words."""
    letters, sizes, pairs, triples = terms
    pairs, triples = pairs[kept[PAIRS]], triples[kept[CHARACTERS]]
    if not kept[WORDS].all():
        new_numbers = np.append(kept[WORDS].cumsum(dtype=np.int32) - 1, np.int32(-1))
        letters, sizes = letters[kept[WORDS].repeat(sizes)], sizes[kept[WORDS]]
        pairs = keys_of_pairs(new_numbers.take(words_of_pairs(pairs)))
    blocks, totals = [], []
    for (lengths, labels, sums), keep in zip(cells, kept, strict=True):
        if lengths[~keep].any():
            stays = keep.repeat(lengths)
            labels, sums = labels[stays], sums[stays]
        blocks.append((lengths[keep], labels, sums))
        totals.append(np.bincount(labels, sums, len(class_count)))
    terms = letters, sizes, pairs, triples
    return counts_from_arrays(terms, blocks, np.array([*totals, class_count]), is_pruned)


def _commonest(masses: list[np.ndarray], pair_words: np.ndarray, n_kept: int) -> list[Mask]:
    """By block, which terms to keep. A pair is kept only with its words."""
    words = np.append(masses[WORDS], 0.0)
    for side in pair_words.T:
        np.maximum.at(words, side, np.nextafter(masses[PAIRS], np.inf))
    mass = np.concatenate([words[:-1], masses[PAIRS], masses[CHARACTERS]])
    least = np.partition(mass, -n_kept)[-n_kept]
    kept, ties = mass > least, np.flatnonzero(mass == least)
    # Terms are numbered class by class, so to keep the first of the ties would favour a class.
    kept[ties[np.linspace(0, len(ties) - 1, n_kept - kept.sum()).astype(np.intp)]] = True
    return np.split(kept, np.cumsum([len(masses[WORDS]), len(masses[PAIRS])]))
