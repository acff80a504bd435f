"""What all weighted classifiers share: `groups`, `calibrate`, and new classes in `update`."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.special
import sklearn
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

import tallybayes as tb
from tests.helpers import text_twin
from tests.helpers.cases import assert_close

# New groups have new names.
pytestmark = pytest.mark.filterwarnings("ignore:No value in column 'name'")
MODELS = {
    "AutoNB": tb.AutoNB,
    "ScorecardNB": tb.ScorecardNB,
    "TextNB": tb.TextNB,
    "NaiveBayesCV": lambda **prior: tb.NaiveBayesCV(tb.MixedNB(**prior), [0.1, 1]),
}
FIRST_DAY = datetime.date(2024, 1, 1)


@pytest.fixture(params=MODELS)
def make(request):
    return MODELS[request.param]


def rows_for(make, n_groups=60, n_each=5, seed=0, share=0.5, noise=0.25):
    """A group's rows have one label and one name, and each has a hint of the label."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.arange(n_groups).repeat(n_each))
    y = (rng.random(n_groups) < share)[groups]
    hints = np.where(y ^ (rng.random(len(y)) < noise), "late", "paid")
    names = [f"n{seed}x{group}" for group in groups]
    if make is tb.TextNB:
        X = pd.DataFrame({"text": [f"{a} {b}" for a, b in zip(hints, names, strict=True)]})
    else:
        X = pd.DataFrame({"hint": hints, "name": pd.Categorical(names)})
    return X, y.astype(int), groups


def days(groups):
    return [FIRST_DAY + datetime.timedelta(int(group)) for group in groups]


def texts(groups):
    return [f"customer {99 - group}" for group in groups]


GROUP_FORMS = {
    "list": np.ndarray.tolist,
    "floats": lambda groups: groups / 2,
    "texts": texts,
    "array of texts": lambda groups: np.array(texts(groups)),
    "dates": days,
    "datetime64": lambda groups: np.array(days(groups), "datetime64[D]"),
    "pandas": lambda groups: pd.Series(groups, index=groups[::-1]),
    "pandas category": lambda groups: pd.Series(texts(groups), dtype="category"),
    "pandas categorical": lambda groups: pd.Categorical(texts(groups)),
    "pandas index": lambda groups: pd.to_datetime(days(groups), utc=True),
    "pandas periods": lambda groups: pd.Series(pd.to_datetime(days(groups))).dt.to_period("D"),
    "polars": lambda groups: pl.Series(texts(groups)),
    "polars dates": lambda groups: pl.Series(days(groups)),
    "arrow": lambda groups: pa.array(texts(groups)),
    "arrow chunks": lambda groups: pa.chunked_array([days(groups[:7]), days(groups[7:])]),
}
GAPS = {
    "None": lambda groups: [*groups, None],
    "NaN": lambda groups: np.append(groups, np.nan),
    "NaN among texts": lambda groups: [*texts(groups), np.nan],
    "NaT": lambda groups: np.array([*days(groups), None], "datetime64[D]"),
    "NaT among dates": lambda groups: [*days(groups), pd.NaT],
    "masked": lambda groups: np.ma.masked_less(np.append(groups, -1), 0),
    "pandas NA": lambda groups: pd.Series([*groups, None], dtype="Int64"),
    "pandas category": lambda groups: pd.Series([*texts(groups), None], dtype="category"),
    "pandas NaT": lambda groups: pd.Series(pd.to_datetime([*days(groups), None])),
    "polars null": lambda groups: pl.Series([*texts(groups), None]),
    "polars NaN": lambda groups: pl.Series(np.append(groups, np.nan)),
    "arrow null": lambda groups: pa.array([*days(groups), None]),
    "arrow NaN": lambda groups: pa.array(np.append(groups, np.nan)),
}
TABLE_FORMS = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "records": lambda table: table.to_dict("records"),
}


@pytest.fixture(params=TABLE_FORMS)
def convert(request, make):
    if make is tb.TextNB and request.param == "records":
        pytest.skip("TextNB is fitted on texts or a table.")
    return TABLE_FORMS[request.param]


