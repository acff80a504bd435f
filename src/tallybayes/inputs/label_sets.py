"""Any number of labels a row: as collections of labels, or as a matrix of 0 and 1."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse

from ..arrays import Codes
from ..limits import require
from .cells import plain, plain_list
from .dense import as_array, as_reals
from .frames import ARROW, recognise_frame, recognise_series
from .labels import COLLECTIONS, class_positions, encode_labels, unite_classes

WANTED = "a list, set or tuple of labels for each text, or a matrix of 0 and 1"
LISTS, DENSE, SPARSE_ARRAY, SPARSE_MATRIX = KINDS = "lists", "dense", "csr_array", "csr_matrix"


class LabelForm(NamedTuple):
    """How y was given, and so how `predict` answers. A matrix's labels are its columns' numbers."""

    kind: str
    # For a matrix: its number of columns, and their names if it was a table.
    width: int = 0
    names: tuple[str, ...] = ()

    @property
    def is_matrix(self) -> bool:
        return self.kind != LISTS

    def after(self, later: LabelForm) -> LabelForm:
        """With what a further y has shown. Refuses one whose labels may mean something else."""
        if self.is_matrix != later.is_matrix:
            ours = "a matrix of 0 and 1" if self.is_matrix else "lists of labels"
            raise ValueError(
                f"The model learned its labels as {ours}, so y must be that too. Lists of one "
                "length that hold only 0 and 1 are taken for a matrix, and sets never are."
            )
        if later.width < self.width:
            raise ValueError(
                f"y has {later.width} columns, but the model has {self.width} labels. Keep a "
                "column for each, and add new labels at the end."
            )
        if later.names and later.names[: len(self.names)] != self.names:
            raise ValueError(
                f"The columns of y are {list(later.names)!r:.200}, but were "
                f"{list(self.names)!r:.200}. Keep their order, and add new labels at the end."
            )
        return self._replace(width=later.width, names=later.names or self.names)

    def answer(self, classes: np.ndarray, chosen: scipy.sparse.csr_array) -> Any:
        """`chosen` is rows by classes."""
        if self.kind == LISTS:
            labels = np.fromiter(plain_list(classes), object).take(chosen.indices).tolist()
            return [labels[a:b] for a, b in itertools.pairwise(chosen.indptr.tolist())]
        matrix = chosen.astype(np.int64)
        if self.kind == DENSE:
            return matrix.toarray()
        return matrix if self.kind == SPARSE_ARRAY else scipy.sparse.csr_matrix(matrix)

    def facts(self) -> dict[str, Any]:
        return self._asdict() | {"names": list(self.names)}

    @classmethod
    def restored(cls, facts: Mapping[str, Any]) -> Self:
        kind, width, names = (facts[name] for name in cls._fields)
        is_sound = kind in KINDS and type(width) is int and len(names) <= width
        is_sound = is_sound and (width == 0) == (kind == LISTS)
        require(is_sound and all(type(name) is str for name in names), "the labels have no form")
        return cls(kind, width, tuple(names))


class LabelSets(NamedTuple):
    """Sorted classes, and which of them each row has. It serves wherever `Labels` does."""

    classes: np.ndarray
    # Booleans, rows by classes, in canonical form.
    members: scipy.sparse.csr_array

    @property
    def codes(self) -> Codes:
        """Each row's rarest class, or one past the last if it has none. Samples are drawn by it."""
        bounds, indices = self.members.indptr, self.members.indices
        n_classes, has_any = len(self.classes), bounds[1:] > bounds[:-1]
        keys = np.bincount(indices).take(indices) * np.int64(n_classes) + indices
        codes = np.full(len(has_any), n_classes, np.int32)
        if len(keys):
            codes[has_any] = np.minimum.reduceat(keys, bounds[:-1][has_any]) % n_classes
        return codes

    def among(self, classes: np.ndarray) -> LabelSets:
        """The same rows, numbered by classes that include these."""
        positions = class_positions(self.classes, classes).take(self.members.indices)
        return LabelSets(classes, _marks(positions, self.members.indptr, len(classes)))

    def take(self, rows: Any) -> LabelSets:
        return LabelSets(self.classes, self.members[rows])

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        classes = unite_classes([piece.classes for piece in pieces])
        members = [piece.among(classes).members for piece in pieces]
        return cls(classes, scipy.sparse.vstack(members, "csr"))

    def with_class_of_all(self) -> scipy.sparse.csr_array:
        """The members, and a last column that every row has."""
        bounds, last = self.members.indptr, len(self.classes)
        indices = np.insert(self.members.indices, bounds[1:], last)
        return _marks(indices, bounds + np.arange(len(bounds)), last + 1)


def _marks(indices: np.ndarray, bounds: np.ndarray, width: int) -> scipy.sparse.csr_array:
    ones = np.ones(len(indices), bool)
    return scipy.sparse.csr_array((ones, indices, bounds), (len(bounds) - 1, width))


