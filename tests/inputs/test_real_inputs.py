"""Enums, bytes, stray cells, sparse tables and other inputs as readers and users make them."""

import collections
import csv
import datetime
import enum
import io
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier

import tallybayes as tb
from bench.measure import peak_bytes, traced_bytes
from tallybayes.kernels.text.iso_dates import iso_seconds
from tests.helpers.cases import assert_close, assert_same_model

M, C_LABELS = [[2, 0], [1, 1]], list("AAAB")
Word = enum.Enum("Word", {"FIRST": "a", "SECOND": "b"}, type=str)
Plain = enum.Enum("Plain", {"A": 2, "B": "x"})


class Shouting(str):
    def __str__(self):
        return "!"


PAIRS = {
    "str and Enum": list(Word),
    "StrEnum": list(enum.StrEnum("Letter", ["A", "B"])),
    "IntEnum": list(enum.IntEnum("Rank", ["A", "B"])),
    "Enum": list(Plain),
    "str subclass": [Shouting("a"), Shouting("b")],
}
CONTAINERS = [list, tuple, collections.deque, lambda cells: pd.Series(cells, dtype=object)]
TABLES = [pd.DataFrame, pl.DataFrame, pa.table]


def alternating(n):
    return np.arange(n) % 2


def one_column(cells):
    return [[cell] for cell in cells]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
def test_enum_labels_come_back_as_they_went_in(pair, container):
    y, new = container(pair), tb.MultinomialNB
    for model in (
        new().fit(M, y),
        new().partial_fit(M[1:], pair[1:]).partial_fit(M[:1], pair[:1]),
        new().partial_fit(M[1:], pair[1:], y).partial_fit(M[:1], pair[:1], y),
        tb.merge([new().fit(M[1:], pair[1:]), new().fit(M[:1], pair[:1])]),
    ):
        assert_close(model.predict_proba([[1, 0]]), [[0.6, 0.4]])
        assert list(map(id, model.predict([[1, 0], [0, 1]]))) == list(map(id, pair))
        assert model.score([[1, 0], [0, 1]], y) == 1
        assert model.explain([1, 0], label=pair[1]).against is pair[0]


def test_an_enum_class_lists_the_classes_and_is_saved_by_value(tmp_path):
    tb.MultinomialNB().partial_fit(M, ["a", "b"], classes=Word).save(tmp_path / "model")
    assert tb.load(tmp_path / "model").partial_fit(M, list(Word)).classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize("name", PAIRS)
def test_enums_as_features(name):
    a, b = PAIRS[name]
    rows = one_column([a, a, b, b])
    models = [tb.MixedNB({0: "categorical"})]
    models += [tb.CategoricalNB(), tb.MixedNB()] * (name != "IntEnum")
    for model in models:
        for X in (rows, pd.DataFrame(rows, dtype=object)):
            assert_close(model.fit(X, C_LABELS).predict_proba([[a]])[0, 0], 27 / 32)


def test_rows_as_named_tuples_keep_their_numbers():
    rows = list(pd.DataFrame({"a": ["x", "y"], "b": [1.5, 2]}).itertuples(index=False))
    assert tb.MixedNB().fit(rows, [0, 1]).kinds_ == {0: "categorical", 1: "histogram"}


@pytest.mark.parametrize("other", [b"b", b"\xff"])
@pytest.mark.parametrize(
    "form",
    [
        one_column,
        lambda cells: np.array(cells)[:, None],
        lambda cells: one_column(["a", *cells[1:]]),
        lambda cells: pd.DataFrame(one_column(cells)),
    ],
)
def test_bytes_are_text(form, other):
    for model in (tb.CategoricalNB(), tb.MixedNB()):
        model.fit(form([b"a", b"a", other, other]), C_LABELS)
        assert_close(model.predict_proba([["a"], [b"a"], [b"\xfe"]])[:, 0], [27 / 32] * 2 + [0.75])


def as_format_1(model, path, levels):
    model.save(path)
    arrays = {name.removeprefix("0."): array for name, array in np.load(path).items()}
    del arrays["weights"], arrays["offsets"]
    header = json.loads(arrays["header"].tobytes())
    tally = {key: header["tally"][key] for key in ("n_columns", "names", "classes_declared")}
    header |= {"version": 1, "tally": tally | {"families": {"categorical": {"levels": [levels]}}}}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return tb.load(path)


