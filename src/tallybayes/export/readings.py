"""How each encoder reads its columns, as a `Formula` says it."""

import functools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Positions, Reals
from ..encoders.base import Encoder
from ..encoders.bins import Bins
from ..encoders.levels import Levels
from ..encoders.numbers import EqualWidths, LevelCodes
from ..encoders.numbers_or_times import UNDECIDED
from ..encoders.values import ByValue
from ..inputs import as_input, cells
from ..inputs.value_types.times import UNIT_BY_TYPE, seconds
from ..kernels.common.faults import BadCell
from ..kernels.reading.blocks import dense_reader
from ..kernels.reading.decoding import Decoder
from ..kernels.reading.leveler import Leveler
from .formula import INTEGERS, NUMBERS, TEXT, Cuts, Domain, Formula, Matches, require_unicode

FINITE = Domain(-sys.float_info.max, sys.float_info.max, is_whole=False, may_be_missing=True)
# Libraries round a time's seconds differently, so a time matches a level that is this near.
NEAR_SECONDS = 4e-7
# From this size on, float64 confuses neighbouring integers.
INEXACT_INTEGERS = 2**53
# So many halvings single out one float64.
FLOAT_BITS = 64
ALL_BUT_SIGN = 2**63 - 1


class Reading(NamedTuple):
    rule: Cuts | Matches
    # The encoder's own level for each of the rule's but the missing one. Past its last, unseen.
    levels: Positions
    domain: Domain | None


def domain_of(decoder: Decoder) -> Domain:
    """Found by asking the decoder, so that no rule is written down twice."""

    def takes(value: float) -> bool:
        try:
            decoder.to_array(dense_reader(np.array([[value]])))
        except BadCell:
            return False
        return True

    low = -decoder.largest if takes(-1.0) else 0.0
    return Domain(low, decoder.largest, not takes(0.5), takes(np.nan))


def held_by(encoder: Encoder) -> dict[int, str]:
    """What each of its columns holds. UNDECIDED stands for one that is not read."""
    if isinstance(encoder, ByValue):
        return {column: held_as(list(seen.codes)) for column, seen in encoder.seen.items()}
    return {c: encoder.unit(k) or NUMBERS for k, c in enumerate(encoder.columns.tolist())}


def held_as(values: list[Any]) -> str:
    names = cells.type_names(values)
    if names == {cells.NUMBER}:
        return (
            INTEGERS
            if any(type(v) is int and abs(v) >= INEXACT_INTEGERS for v in values)
            else NUMBERS
        )
    return UNIT_BY_TYPE.get(min(names), TEXT) if names else UNDECIDED


def _near_times(marks: Reals, own_levels: Positions, unseen: int) -> Reading:
    """A narrow bin around each of the rising times. The bins between those are unseen."""
    near = np.maximum(NEAR_SECONDS, np.spacing(np.abs(marks)))
    edges = np.column_stack([np.nextafter(marks - near, -np.inf), marks + near]).ravel()
    levels = np.full(len(edges) + 1, unseen)
    levels[1::2] = own_levels
    return Reading(Cuts(edges), levels, FINITE)


