"""Single values: which are missing, what type the others are, and which are the same."""

import datetime
import numbers
from collections.abc import Iterable
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ..kernels.reading.distinct import mark_used, number_objects, number_values, translate

BOOLEAN, NUMBER, TEXT = "boolean", "number", "text"
# A categorical dtype, whatever its values are, or an Enum that is neither text nor a number.
CATEGORY = "category"


class Distinct(NamedTuple):
    """A column as codes into a list of plain Python values. None, and the code -1, are missing."""

    codes: np.ndarray
    values: list[Any]

    def occurring(self, rows: Any = slice(None)) -> list[Any]:
        """The values, with None for each that these rows don't have."""
        found = mark_used(np.ascontiguousarray(self.codes[rows], np.int32), len(self.values))
        return [v if used else None for v, used in zip(self.values, found.tolist(), strict=True)]

    def translate(self, meanings: list[float], out: np.ndarray) -> None:
        """Write each cell's entry of `meanings`, which has one per value."""
        codes = np.ascontiguousarray(self.codes, dtype=np.int32)
        translate(codes, np.array([*meanings, np.nan], dtype=out.dtype), out)


def plain(value: Any) -> Any:
    """The same value whichever library held it, and None for every spelling of missing."""
    if type(value) in (str, int, bool) or value is None:
        return value
    # pandas.NA cannot even be compared with itself.
    if type(value).__name__ in ("NAType", "MaskedConstant") or value != value:
        return None
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        return value.to_numpy()
    if isinstance(value, np.datetime64 | np.timedelta64) and isinstance(value.item(), int):
        # Python's own times end at microseconds.
        rounded = value.astype(f"{value.dtype.kind}8[us]")
        return rounded.item() if rounded == value else value
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, datetime.datetime | datetime.timedelta):
        convert = getattr(value, "to_pydatetime", None) or getattr(value, "to_pytimedelta", None)
        value = convert() if convert else value
        if getattr(value, "tzinfo", None):
            # In its own zone, a time in the hour that clocks repeat equals its twin, and no other.
            return value.astimezone(datetime.UTC)
    return value


def plain_list(values: Iterable[Any]) -> list[Any]:
    return [value if type(value) is str else plain(value) for value in values]


def as_levels(values: list[Any]) -> list[Any]:
    """Plain values as features have them: bytes are text, and so is a subclass of either."""
    odd = {cls for cls in set(map(type, values)) - {str} if issubclass(cls, str | bytes)}
    return [_as_text(v) if type(v) in odd else v for v in values] if odd else values


def _as_text(value: str | bytes) -> str:
    # Bytes that are not UTF-8 stay distinct. An Enum's own str() is its name, not its value.
    return (
        value.decode(errors="surrogateescape") if isinstance(value, bytes) else str.__str__(value)
    )


def type_name(cls: type) -> str:
    """NUMBER, TEXT or the type's own name. Values of different type names are never the same."""
    if issubclass(cls, str):
        return TEXT
    if cls in (np.datetime64, np.timedelta64):
        return cls.__name__.removesuffix("64")
    if issubclass(cls, numbers.Real | Decimal | np.bool_):
        return NUMBER
    return CATEGORY if issubclass(cls, Enum) else cls.__name__


def type_names(values: Iterable[Any]) -> set[str]:
    return {type_name(cls) for cls in set(map(type, values)) - {type(None)}}


def sort_key(value: Any) -> tuple[str, Any]:
    name = type_name(type(value))
    return name, value if name in (NUMBER, TEXT) else str(value)


def united_order(first: list[Any], second: list[Any]) -> list[Any]:
    """The values of both in the order of each. Where the two disagree, the first decides."""
    known = set(first)
    before: dict[Any, list[Any]] = {}
    waiting: list[Any] = []
    for value in dict.fromkeys(second):
        if value not in known:
            waiting.append(value)
        elif waiting:
            before[value], waiting = waiting, []
    return [each for value in first for each in (*before.get(value, ()), value)] + waiting


def number_distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes for a 1-D array, and the value of each. Values that are equal may get two codes."""
    if values.dtype.kind == "T":
        values = values.astype(object)
    codes, first_rows = number_values(values)
    found = values[first_rows]
    if values.dtype == object:
        merged, objects = number_objects(found)
        if len(objects) < len(found):
            codes, found = merged.take(codes), np.fromiter(objects, dtype=object)
    return codes, found


def distinct_in_list(cells: list[Any]) -> Distinct:
    return distinct_in_array(np.fromiter(cells, dtype=object))


def distinct_in_array(values: np.ndarray) -> Distinct:
    codes, found = number_distinct(np.ma.getdata(values))
    distinct = Distinct(codes, plain_list(found if found.dtype.kind in "mM" else found.tolist()))
    if np.ma.is_masked(values):
        codes[np.ma.getmaskarray(values)] = -1
        return Distinct(codes, distinct.occurring())
    return distinct
