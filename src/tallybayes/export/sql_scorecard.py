"""A scorecard as a query that a reviewer can read: a CASE for each feature, a line for each bin.

From the top down come the answers, the `total` of the points, the `bins`, and reading the `cells`.
SQLGlot writes every name and value, and only the layout is ours.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from sqlglot import ErrorLevel, exp

from ..explain.scorecard.card import Scorecard
from ..parts.scorecard.features import MISSING_BIN, Feature
from .formula import NUMBERS, TIE, Cuts, Formula
from .scorecard_term import reading_of
from .sql_dialects import Dialect
from .sql_scores import SMALLEST_EXPONENT, has_type, is_in, literal, read_cell, source_column
from .sql_syntax import Tree, cast, quoted

POINTS = "points"
# Points have so many digits of those that double the odds, which moves no probability by 1e-10.
POINT_DIGITS = 10
# DuckDB reads a plain number as a decimal, which gives the nearest float up to so many digits.
PLAIN_DIGITS = 15
# A longer list of values goes on in the next line.
VALUES_PER_LINE = 8
# Well under the depth that databases allow, even with runs of runs.
LONGEST_CHAIN = 64
INDENT = "  "


class ScorecardQuery:
    def __init__(self, card: Scorecard, formula: Formula, dialect: Dialect) -> None:
        self.card, self.formula, self.dialect = card, formula, dialect
        self.names = [formula.name(feature.column) for feature in card.features]
        self.decimals = max(POINT_DIGITS - math.floor(math.log10(card.scale.double_points)), 1)

    def text(self, source: Tree, kept: Sequence[str], outputs: Sequence[str]) -> str:
        """`outputs` names the label, the two probabilities, the points and the kept columns."""
        valid, *carried = map(self._unused, ["valid", *(f"kept{k}" for k in range(len(kept)))])
        passed = zip(map(self._sql, map(source_column, kept)), carried, strict=True)
        read = [*self._cells(), f"{self._validity()} AS {valid}", *map(" AS ".join, passed)]
        cells = self._step("cells", read, self._sql(source))
        bins = self._step("bins", [*map(self._case, self.card.features), valid, *carried], cells)
        total = self._step("total", [f"{self._sum(valid)} AS {POINTS}", *carried], bins)
        names = (self._sql(quoted(name)) for name in outputs)
        answers = zip([*self._answers(), POINTS, *carried], names, strict=True)
        return self._select(list(map(" AS ".join, answers)), total)

    def _sql(self, tree: Tree) -> str:
        return tree.sql(self.dialect.name, copy=False, unsupported_level=ErrorLevel.RAISE)

    def _unused(self, name: str) -> str:
        stored = set(map(self.dialect.stored_name, self.names))
        while self.dialect.stored_name(name) in stored:
            name += "_"
        return name

    def _select(self, columns: Sequence[str], source: str) -> str:
        self.dialect.require_room(len(columns))
        return f"SELECT\n{INDENT}{f',\n{INDENT}'.join(columns)}\nFROM {source}"

    def _step(self, name: str, columns: Sequence[str], source: str) -> str:
        empty = exp.Select()
        self.dialect.fence(empty)
        fence = self._sql(empty).removeprefix("SELECT")
        return f"(\n{self._select(columns, source)}{fence}\n) AS {name}"

    # Reading the cells

    def _cells(self) -> Iterator[str]:
        for feature, name in zip(self.card.features, self.names, strict=True):
            value = read_cell(self.formula, feature.column, self.dialect)
            yield f"{self._sql(value)} AS {self._sql(quoted(name))}"

    def _validity(self) -> str:
        """Whether Python would score the row: each cell is of its column's type, and finite."""
        tests = []
        for column in self.formula.read_columns:
            tests.append(self._sql(has_type(self.formula, column, self.dialect)))
            if domain := self.formula.domains.get(column):
                value = functools.partial(read_cell, self.formula, column, self.dialect)
                tests.append(self._sql(is_in(domain, value)))
        return _chained(tests or ["TRUE"], "AND", 2)

    # The card

    def _case(self, feature: Feature) -> str:
        name = self._sql(quoted(self.formula.name(feature.column)))
        points = list(map(self._points, self.card.points_of(feature).tolist()))
        lines = [f"WHEN {name} IS NULL THEN {points[MISSING_BIN]}"]
        if feature.edges is None:
            tests = self._category_tests(feature, name)
            lines += [f"WHEN {test} THEN {own}" for test, own in zip(tests, points, strict=False)]
            lines.append(f"ELSE {self._points(self.card.neutral_points)}")
        else:
            for code, own in zip(feature.special, points[feature.n_ordinary :], strict=False):
                lines.append(f"WHEN {name} = {self._number(float(code))} THEN {own}")
            lines += self._number_lines(feature, name, points)
        body = "".join(f"\n{2 * INDENT}{line}" for line in lines)
        return f"CASE{body}\n{INDENT}END AS {name}"

    def _number_lines(self, feature: Feature, name: str, points: list[str]) -> list[str]:
        assert feature.edges is not None
        starts = [f"WHEN {name} <= {self._number(edge)} THEN" for edge in feature.edges.tolist()]
        lines = list(map(" ".join, zip([*starts, "ELSE"], points, strict=False)))
        if self.formula.holds[feature.column] == NUMBERS:
            return lines
        # Nobody reads a time in seconds. Its bin's name has none of the user's text.
        return list(map(" -- ".join, zip(lines, self.card.bin_names(feature), strict=False)))

    def _category_tests(self, feature: Feature, name: str) -> Iterator[str]:
        """For each bin but that of missing cells."""
        rule, bins, _ = reading_of(feature, self.formula)
        marks = rule.marks.tolist()
        for own in range(len(feature.evidence) + MISSING_BIN):
            levels = np.flatnonzero(bins == own).tolist()
            if isinstance(rule, Cuts):
                ends = ((self._number(marks[k - 1]), self._number(marks[k])) for k in levels)
                ranges = [f"({name} > {low} AND {name} <= {high})" for low, high in ends]
                yield _chained(ranges, "OR", 3)
            else:
                values = [self._value(marks[level]) for level in levels]
                starts = range(0, len(values), VALUES_PER_LINE)
                lines = (", ".join(values[k : k + VALUES_PER_LINE]) for k in starts)
                yield f"{name} IN ({f',\n{3 * INDENT}'.join(lines)})"

    def _value(self, value: str | int | float) -> str:
        if isinstance(value, float):
            return self._number(value)
        return self._sql(literal(value, self.dialect))

    def _number(self, value: float) -> str:
        """One that cells are compared with, so that its last bit matters."""
        exact = self._sql(self.dialect.mark(value))
        short = repr(value).removesuffix(".0")
        is_plain = "e" not in short and sum(map(str.isdigit, short)) <= PLAIN_DIGITS
        return (
            short
            if is_plain and float(exact) == value and len(exact) <= len(repr(value)) + 2
            else exact
        )

    def _points(self, points: float) -> str:
        return f"{points:.{self.decimals}f}"

    # From points to answers

    def _sum(self, valid: str) -> str:
        names = [self._sql(cast(quoted(name), "DOUBLE")) for name in self.names]
        none = self._sql(cast(exp.Literal.number(self._points(self.card.start)), "DOUBLE"))
        summands = _chained(names or [none], "+", 2)
        return f"CASE WHEN {valid} THEN\n{2 * INDENT}{summands}\n{INDENT}END"

    def _answers(self) -> list[str]:
        """The label, and the probabilities."""
        scale, labels = self.card.scale, self.formula.labels
        even, per_nat = scale.even_points, repr(scale.per_nat)
        other, event = (self._sql(literal(label, self.dialect)) for label in labels.tolist())
        # As in Python, a tie goes to the first class. Each feature's points are rounded.
        rounding = (len(self.names) + 1) * 10.0**-self.decimals + TIE * abs(even)
        border = self._points(even - rounding)
        label = (
            f"CASE WHEN {POINTS} < {border} THEN {event} WHEN {POINTS} >= {border} THEN {other} END"
        )
        if labels.dtype.kind == "f":
            label = f"CAST({label} AS {self._sql(exp.DataType.build('DOUBLE'))})"
        # PostgreSQL raises an error where EXP overflows or underflows.
        reach = -SMALLEST_EXPONENT * scale.per_nat
        low, high = self._points(even - reach), self._points(even + reach)

        def probability(gap: str, of_low: int) -> str:
            return (
                f"CASE WHEN {POINTS} < {low} THEN {of_low} WHEN {POINTS} > {high} THEN {1 - of_low}"
                f"\n{2 * INDENT}ELSE 1 / (1 + EXP(({gap}) / {per_nat})) END"
            )

        middle = self._points(even)
        return [
            label,
            probability(f"{middle} - {POINTS}", 0),
            probability(f"{POINTS} - {middle}", 1),
        ]


def _chained(operands: Sequence[str], operator: str, depth: int) -> str:
    """One to a line. Databases limit the depth of a tree, so many are bracketed in runs."""
    separator = f"\n{depth * INDENT}{operator} "
    while len(operands) > LONGEST_CHAIN:
        runs = itertools.batched(operands, LONGEST_CHAIN, strict=False)
        operands = [f"({separator.join(run)})" for run in runs]
    return separator.join(operands)
