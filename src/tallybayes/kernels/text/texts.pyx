"""Rows of text as UTF-8 that kernels can read without the GIL.

ASCII is left where it is, in its string or its Arrow buffer. Other text is checked, normalised
and case-folded by Python's own routines, and kept as a copy.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_RawFree
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from ..common.checks cimport require
from .key_table cimport reserve

import re
from unicodedata import category, name, normalize

import numpy as np

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object)
    intp PyUnicode_GetLength(object) except -1

# Scripts written without spaces, in which each character is taken for a word.
UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F), (0xA9E0, 0xA9FF), (0xAA60, 0xAA7F),  # Myanmar
    (0x1780, 0x17FF), (0x19E0, 0x19FF),  # Khmer
    (0x3040, 0x30FF), (0x31F0, 0x31FF), (0x1AFF0, 0x1B16F),  # Kana
    (0x3005, 0x3007), (0x3021, 0x3029), (0x3038, 0x303B), (0x3400, 0x4DBF), (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF), (0x20000, 0x3FFFF),  # Han
)
# Unicode's Default_Ignorable_Code_Point, which Python does not have: what is never shown.
INVISIBLE = (
    (0x00AD, 0x00AD), (0x034F, 0x034F), (0x061C, 0x061C), (0x115F, 0x1160), (0x17B4, 0x17B5),
    (0x180B, 0x180F), (0x200B, 0x200F), (0x202A, 0x202E), (0x2060, 0x206F), (0x3164, 0x3164),
    (0xFE00, 0xFE0F), (0xFEFF, 0xFEFF), (0xFFA0, 0xFFA0), (0xFFF0, 0xFFF8), (0x1BCA0, 0x1BCA3),
    (0x1D173, 0x1D17A), (0xE0000, 0xE0FFF),
)
ODD_SPACE = re.compile(r"[^\S\0-\x7f]")
# Normalising sorts each run of combining marks in quadratic time, so longer runs are cut.
cdef intp MAX_MARKS = 64

cdef enum:
    # An entry of `folded_alone` has its size in the top byte.
    SIZE_SHIFT = 56
    # The size that stands for a character which cannot be folded alone.
    IN_CONTEXT = 255


def script_of(str character not None):
    """For a letter that is not Latin, the start of its name, such as "GRE". Else nothing."""
    cdef str script = name(character, "")[:3]
    return script if category(character) in ("Ll", "Lo", "Lu") and script != "LAT" else ""


cdef uint8_t look_up(Py_UCS4 character) except 0:
    cdef str text = character
    cdef long code = character
    cdef uint8_t flags = KNOWN | (SPACE if text.isspace() else 0)
    if category(text)[0] in "LMN" and not any([low <= code <= high for low, high in UNSPACED]):
        flags |= JOINS
    if category(normalize("NFKD", text)[0])[0] == "M":
        flags |= MARK
    if any([low <= code <= high for low, high in INVISIBLE]):
        flags = KNOWN | IGNORABLE
    scripts[code] = int.from_bytes(script_of(text).encode())
    character_flags[code] = flags
    return flags


cdef inline uint8_t flags_of(Py_UCS4 character) except 0:
    return character_flags[<long>character] or look_up(character)


for code_point in range(128):
    look_up(code_point)


cdef str fold_piece(str text):
    return normalize("NFKC", normalize("NFKD", text).casefold())


cdef str visible(str text):
    cdef Py_UCS4 character, other
    for character in text:
        if flags_of(character) & IGNORABLE:
            return "".join([other for other in text if not flags_of(other) & IGNORABLE])
    return text


cdef str fold(str text):
    """One spelling for all cases and normal forms, with ASCII's spaces and nothing invisible."""
    cdef Py_UCS4 character
    cdef intp start = 0, place = 0, n_marks = 0
    cdef list pieces = []
    cdef bint has_odd_space = False
    text = visible(text)
    for character in text:
        n_marks = n_marks + 1 if flags_of(character) & MARK else 0
        if n_marks > MAX_MARKS:
            pieces.append(fold_piece(text[start:place]))
            start, n_marks = place, 1
        place += 1
    text = "".join([*pieces, fold_piece(text[start:])]) if pieces else fold_piece(text)
    for character in text:
        if flags_of(character) & SPACE and <long>character >= 128:
            has_odd_space = True
    return ODD_SPACE.sub(" ", text) if has_odd_space else text


# What `fold` makes of each character wherever it stands, or 0 until that is known: up to seven
# bytes of UTF-8, and their number in the top byte.
cdef uint64_t folded_alone[N_CODE_POINTS]


cdef inline intp size_of(uint64_t entry) noexcept:
    return entry >> <int>SIZE_SHIFT