def matches(values: list[Any], column: str) -> Reading:
    """For levels that are these values, in this order."""
    held, names = held_as(values), cells.type_names(values)
    if len(names) > 1 or not names <= {cells.TEXT, cells.NUMBER, *UNIT_BY_TYPE}:
        raise ValueError(
            f"Cannot export {column}: its levels are {' and '.join(sorted(names))} values, and an "
            "exported column holds text, numbers or times alone. Fit on it as text."
        )
    if held == TEXT:
        marks = np.array([require_unicode(v, f"a level of {column}") for v in values], dtype=object)
    elif held == INTEGERS and all(v % 1 == 0 and -(2**63) <= v < 2**63 for v in values):
        marks = np.array(list(map(int, values)), dtype=np.int64)
    elif held in (NUMBERS, INTEGERS, UNDECIDED):
        marks = np.array(values if held == NUMBERS else [], dtype=np.float64)
    else:
        marks = seconds(as_input(np.fromiter(values, dtype=object)[:, None]), 0, held)
    marks, order = np.unique(marks, return_index=True)
    if held in UNIT_BY_TYPE.values():
        reading = _near_times(marks, order, unseen=len(values))
    else:
        levels = np.concatenate([order, [len(values)]])
        reading = Reading(Matches(marks), levels, FINITE if held == NUMBERS else None)
    if len(marks) < len(values) or (reading.rule.marks[1:] < reading.rule.marks[:-1]).any():
        raise ValueError(
            f"Cannot export {column}: 64 bits do not tell its levels apart. Fit on it as text."
        )
    return reading


def read_levels(encoder: Levels, formula: Formula) -> Iterator[tuple[int, Positions]]:
    """Add the columns that it reads to the formula. Yields the place and levels of each."""
    for place, (rule, levels, domain) in enumerate(_readings(encoder, formula)):
        if formula.holds[column := int(encoder.columns[place])] != UNDECIDED:
            formula.levels[column] = rule
            if domain:
                formula.domains[column] = domain
            yield place, levels


@functools.singledispatch
def _readings(encoder: Levels, formula: Formula) -> list[Reading]:
    """One for each of its columns."""
    raise TypeError(f"Cannot export the levels of {type(encoder).__name__}.")


@_readings.register
def _(encoder: ByValue, formula: Formula) -> list[Reading]:
    return [matches(list(seen.codes), formula.describe(c)) for c, seen in encoder.seen.items()]


def _cuts(encoder: Levels, edges: list[Reals]) -> list[Reading]:
    domain = domain_of(encoder.decoder)
    return [Reading(Cuts(own), np.arange(len(own) + 1), domain) for own in edges]


@_readings.register
def _(encoder: LevelCodes, formula: Formula) -> list[Reading]:
    # Codes past the last edge get the spare level, like any that is unseen.
    return _cuts(encoder, [np.arange(float(width)) for width in encoder.widths.tolist()])


@_readings.register
def _(encoder: Bins, formula: Formula) -> list[Reading]:
    return _cuts(encoder, [encoder.inner_edges(place) for place in range(len(encoder.columns))])


def _ordered(bits: np.ndarray) -> np.ndarray:
    """From the bits of floats to integers in the same order, and back."""
    # A negative float falls as the bits of its size rise, so those are flipped.
    return np.where(bits < 0, bits ^ ALL_BUT_SIGN, bits)


def _midpoint(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Rounded down, and without the sum, which may overflow."""
    return low // 2 + high // 2 + (low % 2) * (high % 2)


@_readings.register
def _(encoder: EqualWidths, formula: Formula) -> list[Reading]:
    """Each level's largest float, by bisection with the kernel, so that no rounding can differ."""
    rule: dict[str, Any] = encoder._rule() | {"whole_values": False}
    leveler = Leveler(encoder.offsets, encoder.widths, **rule)
    has_range = rule["low"] < rule["high"]
    wanted = np.arange(encoder.n_levels - 1)[:, None]

    def for_each_level(ends: Reals) -> np.ndarray:
        return np.tile(_ordered(np.where(has_range, ends, 0.0).view(np.int64)), wanted.shape)

    low, high = for_each_level(rule["low"]), for_each_level(rule["high"])
    found = np.empty(low.shape, dtype=np.int32)
    for _step in range(FLOAT_BITS):
        middle = _midpoint(low, high)
        leveler.write_levels(dense_reader(_ordered(middle).view(np.float64)), found)
        low, high = np.where(found <= wanted, (middle, high), (low, middle))
    edges = _ordered(low).view(np.float64).T
    return _cuts(
        encoder, [own if cut else own[:0] for own, cut in zip(edges, has_range, strict=True)]
    )
