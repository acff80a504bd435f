from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ...arrays import Reals
from ...inputs.records.spelling import Spelling

def gather(
    records: Iterable[Mapping[Any, Any]], names: tuple[Any, ...], spelling: Spelling | None = None
) -> np.ndarray: ...
def all_keys(records: Iterable[Mapping[Any, Any]]) -> tuple[list[Any], int]: ...

class RecordReader:
    def __init__(
        self,
        names: Iterable[Any],
        codes: Iterable[dict[Any, int] | None],
        unseen: float,
        spelling: Spelling | None = None,
    ) -> None: ...
    def read(self, records: Iterable[Mapping[Any, Any]]) -> Reals | None: ...
