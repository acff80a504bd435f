"""TextNB's weights: on texts that repeat or belong together, and renewed by `calibrate`."""

import copy
import string
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import tallybayes as tb
from tallybayes.kernels.text.token_scores import ALPHAS
from tallybayes.model.weighting import Weighting
from tests.helpers import text_twin as twin

SEEDS = range(3)


def names(rng, n):
    letters = list(string.ascii_lowercase)
    return ["".join(rng.choice(letters, rng.integers(4, 10))) for _ in range(n)]


WORDS = names(np.random.default_rng(0), 1200)


def articles(rng, n_rows, n_classes=3, lean=0.3):
    """Words by Zipf's law, of which some lean to the text's class."""
    y, shares = rng.permutation(n_rows) % n_classes, 1 / np.arange(10, 10 + len(WORDS))
    picks = rng.choice(len(WORDS), (n_rows, 14), p=shares / shares.sum())
    leaning = picks - picks % n_classes + y[:, None]
    picks = np.where(rng.random(picks.shape) < lean, leaning, picks)
    return [" ".join(WORDS[k] for k in row) for row in picks], y


def ledger(rng, n_rows, n_payees=400, n_classes=20):
    payees, classes = names(rng, n_payees), rng.integers(n_classes, size=n_payees)
    shares = 1 / np.arange(1, n_payees + 1)
    drawn = rng.choice(n_payees, n_rows, p=shares / shares.sum())
    return [f"CARD PAYMENT TO {payees[k].upper()} LONDON GB" for k in drawn], classes[drawn]


def customers(rng, n_customers, n_each):
    """Each signs with a name that tells nothing about anybody else."""
    texts, y = [], np.arange(n_customers) % 2
    for name, label in zip(names(rng, n_customers), y, strict=True):
        own, classes = articles(rng, 2 * n_each, 2, 0.15)
        texts += [f"{own[k]} {name}" for k in np.flatnonzero(classes == label)]
    return texts, y.repeat(n_each), np.arange(n_customers).repeat(n_each)


def loss_of(model, texts, y):
    return log_loss(y, model.predict_proba(texts), labels=model.classes_)


def weighting_of(model):
    return model._fitted_tally().weighting


def with_weighting(model, weighting):
    return model._become(model._fitted_tally().replace(weighting=weighting))


NEW, NEW_Y = articles(np.random.default_rng(99), 1500)


# Texts that repeat are learned


@pytest.mark.parametrize(("n_shops", "n_classes"), [(100, 5), (30, 3), (700, 7)])
@pytest.mark.parametrize("times", [1, 5])
def test_a_ledgers_own_lines(n_shops, n_classes, times):
    texts, y = [f"card payment to shop{k}" for k in range(n_shops)], np.arange(n_shops) % n_classes
    assert tb.TextNB().fit(texts * times, np.tile(y, times)).score(texts, y) == 1
    assert tb.TextNB().fit(np.repeat(texts, times), y.repeat(times)).score(texts, y) == 1


@pytest.mark.parametrize("seed", range(20))
def test_payees_that_recur(seed):
    texts, y = ledger(np.random.default_rng(seed), 6000)
    assert tb.TextNB().fit(texts[:3000], y[:3000]).score(texts[3000:], y[3000:]) >= 0.96


@pytest.mark.parametrize("n_rows", [2, 40, 300])
def test_one_example_a_class(n_rows, rng):
    texts, y = articles(rng, n_rows)[0], np.arange(n_rows)
    assert tb.TextNB().fit(texts, y).score(texts, y) == 1


def test_a_few_memos_in_a_frame():
    pd = pytest.importorskip("pandas")
    memos = ["rent for march", "water bill", "coffee shop", "corner bakery", "salary", "refund due"]
    frame, y = pd.DataFrame({"memo": memos * 50}), [0, 0, 1, 1, 2, 2] * 50
    assert tb.AutoNB(kinds={"memo": "text"}).fit(frame, y).score(frame, y) == 1


def test_a_column_that_tells_nothing_is_mostly_dropped(rng):
    pd = pytest.importorskip("pandas")
    n_kept = 0
    for _ in range(10):
        frame = pd.DataFrame({"x": rng.normal(size=800), "note": articles(rng, 800)[0]})
        model = tb.AutoNB(kinds={"note": "text"}).fit(frame, frame["x"] > rng.normal(size=800))
        n_kept += len(model._fitted_tally().parts) - 1
    assert n_kept <= 4


