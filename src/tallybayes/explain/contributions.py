"""Split many rows' log odds into a weight per feature, and the prior in a last column."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from ..arrays import Codes, Reals
from ..encoders.base import Encoder
from ..families.shapes import Shape
from ..inputs import Input
from ..kernels.blocks import Reader
from ..kernels.decoding import PLAIN
from ..kernels.faults import Unscorable
from ..kernels.odds import Odds, mark_surplus, pick_pairs
from ..kernels.scoring import LOG_PROBA
from ..model.terms import Model
from ..threads import parallel_map, plan
from .pairs import given_classes, prior_odds

# The data, indices and indptr of some rows of a CSR matrix.
Compressed = tuple[Reals, Codes, np.ndarray]


def split_odds(
    model: Model, data: Input, label: Any, against: Any, n_threads: int | None, *, as_sparse: bool
) -> tuple[Any, Codes]:
    """Rows by features and the prior, and the places of each row's two classes."""
    given = given_classes(model.classes, label, against)
    # Scoring also makes every refusal and warning that predicting does.
    scores, pairs = model.score(data, LOG_PROBA, n_threads), np.empty((data.n_rows, 2), np.int32)
    shape = data.n_rows, data.n_columns + 1
    out = np.empty((0, 0) if as_sparse else shape)
    is_unused = np.ones(data.n_columns, dtype=bool)
    for encoder in model.encoders:
        is_unused[encoder.columns] = False
    unused = np.flatnonzero(is_unused)

    def split(span: plan.Range) -> Any:
        part, rows = data.rows(*span), slice(*span)
        pairs[rows] = pick_pairs(scores[rows], *given)
        priors = prior_odds(model.log_prior, pairs[rows])
        with _refusing_overflow(part):
            if as_sparse:
                return _sparse_rows(model, part, pairs[rows], priors)
            _write_rows(model, part, pairs[rows], priors, out[rows])
        out[rows, unused] = 0

    work = data.row_cells * (plan.SPARSE_CELL_WORK if data.sparse else 2) + len(model.classes)
    converted = data.rows_to_convert(all(encoder.reads_numbers for encoder in model.encoders))
    parts = parallel_map(split, plan.scoring_spans(data.n_rows, work, 1, converted), n_threads)
    return scipy.sparse.csr_array(_stacked(parts), shape) if as_sparse else out, pairs


@contextlib.contextmanager
def _refusing_overflow(part: Input) -> Iterator[None]:
    try:
        yield
    except Unscorable as fault:
        raise ValueError(
            f"Row {part.first_row + fault.row} lies so far from both classes that their scores "
            "overflow. Check its units."
        ) from None


def _write_rows(model: Model, part: Input, pairs: Codes, priors: Reals, out: Reals) -> None:
    zeros = np.zeros(out.shape if any(shape.zero_odds for shape in model.shapes) else 0)
    for shape, weight in zip(model.shapes, model.weights, strict=True):
        reader = shape.encoder.read(part)
        shape.odds.write_dense(reader, pairs, weight, out)
        if shape.zero_odds:
            shape.zero_odds.write_dense(reader, pairs, 1, zeros)
    if zeros.size:
        indptr = out.shape[1] * np.arange(len(out) + 1, dtype=np.int64)
        mark_surplus(out.ravel(), zeros.ravel(), indptr, priors)
    out[:, -1] = priors


def _sparse_rows(model: Model, part: Input, pairs: Codes, priors: Reals) -> Compressed:
    """The zeros of a row count as one feature, which shares the last column with the prior."""
    has_zero_factors = any(shape.zero_odds for shape in model.shapes)
    pieces, zero_pieces = [], []
    for shape, weight in zip(model.shapes, model.weights, strict=True):
        reader = shape.encoder.read(part)
        pieces.append(_sparse_piece(shape, shape.odds, reader, part, pairs, weight))
        if shape.zero_odds:
            zero_pieces.append(_sparse_piece(shape, shape.zero_odds, reader, part, pairs, 1))
        elif has_zero_factors:
            zero_pieces.append((np.zeros(len(pieces[-1][0])), *pieces[-1][1:]))
    odds, indices, indptr = _joined(pieces, part)
    if has_zero_factors:
        mark_surplus(odds, _joined(zero_pieces, part)[0], indptr.astype(np.int64), priors)
    odds[indptr[1:] - 1] += priors
    return odds, indices, indptr


def _sparse_piece(
    shape: Shape, odds: Odds, reader: Reader, part: Input, pairs: Codes, weight: float
) -> Compressed:
    encoder: Encoder = shape.encoder
    if encoder.reads_numbers:
        return odds.to_sparse(reader, pairs, weight, part.n_columns)
    # Values that must be translated first were spread out for that.
    dense = np.zeros((part.n_rows, part.n_columns + 1))
    odds.write_dense(reader, pairs, weight, dense)
    is_stored = np.zeros(dense.shape, dtype=bool)
    is_stored[:, encoder.columns] = PLAIN.to_array(part.numbers(encoder.columns)) != 0
    dense[:, -1], is_stored[:, -1] = dense.sum(axis=1, where=~is_stored), True
    indptr = np.append(0, is_stored.sum(axis=1).cumsum())
    return dense[is_stored], is_stored.nonzero()[1].astype(np.int32), indptr


def _joined(pieces: list[Compressed], part: Input) -> Compressed:
    """The cells of all shapes, with their last columns added up. No cell is dropped for being 0."""
    if len(pieces) == 1:
        return pieces[0]
    n, last = part.n_rows, part.n_columns
    pieces = [*pieces, (np.zeros(n), np.full(n, last, np.int32), np.arange(n + 1))]
    rows = [np.arange(n).repeat(np.diff(indptr)) for _, _, indptr in pieces]
    odds, columns = (np.concatenate([piece[k] for piece in pieces]) for k in (0, 1))
    joined = scipy.sparse.coo_array((odds, (np.concatenate(rows), columns)), (n, last + 1)).tocsr()
    return joined.data, joined.indices, joined.indptr


def _stacked(parts: list[Compressed]) -> Compressed:
    starts = np.cumsum([0, *(len(odds) for odds, _, _ in parts)])
    index_type = np.int32 if starts[-1] < 2**31 else np.int64
    ends = [start + indptr[1:] for start, (_, _, indptr) in zip(starts, parts, strict=False)]
    return (
        np.concatenate([odds for odds, _, _ in parts]),
        np.concatenate([indices for _, indices, _ in parts], dtype=index_type),
        np.concatenate([[0], *ends], dtype=index_type),
    )
