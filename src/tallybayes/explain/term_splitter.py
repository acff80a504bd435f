"""The contributions of a prior plus weighted terms."""

import functools

import numpy as np
import scipy.sparse

from ..arrays import Codes, Reals
from ..encoders.base import Encoder
from ..inputs import Input
from ..kernels.scoring.odds import Odds, mark_surplus
from ..model.terms import Model
from .contributions import Compressed, Splitter, by_way_of_dense


class TermSplitter(Splitter):
    def __init__(self, model: Model) -> None:
        self.classes, self.log_prior, self.score = model.classes, model.log_prior, model.score
        self.encoders = model.encoders
        self.terms = [
            (likelihood.encoder, likelihood.odds, likelihood.zero_odds, weight)
            for likelihood, weight in zip(model.shapes, model.weights, strict=True)
        ]
        self.has_zero_factors = any(likelihood.zero_odds for likelihood in model.shapes)

    def write_rows(self, batch: Input, pairs: Codes, priors: Reals, out: Reals) -> None:
        zeros = np.zeros(out.shape if self.has_zero_factors else 0)
        for encoder, odds, zero_odds, weight in self.terms:
            odds.write_dense(reader := encoder.read(batch), pairs, weight, out)
            if zero_odds:
                zero_odds.write_dense(reader, pairs, 1, zeros)
        if self.has_zero_factors:
            indptr = out.shape[1] * np.arange(len(out) + 1, dtype=np.int64)
            mark_surplus(out.ravel(), zeros.ravel(), indptr, priors)

    def sparse_rows(self, batch: Input, pairs: Codes, priors: Reals) -> Compressed:
        """With alpha=0, a row's zeros count as one feature."""
        pieces, zero_pieces = [], []
        for encoder, odds, zero_odds, weight in self.terms:
            pieces.append(_piece(encoder, odds, batch, pairs, weight))
            if zero_odds:
                zero_pieces.append(_piece(encoder, zero_odds, batch, pairs, 1))
            elif self.has_zero_factors:
                zero_pieces.append((np.zeros(len(pieces[-1][0])), *pieces[-1][1:]))
        found, indices, indptr = _joined(pieces, batch)
        if self.has_zero_factors:
            mark_surplus(found, _joined(zero_pieces, batch)[0], indptr.astype(np.int64), priors)
        return found, indices, indptr


def _piece(encoder: Encoder, odds: Odds, batch: Input, pairs: Codes, weight: float) -> Compressed:
    reader = encoder.read(batch)
    if encoder.reads_numbers:
        return odds.to_sparse(reader, pairs, weight, batch.n_columns)
    write = functools.partial(odds.write_dense, reader, pairs, weight)
    return by_way_of_dense(batch, encoder.columns, write)


def _joined(pieces: list[Compressed], batch: Input) -> Compressed:
    """The cells of all terms, with their last columns added up. No cell is dropped for being 0."""
    if len(pieces) == 1:
        return pieces[0]
    n, last = batch.n_rows, batch.n_columns
    pieces = [*pieces, (np.zeros(n), np.full(n, last, np.int32), np.arange(n + 1))]
    rows = [np.arange(n).repeat(np.diff(indptr)) for _, _, indptr in pieces]
    odds, columns = (np.concatenate([piece[k] for piece in pieces]) for k in (0, 1))
    joined = scipy.sparse.coo_array((odds, (np.concatenate(rows), columns)), (n, last + 1)).tocsr()
    return joined.data, joined.indices, joined.indptr
