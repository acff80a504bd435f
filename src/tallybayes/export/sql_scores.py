"""A `Formula` as the columns of SQL subqueries, each of which reads the one before it.

For column j of X, xj is its value and vj what scores use: its level, its bit or its number. For
class c, sc is its score and zc its count of zero factors. A row that Python refuses scores NULL.

PostgreSQL raises an error where a product overflows or underflows, so none here can.
"""

import functools
from collections.abc import Iterator

import numpy as np
from sqlglot import exp

from ..limits import MAX_VALUE
from .formula import (
    INTEGERS,
    NUMBERS,
    TEXT,
    TIE,
    ZEROS_TIE,
    Cuts,
    Domain,
    Formula,
    Matches,
    Table,
    missing_level,
)
from .sql_dialects import Cell, Dialect, divided
from .sql_projection import projection_layers
from .sql_syntax import (
    Tree,
    binary,
    call,
    carried,
    case,
    cast,
    chain,
    column,
    extreme,
    group,
    integer,
    is_null,
    quoted,
    real,
    steps,
)

type Layer = dict[str, Tree]
# The alias of the user's table. SQLite would take the bare name of an absent column for text.
SOURCE = "source"
# Smaller factors are left out, so that no product underflows.
TINY_FACTOR = 1e-100
# Smaller counts are 0, so that their product with any other factor is still a float.
TINY_COUNT = 1e-200
# This many deviations from a mean stand for all further ones, where Python's score overflows.
FAR = 1e150
# A best score below this has a cell that far out, so Python refuses the row.
OVERFLOWN = -(FAR**2) / 2
# Stands for minus infinity, which not every database can write.
IMPOSSIBLE = -1e307
# EXP underflows soon after this.
SMALLEST_EXPONENT = -700.0
# SQLite cannot read the largest float, and nothing differs beyond this one.
LARGEST_LITERAL = 1.797e308
# A larger threshold would overflow as it is rounded to float32.
LARGEST_THRESHOLD = 1e38


def source_column(name: str) -> Tree:
    return exp.Column(this=quoted(name), table=quoted(SOURCE))


def _cell(name: str) -> Cell:
    return functools.partial(column, name)


def _read_number(cell: Cell, threshold: float, dialect: Dialect) -> Tree:
    value = dialect.read_number(cell)
    rounded = float(np.float32(min(threshold, LARGEST_THRESHOLD)))
    if rounded <= threshold:
        return value
    # As in Python, a float32 that equals the threshold in its own type is not above it.
    is_equal = binary(exp.EQ, dialect.read_number(cell), dialect.mark(rounded))
    return case([(binary(exp.And, dialect.is_float32(cell), is_equal), real(0))], value)


def read_cell(formula: Formula, j: int, dialect: Dialect, threshold: float = 0.0) -> Tree:
    cell, held = functools.partial(source_column, formula.name(j)), formula.holds[j]
    if held == TEXT:
        return dialect.read_text(cell)
    if held == INTEGERS:
        return cell()
    if held == NUMBERS:
        return _read_number(cell, threshold, dialect)
    if dialect.has_times:
        return dialect.read_seconds(cell, held)
    raise ValueError(
        f"Cannot export {formula.describe(j)}: it holds {held}, for which {dialect.title} has no "
        "type. Store and fit it as numbers, or fit on its text with the kind 'categorical'."
    )


def has_type(formula: Formula, j: int, dialect: Dialect) -> Tree:
    """Whether a cell is missing, or of the type that the model has."""
    cell = functools.partial(source_column, formula.name(j))
    return group(binary(exp.Or, dialect.holds(cell, formula.holds[j]), is_null(cell())))


def _cells(formula: Formula, dialect: Dialect) -> Layer:
    """Each xj, and whether all cells of the row are of the types that the model has."""
    thresholds: dict[int, float] = {}
    for lines in formula.lines:
        thresholds |= dict.fromkeys(lines.columns.tolist(), lines.threshold or 0.0)
    columns = formula.read_columns
    layer = {f"x{j}": read_cell(formula, j, dialect, thresholds.get(j, 0.0)) for j in columns}
    type_tests = [has_type(formula, j, dialect) for j in columns]
    return layer | {"typed": chain(exp.And, type_tests or [exp.true()])}


