"""Every dtype of pandas, Polars and PyArrow, as a feature, a label and a weight."""

import datetime
import itertools
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tallybayes as tb
from tests.helpers.cases import assert_close, assert_same_model

PARIS = ZoneInfo("Europe/Paris")
# Three values of each sort, in order.
VALUES = {
    "number": [0, 2, 5],
    "huge": [0, 2**63 + 1, 2**63 + 2],
    "decimal": [Decimal(0), Decimal(2), Decimal(5)],
    "flag": [False, True, True],
    "text": ["", "a word that is too long to be inlined", "é"],
    "bytes": [b"aa", b"ab", b"\xff\xfe"],
    "date": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    "datetime": [datetime.datetime(2020, 1, day) for day in (1, 2, 3)],
    # The first two are both 02:30, on the night when clocks go back.
    "zoned": [datetime.datetime(2020, 10, 25, h, 30, tzinfo=datetime.UTC) for h in (0, 1, 2)],
    "duration": [datetime.timedelta(seconds=n) for n in (1, 2, 3)],
    "time": [datetime.time(hour) for hour in (1, 2, 3)],
    "nanoseconds": [1000, 1001, 1002],
    "period": list(pd.period_range("2020-01", periods=3, freq="M")),
    "interval": list(pd.interval_range(0, 3)),
    "uuid": [uuid.UUID(int=n).bytes for n in (1, 2, 3)],
}
NUMERIC = ("number", "decimal", "flag")
TIMES = ("date", "datetime", "zoned", "duration", "time", "nanoseconds")
ROWS = [0, 1, 1, 2, 0, 2, 2, 1]
WITH_GAPS = [None, 1, 1, 2, 0, None, 2, 0]
Y = [0, 0, 1, 1, 0, 1, 1, 0]
WEIGHTS = [1, 2, 0.5, 1, 3, 1, 0, 1e-13]
X = np.arange(8.0)[:, None] ** 2
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
UNITS = ("s", "ms", "us", "ns")


def arrow_types():
    yield from (("number", name, ()) for name in (*INTEGERS, "float16", "float32", "float64"))
    yield from (("decimal", f"decimal{bits}", (5, 1)) for bits in (32, 64, 128, 256))
    yield from (("text", name, ()) for name in ("string", "large_string", "string_view", "json_"))
    yield from (("bytes", name, ()) for name in ("binary", "large_binary", "binary_view"))
    yield from [("bytes", "binary", (2,)), ("flag", "bool_", ()), ("huge", "uint64", ())]
    yield from [("date", "date32", ()), ("date", "date64", ()), ("uuid", "uuid", ())]
    for unit in UNITS:
        yield from [("datetime", "timestamp", (unit,)), ("duration", "duration", (unit,))]
        yield "zoned", "timestamp", (unit, "Europe/Paris")
        yield "time", "time32" if unit in UNITS[:2] else "time64", (unit,)
    yield from (("nanoseconds", name, ("ns",)) for name in ("timestamp", "duration"))
    yield "nanoseconds", "timestamp", ("ns", "Europe/Paris")