def test_a_column_of_text_must_earn_its_weight(rng):
    pd = pytest.importorskip("pandas")
    texts, y = articles(rng, 1500)
    frame = pd.DataFrame({"x": y + rng.normal(size=1500), "note": texts})
    useful = tb.AutoNB(kinds={"note": "text"}).fit(frame, y).contributions(frame)
    frame["note"] = rng.permutation(texts)
    useless = tb.AutoNB(kinds={"note": "text"}).fit(frame, y).contributions(frame)
    assert np.abs(np.asarray(useful)[:, 1]).mean() > 1
    assert np.abs(np.asarray(useless)[:, 1]).mean() < 0.1


# And they make the model no surer of new ones


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("n_rows", [300, 1000])
@pytest.mark.parametrize("forms", [["{}"] * 4, ["{}", "Fwd: {}"], ["{}", "Re: {}", "{} -- sent"]])
def test_copies_barely_change_the_answers(seed, n_rows, forms):
    texts, y = articles(np.random.default_rng(seed), n_rows)
    copies = [form.format(text) for form in forms for text in texts]
    once, again = tb.TextNB().fit(texts, y), tb.TextNB().fit(copies, np.tile(y, len(forms)))
    assert loss_of(again, NEW, NEW_Y) < 1.03 * loss_of(once, NEW, NEW_Y)
    assert np.abs(again.predict_proba(NEW) - once.predict_proba(NEW)).mean() < 0.04


@pytest.mark.parametrize("seed", SEEDS)
def test_texts_of_one_customer(seed):
    rng = np.random.default_rng(seed)
    (texts, y, groups), (new, new_y, _) = customers(rng, 250, 8), customers(rng, 600, 1)
    order = rng.permutation(len(y))
    shuffled = [texts[row] for row in order], y[order]
    grouped = loss_of(tb.TextNB().fit(*shuffled, groups=groups[order]), new, new_y)
    assert grouped < 0.66
    assert grouped < loss_of(tb.TextNB().fit(*shuffled), new, new_y) - 0.02
    assert loss_of(tb.TextNB().fit(texts, y), new, new_y) < grouped + 0.02


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("n_rows", [30, 300, 3000])
@pytest.mark.parametrize("order", ["shuffled", "by class", "by text"])
def test_never_much_worse_than_the_shares_or_the_counts(seed, n_rows, order):
    texts, y = articles(np.random.default_rng(seed), n_rows)
    rows = np.argsort({"shuffled": np.arange(n_rows), "by class": y, "by text": texts}[order])
    loss = loss_of(tb.TextNB().fit([texts[row] for row in rows], y[rows]), NEW, NEW_Y)
    assert loss < 1.05 * loss_of(tb.TextNB().partial_fit(texts, y), NEW, NEW_Y)
    assert loss < 1.1 * np.log(3)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("label", [0, 3])
def test_one_added_text_changes_little(seed, label):
    texts, y = articles(np.random.default_rng(seed), 1501)
    before = tb.TextNB().fit(texts[:-1], y[:-1]).predict_proba(NEW)
    after = tb.TextNB().fit(texts, [*y[:-1], label]).predict_proba(NEW)[:, :3]
    assert np.quantile(np.abs(after - before).max(axis=1), 0.99) < 0.15


# Nothing counts against its class


