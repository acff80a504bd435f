"""A `Projection` as the columns of SQL subqueries.

For column j of X, dj is its distance from its centre and mj is 1 for a gap. For direction k, uk is
the point's place and qk its clarity. For region r, nr is how near the point is. For class c, jc
is the sum of its log densities.
"""

from collections.abc import Callable, Iterator

import numpy as np
from sqlglot import exp

from ..arrays import Reals
from .formula import Density, Projection
from .sql_dialects import Dialect, divided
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
    real,
)


def size_in_numbers(projection: Projection) -> int:
    """About how many a query needs."""
    count = np.count_nonzero(projection.axes) + np.count_nonzero(projection.gap_blurs)
    for density in projection.densities:
        count += 2 * density.means.size
        if density.roots is not None:
            count += 2 * np.count_nonzero(density.roots)
    return int(count) + projection.prototypes.size + 6 * len(projection.columns)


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
    return layer | {"gaps": chain(exp.Add, [column(f"m{j}") for j in columns])}


def _nearness(projection: Projection) -> dict[str, Tree]:
    pairs = enumerate(zip(projection.prototypes, projection.half_squares, strict=True))
    return {
        f"n{r}": binary(exp.Sub, _combination(prototype, lambda k: column(f"u{k}")), real(half))
        for r, (prototype, half) in pairs
    }


def _region(n_regions: int, dialect: Dialect) -> Tree:
    names = [f"n{r}" for r in range(n_regions)]
    branches = ((column(name), integer(r)) for r, name in enumerate(names))
    nearest = case(branches, of=extreme(dialect.greatest, names))
    return case([(binary(exp.GT, column("gaps"), real(0)), integer(n_regions))], nearest)


def _log_density(density: Density, region: int, c: int) -> Tree:
    means, roots, freedom = density.means[region, c], density.roots, density.freedom
    # Only the last region has rows with gaps.
    is_clear = region < len(density.means) - 1

    def clarity(k: int) -> Tree:
        return real(1) if is_clear else column(f"q{k}")

    def times_clarity(k: int, value: Tree) -> Tree:
        return value if is_clear else binary(exp.Mul, clarity(k), value)

    def residual(k: int) -> Tree:
        return group(binary(exp.Sub, column(f"u{k}"), group(real(means[k]))))

    def square(k: int) -> Tree:
        side = residual(k)
        if roots is not None:
            side = _combination(roots[region, c, :, k], lambda i: times_clarity(i, residual(i)))
        return times_clarity(k, call("POWER", side, integer(2)))

    distance = chain(exp.Add, [square(k) for k in range(len(means))])
    log = call("LN", binary(exp.Add, real(1), divided(distance, real(freedom))))
    size = chain(exp.Add, [real(freedom), *map(clarity, range(len(means)))])
    summands = [chain(exp.Mul, [size, log, real(-0.5)])]
    if roots is not None:
        summands.append(_combination(density.log_diagonals[region, c], clarity))
        summands.append(real(density.log_shares[region, c]))
    return binary(exp.Mul, chain(exp.Add, summands), real(density.weight))


def _in_own_region(density: Density, c: int) -> Tree:
    *others, last = (_log_density(density, region, c) for region in range(len(density.means)))
    return case(((integer(r), own) for r, own in enumerate(others)), last, of=column("region"))


def projection_layers(
    projection: Projection, classes: list[int], dialect: Dialect
) -> Iterator[dict[str, Tree]]:
    """From each xj to each jc."""
    yield _centred(projection, dialect)
    yield (points := _points(projection, dialect))
    yield _nearness(projection) | carried(points)
    yield {"region": _region(len(projection.prototypes), dialect)} | carried(points)
    yield {
        f"j{c}": chain(exp.Add, [_in_own_region(density, c) for density in projection.densities])
        for c in classes
    }
