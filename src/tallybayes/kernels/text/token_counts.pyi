from collections.abc import Sequence

import numpy as np

from ...arrays import Codes, Positions, Reals
from .texts import Texts
from .tokeniser import Tokeniser
from .vocabulary import Vocabulary

class TokenCounts:
    vocabulary: Vocabulary
    n_classes: int
    is_pruned: bool
    def __init__(self, n_classes: int) -> None: ...
    @property
    def totals(self) -> Reals: ...
    @property
    def n_cells(self) -> int: ...
    def add_rows(
        self,
        tokeniser: Tokeniser,
        texts: Texts,
        rows: Positions,
        labels: Codes,
        weights: Reals,
    ) -> None: ...
    def add_words_or_characters(
        self, other: TokenCounts, positions: Codes, characters: bool
    ) -> None: ...
    def add(self, other: TokenCounts, positions: Codes, class_count: Reals) -> None: ...
    def cells(self, token_type: int) -> tuple[Codes, Codes, Reals]: ...

def counts_from_arrays(
    tokens: Sequence[np.ndarray],
    cells_by_type: Sequence[Sequence[np.ndarray]],
    totals: Reals,
    is_pruned: bool = False,
) -> TokenCounts: ...
