"""Dates, times and durations as seconds, the same in every unit, time zone and table library."""

import datetime
from typing import Any

import numpy as np

from ...arrays import Reals
from ..base import Input
from ..cells import type_name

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


def seconds(data: Input, column: int, unit: str) -> Reals:
    """A column of times, with NaN for missing cells. Refuses values of another `unit`."""
    times = data.times(column)
    if times is not None and unit == (MOMENTS if times.dtype.kind == "M" else DURATIONS):
        return _seconds_of(times)
    distinct, out = data.distinct(column), np.empty(data.n_rows)
    for value in distinct.values:
        if value is not None and UNIT_BY_TYPE.get(name := type_name(type(value))) != unit:
            raise ValueError(
                f"The model has {unit} in {data.describe(column)}, but X has the {name} value "
                f"{value!r} there. Text is never parsed: convert the column."
            )
    values = [np.timedelta64("NaT", "s") if v is None else _as_numpy(v) for v in distinct.values]
    by_dtype: dict[np.dtype, list[int]] = {}
    for place, value in enumerate(values):
        by_dtype.setdefault(value.dtype, []).append(place)
    meanings = np.empty(len(values))
    for places in by_dtype.values():
        meanings[places] = _seconds_of(np.array([values[place] for place in places]))
    distinct.translate(meanings.tolist(), out)
    return out
