from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...arrays import Positions

UNSPACED: tuple[tuple[int, int], ...]

class Texts:
    def __len__(self) -> int: ...
    def add_objects(
        self, cells: Iterable[Any], check_missing: Callable[[Any, int], None]
    ) -> None: ...
    def add_buffer(self, data: np.ndarray, offsets: np.ndarray, is_missing: np.ndarray) -> None: ...
    def sizes(self) -> Positions: ...
    @property
    def n_bytes(self) -> int: ...
