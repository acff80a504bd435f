"""Tables, text and labels as users hold them."""

import datetime
from decimal import Decimal

import narwhals
import narwhals.stable.v2
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tallybayes as tb
from tallybayes.inputs import as_input
from tallybayes.inputs.dense import ColumnsInput
from tests.helpers.cases import CLASSIFIERS, assert_close, assert_same_model

WORDS = ["b", "a", None, "b", "c", "a"]
FLAGS = [True, None, False, True, True, False]
NUMBERS = [1, 5, 2, None, 9, 4]
Y = [0, 1, 1, 0, 0, 1]


def objects(values, gap):
    return pd.Series([gap if value is None else value for value in values], dtype=object)


def pandas_table(word, flag, number):
    return pd.DataFrame({"word": word, "flag": flag, "number": number})


def typed(series_type, table_type, *dtypes):
    columns = zip(("word", "flag", "number"), (WORDS, FLAGS, NUMBERS), dtypes, strict=True)
    return table_type({name: series_type(values, dtype) for name, values, dtype in columns})


def in_pandas(*dtypes):
    return typed(lambda values, dtype: pd.Series(values, dtype=dtype), pd.DataFrame, *dtypes)


def in_polars(*dtypes):
    return typed(lambda values, dtype: pl.Series(values, dtype=dtype), pl.DataFrame, *dtypes)


ARROW = typed(pa.array, pa.table, pa.string(), pa.bool_(), pa.int8())
TABLES = {
    **{
        f"objects with {gap}": pandas_table(*(objects(v, gap) for v in (WORDS, FLAGS, NUMBERS)))
        for gap in (None, np.nan, pd.NA, pd.NaT)
    },
    "pandas nullable": in_pandas("string[python]", "boolean", "Int64"),
    "pandas arrow": in_pandas("string[pyarrow]", "bool[pyarrow]", "double[pyarrow]"),
    "pandas category": in_pandas(pd.CategoricalDtype(["z", "c", "b", "a"]), "boolean", "float32"),
    "pandas decimal": pandas_table(WORDS, FLAGS, [n and Decimal(n) for n in NUMBERS]),
    "polars": in_polars(pl.String, pl.Boolean, pl.UInt8),
    "polars enum": in_polars(pl.Enum(["z", "c", "b", "a"]), pl.Boolean, pl.Float32),
    "polars categorical": in_polars(pl.Categorical, pl.Boolean, pl.Decimal(9, 2)),
    "arrow": ARROW,
    "arrow batch": ARROW.to_batches()[0],
    "arrow dictionaries": pa.concat_tables(
        part.set_column(0, "word", part["word"].combine_chunks().dictionary_encode())
        for part in (ARROW[:2], ARROW[2:])
    ),
}


@pytest.fixture(scope="module")
def reference():
    return tb.MixedNB().fit(ARROW, Y)


def test_a_mixed_model_is_its_parts_with_one_prior(reference):
    parts = (tb.CategoricalNB(), WORDS), (tb.BernoulliNB(), FLAGS), (tb.GaussianNB(), NUMBERS)
    columns = [(model, [[value] for value in values]) for model, values in parts]
    joint = sum(model.fit(X, Y).predict_joint_log_proba(X) for model, X in columns)
    mixed = tb.MixedNB(numbers="gaussian").fit(ARROW, Y)
    assert_close(mixed.predict_joint_log_proba(ARROW), joint - 2 * np.log(0.5))
    assert reference.kinds_ == {"word": "categorical", "flag": "bernoulli", "number": "histogram"}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_spelling_gives_one_model(reference, table):
    model = tb.MixedNB().fit(table, Y)
    assert model.kinds_ == reference.kinds_
    assert_same_model(model, reference, ARROW)
    assert_close(reference.predict_proba(table), reference.predict_proba(ARROW))


def test_lists_keep_their_numbers(reference):
    rows = list(map(list, zip(WORDS, FLAGS, NUMBERS, strict=True)))
    assert_close(tb.MixedNB().fit(rows, Y).predict_proba(rows), reference.predict_proba(ARROW))
    assert tb.MixedNB().fit([["a", 1.5], ["b", 2]], [0, 1]).kinds_ == {
        0: "categorical",
        1: "histogram",
    }


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.table])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_large_tables_in_pieces(rng, convert, dtype):
    n = 700_000
    codes, y = np.sort(rng.integers(0, 50, n))[::-1], rng.integers(0, 3, n)
    words = (
        pd.Series([f"w{k:02}" for k in range(50)], dtype=dtype).iloc[codes].reset_index(drop=True)
    )
    table = convert(
        pd.DataFrame({"word": words, "a": y + codes % 2, "b": codes % 7, "c": codes > 9})
    )
    plain = np.column_stack([codes, y + codes % 2, codes % 7, codes > 9])
    model, expected = tb.CategoricalNB().fit(table, y), tb.CategoricalNB().fit(plain, y)
    np.testing.assert_array_equal(model.category_count_[0], expected.category_count_[0])
    assert_close(model.predict_proba(table), expected.predict_proba(plain))


