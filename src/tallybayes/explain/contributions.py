"""Split many rows' log odds into a weight per feature, and the prior in a last column."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from ..arrays import Codes, Positions, Reals
from ..encoders.base import Encoder
from ..inputs import Input
from ..kernels.common.faults import Unscorable
from ..kernels.reading.decoding import PLAIN
from ..kernels.scoring.odds import pick_pairs
from ..kernels.scoring.scorer import LOG_PROBA
from ..threads import parallel_map, plan
from .pairs import given_classes, prior_odds

# The data, indices and indptr of some rows of a CSR matrix.
type Compressed = tuple[Reals, Codes, np.ndarray]


class Splitter(ABC):
    """`pairs` has the places of each row's two classes, and `priors` the prior odds of those."""

    classes: np.ndarray
    log_prior: Reals
    encoders: Sequence[Encoder]
    score: Callable[[Input, int, int | None], np.ndarray]

    @abstractmethod
    def write_rows(self, batch: Input, pairs: Codes, priors: Reals, out: Reals) -> None:
        """Write the weights of the encoders' columns, and of any others that the model uses."""

    @abstractmethod
    def sparse_rows(self, batch: Input, pairs: Codes, priors: Reals) -> Compressed:
        """The cells that are not 0, and last in each row what its zeros weigh together."""

    def row_work(self, data: Input) -> int:
        return data.row_cells * (plan.SPARSE_CELL_WORK if data.sparse else 2) + len(self.classes)

    def rows_to_convert(self, data: Input) -> int | None:
        return data.rows_to_convert(all(encoder.reads_numbers for encoder in self.encoders))

    def split(
        self, data: Input, label: Any, against: Any, n_threads: int | None, *, as_sparse: bool
    ) -> tuple[Any, Codes]:
        """Rows by features and the prior, and the pairs."""
        given = given_classes(self.classes, label, against)
        # Scoring also makes every refusal and warning that predicting does.
        scores = self.score(data, LOG_PROBA, n_threads)
        shape, pairs = (data.n_rows, data.n_columns + 1), np.empty((data.n_rows, 2), np.int32)
        out = np.empty((0, 0) if as_sparse else shape)
        is_unread = np.ones(data.n_columns, bool)
        for encoder in self.encoders:
            is_unread[encoder.read_columns] = False
        unread = np.flatnonzero(is_unread)

        def split(span: plan.Range) -> Any:
            batch, rows = data.rows(*span), slice(*span)
            pairs[rows] = pick_pairs(scores[rows], *given)
            priors = prior_odds(self.log_prior, pairs[rows])
            try:
                if as_sparse:
                    odds, indices, indptr = self.sparse_rows(batch, pairs[rows], priors)
                    odds[indptr[1:] - 1] += priors
                    return odds, indices, indptr
                out[rows, unread] = 0
                self.write_rows(batch, pairs[rows], priors, out[rows])
            except Unscorable as fault:
                raise ValueError(
                    f"Row {batch.first_row + fault.row} lies so far from both classes that their "
                    "scores overflow. Check its units."
                ) from None
            out[rows, -1] = priors

        spans = plan.scoring_spans(data.n_rows, self.row_work(data), 1, self.rows_to_convert(data))
        pieces = parallel_map(split, spans, n_threads)
        return scipy.sparse.csr_array(_stacked(pieces), shape) if as_sparse else out, pairs


def by_way_of_dense(batch: Input, columns: Positions, write: Callable[[Reals], None]) -> Compressed:
    """`sparse_rows` for columns whose zeros must be read one by one anyway."""
    dense = np.zeros((batch.n_rows, batch.n_columns + 1))
    write(dense)
    is_stored = np.zeros(dense.shape, dtype=bool)
    is_stored[:, columns] = PLAIN.to_array(batch.numbers(columns)) != 0
    dense[:, -1], is_stored[:, -1] = dense.sum(axis=1, where=~is_stored), True
    indptr = np.cumulative_sum(is_stored.sum(axis=1), include_initial=True)
    return dense[is_stored], is_stored.nonzero()[1].astype(np.int32), indptr


def _stacked(pieces: list[Compressed]) -> Compressed:
    starts = np.cumsum([0, *(len(odds) for odds, _, _ in pieces)])
    index_type = np.int32 if starts[-1] < 2**31 else np.int64
    ends = [start + indptr[1:] for start, (_, _, indptr) in zip(starts, pieces, strict=False)]
    return (
        np.concatenate([odds for odds, _, _ in pieces]),
        np.concatenate([indices for _, indices, _ in pieces], dtype=index_type),
        np.concatenate([[0], *ends], dtype=index_type),
    )
