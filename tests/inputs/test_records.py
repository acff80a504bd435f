"""Dicts as rows."""

import builtins
import collections
import copy
import datetime
import pickle
import types
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import tallybayes as tb
from tallybayes.inputs.records.spelling import Spelling
from tallybayes.kernels.reading.records import RecordReader, all_keys, gather
from tests.helpers.cases import assert_close, assert_same_model
from tests.helpers.production import ALL, MESSAGES, ONE_PASS, customers, labelled_case

TABLE = customers()
X, Y = TABLE.drop(columns="churned"), TABLE["churned"]
RECORD = {"age": 44.0, "plan": "b", "calls": 2, "is_new": True, "region": "north"}
METHODS = ("predict_proba", "predict_log_proba", "predict_joint_log_proba")


def without_gaps(table):
    return [{k: v for k, v in row.items() if pd.notna(v)} for row in table.to_dict("records")]


def lacking(key, **more):
    return {name: cell for name, cell in RECORD.items() if name != key} | more


def as_table(record):
    return pd.DataFrame({name: pd.Series([record.get(name)], dtype=object) for name in X})


@pytest.fixture(scope="module")
def model():
    return tb.MixedNB().fit(TABLE, "churned")


@pytest.fixture(params=["short way", "general way"])
def way(request, monkeypatch):
    if request.param == "general way":
        monkeypatch.setattr("tallybayes.model.model.Model.score_few", lambda *_: None)


@pytest.mark.parametrize("name", ALL)
def test_every_classifier_scores_records(name, way):
    model, table = labelled_case(name)
    model.fit(features := table.drop(columns="label"), table["label"])
    records = table.iloc[:, ::-1].to_dict("records")
    for method in METHODS:
        expected = getattr(model, method)(features)
        assert_close(getattr(model, method)(records), expected)
        assert_close(getattr(model, method)(records[3]), expected[3:4])
    assert_array_equal(model.predict(records), model.predict(features))
    assert model.score(records, "label") == model.score(features, table["label"])
    for row in (records[3], records[3:4]):
        assert_close(model.explain(row).weights, model.explain(features[3:4]).weights)


@pytest.mark.parametrize("name", ONE_PASS)
def test_every_classifier_learns_on_from_records(name):
    model, table = labelled_case(name)
    records = table.iloc[:, ::-1].to_dict("records")
    model.partial_fit(table[:4], "label").partial_fit(records[4:58], "label")
    model.partial_fit(records[58], "label").partial_fit(records[59], table["label"][59:])
    assert_same_model(model, labelled_case(name)[0].fit(table, "label"), table)


@pytest.mark.parametrize("wrap", [lambda model: model, tb.NaiveBayesCV], ids=["plain", "tuned"])
def test_a_mixed_model_fits_on_records(wrap):
    expected = wrap(tb.MixedNB()).fit(X, Y)
    for arguments in ((without_gaps(X), Y), (without_gaps(TABLE), "churned")):
        model = wrap(tb.MixedNB()).fit(*arguments)
        assert sorted(model.feature_names_in_) == sorted(X)
        assert_close(model.predict_proba(TABLE), expected.predict_proba(X), 1e-6)


def test_records_in_cross_validation():
    assert_close(*(cross_val_score(tb.MixedNB(), rows, Y, cv=2) for rows in (without_gaps(X), X)))


def test_times_free_text_and_ignored_keys():
    days = [datetime.date(2024, 1, 1 + k % 28) for k in range(len(X))]
    notes = [f"the customer said {label} in call {k}" for k, label in enumerate(Y)]
    table = X.assign(day=days, note=notes, tags=[[k] for k in range(len(X))])
    records = table.to_dict("records")
    model, expected = (tb.MixedNB({"tags": "ignore"}).fit(rows, Y) for rows in (records, table))
    assert model.kinds_ == expected.kinds_
    assert (model.kinds_["day"], model.kinds_["note"]) == ("histogram", "text")
    assert_close(model.predict_proba(records), expected.predict_proba(table))
    assert_close(model.predict_proba(records[0]), expected.predict_proba(table[:1]))


def test_absent_keys_are_missing_and_unknown_ones_ignored(model, way):
    records = [{"id": [k], 7: None, **row} for k, row in enumerate(without_gaps(TABLE))]
    assert_close(model.predict_proba(records), model.predict_proba(X))
    assert_close(model.predict_proba({}), np.exp([model.class_log_prior_]))
    found = model.explain(lacking("plan", id=3))
    assert found.features[found.skipped].tolist() == ["plan"]


CELLS = [
    None, np.nan, pd.NA, pd.NaT, np.inf, True, 0, 2, 1.0, 2.5, -1, 10**400, Decimal("1"), "b", "zz",
    "", b"b", np.str_("b"), np.float32(1), np.int64(1), np.bool_(True), np.timedelta64(1, "s"), 1j,
    [1], datetime.date(2024, 1, 1),
]  # fmt: skip


