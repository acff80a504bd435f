"""Small makers of SQLGlot's trees. Its own helpers copy their arguments, or parse strings."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sqlglot import exp

type Tree = Any
# The most operands in one flat run. Databases limit the depth of a tree, and a run is as deep as
# it is long. SQLite's parser also limits the nesting of runs.
RUN = 16
# The most branches in one CASE of a search, which tries them in turn.
FAN = 8


def column(name: str) -> Tree:
    """One of the query's own, which need no quotes."""
    return exp.Column(this=exp.Identifier(this=name, quoted=False))


def quoted(name: str) -> Tree:
    return exp.Identifier(this=name, quoted=True)


def integer(value: int) -> Tree:
    return exp.Literal(this=str(value), is_string=False)


def real(value: float, digits: str | None = None) -> Tree:
    """With an exponent, or DuckDB would compute with decimals."""
    digits = digits or repr(float(value))
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def word(text: str) -> Tree:
    return exp.Literal(this=text, is_string=True)


def call(function: str, *arguments: Tree) -> Tree:
    return exp.Anonymous(this=function, expressions=list(arguments))


def cast(value: Tree, type_name: str) -> Tree:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type[type_name]))


def binary(operator: Any, left: Tree, right: Tree) -> Tree:
    return operator(this=left, expression=right)


def group(value: Tree) -> Tree:
    return exp.Paren(this=value)


def is_null(value: Tree) -> Tree:
    return binary(exp.Is, value, exp.Null())


def case(branches: Iterable[tuple[Tree, Tree]], default: Tree = None, of: Tree = None) -> Tree:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else default


def in_runs(combine: Callable[[Sequence[Tree]], Tree], operands: Sequence[Tree]) -> Tree:
    """Combine any number of operands, a run at a time."""
    while len(operands) > 1:
        runs = [operands[start : start + RUN] for start in range(0, len(operands), RUN)]
        operands = [combine(run) if len(run) > 1 else run[0] for run in runs]
    return operands[0]


def chain(operator: Any, operands: Sequence[Tree]) -> Tree:
    return in_runs(
        lambda run: group(functools.reduce(functools.partial(binary, operator), run)), operands
    )


def extreme(function: str, names: Sequence[str]) -> Tree:
    return in_runs(lambda run: call(function, *run), [column(name) for name in names])


def carried(names: Iterable[str]) -> dict[str, Tree]:
    """Columns that a subquery passes on."""
    return {name: column(name) for name in names}


def steps(value: Callable[[], Tree], edges: Sequence[Tree], results: Sequence[Tree]) -> Tree:
    """The result of the first edge that the value does not exceed, or else the last result."""
    size = math.ceil(len(results) / FAN)
    if size > 1:
        starts = range(0, len(results), size)
        results = [steps(value, edges[k : k + size - 1], results[k : k + size]) for k in starts]
        # What is left to tell apart are the runs, by the edge after each.
        edges = edges[size - 1 :: size]
    tests = (binary(exp.LTE, value(), edge) for edge in edges)
    return case(zip(tests, results[:-1], strict=True), results[-1])
