"""Read records, which are mappings from columns' names to cells, without Python per cell."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, isfinite

from ..common.checks cimport require

from collections.abc import Mapping

import numpy as np

cnp.import_array()

cdef object ABSENT = object()
cdef frozenset NUMPY_NUMBERS = frozenset([np.dtype(code).type for code in "?bBhHiIlLqQefd"])


cdef inline object cell_of(record, name):
    # Not record[name], which would add the key to a defaultdict.
    return (<dict>record).get(name, ABSENT) if type(record) is dict else record.get(name, ABSENT)


cdef inline int start_record(record, Py_ssize_t row) except -1:
    if type(record) is not dict and not isinstance(record, Mapping):
        raise TypeError(
            f"X is a list of records, but row {row} is the {type(record).__name__} "
            f"{repr(record)[:60]}. Make every row a dict."
        )
    return PyErr_CheckSignals()


cdef int check_spelling(record, Py_ssize_t row, spelling) except -1:
    for key in record:
        for name in <tuple?>spelling[key]:
            if name not in record:
                spelling.refuse(key, name, row)
    return 0


def gather(records, tuple names not None, spelling=None):
    """cells[i, j] = records[i][names[j]], or None if it is absent. Shape (records, names).

    `spelling` maps any key to the names that it respells, and refuses it if one is absent.
    """
    cdef tuple rows = tuple(records)
    cdef Py_ssize_t i, j, n_found, width = len(names)
    cdef Py_ssize_t n_wanted = 0 if spelling is None else len(spelling.names)
    cdef cnp.ndarray[object, ndim=2] cells = np.empty((len(rows), width), object, order="F")
    for i in range(len(rows)):
        record, n_found = rows[i], 0
        start_record(record, i)
        for j in range(width):
            cell = cell_of(record, names[j])
            if cell is not ABSENT:
                cells[i, j] = cell
                n_found += 1
        if n_found < n_wanted and n_found < len(record):
            check_spelling(record, i, spelling)
    return cells


def all_keys(records):
    """The keys of all records in the order in which they came, and how many cells those have."""
    cdef dict keys = {}
    cdef Py_ssize_t i = 0, n_cells = 0
    for record in records:
        start_record(record, i)
        for key in record:
            if key not in keys:
                keys[key] = None
            n_cells += 1
        i += 1
    return list(keys), n_cells


cdef inline bint is_plain_number(cell) noexcept:
    return type(cell) is int or type(cell) is float or type(cell) is bool


cdef inline int read_number(cell, double* out) except -1:
    """Returns whether the cell was one."""
    if type(cell) is float:
        out[0] = <double>cell
    elif is_plain_number(cell) or type(cell) in NUMPY_NUMBERS:
        try:
            out[0] = <double>cell
        except OverflowError:
            return False
    else:
        return False
    return True


cdef inline int read_level(cell, dict codes, double unseen, double* out) except -1:
    """Returns whether the cell was a level, a gap, or a new value of the levels' own type."""
    cdef bint is_text = type(cell) is str
    if not (is_text or is_plain_number(cell)):
        return False
    code = codes.get(cell)
    if code is not None:
        out[0] = <double>code
        return True
    if type(cell) is float and not isfinite(<double>cell):
        out[0] = NAN
        return cell != cell
    out[0] = unseen
    level = next(iter(codes), None)
    return type(level) is str if is_text else is_plain_number(level)


cdef class RecordReader:
    """Turns records into rows of floats. Never changes, so threads can share it.

    rows[i, j] = NaN                         if records[i][names[j]] is absent, None or NaN
                 that cell                   if codes[j] is None
                 codes[j].get(cell, unseen)  otherwise
    """

    cdef tuple names, codes
    cdef object spelling
    cdef double unseen
    cdef Py_ssize_t n_wanted

    def __cinit__(self, names, codes, double unseen, spelling=None):
        """For `spelling`, see `gather`. Its names include these."""
        self.names, self.codes = tuple(names), tuple(codes)
        self.unseen, self.spelling = unseen, spelling
        self.n_wanted = 0 if spelling is None else len(spelling.names)
        require(len(self.names) == len(self.codes))
        if not all([levels is None or type(levels) is dict for levels in self.codes]):
            raise TypeError("A column's codes must be None or a dict.")

    def read(self, records):
        """A float64 array of shape (records, names).

        Returns None for what needs the general way, to be converted or refused there: a cell that
        is no plain number or text or is of the wrong type, or records without one of the names.
        """
        cdef tuple given = tuple(records)
        cdef Py_ssize_t i, j, n_found, width = len(self.names)
        cdef bint found_any = False
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = len(given), width
        cdef cnp.ndarray rows = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        cdef double* out = <double*>cnp.PyArray_DATA(rows)
        for i in range(len(given)):
            record, n_found = given[i], 0
            start_record(record, i)
            for j in range(width):
                cell, codes = cell_of(record, self.names[j]), self.codes[j]
                n_found += cell is not ABSENT
                if cell is ABSENT or cell is None:
                    out[j] = NAN
                elif codes is None:
                    if not read_number(cell, out + j):
                        return None
                elif not read_level(cell, <dict>codes, self.unseen, out + j):
                    return None
            if n_found < self.n_wanted and n_found < len(record):
                check_spelling(record, i, self.spelling)
            found_any |= n_found > 0
            out += width
        return rows if found_any else None
