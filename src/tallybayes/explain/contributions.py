"""Split many rows' log odds into a weight per feature, and the prior in a last column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from ..arrays import Codes, Reals
from ..inputs import Input
from ..kernels.common.faults import Unscorable
from ..kernels.scoring.odds import pick_pairs
from ..kernels.scoring.scorer import LOG_PROBA
from ..model.model import Model
from ..parts.sparse_odds import SparseOdds, summed
from ..threads import parallel_map, plan
from .common.pairs import given_classes, prior_odds

# Takes some rows, their place among all, their pairs of classes, and the baseline's odds of those.
type Split[Piece] = Callable[[Input, slice, Codes, Reals], Piece]


def dense_contributions(
    model: Model, data: Input, label: Any, against: Any, n_threads: int | None
) -> tuple[Reals, Codes]:
    """Rows by features and the prior. Also the places of each row's two classes."""
    model = model.for_rows(data, n_threads)
    out = np.zeros((data.n_rows, data.n_columns + 1))

    def split(batch: Input, rows: slice, pairs: Codes, baseline_odds: Reals) -> Codes:
        for term in model.terms:
            term.add_odds(batch, pairs, baseline_odds, out[rows])
        out[rows, -1] = baseline_odds
        return pairs

    return out, np.concatenate(_split_spans(split, model, data, label, against, n_threads))


def sparse_contributions(
    model: Model, data: Input, label: Any, against: Any, n_threads: int | None
) -> scipy.sparse.csr_array:
    """The cells that are not 0. What a row's zeros weigh together is added to its prior."""
    model = model.for_rows(data, n_threads)

    def split(batch: Input, rows: slice, pairs: Codes, baseline_odds: Reals) -> SparseOdds:
        by_term = [term.sparse_odds(batch, pairs, baseline_odds) for term in model.terms]
        total = summed(by_term, batch)
        last_cells = total.indptr[1:] - 1
        total.odds[last_cells] += baseline_odds
        return total

    pieces = _split_spans(split, model, data, label, against, n_threads)
    return scipy.sparse.csr_array(tuple(_stacked(pieces)), (data.n_rows, data.n_columns + 1))


def _split_spans[Piece](
    split: Split[Piece], model: Model, data: Input, label: Any, against: Any, n_threads: int | None
) -> list[Piece]:
    given = given_classes(model.classes, label, against)
    # Scoring also makes every refusal and warning that predicting does.
    scores = model.score(data, LOG_PROBA, n_threads)

    def split_span(span: plan.Range) -> Piece:
        batch, rows = data.rows(*span), slice(*span)
        pairs = pick_pairs(scores[rows], *given)
        try:
            return split(batch, rows, pairs, prior_odds(model.baseline.scores, pairs))
        except Unscorable as fault:
            raise ValueError(
                f"Row {batch.first_row + fault.row} lies so far from both classes that their "
                "scores overflow. Check its units."
            ) from None

    spans = max((term.odds_spans(data) for term in model.terms), key=len)
    return parallel_map(split_span, spans, n_threads)


def _stacked(pieces: Sequence[SparseOdds]) -> SparseOdds:
    *starts, n_cells = np.cumsum([0, *(len(piece.odds) for piece in pieces)])
    index_type = np.int32 if n_cells <= np.iinfo(np.int32).max else np.int64
    ends = [start + piece.indptr[1:] for start, piece in zip(starts, pieces, strict=True)]
    return SparseOdds(
        np.concatenate([piece.odds for piece in pieces]),
        np.concatenate([piece.indices for piece in pieces], dtype=index_type),
        np.concatenate([[0], *ends], dtype=index_type),
    )