def test_saved_levels_of_bytes_still_match(tmp_path):
    model = tb.MixedNB({0: "categorical"}).fit(one_column("axbb"), C_LABELS)
    old = as_format_1(model, tmp_path / "model", [{"$bytes": "61"}, "a", {"$bytes": "ff"}])
    assert_close(old.predict_proba([[b"a"], ["a"], [b"\xff"]])[:, 0], [27 / 32, 27 / 32, 9 / 14])


HALVES = [f"{n}.5" for n in range(39)]
DIGITS = [str(n) for n in range(90, 130)]
POSTCODES = [f"{n:05}" for n in range(0, 40_000, 1000)]
DISGUISED = [
    ([*HALVES, " "], " "),
    ([*HALVES, "#N/A"], "#N/A"),
    ([*HALVES[:20], "?", "n/a", "x"], "?"),
    ([*DIGITS, "-"], "-"),
    ([*DIGITS, "-1"], "-1"),
    ([*DIGITS, "5,700"], "5,700"),
    (HALVES, "0.5"),
    ([cell.encode() for cell in HALVES], "0.5"),
    ([*(f"{n} mm" for n in DIGITS), "2 cm"], "2 cm"),
    *(
        ([pattern.format(n) for n in DIGITS], pattern.format(100))
        for pattern in (
            *("{},5", "${}", "-€{}.50", "{}%", "{} mm", "{}°C", "{} km/h", "{}e-3", "{} m2"),
            *("{},000.5", "{}.000,5", "{} 000", " {}.5 "),
        )
    ),
]
CODES = [
    DIGITS,
    POSTCODES,
    [*POSTCODES, "unknown"],
    [*HALVES[:19], "?"],
    [*HALVES, *"abcd"],
    [f"{n}{'ABCDE'[n % 5]}" for n in range(200)],
    *(
        [pattern.format(n) for n in DIGITS]
        for pattern in ("A{}", "room {}", "10.0.0.{}", "192.168.100.{}", "1.2.{}", "555-{}")
    ),
    [f"1.{minor}.{patch}" for minor in range(1, 5) for patch in range(1, 20)],
    [f"20{year}-{year + 1}" for year in range(10, 24)],
]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("cells", "telling"), DISGUISED, ids=[cell for _, cell in DISGUISED])
def test_numbers_as_text_are_refused(cells, telling, table):
    X, y = table({"size": cells}), alternating(len(cells))
    with pytest.raises(ValueError, match=r"column 'size'.*Convert.*kinds.*dtype") as refusal:
        tb.MixedNB().fit(X, y)
    assert repr(telling) in str(refusal.value)
    expected = tb.CategoricalNB().fit(X, y)
    assert_same_model(tb.MixedNB({"size": "categorical"}).fit(X, y), expected, X)
    assert_same_model(
        tb.MixedNB().fit(pd.DataFrame({"size": cells}, dtype="category"), y), expected, X
    )


@pytest.mark.parametrize("cells", CODES, ids=lambda cells: cells[-1])
def test_codes_stay_categories(cells):
    assert tb.MixedNB().fit(one_column(cells), alternating(len(cells))).kinds_ == {0: "categorical"}


def test_decimal_commas_from_a_file():
    text = pd.DataFrame({"bill": np.arange(30, 60) + 0.1}).to_csv(sep=";", decimal=",")
    for model in (tb.MixedNB(), tb.NaiveBayesCV(tb.MixedNB())):
        with pytest.raises(ValueError, match=r"column 'bill'.*'30,1'"):
            model.fit(pd.read_csv(io.StringIO(text), sep=";"), alternating(30))


