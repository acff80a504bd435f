"""Bins and the numbers at their edges, as people write them."""

import datetime
import itertools
import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ..inputs.value_types.times import MOMENTS, UNIT_BY_TYPE

# Significant digits. An edge has as many as a value, so that a value as shown lies in its bin.
VALUE_DIGITS = 6
# A tick on an axis only gives the scale.
TICK_DIGITS = 4
# For an edge with no neighbour that would say how fine the values are.
LONE_EDGE_DIGITS = 10
# These tell any two float64 apart.
ALL_DIGITS = 17
# Rounding moves an edge by under a hundredth of the bins beside it.
DIGITS_WITHIN_BIN = 2
# Outside this range, the zeros would be too many to count.
SMALLEST_IN_FULL, LARGEST_IN_FULL = 1e-6, 1e15
# Shorter numbers may be years, which take no comma.
SMALLEST_GROUPED = 10_000
# More seconds than these do not fit Python's durations.
LONGEST_TIME = 1e13
# The digits from which a moment shows its minutes, and its seconds.
MINUTE_DIGITS, SECOND_DIGITS = 5, 9
# The digits beyond which a duration shows fractions of a second.
WHOLE_SECOND_DIGITS = 6
SECONDS_PER_DAY = 86_400


def number_text(number: float, digits: int = VALUE_DIGITS) -> str:
    """Such as 18,432 or 0.00025. Only digits after the point are rounded away."""
    if number == 0:
        return "0"
    if not SMALLEST_IN_FULL <= abs(number) < LARGEST_IN_FULL:
        return f"{number:.{digits}g}"
    whole_digits = len(str(int(abs(number))))
    rounded = Decimal(f"{number:.{max(digits, whole_digits)}g}")
    return format(rounded, ",f" if abs(rounded) >= SMALLEST_GROUPED else "f")


def _moment_text(seconds: float, digits: int) -> str:
    moment = np.datetime64(round(seconds), "s")
    if digits < MINUTE_DIGITS:
        moment = moment.astype("M8[D]")
    elif digits < SECOND_DIGITS:
        moment = moment.astype("M8[m]")
    return str(moment).replace("T", " ")


def _duration_text(seconds: float, digits: int) -> str:
    decimals = max(digits - WHOLE_SECOND_DIGITS, 0)
    text = str(datetime.timedelta(seconds=round(abs(seconds), decimals)))
    return f"-{text}" if seconds < 0 else text


def measure_text(number: float, unit: str | None, digits: int) -> str:
    """A number, or seconds as the time that they stand for."""
    number = float(number)
    if unit not in UNIT_BY_TYPE.values() or abs(number) > LONGEST_TIME:
        return number_text(number, digits)
    if unit == MOMENTS:
        return _moment_text(number, digits)
    return _duration_text(number, digits)


def distinct_texts(numbers: Sequence[float], unit: str | None) -> list[str]:
    """With as few digits as tell them apart."""
    for digits in range(TICK_DIGITS, ALL_DIGITS + 1):
        texts = [measure_text(number, unit, digits) for number in numbers]
        if len(set(texts)) == len(texts):
            break
    return texts


def whole_step(unit: str | None) -> int:
    """What a whole value is a multiple of. A whole moment is a date."""
    return SECONDS_PER_DAY if unit == MOMENTS else 1


def bins_name(
    edges: np.ndarray, first: int, last: int, unit: str | None, whole_below: float
) -> str:
    """The name of the bins from `first` to `last` together. `edges` are the inner ones.

    Values whose size is under `whole_below` are whole.
    """
    has_low, has_high = first > 0, last < len(edges)
    places = [place for place in (first - 1, last) if 0 <= place < len(edges)]
    ends = [float(edges[place]) for place in places]
    if not ends:
        return "any"
    if max(map(abs, ends)) < whole_below:
        texts = _whole_ends(ends, unit)
    elif unit not in UNIT_BY_TYPE.values():
        texts = [_edge_text(edges, place) for place in places]
    elif has_low and has_high:
        texts = distinct_texts(ends, unit)
    else:
        texts = [measure_text(ends[0], unit, LONE_EDGE_DIGITS)]
    if not has_low:
        return f"up to {texts[0]}"
    if not has_high:
        return f"over {texts[0]}"
    return texts[0] if texts[0] == texts[1] else " to ".join(texts)


def _whole_ends(ends: list[float], unit: str | None) -> list[str]:
    """The least and greatest whole value between two edges, or the greatest up to one."""
    step = whole_step(unit)
    values = [end // step * step for end in ends]
    if len(values) == 2:
        values[0] += step
    return [measure_text(value, unit, TICK_DIGITS) for value in values]


def _edge_text(edges: np.ndarray, place: int) -> str:
    """An edge reads the same in both of its bins."""
    edge = float(edges[place])
    # The edge between negative numbers and 0 is the last number before 0.
    if edge == -math.ulp(0):
        return "0"
    nearby = edges[max(place - 1, 0) : place + 2].tolist()
    if len(nearby) == 1:
        return number_text(edge, LONE_EDGE_DIGITS)
    narrowest = min(high - low for low, high in itertools.pairwise(nearby))
    widths_from_zero = min(max(abs(edge) / narrowest, 1), 10.0**ALL_DIGITS)
    digits = math.ceil(math.log10(widths_from_zero)) + DIGITS_WITHIN_BIN + 1
    return number_text(edge, min(max(digits, VALUE_DIGITS), ALL_DIGITS))
