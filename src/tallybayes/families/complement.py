"""Bags of counts, where a class scores by how badly the other classes' counts explain the row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Reals
from ..counts.sums import Sums
from ..encoders.base import Encoder
from ..kernels.likelihoods.log_tables import fill_complements
from ..kernels.scoring.terms import LikelihoodKernel
from ..threads.plan import map_ranges
from .base import per_column
from .likelihoods import Linear
from .multinomial import QUERIES, Multinomial


def _complements(sums: Reals, n_threads: int | None) -> Reals:
    others = np.empty(sums.shape)
    n_classes, n_columns = sums.shape
    map_ranges(lambda *tile: fill_complements(sums, others, *tile), n_columns, n_classes, n_threads)
    return others


@dataclass(frozen=True, eq=False)
class Complement(Multinomial):
    kind = "complement"

    # Whether each class's slopes are scaled to sum to 1.
    norm: bool

    @property
    def has_class_sums(self) -> bool:
        return not self.norm

    def likelihood(self, counts: Sums, n_threads: int | None, full: Any = None) -> Linear:
        columns = counts.encoder.columns
        table, _ = self._tables(_complements(counts.sums, n_threads), columns, -1.0, n_threads)
        if self.norm:
            sums = table.sum(axis=0)
            table *= np.divide(
                1, sums, out=np.zeros_like(sums), where=(sums > 0) & (len(columns) > 1)
            )
        return Linear(Encoder(columns, QUERIES), counts.n_classes, table, None)

    def left_out(self, counts: Sums, likelihood: Linear, weights: Reals | None) -> LikelihoodKernel:
        others, alpha = _complements(counts.sums, 1), per_column(self.alpha, counts.encoder.columns)
        log_sums = np.log(others + alpha).sum(axis=1) if self.norm else None
        return self._left_out(counts, others, likelihood, complement=True, log_sums=log_sums)
