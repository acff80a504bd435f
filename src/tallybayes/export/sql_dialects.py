"""What differs between databases: how to read a cell, spell a value, and index a list."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import ClassVar

from sqlglot import exp

from .formula import require_unicode
from .sql_syntax import RUN, Tree, binary, call, case, cast, chain, group, integer, real, word

# Every call makes a new tree, as a node has only one parent.
Cell = Callable[[], Tree]


class Dialect(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    max_columns: ClassVar[float] = float("inf")
    greatest, least, character = "GREATEST", "LEAST", "CHR"
    # One that compares bytes, whatever the table's own does.
    collation = "C"
    has_times = has_nul = True
    # Why two names can be one, and whether a result still shows both as they were written.
    merges_names, keeps_output_names = "ignores case", True

    def stored_name(self, name: str) -> bytes:
        """Names that agree in this are one name."""
        return name.encode(errors="replace").lower()

    def check_name(self, name: str, what: str) -> str:
        if "\0" in require_unicode(name, what) or not name:
            raise ValueError(f"Cannot export {what}: SQL has no way to write {name!r}. Rename it.")
        return name

    def fence(self, select: Tree) -> None:
        """Keep the planner from pasting a subquery's expressions into each place that uses them."""
        select.set("offset", exp.Offset(expression=integer(0)))

    def text(self, text: str) -> Tree:
        """Backslashes and control characters go by number: settings and editors change those."""
        if "\0" in text and not self.has_nul:
            raise ValueError(
                f"Cannot export {text!r:.200}: {self.title} has no text with a NUL character."
            )
        pieces = [
            call(self.character, integer(ord(piece))) if k % 2 else word(piece)
            for k, piece in enumerate(re.split(r"([\\\x00-\x1f])", text))
            if piece or not text
        ]
        return chain(exp.DPipe, pieces)

    def mark(self, value: float) -> Tree:
        """A number that cells are compared with, so that its last bit matters."""
        return real(value)

    def read_text(self, cell: Cell) -> Tree:
        collation = exp.Identifier(this=self.collation, quoted=True)
        return binary(exp.Collate, cast(cell(), "TEXT"), collation)

    def read_seconds(self, cell: Cell) -> Tree:
        """Whole seconds plus the rest, which rounds as in Python."""

        def seconds() -> Tree:
            return cast(exp.Extract(this=exp.Var(this="EPOCH"), expression=cell()), "DOUBLE")

        rest = group(binary(exp.Sub, seconds(), call("FLOOR", seconds())))
        ticks = call("ROUND", binary(exp.Mul, rest, real(1e6)))
        return binary(exp.Add, call("FLOOR", seconds()), divided(ticks, real(1e6)))

    @abstractmethod
    def read_number(self, cell: Cell) -> Tree:
        """A float64 from a number or a boolean, with NULL for NaN."""

    @abstractmethod
    def is_float32(self, cell: Cell) -> Tree: ...

    @abstractmethod
    def entry(self, index: Cell, values: Sequence[float]) -> Tree:
        """The value at this index, which counts from 0."""


def divided(left: Tree, right: Tree) -> Tree:
    """Both are floats. The flags keep SQLGlot from adding casts or checks."""
    return exp.Div(this=left, expression=right, typed=True)


def _without_nan(number: Tree) -> Tree:
    return call("NULLIF", number, cast(word("NaN"), "DOUBLE"))


def _literals(values: Sequence[float]) -> list[Tree]:
    return [integer(v) if isinstance(v, int) else real(v) for v in values]


class DuckDB(Dialect):
    name, title = "duckdb", "DuckDB"

    def fence(self, select: Tree) -> None:
        """It needs none."""

    def read_number(self, cell: Cell) -> Tree:
        return _without_nan(cast(cell(), "DOUBLE"))

    def is_float32(self, cell: Cell) -> Tree:
        return binary(exp.EQ, call("TYPEOF", cell()), word("FLOAT"))

    def entry(self, index: Cell, values: Sequence[float]) -> Tree:
        place = binary(exp.Add, index(), integer(1))
        return call("LIST_EXTRACT", call("LIST_VALUE", *_literals(values)), place)


