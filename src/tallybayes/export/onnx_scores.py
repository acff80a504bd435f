"""A `Formula` as ONNX nodes. They work in float64, and on all columns of a kind at once."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from ..arrays import Positions
from .formula import (
    TEXT,
    TIE,
    ZEROS_TIE,
    Curves,
    Density,
    Domain,
    Formula,
    Key,
    Lines,
    Matches,
    Projection,
    Table,
    missing_level,
)
from .onnx_graph import ML_DOMAIN, Graph

# A tensor of text has no missing value. After the first, these are what str() makes of one.
MISSING_TEXTS = ("", "nan", "None", "<NA>")
# Scores are added a few columns at a time, so that no tensor has many more numbers a row than this.
STEP_CELLS = 1024
# From this size on, every float64 is a whole number.
ALWAYS_WHOLE = 2.0**52
NARROW_FLOATS: dict[int, type] = {TensorProto.FLOAT: np.float32, TensorProto.FLOAT16: np.float16}
# ONNX cannot raise an error, but runtimes name the node that indexes out of bounds.
REFUSAL = "X_holds_a_value_that_predict_proba_refuses"


def _steps(length: int, cells_each: int) -> Iterator[slice]:
    step = max(STEP_CELLS // cells_each, 1)
    return (slice(start, start + step) for start in range(0, length, step))


def _starts(sizes: list[int]) -> Positions:
    return np.cumsum(sizes) - sizes


def _text_levels(graph: Graph, column: int, rule: Matches) -> str:
    levels = dict.fromkeys(MISSING_TEXTS, missing_level(rule))
    levels |= {text: level for level, text in enumerate(rule.marks)}
    return graph.op(
        "LabelEncoder",
        graph.columns([column], TensorProto.STRING),
        domain=ML_DOMAIN,
        keys_strings=list(levels),
        values_int64s=list(levels.values()),
        default_int64=len(rule.marks),
    )


def _number_levels(graph: Graph, formula: Formula, columns: list[int]) -> str:
    """A binary search in every column at once. All have the same sort of rule."""
    op, rules = graph.op, [formula.levels[column] for column in columns]
    is_real = rules[0].marks.dtype == np.float64
    x = graph.columns(columns, TensorProto.DOUBLE if is_real else TensorProto.INT64)
    # No value exceeds a column's last mark, so the search never leaves the column.
    end = np.inf if is_real else np.iinfo(np.int64).max
    sizes = np.array([len(rule.marks) for rule in rules])
    marks = graph.constant(np.concatenate([np.concatenate([rule.marks, [end]]) for rule in rules]))
    starts = _starts((sizes + 1).tolist())
    found, lasts = graph.constant(starts), graph.constant(starts + sizes)
    n_halvings = max(int(sizes.max()), 1).bit_length()
    for power in reversed(range(n_halvings)):
        probe = op("Min", op("Add", found, 2**power - 1), lasts)
        is_past = op("Greater", x, op("Gather", marks, probe))
        found = op("Where", is_past, op("Add", probe, 1), found)
    if isinstance(rules[0], Matches):
        found = op("Where", op("Equal", x, op("Gather", marks, found)), found, lasts)
    levels = op("Sub", found, starts)
    return op("Where", op("IsNaN", x), sizes + 1, levels) if is_real else levels


def _levels(graph: Graph, formula: Formula) -> tuple[str, dict[int, int]]:
    """The level of each cell, and where each column is in that tensor."""
    groups: dict[object, list[int]] = {}
    for column, rule in formula.levels.items():
        sort = column if formula.holds[column] == TEXT else (type(rule), rule.marks.dtype)
        groups.setdefault(sort, []).append(column)
    tensors = [
        _text_levels(graph, columns[0], Matches(formula.levels[columns[0]].marks))
        if formula.holds[columns[0]] == TEXT
        else _number_levels(graph, formula, columns)
        for columns in groups.values()
    ]
    order = [column for columns in groups.values() for column in columns]
    return graph.side_by_side(tensors), {column: place for place, column in enumerate(order)}


def _keys(graph: Graph, formula: Formula) -> str:
    """A column for each of the formula's keys."""
    levels, places = _levels(graph, formula)
    keys = formula.keys
    levels = graph.pick(levels, len(places), [places[key.column] for key in keys])
    if not any(key.groups for key in keys):
        return levels
    groups = [k.groups or range(missing_level(formula.levels[k.column]) + 1) for k in keys]
    return _look_up(graph, list(map(np.array, groups)), levels)


def _look_up(graph: Graph, arrays: list[np.ndarray], indices: str) -> str:
    """Each column of `indices` in an array of its own."""
    starts = _starts([len(array) for array in arrays])
    return graph.op("Gather", np.concatenate(arrays), graph.op("Add", indices, starts))


