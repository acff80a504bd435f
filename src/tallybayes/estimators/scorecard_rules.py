"""Check a scorecard's parameters."""

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..inputs import as_input
from ..inputs.base import describe_column
from ..inputs.cells import NUMBER, TEXT, plain_list, type_names
from ..inputs.schema import Schema
from ..inputs.value_types.kinds import by_position
from ..inputs.value_types.times import MOMENTS, UNIT_BY_TYPE, seconds
from ..parts.scorecard.rules import BinRules, Edges, PointScale
from .parameters import Parameters

# A column has room for about 250 edges, and a special code takes two.
MOST_EDGES, MOST_CODES = 100, 50
# Larger points would leave no digits for their fractions.
MOST_POINTS = 1e9


def point_scale(given: Parameters) -> PointScale:
    return PointScale(
        _real(given, "base_points", -MOST_POINTS, MOST_POINTS),
        _real(given, "base_odds", 1 / MOST_POINTS, MOST_POINTS),
        _real(given, "double_points", 1 / MOST_POINTS, MOST_POINTS),
    )


def bin_rules(given: Parameters, schema: Schema) -> BinRules:
    max_bins = given.values["max_bins"]
    if not isinstance(max_bins, numbers.Integral) or int(max_bins) < 2:
        given.refuse("max_bins", "an int of at least 2")
    return BinRules(
        min(int(max_bins), np.iinfo(np.int32).max),
        _real(given, "min_share", 0, 0.5),
        _directions(given, schema),
        _edges(given, schema),
        _special(given, schema),
    )


def _is_real(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _real(given: Parameters, name: str, low: float, high: float) -> float:
    value = given.values[name]
    if not (_is_real(value) and low <= value <= high):
        given.refuse(name, f"a float in the range [{low:g}, {high:g}]")
    return float(value)


def _by_column(given: Parameters, name: str, schema: Schema, wanted: str) -> dict[int, Any]:
    by_key = {} if given.values[name] is None else given.values[name]
    if not isinstance(by_key, Mapping):
        given.refuse(name, wanted)
    found = by_position(name, by_key, schema.n_columns, schema.names)
    if ignored := sorted(found.keys() & schema.ignored.tolist()):
        raise ValueError(
            f"{name} names {describe_column(schema.names, ignored[0])}, which kinds says to ignore."
        )
    return found


def _directions(given: Parameters, schema: Schema) -> dict[int, int]:
    wanted = "None or a dict from columns to 1, for a rate that rises, or -1 for one that falls"
    found = _by_column(given, "monotonic", schema, wanted)
    if not all(_is_real(direction) and direction in (1, 0, -1) for direction in found.values()):
        given.refuse("monotonic", wanted)
    return {column: int(direction) for column, direction in found.items()}


def _lists(
    given: Parameters, name: str, schema: Schema, wanted: str, most: int
) -> Iterator[tuple[int, list[Any]]]:
    for column, values in _by_column(given, name, schema, wanted).items():
        is_list = isinstance(values, list | tuple | range) or np.ndim(values) == 1
        if not is_list or len(values) > most or any(map(np.ndim, values)):
            given.refuse(name, wanted)
        own = plain_list(values if isinstance(values, np.ndarray) else list(values))
        if any(value is None or (_is_real(value) and not math.isfinite(value)) for value in own):
            given.refuse(name, wanted, "NaN, None and infinity are no values. ")
        yield column, own


def _edges(given: Parameters, schema: Schema) -> dict[int, Edges]:
    wanted = f"None or a dict from columns to lists of 1 to {MOST_EDGES} rising numbers or times"
    found = {}
    for column, values in _lists(given, "edges", schema, wanted, MOST_EDGES):
        units = {(UNIT_BY_TYPE | {TEXT: MOMENTS}).get(name, name) for name in type_names(values)}
        if len(units) != 1 or (unit := units.pop()) not in (NUMBER, *UNIT_BY_TYPE.values()):
            given.refuse("edges", wanted)
        if unit == NUMBER:
            found[column] = Edges(np.array(values, float), None)
        else:
            try:
                times = seconds(as_input(np.array(values, object)[:, None]), 0, unit)
            except ValueError:
                given.refuse("edges", wanted, "Text is read as a date only in ISO 8601. ")
            found[column] = Edges(times, unit)
        if not (np.diff(found[column].values, append=np.inf) > 0).all():
            described = describe_column(schema.names, column)
            given.refuse("edges", wanted, f"The edges of {described} are out of order. ")
    return found


def _special(given: Parameters, schema: Schema) -> dict[int, list[Any]]:
    wanted = f"None or a dict from columns to lists of up to {MOST_CODES} distinct codes"
    found = dict(_lists(given, "special", schema, wanted, MOST_CODES))
    for codes in found.values():
        if not all(isinstance(code, str | numbers.Real) for code in codes):
            given.refuse("special", wanted, "A code is a number or text. ")
        if len({code if isinstance(code, str) else float(code) for code in codes}) < len(codes):
            given.refuse("special", wanted)
    return found
