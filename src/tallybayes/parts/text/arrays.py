"""Token counts as plain arrays, in which they are cut down and scaled."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Codes, Mask, Reals
from ...kernels.text.token_counts import TokenCounts, counts_from_arrays
from .token_types import (
    CHARACTERS,
    NAMES,
    OPENING,
    PAIRS,
    START,
    WORDS,
    keys_of_pairs,
    words_of_pairs,
)

# Pruning frees this share of the limit, so that it is not needed again at the next text.
HEADROOM = 1 / 8


class Cells(NamedTuple):
    """The counts of one token type, token after token. A token's classes go from high to low."""

    lengths: Codes
    labels: Codes
    counts: Reals

    def tokens(self) -> np.ndarray:
        """The token of each cell."""
        return np.arange(len(self.lengths)).repeat(self.lengths)


class Tokens(NamedTuple):
    """A vocabulary: the words' bytes and sizes, and the keys of the pairs and the triples."""

    letters: np.ndarray
    sizes: np.ndarray
    pairs: np.ndarray
    triples: np.ndarray

    def select(self, kept: Sequence[Mask]) -> Self:
        """`kept` is by token type. A pair can be kept only with its words."""
        letters, sizes, pairs = self.letters, self.sizes, self.pairs[kept[PAIRS]]
        if not kept[WORDS].all():
            # Negative numbers index from the end, and so stay what they are.
            new_numbers = np.append(kept[WORDS].cumsum() - 1, [OPENING, START]).astype(np.int32)
            letters, sizes = letters[kept[WORDS].repeat(sizes)], sizes[kept[WORDS]]
            pairs = keys_of_pairs(new_numbers.take(words_of_pairs(pairs)))
        return type(self)(letters, sizes, pairs, self.triples[kept[CHARACTERS]])


def to_arrays(counts: TokenCounts) -> tuple[Tokens, list[Cells]]:
    cells = [Cells(*counts.cells(token_type)) for token_type in range(len(NAMES))]
    return Tokens(*counts.vocabulary.to_arrays()), cells


def from_arrays(
    tokens: Tokens, cells: Sequence[Cells], class_count: Reals, *, is_pruned: bool
) -> TokenCounts:
    totals = [np.bincount(own.labels, own.counts, len(class_count)) for own in cells]
    return counts_from_arrays(tokens, cells, np.array([*totals, class_count]), is_pruned)


def select(
    tokens: Tokens, cells: Sequence[Cells], kept: Sequence[Mask]
) -> tuple[Tokens, list[Cells]]:
    selected = []
    for (lengths, labels, counts), keep in zip(cells, kept, strict=True):
        if lengths[~keep].any():
            stays = keep.repeat(lengths)
            labels, counts = labels[stays], counts[stays]
        selected.append(Cells(lengths[keep], labels, counts))
    return tokens.select(kept), selected


def pruned(counts: TokenCounts, max_tokens: int) -> TokenCounts:
    """The same counts if they are within the limit, and else new ones without the rarest tokens."""
    if sum(counts.vocabulary.sizes) <= max_tokens:
        return counts
    tokens, cells = to_arrays(counts)
    masses = [np.bincount(own.tokens(), own.counts, len(own.lengths)) for own in cells]
    n_kept = max_tokens - int(HEADROOM * max_tokens)
    kept = _commonest(masses, words_of_pairs(tokens.pairs), n_kept)
    return from_arrays(*select(tokens, cells, kept), counts.totals[-1], is_pruned=True)


def _commonest(masses: list[np.ndarray], pair_words: np.ndarray, n_kept: int) -> list[Mask]:
    """By token type, which tokens to keep. A word outweighs its pairs, so it stays with them."""
    words = np.append(masses[WORDS], [0.0, 0.0])  # for OPENING and START
    for side in pair_words.T:
        np.maximum.at(words, side, np.nextafter(masses[PAIRS], np.inf))
    mass = np.concatenate([words[:-2], masses[PAIRS], masses[CHARACTERS]])
    least = np.partition(mass, -n_kept)[-n_kept]
    kept, ties = mass > least, np.flatnonzero(mass == least)
    # Tokens are numbered class by class, so to keep the first of the ties would favour a class.
    kept[ties[np.linspace(0, len(ties) - 1, n_kept - kept.sum()).astype(np.intp)]] = True
    return np.split(kept, np.cumsum([len(masses[WORDS]), len(masses[PAIRS])]))
