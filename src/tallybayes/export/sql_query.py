"""A classifier as one SELECT."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlglot import ErrorLevel, exp

from ..estimators import ScorecardNB
from ..explain.scorecard.card import Scorecard
from .classifiers import exported_tally, formula_of_tally
from .formula import Formula
from .sql_dialects import DIALECTS, Dialect
from .sql_projection import size_in_numbers
from .sql_scorecard import POINTS, ScorecardQuery
from .sql_scores import SOURCE, Layer, layers, source_column
from .sql_syntax import Tree, column, quoted

# Such a query is of 10 MB or more, and takes a database seconds to read.
MAX_NUMBERS = 500_000
# A mark is written with its level.
NUMBERS_PER_MARK = 2
# A line has a slope, a constant, and a zero for a missing cell.
NUMBERS_PER_LINE = 3
# A curve has a centre, a scale, a height, an exponent, a guard against underflow, and that zero.
NUMBERS_PER_CURVE = 6


def _check_size(formula: Formula) -> None:
    n_numbers = sum(NUMBERS_PER_MARK * len(rule.marks) for rule in formula.levels.values())
    n_numbers += sum(len(key.groups or ()) for key in formula.keys)
    for table in formula.tables:
        n_written_lanes = int(table.cells.any(axis=0).sum())
        n_numbers += len(table.cells) * n_written_lanes
        if table.parents:
            n_numbers += table.pages.size
    n_numbers += sum(
        NUMBERS_PER_LINE * int(np.count_nonzero(lines.slopes)) for lines in formula.lines
    )
    n_numbers += sum(
        NUMBERS_PER_CURVE * int(np.count_nonzero(curves.scales)) for curves in formula.curves
    )
    if formula.projection:
        n_numbers += size_in_numbers(formula.projection)
    if n_numbers > MAX_NUMBERS:
        raise ValueError(
            f"This model is too large for SQL: it needs {n_numbers:,} numbers, and the limit is "
            f"{MAX_NUMBERS:,}. Use to_onnx, or fewer classes, columns, levels or parents."
        )


def _check_apart(names: Sequence[str], used: Sequence[str], dialect: Dialect) -> None:
    """Refuse a name in use that the database would take for another."""
    by_stored: dict[bytes, list[str]] = {}
    for name in names:
        by_stored.setdefault(dialect.stored_name(name), []).append(name)
    for name in used:
        if len(alike := by_stored[dialect.stored_name(name)]) > 1:
            raise ValueError(
                f"Cannot export the columns {alike[0]!r} and {alike[1]!r}: {dialect.title} takes "
                f"them for one, as it {dialect.merges_names}. Rename one."
            )


def _names(given: Any, parameter: str, dialect: Dialect) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{parameter} must be a name, or a list or tuple of names. Got {given!r}.")
    return [dialect.check_name(name, f"a name in {parameter}") for name in names]


def _source(path: list[str]) -> Tree:
    if not 1 <= len(path) <= 3:
        raise ValueError("table must be a name, (schema, name) or (catalog, schema, name).")
    named = dict(zip(("this", "db", "catalog"), map(quoted, reversed(path)), strict=False))
    return exp.Table(**named, alias=exp.TableAlias(this=quoted(SOURCE)))


def _select(columns: list[tuple[str, Tree]], source: Tree, dialect: Dialect) -> Tree:
    dialect.require_room(len(columns))
    aliased = [exp.Alias(this=value, alias=quoted(name)) for name, value in columns]
    return exp.Select(expressions=aliased).from_(source, copy=False)


def _output_names(
    formula: Formula, others: list[str], kept: list[str], dialect: Dialect
) -> list[str]:
    probabilities = [
        dialect.check_name(f"probability_{label}", "a label") for label in formula.labels.tolist()
    ]
    names = ["label", *probabilities, *others, *kept]
    _check_apart(names, kept if dialect.keeps_output_names else names, dialect)
    return names


def _nested(
    all_layers: list[Layer], source: Tree, kept: list[str], outputs: list[str], dialect: Dialect
) -> Tree:
    """A SELECT for each layer, from the one before it. All pass the kept columns on."""
    *inner, last = all_layers
    carried = [source_column(name) for name in kept]
    for depth, layer in enumerate(inner):
        named = [(f"k{k}", value) for k, value in enumerate(carried)]
        select = _select([*layer.items(), *named], source, dialect)
        dialect.fence(select)
        source = exp.Subquery(this=select, alias=exp.TableAlias(this=quoted(f"step{depth}")))
        carried = [column(name) for name, _ in named]
    return _select(list(zip(outputs, [*last.values(), *carried], strict=True)), source, dialect)


def to_sql(
    model: Any, table: str | Sequence[str], dialect: str = "duckdb", *, keep: Sequence[str] = ()
) -> str:
    """One SELECT of `label`, and then `probability_<class>` in the order of `classes_`.

    That of a `ScorecardNB` also has `points`, and is laid out to be read, with a line for each bin.

    Parameters
    ----------
    model : a fitted classifier
        Its columns are found by name, or as x0, x1 and so on if it was fitted without names.
    table : the name of a table or view, or (schema, name), or (catalog, schema, name)
        Names are quoted, never parsed.
    dialect : "duckdb", "sqlite" or "postgres"
    keep : names of columns of the table, such as its key, to select after the probabilities

    NULL and NaN are missing cells. A row that `predict_proba` would refuse gets NULL throughout.
    """
    if not isinstance(dialect, str) or dialect.lower() not in DIALECTS:
        raise ValueError(f"dialect must be one of {tuple(DIALECTS)}. Got {dialect!r}.")
    target, tally = DIALECTS[dialect.lower()](), exported_tally(model)
    formula = formula_of_tally(tally, model._checked_threads())
    card = Scorecard.of(tally, 1) if isinstance(model, ScorecardNB) else None
    _check_size(formula)
    source, kept = _source(_names(table, "table", target)), _names(keep, "keep", target)
    read = [target.check_name(formula.name(j), "a column's name") for j in formula.read_columns]
    _check_apart(formula.names or read, read, target)
    outputs = _output_names(formula, [POINTS] if card else [], kept, target)
    if card:
        return ScorecardQuery(card, formula, target).text(source, kept, outputs)
    query = _nested(list(layers(formula, target)), source, kept, outputs, target)
    return query.sql(target.name, copy=False, unsupported_level=ErrorLevel.RAISE)