def is_in(domain: Domain, x: Cell) -> Tree:
    low, high = max(domain.low, -LARGEST_LITERAL), min(domain.high, LARGEST_LITERAL)
    test = exp.Between(this=x(), low=real(low), high=real(high))
    if domain.is_whole:
        test = binary(exp.And, test, binary(exp.EQ, x(), call("FLOOR", x())))
    return call("COALESCE", test, exp.Boolean(this=domain.may_be_missing))


def literal(value: str | int | float, dialect: Dialect) -> Tree:
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        return dialect.text(value)
    return integer(value) if isinstance(value, int) else dialect.mark(value)


def _level(rule: Cuts | Matches, x: Cell, dialect: Dialect) -> Tree:
    marks = [literal(mark, dialect) for mark in rule.marks.tolist()]
    levels = [integer(level) for level in range(len(marks) + 1)]
    if isinstance(rule, Cuts):
        level = steps(x, marks, levels)
    else:
        level = case(zip(marks, levels[:-1], strict=True), levels[-1], of=x())
    return case([(is_null(x()), integer(missing_level(rule)))], level)


def _values(formula: Formula, dialect: Dialect) -> Layer:
    layer = {f"v{j}": _level(rule, _cell(f"x{j}"), dialect) for j, rule in formula.levels.items()}
    for lines in formula.lines:
        for j in lines.columns.tolist():
            x = _cell(f"x{j}")
            if lines.threshold is None:
                is_tiny = binary(exp.LT, call("ABS", x()), real(TINY_COUNT))
                layer[f"v{j}"] = case([(is_tiny, real(0))], x())
            else:
                is_set = binary(exp.GT, x(), dialect.mark(lines.threshold))
                layer[f"v{j}"] = cast(cast(is_set, "INT"), "DOUBLE")
    layer |= {f"v{j}": column(f"x{j}") for curves in formula.curves for j in curves.columns}
    tests = [is_in(domain, _cell(f"x{j}")) for j, domain in formula.domains.items()]
    return layer | {"valid": chain(exp.And, [column("typed"), *tests])}


def _key_layers(formula: Formula, dialect: Dialect) -> Iterator[Layer]:
    """They follow the levels in a model of tables alone, and end with tk, the cell of table k."""
    names = {key: f"g{k}" for k, key in enumerate(formula.keys)}
    layer = carried(["valid"])
    for (j, groups), name in names.items():
        layer[name] = dialect.entry(_cell(f"v{j}"), groups) if groups else column(f"v{j}")
    yield layer

    def context(table: Table) -> Tree:
        pairs = zip(table.parents, table.strides, strict=True)
        return chain(exp.Add, [binary(exp.Mul, column(names[k]), integer(n)) for k, n in pairs])

    layer = {f"g{k}": column(names[table.key]) for k, table in enumerate(formula.tables)}
    layer |= {f"c{k}": context(table) for k, table in enumerate(formula.tables) if table.parents}
    yield layer | carried(["valid"])

    layer = {f"t{k}": column(f"g{k}") for k in range(len(formula.tables))}
    for k, table in enumerate(formula.tables):
        if table.parents:
            first = dialect.entry(_cell(f"c{k}"), table.first_cells.tolist())
            layer[f"t{k}"] = binary(exp.Add, layer[f"t{k}"], first)
    yield layer | carried(["valid"])


def _has_contexts(formula: Formula) -> bool:
    return any(table.parents or table.key.groups for table in formula.tables)


def _or_zero(summand: Tree) -> Tree:
    return call("COALESCE", summand, real(0))


def _line(x: Cell, slope: float, constant: float) -> Tree:
    product = binary(exp.Mul, x(), real(slope))
    return _or_zero(binary(exp.Add, product, real(constant)) if constant else product)


def _curve(x: Cell, centre: float, scale: float, height: float) -> Tree:
    def distance() -> Tree:
        return call("ABS", binary(exp.Sub, x(), real(centre)))

    reach = distance()
    if (MAX_VALUE + abs(centre)) * scale > FAR:
        reach = case([(binary(exp.GT, distance(), real(FAR / scale)), real(FAR / scale))], reach)
    reach = group(binary(exp.Add, reach, real(TINY_FACTOR / scale)))
    square = call("POWER", binary(exp.Mul, reach, real(scale)), integer(2))
    return _or_zero(binary(exp.Sub, real(height), square))


