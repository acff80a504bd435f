"""What differs between databases: how to read a cell, spell a value, and index a list."""

import itertools
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import ClassVar

import sqlglot
from sqlglot import exp

from ..inputs.value_types.times import CLOCK_TIMES, DURATIONS, MOMENTS
from .formula import INTEGERS, NUMBERS, TEXT, require_unicode
from .sql_syntax import Tree, binary, call, case, cast, chain, group, integer, is_null, real, word

# Every call makes a new tree, as a node has only one parent.
type Cell = Callable[[], Tree]
# A backslash or a control character. The group makes `split` keep it.
BY_NUMBER = re.compile(r"([\\\x00-\x1f])")
# Times are read to the microsecond, as most of the databases' types store them.
TICKS_PER_SECOND = 1e6
# SQLite tries a CASE's branches in turn and limits their nesting. 16 branches suit both.
DIGIT_BITS = 4
DIGIT_MASK = 2**DIGIT_BITS - 1


class Dialect(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    max_columns: ClassVar[float] = float("inf")
    greatest, least, character = "GREATEST", "LEAST", "CHR"
    # One that compares bytes, whatever the table's own does.
    collation = "C"
    has_times = True
    has_nul = True
    # Why two names can be one, and whether a result still shows both as they were written.
    merges_names, keeps_output_names = "ignores case", True

    def stored_name(self, name: str) -> bytes:
        """Names that agree in this are one name."""
        return name.encode(errors="replace").lower()

    def check_name(self, name: str, what: str) -> str:
        if "\0" in require_unicode(name, what) or not name:
            raise ValueError(f"Cannot export {what}: SQL has no way to write {name!r}. Rename it.")
        return name

    def require_room(self, n_columns: int) -> None:
        if n_columns > self.max_columns:
            raise ValueError(
                f"This model is too large for {self.title}: it needs {n_columns:,} columns in one "
                f"SELECT, and the limit is {self.max_columns:,}. Use to_onnx, or fewer columns or "
                "classes."
            )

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
            call(self.character, integer(ord(piece))) if BY_NUMBER.fullmatch(piece) else word(piece)
            for piece in BY_NUMBER.split(text)
            if piece
        ]
        return chain(exp.DPipe, pieces or [word("")])

    def mark(self, value: float) -> Tree:
        """A number that cells are compared with, so that its last bit matters."""
        return real(value)

    def read_text(self, cell: Cell) -> Tree:
        collation = exp.Identifier(this=self.collation, quoted=True)
        return binary(exp.Collate, cast(cell(), "TEXT"), collation)

    def read_seconds(self, cell: Cell, unit: str) -> Tree:
        """Whole seconds plus the rest, which rounds as in Python."""

        def whole() -> Tree:
            return call("FLOOR", self.epoch(cell, unit))

        rest = group(binary(exp.Sub, self.epoch(cell, unit), whole()))
        ticks = call("ROUND", binary(exp.Mul, rest, real(TICKS_PER_SECOND)))
        return binary(exp.Add, whole(), divided(ticks, real(TICKS_PER_SECOND)))

    def epoch(self, cell: Cell, unit: str) -> Tree:
        """A time as seconds in UTC."""
        return _extract("EPOCH", cell())

    @abstractmethod
    def holds(self, cell: Cell, held: str) -> Tree:
        """Whether a cell that is not NULL is text, a number or a time of that unit, as `held` says.

        A cast would also make text of a number, or the reverse, which Python refuses.
        """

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


def _extract(field: str, time: Tree) -> Tree:
    return cast(exp.Extract(this=exp.Var(this=field), expression=time), "DOUBLE")


def _is_among(value: Tree, choices: Iterable[Tree]) -> Tree:
    return exp.In(this=value, expressions=list(choices))


def _without_nan(number: Tree) -> Tree:
    return call("NULLIF", number, cast(word("NaN"), "DOUBLE"))


def _literals(values: Sequence[float]) -> list[Tree]:
    return [integer(v) if isinstance(v, int) else real(v) for v in values]