def _first_cells(graph: Graph, tables: list[Table], keys: str, places: dict[Key, int]) -> str:
    """Where each row's page starts in each table. `places` has the columns of `keys`."""
    depth = max(len(table.parents) for table in tables)
    # A table with fewer parents has strides of 0 for the rest.
    parents, strides = np.zeros((2, depth, len(tables)), dtype=np.int64)
    for k, table in enumerate(tables):
        parents[: len(table.parents), k] = [places[key] for key in table.parents]
        strides[: len(table.parents), k] = table.strides
    products = graph.op("Mul", graph.op("Gather", keys, parents, axis=1), strides)
    contexts = graph.reduce("ReduceSum", products, keepdims=0)
    return _look_up(graph, [table.first_cells for table in tables], contexts)


def _tables(graph: Graph, formula: Formula) -> Iterator[str]:
    op, keys = graph.op, _keys(graph, formula)
    places = {key: place for place, key in enumerate(formula.keys)}
    for step in _steps(len(formula.tables), formula.n_classes):
        tables = formula.tables[step]
        cells = graph.pick(keys, len(places), [places[table.key] for table in tables])
        if any(table.parents for table in tables):
            cells = op("Add", cells, _first_cells(graph, tables, keys, places))
        scores = _look_up(graph, [table.cells for table in tables], cells)
        yield graph.reduce("ReduceSum", scores, keepdims=0)


def _filled(graph: Graph, x: str) -> tuple[str, str]:
    """With 0 for each missing cell. And 1 where there is a value, or else 0."""
    is_missing = graph.op("IsNaN", x)
    return graph.op("Where", is_missing, 0.0, x), graph.cast(graph.op("Not", is_missing))


def _lines(graph: Graph, formula: Formula, lines: Lines) -> Iterator[str]:
    columns = lines.columns.tolist()
    x = graph.columns(columns)
    if formula.domains[columns[0]].may_be_missing:
        x, has_value = _filled(graph, x)
        yield graph.op("MatMul", has_value, lines.constants)
    if lines.threshold is not None:
        # As in Python, the threshold is rounded to the type of its column.
        types = [NARROW_FLOATS.get(graph.places[column][0].element, float) for column in columns]
        with np.errstate(over="ignore"):
            rounded = {dtype: float(dtype(lines.threshold)) for dtype in set(types)}
        x = graph.cast(graph.op("Greater", x, [rounded[dtype] for dtype in types]))
    yield graph.op("MatMul", x, lines.slopes)


def _curves(graph: Graph, formula: Formula, curves: Curves) -> Iterator[str]:
    op = graph.op
    for step in _steps(len(curves.columns), formula.n_classes):
        x, has_value = _filled(graph, graph.columns(curves.columns[step].tolist()))
        distances = op("Sub", op("Unsqueeze", x, [2]), curves.centres[step])
        distances = op("Mul", distances, op("Unsqueeze", has_value, [2]))
        scaled = op("Mul", distances, curves.scales[step])
        squares = graph.reduce("ReduceSum", op("Mul", scaled, scaled), keepdims=0)
        yield op("Sub", op("MatMul", has_value, curves.heights[step]), squares)


def _densities(graph: Graph, projection: Projection) -> Iterator[str]:
    op, x, reach = graph.op, graph.columns(projection.columns.tolist()), float(projection.reach)
    is_outside = op("Or", op("Less", x, projection.lows), op("Greater", x, projection.highs))
    is_gap = op("Or", is_outside, op("IsNaN", x))
    centred = op("Where", is_gap, 0.0, op("Sub", x, projection.centres))
    points = op("Max", op("Min", op("MatMul", centred, projection.axes), reach), -reach)
    blurs = op("Min", op("MatMul", graph.cast(is_gap), projection.gap_blurs), 1.0)
    clarities = op("Sub", 1.0, blurs)
    for density in projection.densities:
        scores = _log_densities(graph, density, points, clarities)
        if density.roots is not None:
            n_classes = density.means.shape[1]
            firsts = op("Mul", _regions(graph, projection, points, is_gap), n_classes)
            scores = op("GatherElements", scores, op("Add", firsts, np.arange(n_classes)), axis=1)
        yield op("Mul", scores, density.weight)


def _regions(graph: Graph, projection: Projection, points: str, is_gap: str) -> str:
    op, n_gaps = graph.op, graph.reduce("ReduceSum", graph.cast(is_gap))
    nearness = op("Sub", op("MatMul", points, projection.prototypes.T), projection.half_squares)
    nearest = op("ArgMax", nearness, axis=1)
    return op("Where", op("Greater", n_gaps, 0.0), len(projection.prototypes), nearest)