def test_weights_are_learned_as_for_new_groups(make):
    X, y, groups = rows_for(make, 100, 40)
    new, truth, _ = rows_for(make, 2000, 1, seed=1)
    # The hint alone allows 0.562.
    assert log_loss(truth, make().fit(X, y, groups=groups).predict_proba(new)) < 0.61


@pytest.mark.parametrize("form", GROUP_FORMS)
def test_groups_in_any_form(make, form):
    X, y, groups = rows_for(make)
    expected = make().fit(X, y, groups=groups).predict_proba(X)
    assert_close(make().fit(X, y, groups=GROUP_FORMS[form](groups)).predict_proba(X), expected)


def test_a_column_of_groups_is_no_feature(make, convert):
    X, y, groups = rows_for(make)
    X = X.astype(str)
    table, expected = convert(X.assign(who=texts(groups), y=y)), make().fit(X, y, groups=groups)
    model = make().fit(table, "y", groups="who")
    assert model.n_features_in_ == X.shape[1]
    for copy in (model, pickle.loads(pickle.dumps(model))):
        for rows in (table, convert(X)):
            assert_close(copy.predict_proba(rows), expected.predict_proba(X))
    model.calibrate(table, "y").forget(table[:1], "y")
    assert_close(
        model.predict_proba(X), expected.calibrate(X, y).forget(X[:1], y[:1]).predict_proba(X)
    )


@pytest.mark.parametrize("gap", GAPS)
def test_a_missing_group_is_refused(make, gap):
    X, y, groups = rows_for(make)
    with pytest.raises(ValueError, match="groups is missing in row 299"):
        make().fit(X, y, groups=GAPS[gap](groups[:-1]))


def test_a_column_of_groups_must_be_there_and_whole(make, convert):
    X, y, groups = rows_for(make)
    table = convert(X.assign(who=[*texts(groups[:-1]), None]))
    with pytest.raises(ValueError, match="groups is missing in row 299"):
        make().fit(table, y, groups="who")
    with pytest.raises(ValueError, match="Did you mean 'who'"):
        make().fit(table, y, groups="Who")


