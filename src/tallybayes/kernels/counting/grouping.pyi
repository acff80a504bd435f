from ...arrays import Codes, Reals
from ..reading.blocks import Reader

class Counter:
    def add(
        self,
        X: Reader,
        labels: Codes,
        weights: Reals | None,
        columns: tuple[int, int] | None = None,
        classes: tuple[int, int] | None = None,
    ) -> None: ...

def add_all_or_nothing(
    counters: list[Counter],
    readers: list[Reader],
    labels: Codes,
    weights: Reals | None,
    class_count: Reals,
) -> bool: ...
def class_weights(labels: Codes, weights: Reals | None, n_classes: int) -> Reals: ...
