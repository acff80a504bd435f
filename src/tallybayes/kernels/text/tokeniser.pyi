from collections.abc import Sequence

from ...arrays import Codes, Positions, Reals
from .texts import Texts
from .vocabulary import Vocabulary

N_OPENING_WORDS: int

class Tokeniser:
    tokens: Vocabulary
    def __init__(self, wanted: Sequence[bool]) -> None: ...
    def bags_of(
        self,
        texts: Texts,
        rows: Positions,
        vocabulary: Vocabulary,
        token_type: int,
        *,
        grow: bool,
        weighed: bool,
    ) -> tuple[Reals, Codes, Positions]: ...
    def words_of(self, texts: Texts, row: int) -> list[tuple[str, bool]]: ...
