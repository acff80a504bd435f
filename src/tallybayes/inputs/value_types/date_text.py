"""Dates that arrive as text, as CSV readers leave them. Only ISO 8601 is beyond doubt."""

import itertools
import re
from collections.abc import Iterable

import numpy as np

from ...kernels.text.iso_dates import iso_seconds
from ..cells import Distinct

# The type of value that such a column is read as.
DATES = "datetime"
# About so many distinct values tell dates from other text, in next to no time.
JUDGED_VALUES = 64

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_YEAR = r"(?:1[6-9]|2[0-2])\d\d"
_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_CLOCK = r"\d\d?(?:[:.]\d\d){1,2} (?:[.,]\d+)? (?:\s?[ap]\.?m\.?)?"
_ZONE = r"(?:\s?[a-z]{1,5})? (?:\s?[-+]\d\d?:?(?:\d\d)?)? (?:\s?[(\[][\w\s/]+[)\]])?"
_ANY_DATE = re.compile(
    rf"""
    (?: (?:mon|tue|wed|thu|fri|sat|sun)[a-z]* \.? ,? \s )?
    (?: {_YEAR} [-/.] (?:{_MONTH}|{_MONTH_NAME}) [-/.] {_DAY}
      | {_YEAR} \u5e74 {_MONTH} \u6708 {_DAY} \u65e5  # Chinese and Japanese
      | (?: {_DAY} [-/.]\s? {_MONTH} | {_MONTH} [-/.] {_DAY} ) [-/.]\s? {_YEAR}
      | (?: {_DAY} / {_MONTH} | {_MONTH} / {_DAY} ) / \d\d
      | (?=\d\d\D\d\d\D)  # With a short year, 1.2.10 is a version unless it is padded.
        (?: {_DAY} [-.] {_MONTH} | {_MONTH} [-.] {_DAY} ) [-.] \d\d
      | {_DAY} (?:st|nd|rd|th|\.)? [-/\s]? {_MONTH_NAME} ,? [-/\s]? (?:{_YEAR}|\d\d)
      | {_MONTH_NAME} [-/\s]+ {_DAY} (?:st|nd|rd|th)? ,? (?:\s {_CLOCK} {_ZONE})? [-/\s] {_YEAR}
    )
    (?: (?:,?\s+(?:at\s)?|[T:_]) {_CLOCK} {_ZONE} )?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def _judged_texts(runs: Iterable[Distinct]) -> list[str]:
    texts = [value for run in runs for value in run.occurring() if type(value) is str]
    # Evenly spread, as some libraries sort them, which puts all digits first.
    return texts[:: max(len(texts) // JUDGED_VALUES, 1)]


def holds_dates(runs: Iterable[Distinct], column: str) -> bool:
    """Whether most of a column's first values are dates. Refuses them unless they are ISO 8601.

    A stray cell among dates does not make them categories: reading them refuses it.
    """
    texts = _judged_texts(runs)
    seconds = iso_seconds(texts)
    n_iso = int(np.isfinite(seconds).sum())
    others = list(itertools.compress(texts, np.isinf(seconds)))
    ambiguous = [text for text in others if _ANY_DATE.fullmatch(text.strip())]
    if n_iso + len(ambiguous) <= len(others) - len(ambiguous):
        return False
    if ambiguous:
        raise ValueError(
            f"The values of {column} look like dates, but {ambiguous[0]!r} is not in ISO 8601, as "
            "'2024-03-09 14:30' is, and other spellings are ambiguous. Convert the column, as with "
            "pandas.to_datetime(column, format=...). If they are categories, give the column the "
            "kind 'categorical' in kinds, or a categorical dtype."
        )
    return True