def test_levels_are_those_seen_in_order():
    model = tb.CategoricalNB().fit(TABLES["pandas category"], Y)
    assert [levels.tolist() for levels in model.categories_] == [
        ["a", "b", "c"],
        [0, 1],
        list(range(10)),
    ]
    assert model.category_count_[0].tolist() == [[0, 2, 1], [2, 0, 0]]


def test_a_categorical_dtype_of_numbers_is_matched_by_value():
    model = tb.CategoricalNB().fit(pd.DataFrame({"zip": pd.Categorical([90210, -1])}), [0, 1])
    assert model.n_categories_.tolist() == [2]
    assert model.predict(pd.DataFrame({"zip": [-1.0, 90210.0]})).tolist() == [1, 0]


def test_an_empty_column_fits_any_kind(reference):
    for empty in (np.nan, None):
        first = pd.DataFrame({name: [empty] for name in ARROW.column_names})
        model = tb.MixedNB().partial_fit(first, [0])
        assert set(model.kinds_.values()) == {None}
        assert model.predict_proba(ARROW).tolist() == [[1]] * 6
        assert model.partial_fit(ARROW, Y).kinds_ == reference.kinds_
        assert_close(model.predict_proba(first), [[4 / 7, 3 / 7]])
        assert_same_model(tb.merge([tb.MixedNB().fit(first, [0]), reference]), model, ARROW)


def test_one_and_true_are_one_value(reference):
    as_numbers = pandas_table(WORDS, pd.Series(FLAGS, dtype="boolean").astype(float), NUMBERS)
    assert_close(reference.predict_proba(as_numbers), reference.predict_proba(ARROW))
    model = tb.MixedNB(kinds={0: "categorical"}).partial_fit([[1], [2]], [0, 1])
    model.partial_fit([[1.0], [2.0]], [0, 1]).partial_fit([[True]], [0])
    assert_close(model.predict_proba([[1]]), [[24 / 29, 5 / 29]])


@pytest.mark.parametrize(("column", "value"), [("word", 7), ("number", "seven"), ("flag", "yes")])
def test_a_kind_is_fixed(reference, column, value):
    table = TABLES["pandas nullable"].assign(**{column: value})
    for call in (
        lambda: reference.predict(table),
        lambda: tb.merge([reference]).partial_fit(table, Y),
        lambda: tb.merge([reference, tb.MixedNB().fit(table, Y)]),
    ):
        with pytest.raises(ValueError, match=f"column '{column}'"):
            call()


def test_only_a_declared_column_may_mix_types():
    rows = [["a"], [1], [datetime.date(2020, 1, 1)]]
    assert tb.MixedNB(kinds={0: "categorical"}).fit(rows, [0, 1, 2]).predict(rows).tolist() == [
        0,
        1,
        2,
    ]
    with pytest.raises(ValueError, match="column 0"):
        tb.MixedNB().fit(rows[:2], [0, 1])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("values", [[datetime.datetime(2020, 1, d) for d in (1, 2)], [[1], [2]]])
def test_dates_are_for_mixed_tables_only_and_lists_for_none(convert, values):
    for model in (tb.GaussianNB(), tb.MixedNB() if values[0] == [1] else tb.CategoricalNB()):
        with pytest.raises(TypeError, match="column 'odd'"):
            model.fit(convert({"fine": [1, 2], "odd": values}), [0, 1])


def test_dates_as_levels_match_across_libraries():
    days = {"day": [datetime.datetime(2020, 1, d) for d in (1, 2)]}
    model = tb.MixedNB(kinds={"day": "categorical"}).fit(pd.DataFrame(days), [0, 1])
    for table in (pl.DataFrame(days), pa.table(days), pd.DataFrame(days).astype("M8[ns]")):
        assert model.predict(table).tolist() == [0, 1]


def test_a_batch_of_only_unknown_words_warns(reference):
    with pytest.warns(UserWarning, match="No value in column 'word'"):
        reference.predict(pandas_table([" A"] * 50, True, 1))
    reference.predict(pandas_table([" A"], True, 1))
    reference.predict(pandas_table([" A"] * 49 + ["a"], True, 1))


