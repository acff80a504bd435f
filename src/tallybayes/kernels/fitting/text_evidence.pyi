from collections.abc import Sequence

import numpy as np

from ...arrays import Codes, Mask, Positions, Reals
from ..text.texts import Texts
from ..text.token_counts import TokenCounts

class TextEvidence:
    def __init__(
        self,
        counts: TokenCounts,
        wanted: Sequence[bool],
        texts: Texts,
        rows: Positions,
        n_scored: int,
    ) -> None: ...
    def write(
        self,
        scored: Positions,
        bounds: Positions,
        members: Positions,
        labels: Codes,
        weights: Reals,
        mix: Reals,
        places: Positions,
        out: np.ndarray,
    ) -> Mask: ...