def test_numbers_as_text_are_judged_when_there_are_enough():
    def piece(cells, dtype=object):
        return pd.DataFrame({"a": cells}, dtype=dtype), alternating(len(cells))

    def fitted(*rows):
        return pickle.loads(pickle.dumps(tb.MixedNB().fit(*rows)))

    model, rest = fitted(*piece(HALVES[:15])), piece(HALVES[15:30])
    for call in (lambda: model.partial_fit(*rest), lambda: tb.merge([model, fitted(*rest)])):
        with pytest.raises(ValueError, match="look like numbers"):
            call()
    assert model.class_count_.sum() == 15
    for first in (piece(list("abcd")), piece(HALVES[:4], "category")):
        assert fitted(*first).partial_fit(*piece(HALVES)).class_count_.sum() == 43
    parts = [fitted(*piece(cells, "category")) for cells in (HALVES[:15], HALVES[15:])]
    assert tb.merge(parts).kinds_ == {"a": "categorical"}
    weights = np.arange(39) < 19
    assert tb.MixedNB().fit(*piece(HALVES), weights).class_count_.sum() == 19


def test_a_column_that_has_passed_as_codes_keeps_its_kind():
    model = pickle.loads(pickle.dumps(tb.MixedNB().fit(one_column(DIGITS), alternating(40))))
    assert model.partial_fit([["-"]], [0]).class_count_.sum() == 41


def test_an_old_model_of_free_text_keeps_its_categories(tmp_path):
    cells, y = [f"see you at gate {k}" for k in range(30)], alternating(30)
    model = tb.MixedNB().fit(one_column(f"w{k}" for k in range(30)), y)
    old = as_format_1(model, tmp_path / "model", cells).partial_fit(one_column(cells), y)
    assert old.kinds_ == {0: "categorical"}


def test_an_old_model_of_dates_as_text_keeps_its_categories(tmp_path):
    for pattern in ("2024-01-{:02}", "{:02}/01/2024"):
        cells, y = [pattern.format(day) for day in range(1, 31)], alternating(30)
        model = tb.MixedNB().fit(one_column(f"w{k}" for k in range(30)), y)
        old = as_format_1(model, tmp_path / "model", cells).partial_fit(one_column(cells), y)
        assert old.kinds_ == {0: "categorical"}
        assert old.predict(one_column(cells)).tolist() == y.tolist()


def test_an_old_model_of_numbers_as_text_goes_on(tmp_path):
    y = alternating(39)
    model = tb.MixedNB().fit(one_column(f"w{cell}" for cell in HALVES), y)
    old = as_format_1(model, tmp_path / "model", HALVES).partial_fit([["0.25"]], [1])
    assert old.predict(one_column(HALVES)).tolist() == y.tolist()


@pytest.mark.parametrize("row", [0, 1, 100, 999])
@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (np.arange(1000.0).tolist(), "n/a"),
        ([None] * 300 + [1.5] * 700, "n/a"),
        ([1.5] * 400 + ["2.5"] * 600, "n/a"),
        ([True, False] * 500, "n/a"),
        (["a", "b"] * 500, 7.25),
        ([None] * 300 + ["a"] * 700, 7.25),
    ],
)
def test_the_stray_cell_is_blamed(cells, stray, row):
    cells = one_column([*cells[:row], stray, *cells[row + 1 :]])
    for X in (cells, pd.DataFrame(cells, dtype=object)):
        for model in (tb.MixedNB(), tb.CategoricalNB(levels=2)):
            with pytest.raises(ValueError, match=f"column 0.*{stray!r}"):
                model.fit(X, alternating(1000))


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.GaussianNB()])
def test_a_late_stray_among_numbers_and_numbers_as_text(model):
    # read_csv leaves a whole piece of a long file as text if one of its cells is.
    cells = [1.5] * 300 + ["2.5", "n/a", "3.5"]
    with pytest.raises(ValueError, match="'n/a'"):
        model.fit(one_column(cells), alternating(303))


def test_chunks_with_narrow_dictionaries_of_their_own():
    words = [f"w{k}" for k in range(200)]
    codes, y = pa.array(range(100), pa.int8()), np.arange(200) % 3
    column = pa.chunked_array(
        [pa.DictionaryArray.from_arrays(codes, words[k : k + 100]) for k in (0, 100)]
    )
    table, text, weights = pa.table({"a": column}), pa.table({"a": words}), 1e-13 ** (y % 2)
    assert_same_model(tb.MixedNB().fit(table, y), tb.MixedNB().fit(text, y), table)
    assert_close(*(tb.loo_predict_proba(tb.MixedNB(), X, y, weights) for X in (table, text)))
    assert tb.CategoricalNB().fit(text, column).predict(table).tolist() == words


