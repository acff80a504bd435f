import numpy as np

from ...arrays import Codes, Positions, Reals

EDGES_ROOM: int

def fill_edges(
    keys: np.ndarray,
    sums: Reals,
    sizes: Codes,
    shifts: Codes,
    most_bins: float,
    tail_weight: float,
    edges: Reals,
    widths: Positions,
    start: int,
    stop: int,
) -> None: ...
def group_bins(
    weights: Reals,
    offsets: Positions,
    widths: Positions,
    n_groups: float,
    stagger: float,
    groups: Positions,
) -> None: ...
def add_to_bins(
    keys: np.ndarray,
    sums: Reals,
    sizes: Codes,
    shifts: Codes,
    edges: Reals,
    offsets: Positions,
    widths: Positions,
    counts: Reals,
    start: int,
    stop: int,
) -> None: ...
def smooth_bins(
    pooled: Reals,
    offsets: Positions,
    widths: Positions,
    n_seen_classes: float,
    counts: Reals,
    shares: Reals,
    kept: Reals,
    start: int,
    stop: int,
) -> None: ...