def _summands(formula: Formula, lane: int, dialect: Dialect) -> Iterator[Tree]:
    has_contexts = _has_contexts(formula)
    for k, table in enumerate(formula.tables):
        if (scores := table.cells[:, lane]).any():
            index = f"t{k}" if has_contexts else f"v{table.key.column}"
            yield dialect.entry(_cell(index), scores.tolist())
    for lines in formula.lines:
        slopes, constants = lines.slopes[:, lane], lines.constants[:, lane]
        slopes = np.where(np.abs(slopes) > TINY_FACTOR, slopes, 0.0)
        for j, slope, constant in zip(lines.columns, slopes, constants, strict=True):
            if slope or constant:
                yield _line(_cell(f"v{j}"), slope, constant)
    for curves in formula.curves:
        for place, j in enumerate(curves.columns):
            if scale := float(curves.scales[place, lane]):
                centre, height = curves.centres[place, lane], curves.heights[place, lane]
                yield _curve(_cell(f"v{j}"), float(centre), scale, float(height))
    if formula.projection:
        yield column(f"j{lane}")


def _sum(formula: Formula, lane: int, start: float, dialect: Dialect) -> Tree:
    summands = [cast(real(start), "DOUBLE"), *_summands(formula, lane, dialect)]
    return case([(column("valid"), chain(exp.Add, summands))])


def _score_layers(formula: Formula, possible: list[int], dialect: Dialect) -> Iterator[Layer]:
    """They end with sc for each of the possible classes, and with the `peak` of those."""
    scores = {f"s{c}": _sum(formula, c, formula.log_prior[c], dialect) for c in possible}
    if formula.counts_zeros:
        zeros = {f"z{c}": _sum(formula, formula.n_classes + c, 0, dialect) for c in possible}
        yield scores | zeros
        most = binary(exp.Mul, extreme(dialect.least, list(zeros)), real(ZEROS_TIE))
        yield carried(scores | zeros) | {"most": most}
        for c in possible:
            is_ruled_out = binary(exp.GT, column(f"z{c}"), column("most"))
            scores[f"s{c}"] = case([(is_ruled_out, real(IMPOSSIBLE))], column(f"s{c}"))
    yield scores
    yield carried(scores) | {"peak": extreme(dialect.greatest, list(scores))}


def _answer_layers(formula: Formula, possible: list[int], dialect: Dialect) -> Iterator[Layer]:
    """From scores to ec, the odds of class c against the best, and on to probabilities."""

    def is_best(c: int) -> Tree:
        size = group(binary(exp.Add, call("ABS", column("peak")), real(formula.magnitude)))
        floor = binary(exp.Sub, column("peak"), binary(exp.Mul, size, real(TIE)))
        return binary(exp.GTE, column(f"s{c}"), floor)

    def odds(c: int) -> Tree:
        def gap() -> Tree:
            return binary(exp.Sub, column(f"s{c}"), column("peak"))

        is_in_reach = binary(exp.GT, gap(), real(SMALLEST_EXPONENT))
        return case([(is_best(c), real(1)), (is_in_reach, call("EXP", gap()))], real(0))

    def if_scored(value: Tree) -> Tree:
        return case([(binary(exp.GT, column("peak"), real(OVERFLOWN)), value)])

    labels = formula.labels.tolist()
    label = case((is_best(c), literal(labels[c], dialect)) for c in possible)
    label = cast(label, "DOUBLE") if formula.labels.dtype.kind == "f" else label
    total = chain(exp.Add, [odds(c) for c in possible])
    all_odds = {f"e{c}": odds(c) for c in possible}
    yield {"label": if_scored(label), "total": if_scored(total), **all_odds}

    probabilities = {
        f"p{c}": divided(column(f"e{c}") if is_possible else real(0), column("total"))
        for c, is_possible in enumerate(formula.is_possible)
    }
    yield {"label": column("label"), **probabilities}


def layers(formula: Formula, dialect: Dialect) -> Iterator[Layer]:
    """The last one has `label`, and then pc for the probability of each class."""
    possible, densities = np.flatnonzero(formula.is_possible).tolist(), []
    yield (cells := _cells(formula, dialect))
    if formula.projection:
        for layer in projection_layers(formula.projection, possible, dialect):
            yield layer | carried(cells)
        densities = list(layer)
    yield _values(formula, dialect) | carried(densities)
    if _has_contexts(formula):
        yield from (layer | carried(densities) for layer in _key_layers(formula, dialect))
    yield from _score_layers(formula, possible, dialect)
    yield from _answer_layers(formula, possible, dialect)