def data_sets(rng):
    shops = [f"card payment to shop{k}" for k in range(100)]
    return [
        articles(rng, 1200),
        articles(rng, 600, lean=0),
        ledger(rng, 1000),
        (shops, np.arange(100) % 5),
        (shops * 5, np.arange(500) % 5),
        (articles(rng, 50)[0], np.arange(50)),
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_curve_rises_with_the_rate(seed):
    rates = np.append(0, np.geomspace(1e-4, 1e6, 200))
    for texts, y in data_sets(np.random.default_rng(seed)):
        weights = weighting_of(tb.TextNB().fit(texts, y)).weights[0].reshape(-1, 4)
        assert weights[:, 3].min() >= 0
        curves = weights[:, :3] @ np.log1p(rates / np.array(ALPHAS)[:, None])
        assert np.diff(curves).min() > -1e-9


@pytest.mark.parametrize("seed", SEEDS)
def test_learning_a_text_again_never_lowers_its_class(seed):
    rng = np.random.default_rng(seed)
    for texts, y in data_sets(rng):
        model = tb.TextNB().fit(texts, y)
        for row in rng.integers(len(y), size=25).repeat(2):
            text, place = [texts[row]], model.classes_.searchsorted(y[row])
            before = model.predict_proba(text)[0, place]
            assert model.partial_fit(text, [y[row]]).predict_proba(text)[0, place] > before - 1e-9


@pytest.mark.parametrize("seed", SEEDS)
def test_weights_from_a_few_texts_hold_for_many(seed):
    texts, y = articles(np.random.default_rng(seed), 5000)
    model = tb.TextNB().fit(texts[:500], y[:500]).partial_fit(texts[500:], y[500:])
    assert model.score(NEW, NEW_Y) > tb.TextNB().partial_fit(texts, y).score(NEW, NEW_Y) - 0.01


def test_another_process_finds_the_same_weights(rng, tmp_path):
    texts, y = articles(rng, 4000)
    (tmp_path / "texts").write_text("\n".join(texts))
    np.save(tmp_path / "y", y)
    program = (
        "import sys, pathlib, numpy, tallybayes; folder = pathlib.Path(sys.argv[1]); "
        "texts, y = (folder / 'texts').read_text().splitlines(), numpy.load(folder / 'y.npy'); "
        "tallybayes.TextNB().fit(texts, y).save(folder / 'model')"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    expected = tb.TextNB().fit(texts, y).predict_proba(NEW)
    assert_array_equal(tb.load(tmp_path / "model").predict_proba(NEW), expected)


@pytest.mark.filterwarnings("error")
def test_weights_of_all_scales_at_once(rng):
    model = tb.TextNB().fit(*articles(rng, 500), 10.0 ** rng.integers(-300, 20, 500))
    assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)


def test_decay_alone_changes_no_answer(rng):
    model = tb.TextNB().fit(*articles(rng, 300))
    expected = model.predict_proba(NEW)
    assert_allclose(model.decay(1e-3).predict_proba(NEW), expected, atol=1e-9)


# Groups


def test_groups_in_a_column_beside_the_text(rng):
    pd = pytest.importorskip("pandas")
    texts, y, groups = customers(rng, 40, 5)
    frame = pd.DataFrame({"customer": [f"c{k:02}" for k in groups], "text": texts, "label": y})
    model = tb.TextNB().fit(frame, "label", groups="customer")
    expected = tb.TextNB().fit(texts, y, groups=groups)
    for X in (texts, frame, frame[["text"]]):
        assert_allclose(model.predict_proba(X), expected.predict_proba(texts))
    model.partial_fit(frame, "label").calibrate(frame, "label")
    assert model.class_count_.sum() == 400


@pytest.mark.parametrize("parameters", [{}, {"max_terms": 300}, {"terms": ["pairs"]}])
@pytest.mark.parametrize("scale", [1e-100, 1, 1e20])
def test_groups_with_weights_and_a_class_in_one_group(parameters, scale, rng):
    texts, y, groups = customers(rng, 12, 5)
    y[groups == 0] = 2
    weights = scale * rng.random(60) * (np.arange(60) % 7 > 0)
    model = tb.TextNB(**parameters).fit(texts, y, weights, groups)
    assert_allclose(model.class_count_, np.bincount(y, weights))
    assert_allclose(model.predict_proba(texts).sum(axis=1), 1)


@pytest.mark.parametrize("groups", [[0] * 6, [0, 1, None, 1, 0, 1], [0, 1], "customer"])
def test_bad_groups_change_nothing(groups, rng):
    model = tb.TextNB().fit(*articles(rng, 30))
    expected = model.predict_proba(NEW)
    with pytest.raises((TypeError, ValueError), match="group"):
        model.fit(*articles(rng, 6), groups=groups)
    assert_array_equal(model.predict_proba(NEW), expected)


# Calibration


@pytest.mark.parametrize("way", ["streamed", "merged", "loaded"])
def test_calibrating_a_model_that_was_never_fitted(way, rng, tmp_path):
    texts, y = articles(rng, 3500)
    model = tb.TextNB().partial_fit(texts[:3000], y[:3000])
    if way == "merged":
        halves = slice(0, 1500), slice(1500, 3000)
        model = tb.merge(tb.TextNB().fit(texts[half], y[half]) for half in halves)
    if way == "loaded":
        model.save(tmp_path / "model")
        model = tb.load(tmp_path / "model")
    before, n_terms = loss_of(model, NEW, NEW_Y), model.n_terms_
    assert loss_of(model.calibrate(texts[3000:], y[3000:]), NEW, NEW_Y) < 0.9 * before
    assert (model.n_terms_, model.class_count_.sum()) == (n_terms, 3000)


@pytest.mark.parametrize("n_rows", [1, 3, 10, 50])
def test_a_few_rows_leave_the_answers_near(n_rows, rng):
    model = tb.TextNB().fit(*articles(rng, 2000))
    texts, y = articles(rng, 600)
    losses = []
    for rows in rng.integers(600, size=(8, n_rows)):
        renewed = copy.copy(model).calibrate([texts[row] for row in rows], y[rows])
        losses.append(loss_of(renewed, NEW, NEW_Y))
    assert np.mean(losses) < 1.04 * loss_of(model, NEW, NEW_Y)


def test_saved_weights_of_either_sign_are_where_calibration_starts(rng):
    model = tb.TextNB().fit(*articles(rng, 600))
    (weights,), offsets, *_ = weighting_of(model)
    with_weighting(model, Weighting((weights + rng.normal(0, 0.1, len(weights)),), offsets))
    expected = model.predict_proba(NEW)
    assert np.abs(model.calibrate(NEW[:2], NEW_Y[:2]).predict_proba(NEW) - expected).mean() < 0.02


def test_calibration_follows_the_shares_unless_there_is_a_prior(rng):
    texts, y = articles(rng, 900)
    weights = np.where(NEW_Y == 0, 8.0, 1.0)
    plain = tb.TextNB().fit(texts, y).calibrate(NEW, NEW_Y, weights)
    given = tb.TextNB(class_prior=[1 / 3] * 3).fit(texts, y).calibrate(NEW, NEW_Y, weights)
    assert np.average(plain.predict_proba(NEW)[:, 0], weights=weights) == pytest.approx(0.8, 0.03)
    assert given.predict_proba(NEW)[:, 0].mean() == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize(
    ("texts", "y", "weights"),
    [(["a", "b"], [0, 7], None), (["a", 5], [0, 1], None), (["a", "b"], [0, 1], [0, 0])],
)
def test_a_failed_calibration_changes_nothing(texts, y, weights, rng):
    model = tb.TextNB().fit(*articles(rng, 30))
    expected = model.predict_proba(NEW)
    with pytest.raises((TypeError, ValueError), match=r"class|Row 1|non-zero"):
        model.calibrate(texts, y, weights)
    assert_array_equal(model.predict_proba(NEW), expected)


# Leave-one-out


@pytest.mark.parametrize("parameters", [{}, {"terms": ["pairs"]}, {"class_prior": [0.1, 0.2, 0.7]}])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_leaving_out_equals_counting_the_rest_under_the_same_weights(parameters, is_weighted, rng):
    texts, y = twin.messages(rng, 40)
    texts[:4] = texts[4], "", "ΩΩΩ", None
    weights = rng.random(40) * (np.arange(40) != 9) if is_weighted else np.ones(40)
    found = tb.loo_predict_proba(tb.TextNB(**parameters), texts, y, weights)
    weighting = weighting_of(tb.TextNB(**parameters).fit(texts, y, weights))
    for row, text in enumerate(texts):
        rest = weights * (np.arange(40) != row)
        model = tb.TextNB(**parameters).partial_fit(texts, y, sample_weight=rest)
        expected = with_weighting(model, weighting).predict_proba([text])[0]
        assert_allclose(found[row], expected, atol=1e-5)


def test_the_only_text_of_a_class_leaves_it_empty(rng):
    texts, y = twin.messages(rng, 20)
    y[0] = 3
    weighting = weighting_of(tb.TextNB().fit(texts, y))
    rest = tb.TextNB().partial_fit(texts[1:], y[1:], classes=[0, 1, 2, 3])
    expected = with_weighting(rest, weighting).predict_proba(texts[:1])[0]
    assert_allclose(tb.loo_predict_proba(tb.TextNB(), texts, y)[0], expected, atol=1e-5)


# Public data


@pytest.fixture
def public(data_folder):
    from bench.text import read_sets

    def read(name):
        if not (found := dict(read_sets(data_folder, name))):
            pytest.skip(f"the folder lacks {name}")
        texts, test_texts, y, test_y = found[name]
        return texts, y, test_texts, test_y

    return read


def test_questions_that_are_each_their_own_class(public):
    texts = list(dict.fromkeys(public("trec")[0]))[:300]
    assert tb.TextNB().fit(texts, np.arange(300)).score(texts, np.arange(300)) == 1


def test_forwarded_news(public):
    texts, y, *test = public("agnews")
    copies = texts[:1000] + [f"Fwd: {text}" for text in texts[:1000]]
    assert tb.TextNB().fit(copies, np.tile(y[:1000], 2)).score(*test) > 0.85


def test_reviews_that_come_after_the_fit(public):
    texts, y, *test = public("sst2")
    model = tb.TextNB().fit(texts[:500], y[:500]).partial_fit(texts[500:], y[500:])
    assert model.score(*test) >= 0.825


def test_questions_that_were_streamed(public):
    texts, y, *test = public("trec")
    model = tb.TextNB().partial_fit(texts[:-500], y[:-500]).calibrate(texts[-500:], y[-500:])
    assert loss_of(model, *test) <= 0.48