class DuckDB(Dialect):
    name, title = "duckdb", "DuckDB"
    _numbers = "BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|BIGNUM|FLOAT|DOUBLE|DECIMAL.*"
    # Patterns for the names of types.
    types: ClassVar = {
        NUMBERS: _numbers,
        INTEGERS: _numbers,
        TEXT: "VARCHAR|UUID|ENUM.*[)]",
        MOMENTS: "DATE|TIMESTAMP.*",
        DURATIONS: "INTERVAL",
        CLOCK_TIMES: "TIME|TIME_NS|TIME WITH TIME ZONE",
    }

    def fence(self, select: Tree) -> None:
        """It needs none."""

    def _has_type(self, cell: Cell, pattern: str) -> Tree:
        return call("REGEXP_FULL_MATCH", call("TYPEOF", cell()), word(pattern))

    def holds(self, cell: Cell, held: str) -> Tree:
        has_type = self._has_type(cell, self.types[held])
        if held != MOMENTS:
            return has_type
        # The seconds of 'infinity' are NULL, which would pass for a missing cell.
        return binary(exp.And, has_type, exp.Not(this=group(is_null(self.epoch(cell, held)))))

    def epoch(self, cell: Cell, unit: str) -> Tree:
        seconds = super().epoch(cell, unit)
        if unit == MOMENTS:
            # Left to itself, it takes these as nanoseconds, which span only 1677 to 2262.
            is_coarse = self._has_type(cell, "TIMESTAMP_M?S")
            return case([(is_coarse, _extract("EPOCH", cast(cell(), "TIMESTAMPNTZ")))], seconds)
        if unit == CLOCK_TIMES:
            # Its seconds since midnight leave the zone out.
            has_zone = self._has_type(cell, "TIME WITH TIME ZONE")
            offset = case([(has_zone, _extract("TIMEZONE", cast(cell(), "TIMETZ")))], real(0))
            return group(binary(exp.Sub, seconds, offset))
        return seconds

    def read_number(self, cell: Cell) -> Tree:
        return _without_nan(cast(cell(), "DOUBLE"))

    def is_float32(self, cell: Cell) -> Tree:
        return self._has_type(cell, "FLOAT")

    def entry(self, index: Cell, values: Sequence[float]) -> Tree:
        place = binary(exp.Add, index(), integer(1))
        return call("LIST_EXTRACT", call("LIST_VALUE", *_literals(values)), place)


class PostgreSQL(Dialect):
    name, title = "postgres", "PostgreSQL"
    max_columns = 1664
    has_nul = False
    merges_names, keeps_output_names = "cuts names to 63 bytes", False
    max_name_bytes = 63
    _numbers = ("bool", "int2", "int4", "int8", "float4", "float8", "numeric")
    types: ClassVar = {
        NUMBERS: _numbers,
        INTEGERS: _numbers,
        MOMENTS: ("date", "timestamp", "timestamptz"),
        DURATIONS: ("interval",),
        CLOCK_TIMES: ("time", "timetz"),
    }
    # Enums and extensions add types of text, so only the catalogue knows them all.
    text_types = (
        "SELECT oid FROM pg_catalog.pg_type WHERE typcategory IN ('S', 'E') OR typname = 'uuid'"
    )

    def stored_name(self, name: str) -> bytes:
        return name.encode(errors="replace")[: self.max_name_bytes].decode(errors="ignore").encode()

    def _type_of(self, cell: Cell) -> Tree:
        # COALESCE turns a domain into the type beneath it.
        return call("PG_TYPEOF", call("COALESCE", cell(), exp.Null()))

    def _has_type(self, cell: Cell, *names: str) -> Tree:
        types = (
            exp.Cast(this=word(name), to=exp.ObjectIdentifier(this="REGTYPE")) for name in names
        )
        return _is_among(self._type_of(cell), types)

    def holds(self, cell: Cell, held: str) -> Tree:
        if held == TEXT:
            text_types = sqlglot.parse_one(self.text_types, dialect=self.name)
            return exp.In(this=self._type_of(cell), query=exp.Subquery(this=text_types))
        return self._has_type(cell, *self.types[held])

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

    def holds(self, cell: Cell, held: str) -> Tree:
        # Here each cell has a type of its own, whatever its column declares.
        types = ("text", "blob") if held == TEXT else ("integer", "real")
        return _is_among(call("TYPEOF", cell()), map(word, types))

    def read_number(self, cell: Cell) -> Tree:
        return cast(cell(), "DOUBLE")

    def is_float32(self, cell: Cell) -> Tree:
        return exp.false()

    def entry(self, index: Cell, values: Sequence[float], is_nested: bool = False) -> Tree:
        """It has no lists, so this branches on one hexadecimal digit of the index after another."""
        if len(set(values)) == 1:
            return _literals([values[0]])[0]
        last_index = len(values) - 1
        n_lower_digits = (last_index.bit_length() - 1) // DIGIT_BITS
        shift = n_lower_digits * DIGIT_BITS
        digit = group(binary(exp.BitwiseRightShift, index(), integer(shift))) if shift else index()
        if is_nested:
            # The branches around this one have dealt with the higher digits.
            digit = binary(exp.BitwiseAnd, digit, integer(DIGIT_MASK))
        runs = list(itertools.batched(values, 2**shift, strict=False))
        usual = Counter(runs).most_common(1)[0][0]
        branches = [
            (integer(k), self.entry(index, run, is_nested=True))
            for k, run in enumerate(runs)
            if run != usual
        ]
        return case(branches, self.entry(index, usual, is_nested=True), of=digit)


DIALECTS: dict[str, Callable[[], Dialect]] = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgres": PostgreSQL,
    "postgresql": PostgreSQL,
}
