"""AutoNB's terms for all numbers jointly, as users meet them."""

import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import tallybayes as tb
from tallybayes.kernels.scoring.scorer import JOINT
from tallybayes.parts.joint.part import JointPart
from tests.helpers.contract import loaded, packed, saved, unpacked
from tests.helpers.joint_cases import joint_part, shapes, spans

X, Y = shapes(1500)
NEW, NEW_Y = shapes(600, 1)


@pytest.fixture(scope="module")
def fitted():
    model = tb.AutoNB().fit(X, Y)
    assert joint_part(model).directions.n_regions > 1
    return model


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def joint_odds(model, rows):
    tally, scores = model._fitted_tally(), np.empty((len(rows), 2))
    tally.model(1).terms[-1].write_scores(tally.schema.read(rows), JOINT, scores, {})
    return np.diff(scores)


def assert_same(one, other, tolerance=0.0):
    assert_allclose(one.predict_log_proba(NEW), other.predict_log_proba(NEW), 0, tolerance)


@pytest.mark.parametrize("n_rows", [300, 5000])
@pytest.mark.parametrize("difference", [1e-2, 1e-5])
def test_end_after_start(n_rows, difference):
    model = tb.AutoNB().fit(*spans(n_rows, difference))
    assert model.score(*spans(2000, difference, 1)) >= 0.9


def test_end_after_start_as_dates_and_not_in_an_additive_model():
    (rows, y), (new, new_y) = spans(2000), spans(2000, seed=1)
    rows, new = (
        pd.Timestamp("2020-01-01") + own.apply(pd.to_timedelta, unit="D") for own in (rows, new)
    )
    assert loaded(saved(tb.AutoNB().fit(rows, y))).score(new, new_y) >= 0.9
    additive = tb.AutoNB(max_parents=0).fit(rows, y)
    assert joint_part(additive) is None
    assert additive.score(new, new_y) < 0.6


@pytest.mark.parametrize("column", ["start", "end"])
@pytest.mark.parametrize("cell", [np.nan, 1e9, -1e300])
def test_a_gap_or_an_outlier_adds_no_evidence(column, cell):
    model, new = tb.AutoNB().fit(*spans(3000)), spans(200, seed=1)[0]
    assert np.median(np.abs(joint_odds(model, new))) > 2
    assert_allclose(joint_odds(model, new.assign(**{column: cell})), 0, atol=0.15)
    assert not joint_odds(model, new.assign(start=cell, end=cell)).any()


def test_a_gap_leaves_the_evidence_of_other_columns(rng):
    (rows, y), (new, new_y) = spans(3000), spans(1000, seed=1)
    model = tb.AutoNB().fit(rows.assign(noise=rng.normal(size=3000)), y)
    assert model.score(new.assign(noise=np.nan), new_y) >= 0.9


def test_a_gap_hides_a_column_whose_spread_differs(rng):
    y = rng.integers(2, size=4000)
    values = rng.normal(size=(4000, 3)) * np.where(y[:, None], [5, 1, 1], 1)
    values[:, 2] = values[:, 1] + (2 * y - 1 + values[:, 2]) / 100
    model = tb.AutoNB().fit(values, y)
    assert model._fitted_tally().weighting.weights[-1][1] > 0
    assert_allclose(model.predict_proba([[np.nan, 0, 0]]), 0.5, atol=0.2)


MESSES = {
    "gaps": lambda rows, rng: rows.mask(rng.random(rows.shape) < 0.03),
    "outliers": lambda rows, rng: rows.mask(rng.random(rows.shape) < 0.002, 1e300),
    "a constant": lambda rows, rng: rows.assign(constant=7.0),
    "a copy": lambda rows, rng: rows.assign(copy=rows["start"], twice=2 * rows["end"]),
    "empty": lambda rows, rng: rows.assign(few=np.where(rng.random(len(rows)) < 0.9, np.nan, 1)),
    "a class of one row": lambda rows, rng: rows,
    "huge and tiny": lambda rows, rng: rows.assign(
        huge=rows.index * 1e300, tiny=rows.index * 1e-320
    ),
}