cdef uint64_t fold_alone(Py_UCS4 character) except 0:
    """The number is IN_CONTEXT if there are more, or if it can merge with the character before."""
    cdef str first = normalize("NFKD", character)[0]
    cdef bytes utf8 = fold(f"a{character}a").encode("utf-8", "surrogatepass")
    cdef uint64_t size = len(utf8) - 2, entry = 0
    if flags_of(character) & IGNORABLE:
        entry = 1  # no bytes, but known
    # Marks merge, and so do Hangul's jamo and a few letters outside the basic plane.
    elif (
        flags_of(character) & MARK or 0x1160 <= ord(first) <= 0x11FF or size > 7
        or (ord(first) > 0xFFFF and category(first)[0] == "L")
    ):
        size = IN_CONTEXT
    else:
        memcpy(&entry, <const char*>utf8 + 1, size)
    folded_alone[<long>character] = entry = entry | size << <int>SIZE_SHIFT
    return entry


cdef bytes fold_to_utf8(str text):
    """Most scripts fold a character at a time, which is many times faster from a table."""
    cdef Py_UCS4 character
    cdef uint64_t entry
    cdef intp size = 0
    for character in text:
        entry = folded_alone[<long>character] or fold_alone(character)
        if size_of(entry) == IN_CONTEXT:
            return fold(text).encode("utf-8", "surrogatepass")
        size += size_of(entry)
    # Whole entries are copied, so the last one needs room.
    cdef bytes result = PyBytes_FromStringAndSize(NULL, size + sizeof(entry))
    cdef char* end = result
    for character in text:
        entry = folded_alone[<long>character]
        memcpy(end, &entry, sizeof(entry))
        end += size_of(entry)
    return result[:size]


@cython.final
cdef class Texts:
    """It is filled first, and only then read."""

    def __cinit__(self):
        self.owners = []

    def __dealloc__(self):
        PyMem_RawFree(self.rows)

    def __len__(self):
        return self.n_rows

    cdef int append(self, const void* start, intp size) except -1:
        reserve(&self.rows, &self.room, self.n_rows + 1, sizeof(Text))
        self.rows[self.n_rows] = Text(<const uint8_t*>start, size)
        self.n_rows += 1
        self.n_bytes += size
        return 0

    cdef int append_string(self, str text) except -1:
        cdef intp size = PyUnicode_GetLength(text)
        if PyUnicode_IS_ASCII(text):
            self.owners.append(text)
            return self.append(PyUnicode_AsUTF8AndSize(text, NULL), size)
        cdef bytes folded = fold_to_utf8(text)
        self.owners.append(folded)
        return self.append(<const char*>folded, len(folded))

    cdef int append_bytes(self, const uint8_t* start, intp size) except -1:
        cdef uint8_t bits = 0
        cdef intp k
        for k in range(size):
            bits |= start[k]
        if bits < 128:
            return self.append(start, size)
        try:
            return self.append_string(PyUnicode_DecodeUTF8(<const char*>start, size, NULL))
        except UnicodeDecodeError as error:
            raise ValueError(
                f"Row {self.n_rows} of X is not valid UTF-8: {error.reason} at byte {error.start}. "
                "Decode it with its own encoding first."
            ) from None

    def add_objects(self, cells, check_missing):
        """Add strings and bytes. Any other cell is empty, unless `check_missing(cell, row)` raises.
        """
        for cell in cells:
            if isinstance(cell, str):
                self.append_string(cell if type(cell) is str else str.__str__(cell))
            elif isinstance(cell, bytes):
                self.owners.append(cell)
                self.append_bytes(<bytes>cell, len(<bytes>cell))
            else:
                check_missing(cell, self.n_rows)
                self.append(NULL, 0)

    def add_buffer(
        self, const uint8_t[::1] data not None, const int64_t[::1] offsets not None,
        const uint8_t[::1] is_missing not None,
    ):
        """Add row k as data[offsets[k] : offsets[k + 1]], or as empty where is_missing[k]."""
        cdef intp k, start, stop
        require(offsets.shape[0] == is_missing.shape[0] + 1)
        self.owners.append(data)
        for k in range(is_missing.shape[0]):
            start, stop = offsets[k], offsets[k + 1]
            if is_missing[k] or start == stop:
                self.append(NULL, 0)
            elif 0 <= start < stop <= data.shape[0]:
                self.append_bytes(&data[start], stop - start)
            else:
                raise ValueError(f"Row {self.n_rows} of X lies outside its Arrow buffer.")

    def take(self, const intp[::1] rows not None):
        """These rows, which share our bytes."""
        cdef Texts taken = Texts()
        cdef intp k
        taken.owners = self.owners
        for k in range(rows.shape[0]):
            require(0 <= rows[k] < self.n_rows)
            taken.append(self.rows[rows[k]].start, self.rows[rows[k]].size)
        return taken

    def sizes(self):
        """The number of bytes in each row."""
        cdef intp[::1] sizes = np.empty(self.n_rows, np.intp)
        cdef intp row
        for row in range(self.n_rows):
            sizes[row] = self.rows[row].size
        return sizes.base
