import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.feature_selection import SelectFromModel

import tallybayes as tb
from tallybayes.export import to_sql
from tallybayes.kernels.reading.decoding import PLAIN
from tallybayes.kernels.scoring.odds import add_cell_odds
from tallybayes.parts.base import Part
from tallybayes.parts.term import Term
from tests.explain.test_contributions import best_two, folded, odds_of
from tests.explain.test_explainer import TRICKY
from tests.helpers.cases import assert_close
from tests.plot.test_plots import close_figures, drawn_texts  # noqa: F401


def make_table(n, seed):
    """The first two columns tell class 0 from the others, but only together."""
    rng = np.random.default_rng(seed)
    y, left = rng.integers(0, 3, n), rng.random(n) < 0.5
    size = rng.normal(y == 2)
    X = pd.DataFrame(
        {
            TRICKY: left,
            "side": np.where(left ^ (y == 0) ^ (rng.random(n) < 0.05), "<up>", "down"),
            "size": np.where(rng.random(n) < 0.05 + 0.2 * (y == 1), np.nan, size),
            "town": [f"t{k}" for k in np.abs(8 * size + rng.normal(size=n)).astype(int)],
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 90, n) + 20 * y, "D"),
            "note": [" ".join(f"w{k}" for k in rng.integers(0, 60, 5) + 4 * c) for c in y],
            "id": [f"r{seed} {k}" for k in range(n)],
            "empty": None,
        }
    )
    return X, y


@pytest.fixture(scope="module")
def table():
    return make_table(3000, 0)


@pytest.fixture(scope="module")
def model(table):
    return tb.AutoNB().fit(*table)


@pytest.fixture(scope="module")
def coins():
    X = np.random.default_rng(0).random((2000, 6)) < 0.5
    return X, X[:, 1] ^ X[:, 4]


def test_rows_add_up_and_equal_explain(model):
    X = make_table(700, 1)[0]
    X.loc[::5, "town"], X.loc[::7, "side"], X.loc[::3, "note"] = "new", None, None
    found = model.contributions(X)
    assert_close(found.sum(axis=1), odds_of(model.predict_log_proba(X), best_two(model, X)))
    assert not found[:, 6:8].any()
    assert not found[::5, 3].any()
    for row in range(8):
        why = model.explain(X[row : row + 1])
        assert_close(found[row], [*why.weights, why.prior], 1e-12)
        assert not why.weights[why.skipped].any()
    assert model.explain(X[:1]).skipped[[1, 3, 5]].all()
    fixed = model.contributions(X, label=2, against=0)
    assert_close(fixed.sum(axis=1), odds_of(model.predict_log_proba(X), np.tile([2, 0], (700, 1))))


def test_sparse_rows_and_threads(rng):
    y = rng.integers(0, 3, 6000)
    X = rng.poisson(0.3 + 0.3 * y[:, None] + rng.random((6000, 1)), (6000, 40)).astype(float)
    model = tb.AutoNB(n_threads=1).fit(X, y)
    dense, found = model.contributions(X), model.contributions(scipy.sparse.csr_array(X))
    assert_close(found.toarray(), folded(dense, X))
    np.testing.assert_array_equal(model.set_params(n_threads=4).contributions(X), dense)


def test_explanations_name_the_parents(model, table):
    row = table[0][:1].assign(size=np.nan)
    why = model.explain(row, label=0)
    named = dict(zip(why.features, why.to_dict()["parents"], strict=True))
    assert named == {name: list(model.parents_.get(name, [])) for name in row}
    assert TRICKY in named["side"] or "side" in named[TRICKY]
    parent = TRICKY if TRICKY in named["side"] else "side"
    assert any(parent in text for text in why.conditions())
    assert str(why).splitlines()[1].endswith("log odds  given")
    assert any(line.startswith("size") and "missing" in line for line in str(why).splitlines())
    assert "<th>given</th>" in why._repr_html_()
    assert "<up>" not in why._repr_html_()
    assert any("\ngiven " in text and parent in text for text in drawn_texts(tb.plot.evidence(why)))
    assert json.loads(json.dumps(why.to_dict(), allow_nan=False))["values"][2] is None
    assert (list(why.bins), why.skipped[2]) == ([4], False)


