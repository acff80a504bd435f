from collections.abc import Iterable
from typing import Any

import numpy as np

from ...arrays import Reals
from ..reading.blocks import Reader
from .terms import LikelihoodKernel

JOINT: int
LOG_PROBA: int
PROBA: int
BEST: int

class Scorer:
    def __init__(
        self,
        log_prior: Reals,
        terms: Iterable[tuple[LikelihoodKernel, LikelihoodKernel | None, float]],
        counts_zeros: bool,
    ) -> None: ...
    @property
    def n_classes(self) -> int: ...
    @property
    def batch_rows(self) -> int: ...
    def new_output(self, n_rows: int, mode: int) -> np.ndarray: ...
    def score(
        self,
        readers: Iterable[Reader],
        out: np.ndarray,
        mode: int,
        left_out: tuple[Any, ...] | None = None,
    ) -> None: ...
    def score_array(self, values: object, mode: int, max_rows: int) -> np.ndarray | None: ...

def from_joint(joint: Reals, mode: int) -> np.ndarray: ...
