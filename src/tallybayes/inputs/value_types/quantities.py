"""Numbers that arrive as text, because of a stray cell, a decimal comma or a unit."""

import itertools
import re
from collections.abc import Collection
from typing import Any

# Fewer distinct values do no harm as categories, and may well be meant as such.
MIN_QUANTITIES = 20
# Marks for a gap, such as "?" and "n/a", come in few spellings. More words are ordinary text.
MAX_STRAYS = 3

_CURRENCY = r"[$\u00a2-\u00a5\u20a0-\u20bf]"
_QUANTITY = re.compile(
    rf"""
    [-+\u2212]? (?P<before> (?:[A-Z]{{0,2}}{_CURRENCY})? ) \s? [-+\u2212]?
    (?: \d+ (?:[.,]\d*)? | [.,]\d+
      | \d{{1,3}} (?:,\d\d)* (?:[,'\u2019\s]\d{{3}})+ (?:[.,]\d+)?  # in groups
      | \d{{1,3}} (?: (?:\.\d{{3}})+ ,\d+ | (?:\.\d{{3}}){{2}} )  # but no IP address
    ) (?:[eE][-+]?\d+)? \s*
    (?P<after> (?: (?:[^\W\d_]|[%\u2030\u00b0'"/]|{_CURRENCY}) [^\s\d]* [23]? (?:\s[^\s\d]+)? )? )
    """,
    re.VERBOSE,
)
# Longer text is no number, and would only make the pattern slow.
_MAX_LENGTH = 64


def _unit(value: Any) -> tuple[str, ...] | None:
    """What stands before and after the number, or None for text that is no quantity."""
    if not isinstance(value, str) or len(value := value.strip()) > _MAX_LENGTH:
        return None
    match = _QUANTITY.fullmatch(value)
    return match.groups() if match else None


def is_quantity(value: Any) -> bool:
    return _unit(value) is not None


def telling_cell(values: Collection[str]) -> str | None:
    """If these distinct values of a column are numbers in disguise, one that shows why."""
    if len(values) < MIN_QUANTITIES:
        return None
    by_unit: dict[tuple[str, ...] | None, list[str]] = {}
    most = 0
    for seen, value in enumerate(itertools.filterfalse(str.isdecimal, values), 1):
        alike = by_unit.setdefault(unit := _unit(value), [])
        alike.append(value)
        most = max(most, len(alike) if unit else 0)
        # Ordinary text ends here, after four values.
        if seen - most > MAX_STRAYS:
            return None
    if not by_unit:
        return None
    by_unit.setdefault(("", ""), []).extend(filter(str.isdecimal, values))
    strays = by_unit.pop(None, [])
    quantities, *others = sorted(by_unit.values(), key=len, reverse=True)
    strays += itertools.chain(*others)
    if len(quantities) < MIN_QUANTITIES or len(strays) > MAX_STRAYS:
        return None
    marked = [value for value in quantities if not value.strip().isdecimal()]
    if not marked and len({len(value.strip()) for value in quantities}) == 1:
        return None
    return min(strays or marked, default=None)


def refuse_numbers_as_text(values: Collection[str], column: str) -> None:
    if (cell := telling_cell(values)) is not None:
        raise ValueError(
            f"The values of {column} look like numbers, but arrived as text, with cells such as "
            f"{cell!r}. Each would become a category of its own. Convert the column to numbers, "
            "with stray cells as missing. If they are categories, give the column the kind "
            "'categorical' in kinds, or a categorical dtype."
        )
