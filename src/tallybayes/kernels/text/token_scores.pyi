from collections.abc import Sequence

from ...arrays import Codes, Reals
from .texts import Texts
from .token_counts import TokenCounts

ALPHAS: tuple[float, ...]
WEIGHTS_SHAPE: tuple[int, int, int, int]

class TextScorer:
    def __init__(
        self, counts: TokenCounts, wanted: Sequence[bool], weights: Reals, with_table: bool = False
    ) -> None: ...
    def fill_table(self, token_type: int, start: int, stop: int) -> None: ...
    def score(self, texts: Texts, start: int, priors: Reals, out: Reals) -> None: ...
    def evidence(self, texts: Texts, row: int, label: int, against: int) -> list[Reals]: ...
    def cell_scores(self, token_type: int, lengths: Codes, labels: Codes) -> Reals: ...
