"""Read dates and timestamps that are written in ISO 8601."""

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t

import numpy as np


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)


cdef enum:
    MINUTE = 60
    HOUR = 3600
    DAY = 86400
    # From the first day of the year 1.
    DAYS_TO_1970 = 719162
    # The finest unit that frames have. Further digits are dropped.
    NANOSECONDS = 1000000000

cdef int[13] DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365]


# The text that is left. After a fault, steps go on harmlessly and their results mean nothing.
cdef struct Cursor:
    const char* at
    const char* end
    bint has_failed


cdef inline bint skip(Cursor* text, char letter) noexcept:
    """Returns whether the letter came next."""
    if text.at < text.end and text.at[0] == letter:
        text.at += 1
        return True
    return False


cdef inline bint is_at_digit(Cursor* text) noexcept:
    return text.at < text.end and c"0" <= text.at[0] <= c"9"


cdef inline int read_field(Cursor* text, int n_digits, int least, int most) noexcept:
    """The result is within the bounds, even after a fault."""
    cdef int value = 0
    for _ in range(n_digits):
        if not is_at_digit(text):
            text.has_failed = True
            return least
        value = 10 * value + (text.at[0] - c"0")
        text.at += 1
    if not least <= value <= most:
        text.has_failed = True
        return least
    return value


cdef inline bint is_leap(int year) noexcept:
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


cdef int64_t read_date(Cursor* text) noexcept:
    """2024-03-09, or 20240309 before a time, as days since 1970."""
    cdef int year = read_field(text, 4, 1, 9999)
    cdef bint has_dashes = skip(text, c"-")
    cdef int month = read_field(text, 2, 1, 12)
    if skip(text, c"-") != has_dashes:
        text.has_failed = True
    cdef int days_before = DAYS_BEFORE_MONTH[month - 1]
    cdef int month_length = DAYS_BEFORE_MONTH[month] - days_before
    if is_leap(year) and month == 2:
        month_length += 1
    if is_leap(year) and month > 2:
        days_before += 1
    cdef int day = read_field(text, 2, 1, month_length)
    # Eight digits alone are as likely a code.
    if not has_dashes and (text.at == text.end or text.at[0] != c"T"):
        text.has_failed = True
    cdef int past_years = year - 1
    cdef int leap_days = past_years // 4 - past_years // 100 + past_years // 400
    return 365 * past_years + leap_days + days_before + (day - 1) - DAYS_TO_1970


cdef int read_clock(Cursor* text, double* fraction) noexcept:
    """14, 14:30, 14:30:05 or 14:30:05.25, with or without the colons, as whole seconds."""
    cdef int seconds = HOUR * read_field(text, 2, 0, 23)
    if skip(text, c":") or is_at_digit(text):
        seconds += MINUTE * read_field(text, 2, 0, 59)
        if skip(text, c":") or is_at_digit(text):
            # The 60th is a leap second.
            seconds += read_field(text, 2, 0, 60)
            if skip(text, c".") or skip(text, c","):
                fraction[0] = read_fraction(text)
    return seconds


cdef double read_fraction(Cursor* text) noexcept:
    cdef int worth = NANOSECONDS // 10
    cdef int nanoseconds = worth * read_field(text, 1, 0, 9)
    while is_at_digit(text):
        worth //= 10
        nanoseconds += worth * read_field(text, 1, 0, 9)
    return nanoseconds / <double>NANOSECONDS


cdef int read_zone(Cursor* text) noexcept:
    """Nothing, Z, +01, -0530 or +05:30, as the seconds by which it is ahead of UTC."""
    cdef double fraction = 0
    skip(text, c" ")
    if skip(text, c"+"):
        return read_clock(text, &fraction)
    if skip(text, c"-"):
        return -read_clock(text, &fraction)
    skip(text, c"Z")
    return 0


cdef double seconds_of(str value) except? -1:
    if not PyUnicode_IS_ASCII(value):
        return INFINITY
    cdef Cursor text
    text.at = <const char*>PyUnicode_DATA(value)
    text.end, text.has_failed = text.at + PyUnicode_GET_LENGTH(value), False
    cdef double fraction = 0
    cdef int64_t seconds = DAY * read_date(&text)
    if skip(&text, c"T") or skip(&text, c" "):
        seconds += read_clock(&text, &fraction)
        seconds -= read_zone(&text)
    if not text.has_failed and text.at == text.end:
        # Added apart, as for a column of timestamps, so that both give the same bits.
        return seconds + fraction
    return NAN if value == "" or value == "NaT" else INFINITY


def iso_seconds(list values not None):
    """The seconds since 1970 of each value. A time that names no zone is in UTC.

    NaN for None, "" and "NaT", which are gaps. Infinity for all else that is no such text.
    """
    cdef tuple cells = tuple(values)
    seconds = np.empty(len(cells))
    cdef double[::1] out = seconds
    cdef Py_ssize_t i
    for i in range(len(cells)):
        cell = cells[i]
        if type(cell) is str:
            out[i] = seconds_of((<str>cell).strip())
        else:
            out[i] = NAN if cell is None else INFINITY
    return seconds