def _log_densities(graph: Graph, density: Density, points: str, clarities: str) -> str:
    """For every region and class. To pick each row's roots would take far more memory."""
    op, by_step, size = graph.op, [], density.means.shape[2]
    means = density.means.reshape(-1, 1, size)
    for step in _steps(len(means), size):
        sides = op("Sub", points, means[step])
        if density.roots is not None:
            roots = density.roots.reshape(-1, size, size)[step]
            sides = op("MatMul", op("Mul", sides, clarities), roots)
        squares = op("Mul", op("Mul", sides, sides), clarities)
        by_step.append(op("Transpose", op("ReduceSum", squares, [2], keepdims=0)))
    logs = op("Log", op("Add", op("Div", graph.side_by_side(by_step), density.freedom), 1.0))
    powers = op("Mul", op("Add", graph.reduce("ReduceSum", clarities), density.freedom), -0.5)
    scores = op("Mul", logs, powers)
    if density.roots is None:
        return scores
    heights = op("MatMul", clarities, density.log_diagonals.reshape(-1, size).T)
    return op("Add", scores, op("Add", heights, density.log_shares.ravel()))


def _faults(graph: Graph, domain: Domain, columns: list[int]) -> str:
    """How many of each row's cells lie outside the domain."""
    op, x = graph.op, graph.columns(columns)
    faults = op("Or", op("Less", x, domain.low), op("Greater", x, domain.high))
    if not domain.may_be_missing:
        faults = op("Or", faults, op("IsNaN", x))
    if domain.is_whole:
        size = op("Abs", x)
        small = op("Where", op("Less", size, ALWAYS_WHOLE), size, 0.0)
        truncated = graph.cast(graph.cast(small, TensorProto.INT64))
        faults = op("Or", faults, op("Less", truncated, small))
    return graph.reduce("ReduceSum", graph.cast(faults, TensorProto.INT64))


def _scores(graph: Graph, formula: Formula) -> str:
    op, n_classes = graph.op, formula.n_classes
    summands = list(_tables(graph, formula)) if formula.tables else []
    for lines in formula.lines:
        summands += _lines(graph, formula, lines)
    for curves in formula.curves:
        summands += _curves(graph, formula, curves)
    if formula.projection:
        summands += _densities(graph, formula.projection)
    prior = formula.lanes(formula.log_prior)
    # Even a model that reads no column answers once for each row.
    any_source, _ = next(iter(graph.places.values()))
    n_rows = op("Gather", op("Shape", any_source.name), [0])
    scores = op("Expand", prior, op("Concat", n_rows, [len(prior)], axis=0))
    for summand in summands:
        scores = op("Add", scores, summand)
    if not formula.counts_zeros:
        return scores
    scores, zeros = (op("Slice", scores, [k], [k + n_classes], [1]) for k in (0, n_classes))
    fewest = graph.reduce("ReduceMin", op("Where", op("Greater", scores, -np.inf), zeros, np.inf))
    return op("Where", op("Greater", zeros, op("Mul", fewest, ZEROS_TIE)), -np.inf, scores)


def _checked(graph: Graph, formula: Formula, top: str) -> str:
    """The top scores, from a node that fails if any row has a fault or no finite score."""
    by_domain: dict[Domain, list[int]] = {}
    for column, domain in formula.domains.items():
        by_domain.setdefault(domain, []).append(column)
    faults = graph.cast(graph.op("Not", graph.op("Greater", top, -np.inf)), TensorProto.INT64)
    for domain, columns in by_domain.items():
        faults = graph.op("Add", faults, _faults(graph, domain, columns))
    return graph.op("Add", top, graph.op("Gather", [0.0], faults, hint=REFUSAL))


def add_scoring(
    graph: Graph, formula: Formula, label: str, probabilities: str, element: int
) -> None:
    """Add the nodes that lead to these two outputs. `element` is the second one's type."""
    op, scores = graph.op, _scores(graph, formula)
    top = _checked(graph, formula, graph.reduce("ReduceMax", scores))
    slack = op("Mul", op("Add", op("Abs", top), formula.magnitude), TIE)
    is_behind = op("Less", scores, op("Sub", top, slack))
    best = op("ArgMin", graph.cast(is_behind, TensorProto.FLOAT), axis=1, keepdims=0)
    op("Gather", formula.labels, best, output=label)
    odds = op("Where", is_behind, op("Exp", op("Sub", scores, top)), 1.0)
    op("Cast", op("Div", odds, graph.reduce("ReduceSum", odds)), to=element, output=probabilities)
