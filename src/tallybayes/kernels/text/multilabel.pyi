from collections.abc import Sequence

import numpy as np

from ...arrays import Codes, Positions, Reals
from .texts import Texts
from .token_counts import TokenCounts

PSEUDO_COUNTS: tuple[float, ...]
BASES_SHAPE: tuple[int, int, int]

def count_texts(
    wanted: Sequence[bool],
    texts: Texts,
    rows: Positions,
    weights: Reals,
    bounds: Positions,
    members: Codes,
) -> TokenCounts: ...

class LabelScorer:
    def __init__(
        self,
        counts: TokenCounts,
        wanted: Sequence[bool],
        row_weight: float,
        weights: Reals,
        with_table: bool = False,
    ) -> None: ...
    def score(self, texts: Texts) -> tuple[Reals, Positions]: ...
    def in_text(self, texts: Texts, row: int, label: int) -> list[Reals]: ...
    def in_vocabulary(self, token_type: int, label: int) -> Reals: ...

class LabelEvidence:
    def __init__(
        self,
        counts: TokenCounts,
        wanted: Sequence[bool],
        row_weight: float,
        texts: Texts,
        rows: Positions,
        set_bounds: Positions,
        set_classes: Codes,
    ) -> None: ...
    def bases(
        self, scored: Positions, bounds: Positions, members: Positions, codes: Codes, weights: Reals
    ) -> tuple[np.ndarray, Positions]: ...