@pytest.mark.parametrize("mess", MESSES)
def test_messy_columns_do_not_hide_a_difference(rng, mess):
    (rows, y), (new, new_y) = spans(2000), spans(1000, seed=1)
    y = np.append(2, y[1:]) if mess == "a class of one row" else y
    model = tb.AutoNB().fit(MESSES[mess](rows, rng), y)
    assert loaded(saved(model)).score(MESSES[mess](new, rng), new_y) >= 0.9


def test_more_columns_than_rows(rng):
    y = np.arange(460) % 2
    factors = rng.normal(size=(460, 3)) + np.outer(y, [2, 0, 0])
    values = factors @ rng.normal(size=(3, 300)) + rng.normal(size=(460, 300))
    model = tb.AutoNB().fit(values[:80], y[:80])
    assert log_loss(y[80:], model.predict_proba(values[80:])) < 0.5


def test_a_part_that_earns_no_weight_is_dropped(rng):
    """Noise earns a little now and then, by luck."""
    n_terms = []
    for town, luck in rng.random((6, 2, 6000)) < 0.5:
        rows = pd.DataFrame(rng.normal(size=(6000, 3))).assign(town=pd.Categorical(town))
        n_terms.append(len(tb.AutoNB().fit(rows, town & luck)._fitted_tally().model(1).terms))
    assert n_terms.count(1) >= 4


def test_mostly_empty_columns_are_not_even_counted(monkeypatch, rng):
    monkeypatch.delattr(JointPart, "count")
    values = scipy.sparse.random_array((300, 200), density=0.02, rng=rng)
    assert joint_part(tb.AutoNB().fit(values, np.arange(300) % 2)) is None


def test_update_forget_and_decay(model, fitted):
    sums = joint_part(model).sums
    model.update(NEW[:300], NEW_Y[:300]).update(NEW[300:], NEW_Y[300:])
    assert joint_part(model).sums[..., 0, 0].sum() > sums[..., 0, 0].sum() + 400
    assert_array_equal(joint_part(model.forget(NEW[::-1], NEW_Y[::-1])).sums, sums)
    assert_same(model.decay(0.1).decay(1e-30), fitted, 1e-5)


def test_a_new_class_comes_and_goes(model, fitted):
    more = NEW.assign(b=NEW["a"] - 0.3)
    model.update(more[:400], np.full(400, -1))
    assert (model.predict(more[400:].dropna()) == -1).mean() > 0.8
    assert_same(model.forget(more[:400], np.full(400, -1)), fitted, 1e-5)


def test_rows_that_were_never_learned_leave_no_negative_variance(model):
    tally, part = model._fitted_tally(), joint_part(model)
    # Without the network, which would refuse them first.
    model._become(
        tally.replace(parts=(part,), weighting=tally.weighting._replace(weights=([1, 1],)))
    )
    with pytest.raises(ValueError, match="cannot be forgotten"):
        model.forget(NEW.assign(b=NEW["a"] + 3)[:20], NEW_Y[:20])


def test_heavy_rows_leave_light_ones_sound(model, rng):
    weights = 1e7 * rng.random(len(NEW))
    expected = joint_part(model).sums
    model = loaded(
        saved(model.update(NEW, NEW_Y, weights).forget(NEW[::-1], NEW_Y[::-1], weights[::-1]))
    )
    assert_allclose(joint_part(model).sums, expected, atol=1e-3)


def test_leave_one_out_is_forgetting(model):
    found = tb.loo_predict_proba(tb.AutoNB(), X, Y)
    for row in (0, 1, 2, X["a"].isna().argmax()):
        own = X[row : row + 1]
        expected = copy.copy(model).forget(own, Y[[row]]).predict_proba(own)
        assert_allclose(found[[row]], expected, atol=2e-3)