def test_other_refusals_of_groups_change_nothing(make):
    X, y, groups = rows_for(make)
    model = make().fit(X, y)
    before = model.predict_proba(X)
    for options, message in (
        ({"groups": np.zeros(len(y))}, "at least two groups"),
        ({"groups": groups, "sample_weight": groups == 0}, "at least two groups"),
        ({"groups": groups[1:]}, "groups"),
        ({"groups": np.column_stack([groups, groups])}, "one value a row"),
        ({"groups": 3}, "groups"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, **options)
    assert_close(model.predict_proba(X), before, 0)


@pytest.mark.parametrize("groups", ["each row", "each class", "two"])
def test_odd_groups_leave_a_model_that_knows_its_rows(make, groups):
    X, y, own = rows_for(make, noise=0.05)
    given = {"each row": np.arange(len(y)), "each class": y, "two": own % 2}[groups]
    assert make().fit(X, y, groups=given).score(X, y) > 0.9


def test_groups_are_routed(make):
    X, y, groups = rows_for(make)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(make().set_fit_request(groups=True))
        whole = pipeline.fit(X, y, groups=groups).predict_proba(X)
        options = {"return_estimator": True, "return_indices": True, "error_score": "raise"}
        found = cross_validate(
            pipeline, X, y, cv=GroupKFold(3), params={"groups": groups}, **options
        )
    assert_close(whole, make().fit(X, y, groups=groups).predict_proba(X))
    assert abs(whole - make().fit(X, y).predict_proba(X)).max() > 1e-4
    for fitted, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        expected = make().fit(X.iloc[rows], y[rows], groups=groups[rows])
        assert_close(fitted.predict_proba(X), expected.predict_proba(X))


def test_calibrate_follows_later_rows_and_changes_no_count(make):
    model = make().fit(*rows_for(make, 1000, 1, noise=0.05)[:2])
    later, new = (rows_for(make, 3000, 1, seed, share=0.2, noise=0.3)[:2] for seed in (1, 2))
    before, arrays = log_loss(new[1], model.predict_proba(new[0])), model._snapshot()[1]
    assert model.calibrate(*later) is model
    proba = model.predict_proba(new[0])
    assert log_loss(new[1], proba) < 0.47 < before
    assert proba[:, 1].mean() == pytest.approx(0.2, abs=0.02)
    for name, array in model._snapshot()[1].items():
        if not name.endswith(("weights", "offsets")):
            np.testing.assert_array_equal(array, arrays[name])


@pytest.mark.parametrize("n_rows", [1, 2, 5])
def test_calibrate_stays_near_with_few_rows(make, n_rows):
    X, y, _ = rows_for(make, 1000, 1)
    for seed in range(1, 6):
        model, (new, truth, _) = make().fit(X, y), rows_for(make, 100, 1, seed)
        before = model.predict_proba(new)
        model.calibrate(new[:n_rows], truth[:n_rows])
        assert abs(model.predict_proba(new) - before).max() < 0.2


def test_an_explicit_prior_survives_calibrate(make):
    model = make(class_prior=[0.9, 0.1]).fit(*rows_for(make, 2000, 1)[:2])
    X, y, _ = rows_for(make, 4000, 1, seed=1, share=0.6)
    proba = model.calibrate(X, y).predict_proba(X)[:, 1]
    expected = scipy.special.expit(np.log(1 / 9) + np.log(3) * np.array([-1, 1]))
    assert np.quantile(proba, [0.2, 0.8]) == pytest.approx(expected, abs=0.03)


def test_a_failed_calibrate_changes_nothing(make):
    X, y, _ = rows_for(make)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        make().calibrate(X, y)
    model = make().fit(X, y)
    before = model.predict_proba(X)
    for rows, message in (
        ((X, y + 1), "classes of this model"),
        ((X, y[1:]), "y"),
        ((X, y, 0 * y), "non-zero"),
        ((X, y, -y), "(?i)negative"),
    ):
        with pytest.raises(ValueError, match=message):
            model.calibrate(*rows)
    assert_close(model.predict_proba(X), before, 0)


@pytest.mark.parametrize("make", [make for make in MODELS.values() if make is not tb.ScorecardNB])
def test_a_new_class_has_an_offset_of_0(make):
    X, y, _ = rows_for(make, share=0.3)
    model = make().fit(X, 2 * y)
    offsets = model._snapshot()[1]["offsets"]
    new = X[:100].astype(str).map(lambda _: "refund")
    (model.partial_fit if make is tb.TextNB else model.update)(new, np.ones(100, int))
    assert model._snapshot()[1]["offsets"].tolist() == [offsets[0], 0, offsets[1]]
    assert model.predict(new[:1]).tolist() == [1]


def test_texts_that_tell_nothing_give_the_shares(rng):
    texts = [" ".join(map(str, row)) for row in rng.integers(500, size=(1000, 8))]
    model = tb.TextNB().fit(texts * 2, np.repeat([0, 1], 1000))
    np.testing.assert_allclose(model.predict_proba(texts[:20]), 0.5, atol=0.01)


@pytest.mark.parametrize("classifier", [tb.AutoNB, tb.TextNB])
def test_a_group_may_dwarf_all_others(rng, classifier):
    y, groups = rng.integers(2, size=400), np.arange(400) // 20
    X = [f"word{k} thing{k}" for k in y] if classifier is tb.TextNB else y[:, None] + 0.5
    model = classifier().fit(X, y, np.where(groups == 0, 1e14, 0.3), groups)
    assert model.score(X, y) == 1


@pytest.mark.parametrize("classifier", [tb.AutoNB, tb.TextNB, tb.MultiLabelTextNB])
def test_copies_beyond_the_pool_vouch_for_nothing(monkeypatch, rng, classifier):
    monkeypatch.setattr("tallybayes.fitting.pool.MOST_ROWS", 4096)
    texts, labels = text_twin.messages(rng, 4000)
    y = np.unique(labels, return_inverse=True)[1]
    X = rng.normal(size=(4000, 8)) + np.eye(8)[y] if classifier is tb.AutoNB else np.array(texts)
    given = np.eye(3, dtype=int)[y] if classifier is tb.MultiLabelTextNB else y
    once, ten = (
        -np.log(
            classifier().fit(X[rows], given[rows]).predict_proba(X[2000:])[range(2000), y[2000:]]
        ).mean()
        for rows in (np.arange(2000), rng.permutation(20_000) % 2000)
    )
    assert ten < 1.1 * once
