"""Log odds by cell, for sparse rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Codes, Positions, Reals
from ..inputs import Input
from ..kernels.reading.decoding import PLAIN


class SparseOdds(NamedTuple):
    """CSR rows: the cells that are not 0, and last in each row what its zeros weigh together."""

    odds: Reals
    indices: Codes
    indptr: np.ndarray


def by_way_of_dense(data: Input, columns: Positions, add: Callable[[Reals], None]) -> SparseOdds:
    """For columns whose zeros must be read one by one anyway."""
    dense = np.zeros((data.n_rows, data.n_columns + 1))
    add(dense)
    is_stored = np.zeros(dense.shape, dtype=bool)
    if len(columns):
        is_stored[:, columns] = PLAIN.to_array(data.numbers(columns)) != 0
    dense[:, -1] = dense.sum(axis=1, where=~is_stored)
    is_stored[:, -1] = True
    indptr = np.append(0, is_stored.sum(axis=1).cumsum())
    return SparseOdds(dense[is_stored], is_stored.nonzero()[1].astype(np.int32), indptr)


def summed(pieces: Sequence[SparseOdds], data: Input) -> SparseOdds:
    """No cell is dropped for being 0."""
    if len(pieces) == 1:
        return pieces[0]
    n_rows, last = data.n_rows, data.n_columns
    last_cells = np.zeros(n_rows), np.full(n_rows, last, np.int32), np.arange(n_rows + 1)
    pieces = [*pieces, SparseOdds(*last_cells)]
    odds = np.concatenate([piece.odds for piece in pieces])
    rows = np.concatenate([np.arange(n_rows).repeat(np.diff(piece.indptr)) for piece in pieces])
    columns = np.concatenate([piece.indices for piece in pieces])
    total = scipy.sparse.coo_array((odds, (rows, columns)), (n_rows, last + 1)).tocsr()
    return SparseOdds(total.data, total.indices, total.indptr)