@pytest.mark.parametrize("calls", ["histogram", "categorical", "multinomial", "gaussian"])
def test_any_cell_is_scored_or_refused_as_in_a_table(calls):
    model = tb.MixedNB({"calls": calls}).fit(X, Y)
    keys = ("calls", "plan", "is_new") if calls == "histogram" else ("calls",)
    for record in (RECORD | {key: cell} for key in keys for cell in CELLS):
        try:
            expected = model.predict_proba(as_table(record))
        except (TypeError, ValueError) as error:
            with pytest.raises(type(error)) as found:
                model.predict_proba(record)
            assert str(found.value) == str(error)
        else:
            assert_close(model.predict_proba(record), expected)


def test_any_mapping_in_any_sequence(model, way):
    record = lacking("age")
    expected, growing = model.predict_proba(as_table(record)), collections.defaultdict(int, record)
    for mapping in (growing, types.MappingProxyType(record), collections.ChainMap(record)):
        objects = np.fromiter([mapping], object)
        for rows in (mapping, [mapping], (mapping,), objects, pd.Series(objects), iter([mapping])):
            assert_close(model.predict_proba(rows), expected)
    assert growing == record


def test_a_dok_matrix_is_no_record():
    model = tb.MultinomialNB().fit(np.eye(2), [0, 1])
    assert model.predict(scipy.sparse.dok_array(np.eye(2))).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("age", "AGE"),
        ("age", "age "),
        ("age", b"age"),
        ("is_new", "isNew"),
        ("is_new", "Is New"),
        ("is_new", "is-new"),
    ],
)
def test_a_near_spelling_is_refused(model, way, name, key):
    wrong = lacking(name) | {key: RECORD[name]}
    words = f"unknown key {key!r} and lacks {name!r}"
    for call in (model.predict, model.explain, lambda row: model.partial_fit(row, ["no"])):
        with pytest.raises(ValueError, match=words):
            call(wrong)
    with pytest.raises(ValueError, match=f"Record 2 has the {words}"):
        model.predict([RECORD, lacking(name), wrong])
    assert model.class_count_.sum() == len(Y)
    assert_close(model.predict_proba(wrong | {name: None}), model.predict_proba(lacking(name)))


def test_known_keys_are_no_mistakes(way):
    table = pd.DataFrame({"pclass": [1, 3], "class": [0, 1], "fare": [9, 1], "fares": [1, 2]})
    model = tb.MixedNB({"fares": "ignore"}).fit(table, "class")
    assert model.predict({"class": 0, "fare": 1}).tolist() == [1]
    assert model.predict({"pclass": 3, "fares": 1}).tolist() == [1]
    assert model.predict({"pclass": 3, "fare": 1, "faress": 1}).tolist() == [1]


def test_a_key_is_judged_once(monkeypatch):
    model, record = tb.MixedNB().fit(X, Y), lacking("age", request=1)
    expected = model.predict(record)
    monkeypatch.setattr("tallybayes.inputs.records.spelling.folded", None)
    assert model.partial_fit(record, expected).predict(record) == expected


def test_ever_new_keys_take_bounded_memory(monkeypatch):
    monkeypatch.setattr("tallybayes.inputs.records.spelling.MAX_KEYS", 10)
    spelling = Spelling(("age",), ())
    assert not any(spelling[f"id {k}"] for k in range(35))
    assert len(spelling) <= 10


def test_plain_records_take_the_short_way(model, monkeypatch):
    records = [RECORD, lacking("age", id=1), RECORD | {"plan": "new", "calls": np.int64(1)}] * 10
    expected = model.predict_proba(pd.DataFrame(records))
    monkeypatch.setattr("tallybayes.model.model.Model.score", None)
    assert_close(model.predict_proba(records), expected)


def test_warnings(model, way):
    with pytest.warns(UserWarning, match="No value in column 'plan'"):
        model.predict([RECORD | {"plan": "B"}] * 20 + [lacking("plan")])
    with pytest.warns(UserWarning, match="No key of the records"):
        model.predict({"customer": RECORD})


def test_what_is_no_record(model, way):
    with pytest.raises(TypeError, match="row 1 is the list"):
        model.predict([RECORD, [1, 2]])
    for columns in (X.to_dict("list"), X.to_dict(), dict(X)):
        with pytest.raises(TypeError, match="dict of columns"):
            model.predict(columns)
    with pytest.raises(ValueError, match="fitted without feature names"):
        tb.GaussianNB().fit(np.eye(2), [0, 1]).predict({"a": 1, "b": 0})


def test_records_that_cannot_be_fitted():
    with pytest.raises(TypeError, match="GaussianNB takes records only once"):
        tb.GaussianNB().fit([{"a": 1}, {"a": 2}], [0, 1])
    with pytest.raises(ValueError, match="0 feature"):
        tb.MixedNB().fit([{"y": 0}, {"y": 1}], "y")
    with pytest.raises(ValueError, match="missing label"):
        tb.MixedNB().fit([{"a": 1, "y": 0}, {"a": 1}], "y")
    with pytest.raises(ValueError, match="DictVectorizer"):
        tb.MixedNB().fit([{f"word {k}": 1} for k in range(5000)], np.arange(5000) % 2)