def sparse_table(rng, n_rows, n_columns, fill=0):
    rows = rng.integers(0, n_rows, (n_columns, 5))
    columns = {}
    for k, stored in enumerate(rows):
        cells = np.full(n_rows, float(fill))
        cells[stored] = rng.integers(0, 4, 5)
        columns[f"c{k}"] = pd.arrays.SparseArray(cells, fill_value=fill)
    return pd.DataFrame(columns)


def densely(table):
    return pd.DataFrame({name: np.asarray(column) for name, column in table.items()})


@pytest.mark.parametrize("fill", [0, 1, np.nan])
@pytest.mark.parametrize("is_mixed", [False, True])
def test_sparse_tables_equal_dense_ones(rng, fill, is_mixed, sparse_route, monkeypatch):
    table, y = sparse_table(rng, 1200, 12, fill), rng.integers(0, 3, 1200)
    monkeypatch.setattr("tallybayes.inputs.base.CONVERTED_CELLS", 64)
    if is_mixed:
        table.insert(2, "dense", pd.Series(y, dtype="Int8"))
        table.insert(0, "flag", pd.arrays.SparseArray(y == 1))
        table.insert(
            5, "gaps", sparse_table(rng, 1200, 1, np.nan)["c0"].sparse.to_dense().fillna(2)
        )
        table.insert(7, "twos", sparse_table(rng, 1200, 1, 2)["c0"])
        table["objects"] = y.astype(object)
    models = [tb.GaussianNB(), tb.BernoulliNB(), tb.CategoricalNB()]
    for model in models + [tb.MultinomialNB()] * (fill is not np.nan) + [None]:
        if model is None:
            model, table = (
                tb.MixedNB({"c1": "categorical"}),
                table.assign(word=np.array([*"abc"])[y]),
            )
        dense = densely(table)
        expected = model.fit(dense, y).predict_log_proba(dense)
        weights = model.explain(dense[3:4]).weights
        assert_close(model.fit(table, y).predict_log_proba(table), expected, 1e-7)
        assert_close(model.explain(table[3:4]).weights, weights, 1e-7)


@pytest.mark.parametrize("extra", [{}, {"flag": pd.arrays.SparseArray([False] * 4999 + [True])}])
def test_a_sparse_table_costs_its_stored_cells(rng, extra):
    table, y = sparse_table(rng, 5000, 1000).assign(**extra), alternating(5000)
    model = tb.MixedNB(dict.fromkeys(range(1000), "multinomial"), n_threads=1)
    # The libraries set up some megabytes on first use.
    model.fit(table[:20], y[:20]).predict(table[:20])
    # A dense piece of it alone would take 8 MB.
    assert peak_bytes(lambda: model.fit(table, y).predict(table)) < 4e6


def test_a_refusal_finds_its_cell_in_a_sparse_table(rng):
    table = sparse_table(rng, 50, 300).assign(bad=pd.arrays.SparseArray([0] * 49 + [-1]))
    with pytest.raises(ValueError, match=r"column 'bad' holds -1.0 in row 49"):
        tb.MultinomialNB().fit(table, alternating(50))
    expected = tb.GaussianNB().fit(scipy.sparse.csr_array(densely(table)), alternating(50))
    assert_close(tb.GaussianNB().fit(table, alternating(50)).theta_, expected.theta_)


@pytest.mark.parametrize("ensemble", [BaggingClassifier, AdaBoostClassifier])
def test_an_ensemble_needs_kinds_by_position(ensemble):
    table, y = pd.DataFrame({"zip": [7, 9] * 10, "size": np.arange(20.0)}), alternating(20)
    with pytest.raises(ValueError, match=rf"no column names.*{ensemble.__name__}.*by position"):
        ensemble(tb.MixedNB({"zip": "categorical"})).fit(table, y)
    assert (
        ensemble(tb.MixedNB({0: "categorical"}), random_state=0).fit(table, y).score(table, y) == 1
    )


