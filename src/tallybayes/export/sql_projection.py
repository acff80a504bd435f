"""A `Projection` as the columns of SQL subqueries.

For column j of X, dj is its distance from its centre and mj is 1 for a gap. For direction k, uk is
the point's place and qk its clarity. For class c, jc is the sum of its log densities.
"""

from collections.abc import Callable, Iterator

import numpy as np
from sqlglot import exp

from ..arrays import Reals
from .formula import Density, Projection
from .sql_dialects import Dialect, divided
from .sql_syntax import Tree, binary, call, case, cast, chain, column, group, integer, real


def size_in_numbers(projection: Projection) -> int:
    """About how many a query needs."""
    count = np.count_nonzero(projection.axes) + np.count_nonzero(projection.gap_blurs)
    for density in projection.densities:
        count += 2 * density.means.size
        if density.roots is not None:
            count += 2 * np.count_nonzero(density.roots)
    return int(count) + 6 * len(projection.columns)


def _combination(factors: Reals, operand: Callable[[int], Tree]) -> Tree:
    products = [binary(exp.Mul, operand(k), real(f)) for k, f in enumerate(factors.tolist()) if f]
    return chain(exp.Add, products or [real(0)])


def _centred(projection: Projection, dialect: Dialect) -> dict[str, Tree]:
    layer = {}
    for j, low, high, centre in zip(*(array.tolist() for array in projection[:4]), strict=True):
        for name in "dm":
            is_inside = exp.Between(
                this=column(f"x{j}"), low=dialect.mark(low), high=dialect.mark(high)
            )
            # By way of the bound, which leaves nothing so tiny that a product would underflow.
            above = binary(exp.Sub, column(f"x{j}"), dialect.mark(low))
            distance = binary(exp.Sub, above, group(real(centre - low)))
            inside, outside = (distance, 0) if name == "d" else (real(0), 1)
            layer[f"{name}{j}"] = cast(case([(is_inside, inside)], real(outside)), "DOUBLE")
    return layer


def _points(projection: Projection, dialect: Dialect) -> dict[str, Tree]:
    layer, columns, reach = {}, projection.columns, projection.reach
    for k, (axis, blurs) in enumerate(zip(projection.axes.T, projection.gap_blurs.T, strict=True)):
        place = _combination(axis, lambda j: column(f"d{columns[j]}"))
        layer[f"u{k}"] = call(
            dialect.greatest, call(dialect.least, place, real(reach)), real(-reach)
        )
        blur = _combination(blurs, lambda j: column(f"m{columns[j]}"))
        layer[f"q{k}"] = binary(exp.Sub, real(1), call(dialect.least, blur, real(1)))
    return layer


def _log_density(density: Density, c: int) -> Tree:
    means, roots, freedom = density.means[c], density.roots, density.freedom

    def clarity(k: int) -> Tree:
        return column(f"q{k}")

    def residual(k: int) -> Tree:
        return group(binary(exp.Sub, column(f"u{k}"), group(real(means[k]))))

    def square(k: int) -> Tree:
        side = residual(k)
        if roots is not None:
            side = _combination(roots[c, :, k], lambda i: binary(exp.Mul, clarity(i), residual(i)))
        return binary(exp.Mul, clarity(k), call("POWER", side, integer(2)))

    distance = chain(exp.Add, [square(k) for k in range(len(means))])
    log = call("LN", binary(exp.Add, real(1), divided(distance, real(freedom))))
    size = chain(exp.Add, [real(freedom), *map(clarity, range(len(means)))])
    score = chain(exp.Mul, [size, log, real(-density.weight / 2)])
    if roots is None:
        return score
    return binary(exp.Add, score, _combination(density.weight * density.log_diagonals[c], clarity))


def projection_layers(
    projection: Projection, classes: list[int], dialect: Dialect
) -> Iterator[dict[str, Tree]]:
    """From each xj to each jc."""
    yield _centred(projection, dialect)
    yield _points(projection, dialect)
    yield {
        f"j{c}": chain(exp.Add, [_log_density(density, c) for density in projection.densities])
        for c in classes
    }
