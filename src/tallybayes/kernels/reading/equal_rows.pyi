import numpy as np

from ...arrays import Codes, Reals
from .blocks import Reader

N_BUCKETS: int

def hash_rows(X: Reader, hashes: np.ndarray) -> None: ...
def count_values(
    X: Reader, labels: Codes, weights: Reals, buckets: Reals, nonzero: Reals
) -> None: ...
def add_log_odds_to_zeros(
    X: Reader,
    labels: Codes,
    wanted: Reals,
    buckets: Reals,
    nonzero: Reals,
    totals: Reals,
    out: Reals,
) -> None: ...