@pytest.mark.parametrize(
    "y",
    [
        np.array([3, -2], dtype=np.int8),
        np.array([2**63 + 1, 2**63], dtype=np.uint64),
        np.array([True, False]),
        np.array([2.0, -0.0], dtype=np.float32),
        np.array(["spam", "ham"]),
        np.array([b"spam", b"ham"]),
        np.array(["spam", "ham"], dtype=object),
        np.array(["2021", "2020"], dtype="M8[D]"),
        pd.Series(["spam", "ham"], index=[7, 0]),
        pd.Series([5, 4], dtype="category"),
        pd.Series(["spam", "ham"], dtype=pd.CategoricalDtype(["unused", "spam", "ham"])),
        pl.Series(["spam", "ham"]),
        pl.Series([5, 4], dtype=pl.Int16),
        pa.array(["spam", "ham"]),
        pa.chunked_array([[True], [False]]),
    ],
    ids=lambda y: f"{type(y).__name__} of {getattr(y, 'dtype', '')}",
)
def test_labels_come_back_as_they_went_in(y, tmp_path):
    model = tb.MultinomialNB().partial_fit(np.eye(2), y).partial_fit(np.eye(2), y)
    model.save(tmp_path / "model")
    for predicted in (model.predict(np.eye(2)), tb.load(tmp_path / "model").predict(np.eye(2))):
        is_text_series = isinstance(y, pl.Series) and y.dtype == pl.String
        np.testing.assert_array_equal(
            predicted, np.asarray(y, object if is_text_series else None), strict=True
        )
    assert len(model.classes_) == 2
    assert model.score(np.eye(2), y) == 1


def test_score_weighs_rows_and_knows_unseen_labels():
    model = tb.MultinomialNB().fit(np.eye(2), ["a", "b"])
    assert model.score(np.eye(2), ["a", "c"], sample_weight=[3, 1]) == 0.75
    with pytest.raises(ValueError, match="Mix of label"):
        model.score(np.eye(2), [0, 1])


def test_lists_keep_their_booleans_and_large_integers():
    for gap in (None, np.nan, False):
        assert tb.MixedNB().fit([[True, 1.5], [gap, 2]], [0, 1]).kinds_ == {
            0: "bernoulli",
            1: "histogram",
        }
    rows = [[2**53 + 1, 0.5], [2**53, 0.5]]
    assert tb.MixedNB({0: "categorical"}).fit(rows, [0, 1]).predict(rows).tolist() == [0, 1]
    assert len(tb.GaussianNB().fit(np.eye(3), [2**63 + 1, 2**63 + 2, 1]).classes_) == 3
    masked = list(np.ma.masked_equal(np.array([["a"], ["z"]]), "z"))
    assert tb.CategoricalNB().fit(masked, [0, 1]).categories_[0].tolist() == ["a"]


@pytest.mark.parametrize("params", [{"min_categories": 3}, {"levels": 3, "value_range": (0, 2)}])
def test_parameters_give_an_empty_column_levels_but_no_kind(params):
    table = pd.DataFrame({"a": [None, None, "x", "y"], "b": [0, 1, 2, 0]})
    model = tb.CategoricalNB(**params).partial_fit(table[:2].astype(float), [0, 1])
    assert model.n_categories_.tolist() == [3, 3]
    assert_close(np.exp(model.feature_log_prob_[0]), np.full((2, 3), 1 / 3))
    assert_same_model(
        model.partial_fit(table[2:], [0, 1]),
        tb.CategoricalNB(**params).fit(table, [0, 1] * 2),
        table,
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: pl.DataFrame({"a": pl.Series([1, 9], dtype=pl.Int128)}),
        lambda: pa.table({"a": pa.array([Decimal(1), Decimal(9)], pa.decimal128(3, 1))}),
        lambda: pd.DataFrame({"a": pd.arrays.SparseArray([0, 9])}),
        lambda: pa.table(
            {
                "a": pa.chunked_array(
                    [pa.array([v, None]).dictionary_encode("encode")[:1] for v in "xy"]
                )
            }
        ),
    ],
)
def test_rarer_dtypes(make):
    for model in (tb.MixedNB(), tb.MixedNB({"a": "categorical"})):
        assert model.fit(make(), [0, 1]).predict(make()).tolist() == [0, 1]


def test_nanoseconds_tell_labels_apart():
    y = np.array([1, 2], "M8[ns]")
    assert tb.GaussianNB().fit(np.eye(2), y).partial_fit(np.eye(2), y).class_count_.tolist() == [
        2,
        2,
    ]


def test_a_number_that_is_a_name_is_not_taken_for_a_position():
    model = tb.MixedNB({1: "categorical"}).fit(pd.DataFrame(np.eye(2), columns=[1, 2]), [0, 1])
    assert model.kinds_ == {1: "categorical", 2: "histogram"}