def test_a_parent_gets_its_share(coins):
    model = tb.AutoNB().fit(*coins)
    assert_close(model.feature_importances_, [0, 0.5, 0, 0, 0.5, 0], 0.02)
    assert SelectFromModel(model, prefit=True).get_support(indices=True).tolist() == [1, 4]


def test_without_parents_importances_follow_the_mean_log_odds(rng):
    y = rng.random(2000) < 0.3
    X = rng.random((2000, 4)) < 0.3 + 0.1 * np.arange(1, 5) * y[:, None]
    model = tb.AutoNB(max_parents=0).fit(X, y)
    moved = model.contributions(X, label=True)[:, :-1]
    gap = moved[y].mean(axis=0) - moved[~y].mean(axis=0)
    assert_close(model.feature_importances_, gap / gap.sum())


def test_importances_of_a_table(model, table, rng):
    found = dict(zip(table[0], model.feature_importances_, strict=True))
    assert sum(found.values()) == pytest.approx(1)
    assert min(found[name] for name in (TRICKY, "side", "day", "note")) > 0.02
    assert found["id"] == found["empty"] == 0
    X = table[0][["day"]].assign(
        note=rng.permutation(table[0]["note"]), code=[f"c{k}" for k in rng.integers(0, 500, 3000)]
    )
    assert tb.AutoNB().fit(X, table[1]).feature_importances_[0] > 0.95


def test_the_card_alone_gives_the_scores(rng):
    y = rng.integers(0, 3, 1500)
    a = rng.integers(0, 3, 1500)
    b = (a + y * (rng.random(1500) < 0.8)) % 3
    X = pd.DataFrame({"a": a, "b": b, "c": (b + rng.integers(0, 2, 1500) * y) % 4}).map(
        "v{}".format
    )
    model = tb.AutoNB().fit(X, y)
    card = pd.DataFrame(model.scorecard())
    assert (card["given"] != "").any()
    conditions = [set(text.split(", ")) if text else set() for text in card["given"]]
    for row in range(10):
        facts = {f"{name} = {value}" for name, value in X.iloc[row].items()}
        applies = (card["feature"] + " = " + card["level"]).isin(facts).to_numpy() & [
            c <= facts for c in conditions
        ]
        total = card[applies].groupby("class")["score"].sum() + card["prior"][:3]
        assert_close(total, model.predict_joint_log_proba(X[row : row + 1])[0])


def test_the_card_of_a_table(model, table):
    X, y = table
    card = pd.DataFrame(model.scorecard())
    alone = card[card["given"] == ""]
    assert set(card["feature"]) == set(X) - {"id", "empty"}
    assert (alone.groupby("feature")["count"].sum() == 3000).all()
    assert set(alone["level"][alone["feature"] == TRICKY]) == {"False", "True"}
    size = alone[alone["feature"] == "size"]
    assert (
        size["count"][size["level"] == "(missing)"].tolist()
        == np.bincount(y[X["size"].isna()]).tolist()
    )
    for _, row in size.dropna(subset="low")[::20].iterrows():
        assert (
            row["count"]
            == X["size"][y == row["class"]].between(row["low"], row["high"], "right").sum()
        )
    assert "w3" in set(card["level"][card["given"] == "words"])


