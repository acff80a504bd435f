"""The sum of the likelihoods of all naive kinds, which one kernel call adds and normalises."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Codes, Positions, Reals
from ...encoders.base import Encoder
from ...encoders.values import ByValue
from ...families.likelihoods import Likelihood
from ...inputs import Input
from ...inputs.columns import text_names
from ...inputs.schema import Schema
from ...kernels.common.faults import BadCell, Unscorable
from ...kernels.reading.blocks import Reader
from ...kernels.scoring.odds import Odds, mark_surplus
from ...kernels.scoring.scorer import Scorer
from ...threads import plan
from ..sparse_odds import SparseOdds, by_way_of_dense, summed
from ..term import RecordLayout, Term


class NaiveTerm(Term):
    def __init__(
        self, schema: Schema, likelihoods: list[Likelihood], weight: float, baseline: Reals
    ) -> None:
        self.owner, self.likelihoods, self.weight = schema.owner, likelihoods, weight
        self.encoders = [likelihood.encoder for likelihood in likelihoods]
        self.has_zero_factors = any(own.zero_kernel is not None for own in likelihoods)
        kernels = [(own.kernel, own.zero_kernel, weight) for own in likelihoods]
        self.scorer = Scorer(baseline, kernels, self.has_zero_factors)
        work = plan.row_scoring_work(schema.n_columns, len(baseline), sparse=False)
        # Records take longer to read than to score, and so need no threads.
        self.most_records = plan.STEP_CELLS // work
        # How many rows of a plain array may go straight to the kernel.
        self.most_direct_rows = 0
        widths = [len(encoder.columns) for encoder in self.encoders if encoder.reads_numbers]
        if not text_names(schema.names) and widths == [schema.n_columns]:
            self.most_direct_rows = (plan.MIN_SHARED_WORK - 1) // work

    @functools.cached_property
    def columns(self) -> Positions:  # type: ignore[override]
        return np.sort(np.concatenate([np.empty(0, np.intp), *(e.columns for e in self.encoders)]))

    def spans(self, data: Input) -> list[plan.Range]:
        return scoring_spans(self.scorer, self.encoders, data)

    def write_scores(
        self, data: Input, mode: int, out: np.ndarray, matched: dict[int, bool]
    ) -> None:
        readers = [encoder.read(data, matched) for encoder in self.encoders]
        run_scorer(self.scorer, self.encoders, self.owner, data, readers, mode, out)

    def score_directly(self, X: Any, mode: int) -> np.ndarray | None:
        return self.scorer.score_array(X, mode, self.most_direct_rows)

    def record_layout(self) -> RecordLayout | None:
        """None if a column must be translated, as times and free text must."""
        layout = RecordLayout([], [])
        for encoder in self.encoders:
            if isinstance(encoder, ByValue):
                layout.codes.extend(seen.codes for seen in encoder.seen.values())
            elif encoder.reads_numbers:
                layout.codes.extend([None] * len(encoder.columns))
            else:
                return None
            layout.columns.extend(encoder.columns.tolist())
        return layout

    def score_cells(self, cells: Reals, mode: int) -> np.ndarray | None:
        return self.scorer.score_array(cells, mode, self.most_records)

    def add_odds(self, data: Input, pairs: Codes, baseline_odds: Reals, out: Reals) -> None:
        """It overwrites the cells of its columns, which no other term has."""
        zeros = np.zeros(out.shape if self.has_zero_factors else 0)
        for likelihood in self.likelihoods:
            reader = likelihood.encoder.read(data)
            likelihood.odds.write_dense(reader, pairs, self.weight, out)
            if likelihood.zero_odds:
                likelihood.zero_odds.write_dense(reader, pairs, 1, zeros)
        if self.has_zero_factors:
            indptr = out.shape[1] * np.arange(len(out) + 1, dtype=np.int64)
            mark_surplus(out.ravel(), zeros.ravel(), indptr, baseline_odds)

    def sparse_odds(self, data: Input, pairs: Codes, baseline_odds: Reals) -> SparseOdds:
        """With alpha=0, a row's zeros count as one feature."""
        pieces, zero_pieces = [], []
        for own in self.likelihoods:
            piece = _sparse_odds(own.encoder, own.odds, data, pairs, self.weight)
            pieces.append(piece)
            if own.zero_odds:
                zero_pieces.append(_sparse_odds(own.encoder, own.zero_odds, data, pairs, 1))
            elif self.has_zero_factors:
                zero_pieces.append(piece._replace(odds=np.zeros(len(piece.odds))))
        total = summed(pieces, data)
        if self.has_zero_factors:
            zeros = summed(zero_pieces, data).odds
            mark_surplus(total.odds, zeros, total.indptr.astype(np.int64), baseline_odds)
        return total


def _sparse_odds(
    encoder: Encoder, odds: Odds, data: Input, pairs: Codes, weight: float
) -> SparseOdds:
    reader = encoder.read(data)
    if encoder.reads_numbers:
        return SparseOdds(*odds.to_sparse(reader, pairs, weight, data.n_columns))
    write = functools.partial(odds.write_dense, reader, pairs, weight)
    return by_way_of_dense(data, encoder.columns, write)


def scoring_spans(scorer: Scorer, encoders: Sequence[Encoder], data: Input) -> list[plan.Range]:
    work = plan.row_scoring_work(data.row_cells, scorer.n_classes, sparse=data.sparse)
    converted = data.rows_to_convert(all(encoder.reads_numbers for encoder in encoders))
    return plan.scoring_spans(data.n_rows, work, scorer.batch_rows, converted)


def run_scorer(
    scorer: Scorer,
    encoders: Sequence[Encoder],
    owner: str,
    data: Input,
    readers: list[Reader],
    mode: int,
    out: np.ndarray,
    leaving: tuple[Any, ...] | None = None,
) -> None:
    """Score one span, and put what the kernel refuses into words."""
    try:
        scorer.score(readers, out, mode, leaving)
    except BadCell as cell:
        raise encoders[readers.index(cell.reader)].refusal(cell, data, owner) from None
    except Unscorable as fault:
        raise ValueError(
            f"Row {data.first_row + fault.row} lies so far from every class that its score "
            "overflows. Check its units."
        ) from None
