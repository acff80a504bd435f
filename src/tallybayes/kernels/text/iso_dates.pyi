from typing import Any

from ...arrays import Reals

def iso_seconds(values: list[Any]) -> Reals: ...