class PostgreSQL(Dialect):
    name, title = "postgres", "PostgreSQL"
    max_columns = 1664
    has_nul = False
    merges_names, keeps_output_names = "cuts names to 63 bytes", False

    def stored_name(self, name: str) -> bytes:
        return name.encode(errors="replace")[:63].decode(errors="ignore").encode()

    def _has_type(self, cell: Cell, name: str) -> Tree:
        return binary(
            exp.EQ, call("PG_TYPEOF", cell()), exp.cast(word(name), "REGTYPE", dialect=self.name)
        )

    def read_number(self, cell: Cell) -> Tree:
        # No cast to a number is valid for booleans and floats alike, but each has an exact text.
        def as_type(name: str) -> Tree:
            return cast(cast(cell(), "TEXT"), name)

        branches = [
            (self._has_type(cell, "boolean"), cast(as_type("BOOLEAN"), "INT")),
            (self.is_float32(cell), as_type("FLOAT")),
        ]
        return _without_nan(case(branches, as_type("DOUBLE")))

    def is_float32(self, cell: Cell) -> Tree:
        return self._has_type(cell, "real")

    def entry(self, index: Cell, values: Sequence[float]) -> Tree:
        first, *others = _literals(values)
        # One float makes them all floats, where they would be slow decimals.
        first = first if isinstance(values[0], int) else cast(first, "DOUBLE")
        array, place = exp.Array(expressions=[first, *others]), binary(exp.Add, index(), integer(1))
        return exp.Bracket(this=group(array), expressions=[place], offset=1)


class SQLite(Dialect):
    name, title = "sqlite", "SQLite"
    max_columns = 2000
    greatest, least, character, collation = "MAX", "MIN", "CHAR", "BINARY"
    has_times = False

    def fence(self, select: Tree) -> None:
        super().fence(select)
        select.set("limit", exp.Limit(expression=integer(-1)))

    def mark(self, value: float) -> Tree:
        # It can read the shortest digits of a float as the next float, but not so many digits.
        is_exact = Decimal(repr(float(value))) == Decimal(float(value))
        return real(value, None if is_exact else f"{value:.17e}")

    def read_number(self, cell: Cell) -> Tree:
        # Any column can hold text, which a cast would read as 0. Infinity is in no domain.
        is_integer = binary(exp.EQ, call("TYPEOF", cell()), word("integer"))
        is_number = binary(exp.Or, binary(exp.EQ, cell(), cast(cell(), "DOUBLE")), is_integer)
        is_other = binary(exp.NEQ, call("TYPEOF", cell()), word("null"))
        return case([(is_number, cast(cell(), "DOUBLE")), (is_other, real(0, "9e999"))])

    def is_float32(self, cell: Cell) -> Tree:
        return exp.false()

    def entry(self, index: Cell, values: Sequence[float], is_part: bool = False) -> Tree:
        """It has no lists, so this branches on one hexadecimal digit of the index after another."""
        if len(set(values)) == 1:
            return _literals(values[:1])[0]
        step = RUN.bit_length() - 1
        shift = ((len(values) - 1).bit_length() - 1) // step * step
        digit = group(binary(exp.BitwiseRightShift, index(), integer(shift))) if shift else index()
        if is_part:
            digit = binary(exp.BitwiseAnd, digit, integer(RUN - 1))
        parts = [tuple(values[k : k + 2**shift]) for k in range(0, len(values), 2**shift)]
        usual = Counter(parts).most_common(1)[0][0]
        branches = [
            (integer(k), self.entry(index, part, True))
            for k, part in enumerate(parts)
            if part != usual
        ]
        return case(branches, self.entry(index, usual, True), of=digit)


DIALECTS: dict[str, Callable[[], Dialect]] = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgres": PostgreSQL,
    "postgresql": PostgreSQL,
}