def arrow_array(cells, dtype):
    if dtype == pa.float16():
        return pa.array(np.array(cells, np.float16), from_pandas=True, mask=pd.isna(cells))
    if isinstance(dtype, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(dtype, pa.array(cells, dtype.storage_type))
    return pa.array(cells, dtype)


def arrow_dictionary(cells, dtype):
    entries = list(dict.fromkeys(cell for cell in cells if cell is not None))
    codes = pa.array([None if cell is None else entries.index(cell) for cell in cells], pa.uint8())
    return pa.DictionaryArray.from_arrays(codes, arrow_array(entries, dtype))


def arrow_runs(cells, dtype):
    return pa.RunEndEncodedArray.from_arrays(range(1, len(cells) + 1), arrow_array(cells, dtype))


def arrow_columns():
    for sort, name, arguments in arrow_types():
        if not hasattr(pa, name):
            continue
        dtype = getattr(pa, name)(*arguments)
        makers = [arrow_array, arrow_dictionary]
        for make in makers + [arrow_runs] * (name in ("string", "int64", "timestamp")):

            def in_arrow(parts, make=make, dtype=dtype):
                return pa.chunked_array([make(cells, dtype) for cells in parts])

            def in_pandas(parts, in_arrow=in_arrow):
                return pd.Series(pd.arrays.ArrowExtensionArray(in_arrow(parts)))

            yield f"{make.__name__} {dtype}", sort, in_arrow
            yield f"pandas {make.__name__} {dtype}", sort, in_pandas


def polars_columns():
    names = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64, 128)]
    names += ["Float16", "Float32", "Float64"]
    dtypes = [("number", getattr(pl, name)) for name in names if hasattr(pl, name)]
    dtypes += [("text", d) for d in (pl.String, pl.Categorical, pl.Enum(["z", *VALUES["text"]]))]
    dtypes += [("huge", pl.UInt64), ("huge", pl.Int128), ("decimal", pl.Decimal(5, 1))]
    dtypes += [("flag", pl.Boolean), ("bytes", pl.Binary), ("date", pl.Date), ("time", pl.Time)]
    for unit in UNITS[1:]:
        dtypes += [("datetime", pl.Datetime(unit)), ("duration", pl.Duration(unit))]
        dtypes += [("zoned", pl.Datetime(unit, "Europe/Paris"))]
    dtypes += [("nanoseconds", pl.Datetime("ns", zone)) for zone in (None, "Europe/Paris")]
    for sort, dtype in [*dtypes, ("nanoseconds", pl.Duration("ns"))]:

        def make(parts, dtype=dtype):
            whole = pl.Series(list(itertools.chain(*parts)), strict=False, dtype=dtype)
            ends = itertools.pairwise(np.cumsum([0, *map(len, parts)]).tolist())
            return pl.concat([whole[start:stop] for start, stop in ends], rechunk=False)

        yield f"polars {dtype!s:.60}", sort, make


def pandas_columns():
    nullable = [name.title().replace("Ui", "UI") for name in (*INTEGERS, "float32", "float64")]
    dtypes = [("number", name) for name in (*nullable, "float16", "float32", "longdouble")]
    dtypes += [("text", name) for name in ("string[python]", "string[pyarrow]", None)]
    dtypes += [("huge", "UInt64"), ("flag", "boolean"), ("period", None), ("interval", None)]
    for unit in UNITS:
        dtypes += [("datetime", f"M8[{unit}]"), ("duration", f"m8[{unit}]")]
        dtypes += [("zoned", pd.DatetimeTZDtype(unit, PARIS))]
    dtypes += [("nanoseconds", d) for d in ("M8[ns]", "m8[ns]", pd.DatetimeTZDtype("ns", "UTC"))]
    dtypes += [(sort, object) for sort in VALUES if sort not in ("nanoseconds", "uuid")]
    for sort, dtype in dtypes:

        def make(parts, dtype=dtype):
            return pd.Series(list(itertools.chain(*parts)), dtype=dtype)

        yield f"pandas {dtype}", sort, make
        if dtype not in ("float16", "longdouble"):
            yield f"category {dtype}", sort, lambda parts, make=make: make(parts).astype("category")
    sparse = [("number", "f4", 0), ("number", "f8", np.nan), ("number", "f8", 2)]
    sparse += [("number", "u1", 0), ("huge", "u8", 0), ("flag", "?", False), ("text", "O", np.nan)]
    for sort, subtype, fill in [*sparse, ("datetime", "M8[ns]", pd.NaT)]:

        def make_sparse(parts, subtype=subtype, fill=fill):
            cells = list(itertools.chain(*parts))
            if None in cells and np.dtype(subtype).kind in "ub":
                subtype, fill = object, np.nan
            return pd.Series(pd.arrays.SparseArray(np.array(cells, subtype), fill_value=fill))

        yield f"sparse {subtype} {fill}", sort, make_sparse


COLUMNS = {
    f"{name} of {sort}": (sort, make)
    for name, sort, make in (*arrow_columns(), *polars_columns(), *pandas_columns())
}
every_dtype = pytest.mark.parametrize("name", COLUMNS)