@pytest.mark.parametrize("dtype", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("n_words", [1, 40, 600])
def test_long_columns_of_strings_that_are_nearly_alike(rng, dtype, n_words):
    words = ["", *("a" * n + "\0" * (n % 3) for n in range(1, 20))]
    words += [f"{'x' * 16}{k:03}{'é' * 4}" for k in range(n_words)]
    cells = [None if k < 0 else words[k] for k in rng.integers(-1, len(words), 6000)]
    y, column = rng.integers(0, 3, 6000), pa.array(["unused", *cells], dtype)[1:]
    expected = tb.CategoricalNB().fit(np.array(cells, dtype=object)[:, None], y)
    for chunks in ([column], [column[:1500], column[1500:]]):
        model = tb.CategoricalNB().fit(pa.table({"a": pa.chunked_array(chunks)}), y)
        assert model.categories_[0].tolist() == expected.categories_[0].tolist()
        np.testing.assert_array_equal(model.category_count_[0], expected.category_count_[0])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_kinds_by_name_hold_for_a_later_batch_without_names():
    model = tb.MixedNB({"a": "categorical"}).fit(pd.DataFrame({"a": [1, 2]}), [0, 1])
    assert model.partial_fit([[3]], [2]).predict([[3]]) == [2]
    assert model.kinds_ == {"a": "categorical"}


@pytest.mark.parametrize("name", [*CLASSIFIERS, "auto", "tuned"])
@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "f8"])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_that_are_read_where_they_lie(name, dtype, library, rng):
    values, y = rng.integers(0, 4, (3001, 23)).astype(dtype), rng.integers(0, 3, 3001)
    values[:, 0] += y.astype(dtype)
    columns = {f"c{j}": values[:, j].copy() for j in range(23)}
    table = library(columns, copy=False) if library is pd.DataFrame else library(columns)
    assert isinstance(as_input(table[1:]), ColumnsInput)
    others = {"auto": tb.AutoNB, "tuned": lambda: tb.NaiveBayesCV(tb.MixedNB({3: "ignore"}), [1])}
    make = (CLASSIFIERS | others)[name]
    model, expected = make().fit(table[1:], y[1:]), make().fit(values[1:], y[1:])
    assert_close(model.predict_proba(table), expected.predict_proba(values), 1e-6)
    assert_close(
        model.contributions(table, label=0, against=1),
        expected.contributions(values, label=0, against=1),
        1e-6,
    )


def test_a_bad_cell_among_columns_that_are_read_where_they_lie_is_named():
    columns = {f"c{j}": np.ones(40_000) for j in range(30)}
    columns["c17"][39_000] = -2
    with pytest.raises(ValueError, match=r"column 'c17' holds -2.0 in row 39000"):
        tb.MultinomialNB().fit(pa.table(columns), np.arange(40_000) % 2)


@pytest.mark.filterwarnings("error")
def test_an_arrow_dictionary_of_many_values():
    words, y = pa.array([f"w{k}" for k in range(200)] + [None]), np.arange(201) % 2
    encoded, text = pa.table({"a": words.dictionary_encode()}), pa.table({"a": words})
    assert_close(*(tb.MixedNB().fit(X, y).predict_proba(X) for X in (encoded, text)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("interface", [narwhals, narwhals.stable.v2])
@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_narwhals_frames_and_series_are_their_native_ones(interface, form):
    columns = {"a": [1.0, 2, 5, 6], "b": [*"uuvv"], "y": [*"nnyy"], "w": [1, 2, 3, 4]}
    native = form(columns)
    frame = interface.from_native(native)
    for make in (tb.MixedNB, tb.AutoNB):
        expected = make().fit(form({name: columns[name] for name in "ab"}), [*"nnyy"], [1, 2, 3, 4])
        for X, y in ((frame.select("a", "b"), frame["y"]), (frame.drop("w"), "y")):
            model = make().fit(X, y, frame["w"])
            assert model.feature_names_in_.tolist() == ["a", "b"]
            assert_close(model.predict_proba(frame), expected.predict_proba(native))
            assert str(model.explain(frame[:1])) == str(expected.explain(native[:1]))
            assert model.score(X, y, frame["w"]) == expected.score(native, "y", [1, 2, 3, 4])
    texts = tb.TextNB().fit(frame["b"], frame["y"])
    assert texts.predict(frame.select("b")).tolist() == [*"nnyy"]
    assert tb.quantize(frame["a"], 2).tolist() == [0, 0, 1, 1]
    with pytest.raises(TypeError, match="lazy"):
        model.predict(interface.from_native(pl.LazyFrame(columns)))