def test_learning_a_row_again_never_lowers_its_class(model):
    for row in range(25):
        own, label = X[row : row + 1], Y[[row]]
        again = copy.copy(model).update(own, label)
        assert again.predict_proba(own)[0, label] >= model.predict_proba(own)[0, label]


def test_groups_and_calibrate():
    (rows, y), (new, new_y) = spans(2000), spans(2000, seed=1)
    model = tb.AutoNB().fit(rows, y, groups=np.arange(2000) // 10)
    assert model.score(new, new_y) >= 0.9
    assert_allclose(model.calibrate(new, new_y[::-1]).predict_proba(new), 0.5, atol=0.15)


def test_neither_threads_nor_the_form_change_a_digit(monkeypatch, rng):
    monkeypatch.setattr(JointPart, "trimmed", lambda part, weights: (part, weights))
    y = rng.integers(2, size=1500)
    values = (rng.normal(size=(1500, 3)) * (1 + y[:, None])) @ rng.normal(size=(3, 70))
    values, weights = (values + rng.normal(size=(1500, 70))).round(), rng.random(1500)
    first = joint_part(tb.AutoNB(n_threads=1).fit(values, y, weights))
    with threadpool_limits(4):
        other = joint_part(tb.AutoNB(n_threads=3).fit(scipy.sparse.csr_array(values), y, weights))
    assert_array_equal(first.directions.axes, other.directions.axes)
    assert_array_equal(first.sums, other.sums)


def test_records_take_the_short_way(model):
    rows = NEW[:20]
    records = rows.to_dict("records")
    assert model._fitted_tally().model(1).score_few(records, 0) is not None
    assert_array_equal(model.predict_proba(records), model.predict_proba(rows))
    with pytest.raises(ValueError, match=r"infinity.*'b'"):
        model.predict(records[0] | {"b": np.inf})
    with pytest.raises(ValueError, match="'B'"):
        model.predict({key.upper() if key == "b" else key: x for key, x in records[0].items()})


def test_dask(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("tallybayes.dask.weighted.SAMPLE_ROWS", 2000)
    rows, y = spans(9000)
    model = tb.dask.fit(tb.AutoNB(), dd.from_pandas(rows.assign(y=y), 3), "y")
    assert_array_equal(joint_part(model).sums[..., 0, 0].sum(axis=1), np.bincount(y))
    assert model.score(*spans(1000, seed=1)) >= 0.9


def test_a_file_opens_whole_or_is_refused(model):
    assert_same(loaded(saved(model)), model)
    header, arrays = unpacked(saved(model))
    assert_same(loaded(packed(header, arrays)), model)
    for name in ("columns", "lows", "highs", "centres", "axes", "gap_blurs", "prototypes", "sums"):
        whole = arrays[f"1.{name}"]
        faults = [whole[None], whole[:0], whole[..., 1:]]
        for value in (-1, 10**6) if name == "columns" else (np.nan, np.inf, -1e300):
            faults.append(whole.copy())
            faults[-1].flat[-1] = value
        if name == "sums":
            faults.append(whole * (1 - np.diag([0, 1, 0, 0, 0])))
        for fault in faults:
            with pytest.raises(ValueError, match="The file is inconsistent"):
                loaded(packed(header, arrays | {f"1.{name}": fault}))


@pytest.mark.slow
@pytest.mark.parametrize(("n_columns", "n_classes"), [(5000, 2), (40, 1000)])
def test_the_budget(monkeypatch, rng, n_columns, n_classes):
    monkeypatch.setattr(JointPart, "trimmed", lambda part, weights: (part, weights))
    y = np.arange(3000) % n_classes
    factors = rng.normal(size=(3000, 8)) + 3 * rng.normal(size=(n_classes, 8))[y]
    values = factors @ rng.normal(size=(8, n_columns)) + rng.normal(size=(3000, n_columns))
    model = tb.AutoNB().fit(values[300:], y[300:])
    assert joint_part(model).directions.axes.size <= 2**16
    assert joint_part(model).sums[..., 1:, 1:].size <= 2**18
    assert model.score(values[:300], y[:300]) > 0.5