def test_plots(model, table):
    assert TRICKY in drawn_texts(tb.plot.importances(model))
    assert {TRICKY, "<up>", "False", "day"} < drawn_texts(tb.plot.class_profiles(model))
    assert {"<up>", "down"} < drawn_texts(tb.plot.log_odds(model, "side"))
    assert any(
        text.startswith("2024-")
        for text in map(plt.Text.get_text, tb.plot.log_odds(model, "day").get_xticklabels())
    )
    ax = tb.plot.dependences(model)
    names = [text.get_text() for text in ax.get_yticklabels()]
    drawn = {(names[int(y)], names[int(x)]) for x, y in ax.collections[0].get_offsets()}
    assert drawn == {(child, p) for child, parents in model.parents_.items() for p in parents}
    assert {TRICKY, "side"} < drawn_texts(tb.plot.dependences(model, top=2))
    for call, error, match in (
        (lambda: tb.plot.log_odds(model, "note"), ValueError, "scorecard"),
        (lambda: tb.plot.log_odds(model, "id"), ValueError, "does not use"),
        (lambda: tb.plot.information(model), TypeError, "importances"),
        (lambda: tb.plot.dependences(tb.GaussianNB().fit([[0], [1]], [0, 1])), TypeError, "AutoNB"),
    ):
        with pytest.raises(error, match=match):
            call()


def test_log_odds_are_averaged_over_the_parents(rng):
    y = rng.random(3000) < 0.5
    a = rng.random(3000) < 0.3 + 0.3 * y
    X = np.column_stack([a, np.where(rng.random(3000) < 0.6, a, y)])
    model = tb.AutoNB().fit(X, y)
    assert any(model.parents_.values())
    moved = model.contributions(X, label=True)
    for column in (0, 1):
        bars = [bar.get_width() for bar in tb.plot.log_odds(model, column).patches]
        assert_close(bars, [moved[X[:, column] == bit, column].mean() for bit in (0, 1)], 1e-6)


def test_all_follows_update_and_forget(table):
    (X, y), (more, labels) = table, make_table(200, 2)
    more["town"] = "new"
    model = tb.AutoNB().fit(X[:1000], y[:1000])
    before = model.feature_importances_, model.contributions(more[:5])
    model = pickle.loads(pickle.dumps(model)).update(more, labels)
    found = model.contributions(more)
    assert_close(found.sum(axis=1), odds_of(model.predict_log_proba(more), best_two(model, more)))
    assert "new" in set(model.scorecard()["level"])
    model.forget(more, labels)
    assert_close(model.feature_importances_, before[0], 1e-6)
    assert_close(model.contributions(more[:5]), before[1], 1e-6)
    assert "new" not in set(model.scorecard()["level"])


def test_a_model_that_has_learned_nothing():
    model = tb.AutoNB().fit([[1, "a"]] * 3, [0, 1, 1])
    assert not model.feature_importances_.any()
    assert_close(
        model.contributions([[1, "a"]]).sum(), np.diff(model.predict_log_proba([[1, "a"]]))
    )
    assert not model.explain([1, "a"]).weights.any()
    assert not pd.DataFrame(model.scorecard())["log_odds"].any()
    assert tb.plot.dependences(model).get_title() == "No feature depends on another"
    assert tb.plot.class_profiles(model).get_title().startswith("Features by class")


def test_the_kernel_and_its_twin(rng):
    table, cells = rng.random((7, 3), np.float32), rng.integers(0, 7, (4, 9), np.int32)
    pairs, targets, out = (
        rng.integers(0, 3, (9, 2), np.int32),
        np.array([1, 0, -1, 1]),
        np.zeros((9, 2)),
    )
    add_cell_odds(cells, targets, table.ravel(), 3, pairs, out)
    odds = table[cells, pairs[:, 0]].astype(float) - table[cells, pairs[:, 1]]
    assert_close(out, np.column_stack([odds[1], odds[0] + odds[3]]))
    for wrong in ((cells + 7, targets), (cells - 7, targets), (cells, targets + 1)):
        with pytest.raises(ValueError, match="shape"):
            add_cell_odds(*wrong, table.ravel(), 3, pairs, out)


