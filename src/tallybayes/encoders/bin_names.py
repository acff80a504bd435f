"""Bins and the numbers at their edges, as people write them."""

import datetime
from collections.abc import Sequence

import numpy as np

from ..inputs.value_types.times import MOMENTS, UNIT_BY_TYPE


def measure_text(number: float, unit: str | None, digits: int) -> str:
    """A number, or seconds as the time that they stand for."""
    number = float(number)
    if unit not in UNIT_BY_TYPE.values() or abs(number) > 1e13:
        return f"{number:.{digits}g}"
    if unit == MOMENTS:
        text = str(np.datetime64(round(number), "s")).replace("T", " ")
        return text[: -3 if digits > 4 else -9] if digits < 9 else text
    return "-" * (number < 0) + str(
        datetime.timedelta(seconds=round(abs(number), max(digits - 6, 0)))
    )


def distinct_texts(numbers: Sequence[float], unit: str | None) -> list[str]:
    """With as few digits as tell them apart."""
    for digits in range(4, 18):
        texts = [measure_text(number, unit, digits) for number in numbers]
        if len(set(texts)) == len(texts):
            break
    return texts


def interval_text(low: float, high: float, unit: str | None) -> str:
    if low == -np.inf:
        return "any" if high == np.inf else f"up to {measure_text(high, unit, 10)}"
    if high == np.inf:
        return f"over {measure_text(low, unit, 10)}"
    return " to ".join(distinct_texts([low, high], unit))