def test_texts_as_records():
    model, records = tb.TextNB().fit(MESSAGES, "kind"), without_gaps(MESSAGES)
    assert_close(
        model.predict_proba([{"id": 1, **r} for r in records]), model.predict_proba(MESSAGES)
    )
    assert str(model.explain(records[0])) == str(model.explain("win cash now"))
    assert model.partial_fit(records[0], "kind").class_count_.sum() == 7
    with pytest.raises(ValueError, match="'Body' and lacks 'body'"):
        model.predict({"Body": "cash"})


@given(
    st.lists(
        st.fixed_dictionaries(
            {"n": st.none() | st.floats() | st.integers(-9, 9) | st.booleans()},
            optional={
                "t": st.none() | st.sampled_from("uvw"),
                "k": st.integers(0, 3),
                0: st.none(),
            },
        ),
        min_size=1,
    )
)
def test_kernels_against_plain_python(records):
    names, codes = ("t", "n", "k"), [{"u": 0, "v": 1}, None, {2: 0, 1: 1}]
    cells = [[record.get(name) for name in names] for record in records]
    rows = [
        [c if c is None or by is None else by.get(c, -5) for c, by in zip(row, codes, strict=True)]
        for row in cells
    ]
    assert_array_equal(RecordReader(names, codes, -5).read(records), np.array(rows, float))
    assert gather(records, names).tolist() == cells
    keys = [key for record in records for key in record]
    assert all_keys(records) == (list(dict.fromkeys(keys)), len(keys))


def test_the_reader_checks_what_it_is_given():
    with pytest.raises(ValueError, match="differ in shape"):
        RecordReader(["a"], [], 0)
    with pytest.raises(TypeError, match="None or a dict"):
        RecordReader(["a"], [[1]], 0)


@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB, tb.GaussianNB])
@pytest.mark.parametrize(
    ("name", "key"), [("price_2023", "price_2024"), ("x1", "x11"), ("min", "mix"), (1, -1)]
)
def test_a_key_that_only_resembles_a_name_is_extra(make, name, key, way):
    model = make().fit(X[["age", "calls"]].rename(columns={"age": name}), Y)
    assert_close(model.predict_proba({"calls": 2, key: 7}), model.predict_proba({"calls": 2}))


@pytest.mark.parametrize(("name", "key"), [(2023, "2023"), (None, np.nan)])
def test_a_name_in_another_type_is_refused(name, key):
    model = tb.MixedNB().fit(X[["age", "calls"]].rename(columns={"age": name}), Y)
    with pytest.raises(ValueError, match=f"key {key!r} and lacks {name}"):
        model.predict({key: 30, "calls": 1})


MAPPINGS = [types.MappingProxyType, collections.ChainMap, collections.UserDict]
if hasattr(builtins, "frozendict"):
    MAPPINGS.append(builtins.frozendict)


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("make", [tb.MixedNB, tb.AutoNB])
def test_any_mapping_does_for_a_dict(make, mapping, tmp_path):
    params = {
        "kinds": {"calls": "categorical"},
        "class_prior": {"no": 0.5, "soon": 0.3, "yes": 0.2},
    }
    records = without_gaps(X)
    expected = make(**params).fit(records, Y)
    model = make(**{name: mapping(value) for name, value in params.items()})
    model.fit(list(map(mapping, records)), Y).save(tmp_path / "model")
    for fitted in (model, tb.load(tmp_path / "model")):
        assert_close(fitted.predict_proba(mapping(RECORD)), expected.predict_proba(RECORD))
        assert str(fitted.explain(mapping(RECORD))) == str(expected.explain(RECORD))
    with pytest.raises(TypeError, match="dict of columns"):
        model.predict(mapping({name: mapping(cells) for name, cells in X.to_dict().items()}))


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_any_mapping_is_a_row_of_a_model_without_names(mapping):
    model = tb.MultinomialNB().fit(np.eye(2), [0, 1])
    with pytest.warns(UserWarning, match="fitted without feature names") as caught:
        explanation = model.explain(mapping({"a": 1, "b": 0}))
    assert caught[0].filename == __file__
    assert_close(explanation.weights, model.explain([1, 0]).weights)


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_a_model_with_any_mapping_as_a_parameter_is_copied_merged_and_tuned(mapping):
    kinds = {"calls": "categorical"}
    model, plain = tb.MixedNB(mapping(kinds)).fit(X, Y), tb.MixedNB(kinds).fit(X, Y)
    for step in (
        copy.copy,
        lambda own: pickle.loads(pickle.dumps(own)),
        lambda own: clone(own).fit(X, Y),
        lambda own: tb.merge([own, own]),
        lambda own: tb.NaiveBayesCV(own, [1]).fit(X, Y),
    ):
        assert_close(step(model).predict_proba(X), step(plain).predict_proba(X))
    assert type(model.kinds) is mapping