def ordered_frame(library, sizes, order):
    if library == "pandas":
        return pd.DataFrame({"size": pd.Categorical(sizes, order, ordered=True)})
    if library == "polars":
        return pl.DataFrame({"size": pl.Series(sizes, dtype=pl.Enum(order))})
    codes = pa.array([order.index(size) for size in sizes], pa.int8())
    return pa.table({"size": pa.DictionaryArray.from_arrays(codes, order, ordered=True)})


def sizes_and_labels(order):
    """Neither how common the levels are nor their log odds follow their order."""
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 900, p=[0.2, 0.5, 0.3])
    return [order[code] for code in codes], rng.random(900) < np.array([0.5, 0.1, 0.9])[codes]


def drawn_levels(model):
    return [label.get_text() for label in tb.plot.log_odds(model, "size").get_yticklabels()]


@pytest.mark.parametrize("classifier", [tb.MixedNB, tb.AutoNB])
@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize("order", [["small", "medium", "large"], ["a", "b", "c"]])
def test_levels_show_in_the_order_of_their_dtype(classifier, library, order):
    sizes, y = sizes_and_labels(order)
    X = ordered_frame(library, sizes, order)
    fitted = classifier().fit(X, y)
    copied = pickle.loads(pickle.dumps(fitted))
    updated = copied.update(X, y) if classifier is tb.AutoNB else copied.partial_fit(X, y)
    for model in fitted, updated:
        assert list(dict.fromkeys(model.scorecard()["level"])) == order
        assert drawn_levels(model) == order
        texts = [text.get_text() for text in tb.plot.class_profiles(model).texts]
        assert texts == order


@pytest.mark.parametrize("classifier", [tb.MixedNB, tb.AutoNB])
def test_words_with_no_declared_order_are_drawn_by_their_log_odds(classifier):
    sizes, y = sizes_and_labels(["a", "b", "c"])
    assert drawn_levels(classifier().fit(pd.DataFrame({"size": sizes}), y)) == ["c", "a", "b"]


class SlopeTerm(Term):
    """Class 1 gets the value of the second column."""

    columns = np.array([1])

    def spans(self, data):
        return [(0, data.n_rows)]

    def scores(self, data):
        return PLAIN.to_array(data.numbers(self.columns)) * [0, 1]

    def write_scores(self, data, mode, out, matched):
        out[:] = self.scores(data)

    def add_odds(self, data, pairs, baseline_odds, out):
        ours, theirs = np.take_along_axis(self.scores(data), pairs, axis=1).T
        out[:, 1] += ours - theirs


class SlopePart(Part):
    n_cells = count = plus = minus = scaled = snapshot = default_weights = None

    def term(self, weights, baseline, n_threads):
        return SlopeTerm()


def test_a_new_type_of_part_is_explained_by_its_term_alone():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    X = np.column_stack([rng.normal(y), np.zeros(300)])
    model = tb.AutoNB().fit(X, y)
    tally, card = model._fitted_tally(), model.scorecard()
    weighting = tally.weighting._replace(weights=(*tally.weighting.weights, np.ones(1)))
    model._become(tally.replace(parts=(*tally.parts, SlopePart(None)), weighting=weighting))
    X[:, 1] = rng.normal(size=300)
    found = model.contributions(X, label=1, against=0)
    assert_close(found[:, 1], X[:, 1])
    assert_close(found.sum(axis=1), np.diff(model.predict_log_proba(X)).ravel())
    assert_close(model.contributions(scipy.sparse.csr_array(X), label=1).toarray(), found)
    assert_close(model.explain(X[0], label=1).weights, found[0, :2])
    assert_close(model.scorecard()["score"], card["score"])
    for draw in tb.plot.class_profiles, tb.plot.importances, tb.plot.dependences:
        assert draw(model).get_title()
    with pytest.raises(TypeError, match="SlopeTerm has no formula"):
        to_sql(model, "rows")