def columns(name, rows):
    """The column in one chunk, and in several."""
    sort, make = COLUMNS[name]
    cells = [None if row is None else VALUES[sort][row] for row in rows]
    return make([cells]), make([cells[:1], cells[1:3], cells[3:]])


def stand_ins(name, rows):
    """Plain numbers that are equal where the column's cells are."""
    sort = COLUMNS[name][0]
    values = VALUES[sort if sort in NUMERIC else "number"]
    return np.array([np.nan if row is None else values[row] for row in rows], dtype=float)


def table_of(column):
    if isinstance(column, pa.ChunkedArray):
        return pa.table({"a": column})
    return column.to_frame("a")


@every_dtype
def test_as_levels(name, tmp_path):
    for rows in (ROWS, WITH_GAPS):
        clean = stand_ins(name, rows)[:, None]
        model = tb.MixedNB({0: "categorical"})
        expected = model.fit(clean, Y, WEIGHTS).predict_proba(clean)
        left_out = tb.loo_predict_proba(model, clean, Y, sample_weight=WEIGHTS)
        for table in map(table_of, columns(name, rows)):
            model.fit(table[:3], Y[:3], WEIGHTS[:3]).partial_fit(
                table[3:], Y[3:], None, WEIGHTS[3:]
            )
            model.save(tmp_path / "model")
            assert_close(tb.load(tmp_path / "model").predict_proba(table), expected)
            assert_close(model.predict_proba(table[:1]), expected[:1])
            assert model.explain(table[1:2]).label == expected[1].argmax()
            assert_close(tb.loo_predict_proba(model, table, Y, sample_weight=WEIGHTS), left_out)


@every_dtype
def test_with_no_kind_set(name):
    sort = COLUMNS[name][0]
    is_categorical = "category" in name or "dictionary" in name
    for rows in (ROWS, WITH_GAPS):
        clean = stand_ins(name, rows)[:, None]
        if sort == "huge":
            clean = np.where(clean > 0, 2.0**63, clean)
        for table in map(table_of, columns(name, rows)):
            pairs = []
            if sort in (*NUMERIC, "huge"):
                pairs.append((tb.GaussianNB(), tb.GaussianNB()))
                if not is_categorical:
                    kind = "bernoulli" if sort == "flag" else "histogram"
                    pairs.append((tb.MixedNB(), tb.MixedNB({0: kind})))
            elif is_categorical or sort in ("text", "bytes"):
                pairs.append((tb.MixedNB(), tb.MixedNB({0: "categorical"})))
            elif sort in TIMES:
                # Three values have a bin each, so only their order matters.
                pairs.append((tb.MixedNB(), tb.MixedNB()))
            else:
                with pytest.raises(TypeError, match=r"no kind of feature for .* column 'a'"):
                    tb.MixedNB().fit(table, Y)
            for model, reference in pairs:
                expected = reference.fit(clean, Y, WEIGHTS).predict_proba(clean)
                assert_close(model.fit(table, Y, WEIGHTS).predict_proba(table), expected)
                assert_close(model.predict_proba(table[:1]), expected[:1])


@every_dtype
def test_as_labels(name, tmp_path):
    sort = COLUMNS[name][0]
    clean = stand_ins(name, ROWS)
    expected = tb.GaussianNB().fit(X, clean, WEIGHTS)
    for y in columns(name, ROWS):
        model = tb.GaussianNB().partial_fit(X[:1], y[:1], None, WEIGHTS[:1])
        model.partial_fit(X[1:], y[1:], None, WEIGHTS[1:]).save(tmp_path / "model")
        for fitted in (model, tb.load(tmp_path / "model")):
            assert_close(fitted.predict_proba(X), expected.predict_proba(X))
            assert fitted.score(X, y) == expected.score(X, clean)
            assert fitted.score(X, model.predict(X)) == 1
        if sort == "zoned":
            assert [c.astimezone(datetime.UTC) for c in model.classes_] == VALUES[sort]
        elif sort in ("number", "huge", "decimal", "text", "bytes", "time"):
            assert model.classes_.tolist() == VALUES[sort]
    for y in columns(name, WITH_GAPS):
        with pytest.raises(ValueError, match="missing label"):
            tb.GaussianNB().fit(X, y)


