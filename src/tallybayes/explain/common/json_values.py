"""Cells and labels as values that strict JSON can hold."""

import datetime
import math
from enum import Enum
from typing import Any

import numpy as np

from ...inputs.cells import plain
from ...inputs.value_types.times import TICKS_PER_SECOND


def json_value(value: Any) -> bool | int | float | str | None:
    value = plain(value)
    if isinstance(value, Enum):
        return json_value(value.value)
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else "-Infinity" if value < 0 else "Infinity"
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return _duration(value // datetime.timedelta(microseconds=1), TICKS_PER_SECOND["us"])
    if isinstance(value, np.timedelta64):
        return _duration(int(value.astype("m8[ns]").astype(np.int64)), TICKS_PER_SECOND["ns"])
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    # UTF-8 has no lone surrogates, which stand for bytes that were not text.
    return str(value).encode(errors="backslashreplace").decode()


def _duration(ticks: int, per_second: int) -> str:
    whole, rest = divmod(abs(ticks), per_second)
    fraction = f".{str(per_second + rest)[1:]}".rstrip(".0")
    sign = "-" if ticks < 0 else ""
    return f"{sign}PT{whole}{fraction}S"