def read_label_sets(y: Any, earlier: LabelForm | None) -> tuple[LabelSets, LabelForm]:
    """`earlier` settles what lists of nothing but 0 and 1 are."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    if scipy.sparse.issparse(y):
        return _of_matrix(y, SPARSE_MATRIX if scipy.sparse.isspmatrix(y) else SPARSE_ARRAY)
    if found := recognise_frame(y):
        library, frame = found
        names = library.labels(frame)
        columns = [_cells(library.series(frame, k)) for k in range(min(len(names), 1))]
        if len(names) != 1 or not any(isinstance(cell, COLLECTIONS) for cell in columns[0][:1]):
            is_named = all(type(name) is str for name in names)
            return _of_matrix(frame, DENSE, tuple(names) if is_named else ())
        y = columns[0]
    elif not recognise_series(y) and np.ndim(y if hasattr(y, "__array__") else 0) > 1:
        return _of_matrix(y, DENSE)
    rows = _cells(y)
    _require_collections(rows)
    if (earlier is None or earlier.is_matrix) and _is_matrix(rows, 1 if earlier else 2):
        return _of_matrix(rows, DENSE)
    return _of_collections(rows), LabelForm(LISTS)


def _cells(y: Any) -> list[Any]:
    if series := recognise_series(y):
        return series[1].to_pylist() if series[0] is ARROW else series[1].to_list()
    if not np.iterable(y) or isinstance(y, Mapping | set | frozenset | bytes):
        raise TypeError(f"y is a {type(y).__name__}, but must be {WANTED}.")
    return list(y)


def _require_collections(rows: list[Any]) -> None:
    types = set(map(type, rows))
    if np.ndarray not in types and all(issubclass(cls, COLLECTIONS) for cls in types):
        return
    for number, row in enumerate(rows):
        if isinstance(row, COLLECTIONS) and getattr(row, "ndim", 1) == 1:
            continue
        if not hasattr(row, "__len__") and plain(row) is None:
            raise ValueError(
                f"y is missing in row {number}. Give a text that has no label an empty list, or "
                "drop it if its labels are not known."
            )
        raise ValueError(
            f"Row {number} of y is the {type(row).__name__} {row!r:.60}, but y must be {WANTED}. "
            "Split joined labels into lists. For exactly one label a text, use TextNB."
        )


def _is_matrix(rows: list[Any], least_width: int) -> bool:
    width = len(rows[0]) if rows else 0
    if width < least_width:
        return False
    if any(len(row) != width or isinstance(row, set | frozenset) for row in rows):
        return False
    cells = itertools.chain.from_iterable(rows)
    return all(isinstance(c, int | float | np.number | np.bool_) and c in (0, 1) for c in cells)


def _of_collections(rows: list[Iterable[Any]]) -> LabelSets:
    bounds = np.append(0, np.fromiter(map(len, rows), np.intp).cumsum())  # type: ignore[arg-type]
    labels = list(itertools.chain.from_iterable(rows))
    if any(issubclass(cls, COLLECTIONS) for cls in set(map(type, labels))):
        raise ValueError(f"y holds collections within collections, but must be {WANTED}.")
    classes, codes = encode_labels(labels) if labels else (np.empty(0), np.empty(0, np.int32))
    members = _marks(codes, bounds, len(classes))
    members.sum_duplicates()
    return LabelSets(classes, members)


def _of_matrix(y: Any, kind: str, names: tuple[str, ...] = ()) -> tuple[LabelSets, LabelForm]:
    matrix: Any = y if kind != DENSE else as_array(y)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(f"y has the shape {matrix.shape}, but must be {WANTED}.")
    if kind == DENSE:
        if np.ma.is_masked(matrix):
            raise ValueError("y has masked cells. Fill them with 0 or 1, or drop those rows.")
        if matrix.dtype.kind not in "biuf" and (matrix := _as_numbers(matrix)) is None:
            raise ValueError(
                f"y is a table of something else than numbers, but must be {WANTED}. If its "
                "cells are labels, pass its rows as lists."
            )
        rows, columns = matrix.nonzero()
        values, bounds = matrix[rows, columns], rows.searchsorted(np.arange(len(matrix) + 1))
    else:
        matrix = matrix.copy()
        # SciPy's conversions trust the indices, which its compressed formats check only if asked.
        if matrix.format in ("csr", "csc", "bsr"):
            matrix.check_format()
        matrix = matrix.tocsr()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        values, columns, bounds = matrix.data, matrix.indices, matrix.indptr
    if len(odd := np.flatnonzero(values != 1)):
        raise ValueError(
            f"y is a matrix, which must hold only 0 and 1, but its row "
            f"{bounds.searchsorted(odd[0], 'right') - 1} has {values[odd[0]]}. If its cells are "
            "labels, pass its rows as lists."
        )
    width = matrix.shape[1]
    sets = LabelSets(np.arange(width), _marks(columns, bounds, width))
    return sets, LabelForm(kind, width, names)


def _as_numbers(cells: np.ndarray) -> np.ndarray | None:
    if cells.dtype != object:
        return None
    values = plain_list(cells.ravel())
    if not all(isinstance(value, int | float | None) for value in values):
        return None
    reals = as_reals(np.fromiter(values, object))
    return None if reals is None else reals.reshape(cells.shape)