@pytest.mark.parametrize("row", [["w1"], [None]])
def test_a_row_does_not_pay_for_unused_categories(row, monkeypatch):
    words = [f"w{k}" for k in range(100_000)]
    code = pa.array([row[0] and 1], pa.int32())
    tables = [
        *(pd.DataFrame({"a": pd.Categorical(row, words, ordered)}) for ordered in (False, True)),
        pl.DataFrame({"a": pl.Series(row, dtype=pl.Enum(words))}),
        pl.DataFrame({"a": pl.Series([*row, *words], dtype=pl.Categorical)})[:1],
        pa.table({"a": pa.DictionaryArray.from_arrays(code, words)}),
    ]
    # Polars builds an Enum from a copy of its categories, which Python's count of memory misses.
    monkeypatch.setattr(pl.Enum, "__init__", lambda *_: pytest.fail("The categories were read."))
    for table in tables:
        model = tb.MixedNB().fit(pd.DataFrame({"a": words[:2]}), [0, 1])
        assert_close(model.predict_proba(table), [[1 / 3, 2 / 3] if row[0] else [0.5, 0.5]])

        def use(model=model, table=table):
            model.partial_fit(table, [1]).predict(table)

        # The process's size moves in batches of pages, and the libraries' own threads move it too.
        assert traced_bytes(use) < 50_000
        assert min(peak_bytes(use) for _ in range(3)) < 50_000


def test_many_categories_with_gaps():
    words = [f"w{k:03}" for k in range(300)]
    column, y = pd.Categorical(["w299", None, "w007", "w299"], words), [0, 0, 1, 1]
    table = pd.DataFrame({"a": column})
    for X in (table, pa.table(table), pl.from_pandas(table)):
        assert tb.CategoricalNB().fit(X, y).category_count_[0].tolist() == [[0, 1], [1, 1]]
    assert tb.MultinomialNB().fit(M, column[2:]).classes_.tolist() == ["w007", "w299"]


def test_categories_in_another_order():
    tables = [pd.DataFrame({"a": pd.Categorical([*"aabb"], [*order])}) for order in ("ab", "ba")]
    tables += [pl.DataFrame({"a": [*"aabb"]}, {"a": pl.Enum([*order])}) for order in ("ab", "ba")]
    for fitted in tables:
        for given in tables:
            assert_close(tb.MixedNB().fit(fitted, C_LABELS).predict_proba(given)[0, 0], 27 / 32)


@pytest.mark.parametrize("n_rows", [6, 3000])
def test_polars_columns_with_awkward_names(rng, n_rows):
    names, y = ["column_0", "", "*", "^a.*$", "column_1"], alternating(n_rows)
    numbers = rng.normal(size=(3, n_rows))
    cells = [*numbers, [True, None] * (n_rows // 2), rng.choice(["a", "b"], n_rows)]
    for order in (names, names[::-1], names[2:] + names[:2]):
        columns = dict(zip(order, cells, strict=True))
        table, reference = pl.DataFrame(columns), pa.table(columns)
        assert table.columns == order
        model = tb.MixedNB().fit(table, y)
        assert_close(
            model.predict_proba(table), tb.MixedNB().fit(reference, y).predict_proba(reference)
        )


def test_labels_with_and_without_a_time_zone_do_not_mix():
    y = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-02"]))
    with pytest.raises(ValueError, match="time zone"):
        tb.MultinomialNB().fit(M, y).score(M, y.dt.tz_localize("UTC"))


def timed_rows(unit, zone):
    rng = np.random.default_rng(0)
    nanoseconds = rng.integers(1.6e18, 1.7e18, 400)
    times = pd.Series(nanoseconds.astype("M8[ns]")).dt.floor(unit)
    times = times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    return pd.DataFrame({"when": times.mask(rng.random(400) < 0.05)}), nanoseconds > 1.66e18


@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB, lambda: tb.MixedNB(numbers="gaussian")])
@pytest.mark.parametrize(
    ("unit", "zone"), [("D", None), ("s", None), ("ns", None), ("ms", "America/St_Johns")]
)
def test_dates_in_iso_text_are_dates(make, unit, zone):
    parsed, y = timed_rows(unit, zone)
    written = parsed.assign(k=1).to_csv(index=False)
    text = pd.read_csv(io.StringIO(written))[["when"]]
    forms = [text, text.astype(object), pl.from_pandas(text), pa.Table.from_pandas(text), parsed]
    forms.append([{"when": row["when"]} for row in csv.DictReader(io.StringIO(written))])
    reference = make().fit(parsed, y)
    expected = reference.predict_proba(parsed)
    assert reference.score(parsed, y) > 0.85
    for X in forms:
        model = pickle.loads(pickle.dumps(make().fit(X, y)))
        assert model.kinds_ == reference.kinds_
        for other in (X, text, parsed):
            assert_close(model.predict_proba(other), expected)
    assert_close(reference.explain(forms[-1][0]).weights, reference.explain(parsed[:1]).weights)
    rest = make().fit(parsed, y).forget(parsed[:100], y[:100])
    assert_close(
        reference.forget(text[:100], y[:100]).predict_proba(text), rest.predict_proba(text)
    )


