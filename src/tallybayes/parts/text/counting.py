"""Count texts on threads, and add counts together."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Codes, Positions, Reals
from ...inputs.label_sets import LabelSets
from ...inputs.rows import Rows
from ...kernels.text.multilabel import count_texts
from ...kernels.text.texts import Texts
from ...kernels.text.token_counts import TokenCounts
from ...kernels.text.tokeniser import Tokeniser
from ...threads import parallel_map, plan
from .arrays import pruned
from .token_types import Wanted

# The counts of at most this many spans are held at once.
SPANS_AT_ONCE = 32


def by_class(codes: Codes, weights: Reals) -> Positions:
    """The rows that have any weight, in the order of their classes."""
    order = codes.argsort(kind="stable")
    return order[weights[order] > 0]


def count_tokens(
    texts: Texts, rows: Rows, wanted: Wanted, max_tokens: int, n_threads: int | None
) -> TokenCounts:
    weights = np.ones(len(texts)) if rows.weights is None else rows.weights
    order = by_class(rows.codes, weights)

    def count_span(span: slice) -> TokenCounts:
        if isinstance(labels := rows.labels, LabelSets):
            own = order[span]
            by_label = labels.take(own).with_class_of_all().tocsc()
            members = by_label.indptr.astype(np.intp), by_label.indices.astype(np.int32)
            return count_texts(wanted, texts, own, weights[own], *members)
        counts = TokenCounts(rows.n_classes)
        counts.add_rows(Tokeniser(wanted), texts, order[span], rows.codes, weights)
        return counts

    if len(order) <= 1:
        return pruned(count_span(slice(None)), max_tokens)
    spans, total = plan.text_spans(texts.sizes()[order]), None
    same_classes = np.arange(rows.n_classes, dtype=np.int32)
    for first in range(0, len(spans), SPANS_AT_ONCE):
        pieces = parallel_map(count_span, spans[first : first + SPANS_AT_ONCE], n_threads)
        total = total or pieces.pop(0)
        add_all(total, [(piece, same_classes) for piece in pieces], n_threads)
        del pieces
        total = pruned(total, max_tokens)
    assert total
    return total


def add_all(
    total: TokenCounts, pieces: Sequence[tuple[TokenCounts, Codes]], n_threads: int | None
) -> None:
    """Add counts, each with its classes' positions, to a total that nothing else refers to."""

    def add_half(characters: bool) -> None:
        for piece, positions in pieces:
            total.add_words_or_characters(piece, positions, characters)

    if pieces:
        parallel_map(add_half, [False, True], n_threads)