@every_dtype
def test_as_weights(name):
    if COLUMNS[name][0] not in (*NUMERIC, "huge"):
        with pytest.raises(ValueError, match="sample_weight must hold numbers"):
            tb.GaussianNB().fit(X, Y, columns(name, ROWS)[0])
        return
    values = VALUES[COLUMNS[name][0]]
    expected = tb.GaussianNB().fit(X, Y, [float(values[row]) for row in ROWS])
    for weights in columns(name, ROWS):
        assert_same_model(tb.GaussianNB().fit(X, Y, weights), expected, X)
    for weights in columns(name, WITH_GAPS):
        with pytest.raises(ValueError, match="sample_weight contains NaN: row 0"):
            tb.GaussianNB().fit(X, Y, weights)


@pytest.mark.parametrize("sort", ["text", "date", "datetime", "zoned", "duration", "time", "bytes"])
def test_levels_match_across_dtypes(sort):
    tables = [table_of(columns(n, ROWS)[1]) for n in COLUMNS if COLUMNS[n][0] == sort]
    model = tb.MixedNB({"a": "categorical"}).fit(tables[0], Y)
    for table in tables[1:]:
        assert_close(model.predict_proba(table), model.predict_proba(tables[0]))


@pytest.mark.parametrize(
    ("library", "join"),
    [("polars", pl.DataFrame), ("arrow_array", pa.table), ("pandas", pd.DataFrame)],
)
def test_any_two_dtypes_of_numbers_in_either_order(library, join):
    names = [n for n in COLUMNS if n.startswith(library) and COLUMNS[n][0] in NUMERIC]
    names = [name for name in names if "dictionary" not in name and "runs" not in name]
    for rows in (ROWS, WITH_GAPS):
        made = {name: columns(name, rows)[1] for name in names}
        for pair in itertools.permutations(names, 2):
            table = join({"a": made[pair[0]], "b": made[pair[1]]})
            clean = np.column_stack([stand_ins(name, rows) for name in pair])
            assert_close(tb.GaussianNB().fit(table, Y).theta_, tb.GaussianNB().fit(clean, Y).theta_)


@pytest.mark.parametrize(
    "column",
    [
        pa.chunked_array([[[1], [2]]]),
        pa.chunked_array([[{"x": 1}, {"x": 2}]]),
        pa.chunked_array([[[("x", 1)], [("x", 2)]]], pa.map_(pa.string(), pa.int8())),
        pa.chunked_array([[1, 2]], pa.time64("ns")),
        pl.Series([[1], [2]]),
        pl.Series([[1], [2]], dtype=pl.Array(pl.Int8, 1)),
        pl.Series([{"x": 1}, {"x": 2}]),
        pl.Series([1, 2]).cast(pl.Time),
        pd.Series([[1], [2]]),
        pd.Series([[1], [2]], dtype=pd.ArrowDtype(pa.list_(pa.int8()))),
    ],
)
def test_cells_that_cannot_be_compared(column):
    for model in (tb.MixedNB(), tb.MixedNB({"a": "categorical"}), tb.GaussianNB()):
        with pytest.raises(TypeError, match="column 'a' cannot be compared"):
            model.fit(table_of(column), [0, 1])
    refusal = "labels in y cannot be compared|holds a list.*MultiLabelTextNB"
    with pytest.raises((TypeError, ValueError), match=refusal):
        tb.GaussianNB().fit(X[:2], column)


@pytest.mark.parametrize(
    "column",
    [
        pa.chunked_array([pa.nulls(2)]),
        pl.Series([None] * 2),
        pd.Series([None] * 2, dtype="category"),
    ],
)
def test_the_dtype_of_nothing(column):
    assert tb.MixedNB().fit(table_of(column), [0, 1]).kinds_ == {"a": None}
    with pytest.raises(ValueError, match="missing label"):
        tb.GaussianNB().fit(X[:2], column)
