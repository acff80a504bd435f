import numpy as np

from ...arrays import Codes, Positions

def are_in_order(rows: np.ndarray, indptr: Positions, n_rows: int) -> bool: ...
def csr_of_rows(
    values: np.ndarray, rows: np.ndarray, indptr: Positions, start: int, stop: int
) -> tuple[np.ndarray, Codes, Positions]: ...
