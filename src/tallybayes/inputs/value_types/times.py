"""Dates, times and durations as seconds, the same in every unit, time zone and frame library."""

import datetime
from typing import Any

import numpy as np

from ...arrays import Reals
from ...kernels.text.iso_dates import iso_seconds
from ..base import Input
from ..cells import TEXT, type_name

# Seconds since 1970 in UTC, which is also the zone of a time that names none; or since midnight.
MOMENTS, DURATIONS, CLOCK_TIMES = "dates", "durations", "times of day"
UNIT_BY_TYPE = {"date": MOMENTS, "datetime": MOMENTS, "timedelta": DURATIONS, "time": CLOCK_TIMES}
TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def _seconds_of(times: np.ndarray) -> Reals:
    """Whole seconds and the rest are converted apart, so that the unit changes no bit."""
    resolution, multiple = np.datetime_data(times.dtype)
    if resolution not in TICKS_PER_SECOND or multiple != 1:
        resolution = "ns" if resolution.endswith("s") and resolution != "s" else "s"
        times = times.astype(f"{times.dtype.kind}8[{resolution}]")
    per_second = TICKS_PER_SECOND.get(resolution, 1)
    whole, rest = np.divmod(times.astype(np.int64), per_second)
    return np.where(np.isnat(times), np.nan, whole + rest / per_second)


def _as_numpy(value: Any) -> Any:
    if isinstance(value, datetime.time):
        day = datetime.datetime.combine(datetime.date(1970, 1, 1), value)
        return np.datetime64(day.replace(tzinfo=None) - (day.utcoffset() or datetime.timedelta()))
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return np.timedelta64(value)
    # Plain values with a time zone are in UTC.
    return np.datetime64(value.replace(tzinfo=None) if getattr(value, "tzinfo", None) else value)


def _seconds_of_objects(values: list[Any]) -> Reals:
    """Those of one dtype are converted together. A common dtype might not hold them all."""
    times = [_as_numpy(value) for value in values]
    by_dtype: dict[np.dtype, list[int]] = {}
    for place, time in enumerate(times):
        by_dtype.setdefault(time.dtype, []).append(place)
    result = np.empty(len(times))
    for places in by_dtype.values():
        result[places] = _seconds_of(np.array([times[place] for place in places]))
    return result


def _require_unit(value: Any, unit: str, column: str) -> None:
    if UNIT_BY_TYPE.get(name := type_name(type(value))) == unit:
        return
    if unit == MOMENTS and name == TEXT:
        remedy = (
            "Text is read as a date only in ISO 8601, such as '2024-03-09 14:30': correct the "
            "cell, mark it as missing, or convert the column."
        )
    else:
        remedy = "Convert the column."
    raise ValueError(
        f"The model has {unit} in {column}, but X has the {name} value {value!r} there. {remedy}"
    )


def seconds(data: Input, column: int, unit: str) -> Reals:
    """A column of times, with NaN for missing cells. Refuses values of another `unit`."""
    times = data.times(column)
    if times is not None and unit == (MOMENTS if times.dtype.kind == "M" else DURATIONS):
        return _seconds_of(times)
    # Timestamps seldom repeat, and are parsed faster than the distinct ones are found.
    if unit == MOMENTS and (texts := data.strings(column)) is not None:
        parsed = iso_seconds(texts)
        if not np.isinf(parsed).any():
            return parsed
    return _seconds_by_value(data, column, unit)


def _seconds_by_value(data: Input, column: int, unit: str) -> Reals:
    codes, values = data.distinct(column)
    # Infinity marks the values that are not read yet.
    if unit == MOMENTS:
        by_value = iso_seconds(values)
    else:
        by_value = np.array([np.nan if value is None else np.inf for value in values])
    unread = np.flatnonzero(np.isinf(by_value))
    objects, described = [values[place] for place in unread.tolist()], data.describe(column)
    for value in objects:
        _require_unit(value, unit, described)
    by_value[unread] = _seconds_of_objects(objects)
    # The code -1, of a missing cell, picks the last.
    return np.concatenate([by_value, [np.nan]])[codes]