def test_iso_text_is_read_as_python_reads_it(rng):
    days = rng.integers(1, datetime.date.max.toordinal(), 2000).tolist()
    texts = [datetime.date.fromordinal(day).isoformat() for day in days]
    for clock in ("T14", " 14:30", "T14:30:05", "T14:30:05.25", "T143005,5"):
        texts += [f"2000-02-29{clock}{zone}" for zone in ("", "Z", "+01", "-0530", "+05:45")]
    times = map(datetime.datetime.fromisoformat, texts := [*texts, "20240309T1430"])
    expected = [time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp() for time in times]
    assert iso_seconds(texts).tolist() == expected
    wrong = ["1900-02-29", "2024-13-01", "2024-04-31", "2024-0309", "20240309", "2024-03-09T", 7]
    wrong += ["2024-03-09T25", "2024-03-09T14:", "2024-03-09x", "2024-03-09\0", "2024-03", "é"]
    assert np.isinf(iso_seconds(wrong)).all()
    assert np.isnan(iso_seconds([None, "", "NaT"])).all()


@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB])
@pytest.mark.parametrize(
    "pattern",
    [
        *("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%m-%y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%y"),
        *("%B %d, %Y", "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"),
        *("%d/%b/%Y:%H:%M:%S +0000", "%Y-%m-%d %H:%M:%S UTC", "%d%b%Y"),
    ],
)
def test_other_spellings_of_dates_are_refused(make, pattern):
    parsed, y = timed_rows("s", None)
    text = pd.DataFrame({"when": parsed["when"].dt.strftime(pattern)})
    with pytest.raises(ValueError, match=r"column 'when' look like dates.*to_datetime.*kinds"):
        make().fit(text, y)


@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB])
@pytest.mark.parametrize("days", [["2024-01-02", "2024-03-04"], ["01/02/2024", "03/04/2024"]])
def test_a_kind_or_a_dtype_keeps_dates_as_categories(make, days):
    X, y = pd.DataFrame({"day": days * 20}), alternating(40)
    for model in (make({"day": "categorical"}).fit(X, y), make().fit(X.astype("category"), y)):
        assert model.kinds_ == {"day": "categorical"}
        assert model.score(X, y) == 1
    assert tb.CategoricalNB().fit(X, y).categories_[0].tolist() == days


@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB])
@pytest.mark.parametrize("row", [0, 399])
def test_a_stray_cell_among_dates_is_named(make, row):
    parsed, y = timed_rows("s", None)
    text = parsed.astype(str)
    text.loc[row, "when"] = "unknown"
    with pytest.raises(ValueError, match=r"dates in column 'when'.*'unknown'.*ISO 8601"):
        make().fit(text, y)


@pytest.mark.parametrize("table", TABLES)
def test_some_dates_among_other_values_are_categories(table):
    days = np.arange("2024-01-01", "2024-04-01", dtype="M8[D]").astype(str).tolist()
    cells = [*days, *(f"batch{k}" for k in range(2000))]
    model = tb.MixedNB().fit(table({"a": cells}), alternating(len(cells)))
    assert model.kinds_ == {"a": "categorical"}
