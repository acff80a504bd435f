"""Time the named workloads beside scikit-learn, SciPy and the other peers, in one run.

Each side gets the dtype that suits it. "fit" includes a first one-row prediction, which pays for
the tables.
"""

import functools
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.special
from sklearn import naive_bayes as sk
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import mutual_info_classif
from sklearn.model_selection import GridSearchCV

import tallybayes as tb
from tallybayes.estimators.naive_bayes_cv import DEFAULT_ALPHAS

from . import measure, peers, workloads


class Line(NamedTuple):
    call: str
    target: float
    ours: Callable
    theirs: Callable
    others: tuple = ()
    against: str = "scikit-learn"


def fit_and_predict(ours, X, theirs, their_X, y, targets):
    first = X[:1]
    ours.fit(X, y), theirs.fit(their_X, y)
    np.testing.assert_allclose(
        ours.predict_log_proba(X[:500]), theirs.predict_log_proba(their_X[:500]), 1e-9, 1e-9
    )
    calls = {
        "fit": lambda: ours.fit(X, y).predict_proba(first),
        "predict_proba": lambda: ours.predict_proba(X),
    }
    baseline = peers.scikit_learn(theirs, their_X, y, None)
    others = {
        name: adapt(theirs, peers.best_form(name, their_X), y, None)
        for name, adapt in peers.installed().items()
    }
    for name, found in others.items():
        peers.check_agreement(name, found, ours.predict(X), ours.classes_)
    for (call, run), target in zip(calls.items(), targets, strict=True):
        # A peer that gives labels only is still counted against our probabilities.
        rivals = [
            (name, found.get(call) or found["predict"]) for name, found in others.items()
            if call in found or (call != "fit" and found)
        ]  # fmt: skip
        yield Line(call, target, run, baseline[call], tuple(rivals))


def one_row(ours, theirs, X, y):
    row, label = X[:1], y[:1]
    ours.fit(X, y), theirs.fit(X, y)
    onnx = peers.installed().get("ONNX Runtime", lambda *_: {})(
        theirs, row.astype(np.float32), label, None
    )
    rivals = (("ONNX Runtime", onnx["predict_proba"]),) if onnx else ()
    predictions = [functools.partial(m.predict_proba, row) for m in (ours, theirs)]
    yield Line("predict_proba", 30, *predictions, rivals)
    yield Line(
        "partial_fit", 20, *[functools.partial(m.partial_fit, row, label) for m in (ours, theirs)]
    )


def learn_and_score(ours, theirs, X, y):
    """Whatever the prediction must derive is in the time."""
    rows = [(X[k : k + 1], y[k : k + 1], X[k + 1 : k + 2]) for k in range(50)]

    def in_turns(model):
        turns = itertools.cycle(rows)

        def call():
            row, label, query = next(turns)
            return model.partial_fit(row, label).predict_log_proba(query)

        return call

    calls = [in_turns(model.fit(X, y)) for model in (ours, theirs)]
    for _ in rows:
        np.testing.assert_allclose(calls[0](), calls[1](), 1e-9, 1e-9)
    yield Line("partial_fit, then predict", 30, *calls)


def one_record(model, X, y):
    """Against ONNX Runtime on the exported model, with its inputs made beforehand."""
    record = X.iloc[0].to_dict()
    run = peers.exported(model.fit(X[:30_000], y[:30_000]), record)
    np.testing.assert_allclose(model.predict_proba(record), run(), atol=1e-5)
    yield Line("predict_proba", 2, lambda: model.predict_proba(record), run, against="ONNX Runtime")


def contributions(model, X, y):
    result = model.fit(X, y).contributions(X)
    written = result.data if scipy.sparse.issparse(result) else result
    yield Line(
        "contributions",
        1,
        lambda: model.contributions(X),
        lambda: ([model.predict_proba(X) for _ in range(3)], np.ones(written.shape)),
        against="3 predict_proba + writing",
    )


def mixed(X, y, numbers="gaussian", targets=(25, 10)):
    theirs = peers.TwoModels().fit(X, y)
    model, first = tb.MixedNB(numbers="gaussian").fit(X, y), X[:1]
    np.testing.assert_allclose(model.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    model.set_params(numbers=numbers).fit(X, y)
    yield Line(
        "fit", targets[0], lambda: model.fit(X, y).predict_proba(first), lambda: theirs.fit(X, y)
    )
    yield Line(
        "predict_proba", targets[1], lambda: model.predict_proba(X), lambda: theirs.predict_proba(X)
    )


def information(X, y, codes, **reading):
    yield Line(
        "mutual_information",
        300,
        lambda: tb.mutual_information(X, y, **reading),
        lambda: mutual_info_classif(codes, y, discrete_features=True),
    )


def log_sums():
    a = np.random.default_rng(0).normal(scale=10, size=(1_000_000, 10))
    for call, target, axis in (("by rows", 20, 1), ("flat", 10, None)):
        np.testing.assert_allclose(
            tb.logsumexp(a, axis), scipy.special.logsumexp(a, axis), atol=1e-13
        )
        calls = [functools.partial(f, a, axis) for f in (tb.logsumexp, scipy.special.logsumexp)]
        yield Line(call, target, *calls, against="SciPy")


def left_out(model, X, y):
    yield Line(
        "loo_predict_proba",
        1 / 4,
        lambda: tb.loo_predict_proba(model, X, y),
        lambda: model.fit(X, y).predict_proba(X),
        against="our fit + predict_proba",
    )


def tuning(ours, X, theirs, their_X, y, target):
    def search():
        grid = GridSearchCV(
            theirs, {"alpha": DEFAULT_ALPHAS}, scoring="neg_log_loss", cv=5, refit=False, n_jobs=-1
        )
        best = clone(theirs).set_params(**grid.fit(their_X, y).best_params_)
        CalibratedClassifierCV(best, n_jobs=-1).fit(their_X, y)

    yield Line("NaiveBayesCV.fit", target, lambda: tb.NaiveBayesCV(ours).fit(X, y), search)


def contests(folder):
    """Each workload's name, and a function that makes its lines."""
    (X, y), (counts, topics) = workloads.images(folder), workloads.text(folder)
    reals, codes, flags = workloads.narrow()
    floats, sixteen = X.astype(float), (X // 16).astype(int)
    smoothing = {"var_smoothing": 1e-9}
    contest = fit_and_predict
    return {
        "Bernoulli, images": lambda: contest(
            tb.BernoulliNB(binarize=127), X, sk.BernoulliNB(binarize=127), floats, y, (150, 80)
        ),
        "categorical, images, 16 levels": lambda: contest(
            tb.CategoricalNB(levels=16),
            X,
            sk.CategoricalNB(min_categories=16),
            sixteen,
            y,
            (150, 60),
        ),
        "categorical, images, 256 levels": lambda: contest(
            tb.CategoricalNB(levels=256),
            X,
            sk.CategoricalNB(min_categories=256),
            X.astype(int),
            y,
            (90, 50),
        ),
        "Gaussian, images as float64": lambda: contest(
            tb.GaussianNB(**smoothing), floats, sk.GaussianNB(), floats, y, (20, 130)
        ),
        "Gaussian, 1,000,000 x 20": lambda: contest(
            tb.GaussianNB(**smoothing), reals, sk.GaussianNB(), reals, flags, (25, 25)
        ),
        "categorical, 1,000,000 x 20 int64": lambda: contest(
            tb.CategoricalNB(), codes, sk.CategoricalNB(), codes, flags, (55, 35)
        ),
        "multinomial, images as float64": lambda: contest(
            tb.MultinomialNB(), floats, sk.MultinomialNB(), floats, y, (8, 8)
        ),
        "multinomial, sparse text": lambda: contest(
            tb.MultinomialNB(), counts, sk.MultinomialNB(), counts.astype(float), topics, (6, 8)
        ),
        "Bernoulli, sparse text": lambda: contest(
            tb.BernoulliNB(), counts, sk.BernoulliNB(), counts.astype(float), topics, (6, 8)
        ),
        "mixed table, 1,000,000 x 14": lambda: mixed(*workloads.census(folder)),
        "mixed table, histograms of continuous values": lambda: mixed(
            *workloads.continuous_census(folder), "histogram", (50, 25)
        ),
        "one row of 20, histograms": lambda: one_row(
            tb.MixedNB(), sk.GaussianNB(), reals[:9999], flags[:9999]
        ),
        "one row of 20, Gaussian": lambda: one_row(
            tb.GaussianNB(), sk.GaussianNB(), reals[:999], flags[:999]
        ),
        "one row of 20, categorical": lambda: one_row(
            tb.CategoricalNB(), sk.CategoricalNB(), codes[:999], flags[:999]
        ),
        "one image, Bernoulli": lambda: one_row(
            tb.BernoulliNB(binarize=127), sk.BernoulliNB(binarize=127), floats[:999], y[:999]
        ),
        "one image, multinomial": lambda: one_row(
            tb.MultinomialNB(), sk.MultinomialNB(), floats[:999], y[:999]
        ),
        **{
            f"one text, {name}": functools.partial(
                learn_and_score, getattr(tb, kind)(), getattr(sk, kind)(), counts, topics
            )
            for name, kind in (
                ("multinomial", "MultinomialNB"),
                ("complement", "ComplementNB"),
                ("Bernoulli", "BernoulliNB"),
            )
        },
        "one dict of 14, MixedNB": lambda: one_record(tb.MixedNB(), *workloads.census(folder)),
        "one dict of 14, AutoNB": lambda: one_record(tb.AutoNB(), *workloads.census(folder)),
        "reasons, mixed table": lambda: contributions(tb.MixedNB(), *workloads.census(folder)),
        "reasons, AutoNB": lambda: contributions(tb.AutoNB(), *workloads.census(folder)),
        "reasons, 16 levels": lambda: contributions(tb.CategoricalNB(levels=16), X, y),
        "reasons, Gaussian": lambda: contributions(tb.GaussianNB(), reals, flags),
        "reasons, sparse text": lambda: contributions(tb.MultinomialNB(), counts, topics),
        "information, binary images": lambda: information(X, y, X > 127, binarize=127),
        "information, 16 levels": lambda: information(X, y, sixteen, levels=16),
        "logsumexp, 1,000,000 x 10": log_sums,
        "leave one out, Bernoulli images": lambda: left_out(tb.BernoulliNB(binarize=127), X, y),
        "leave one out, 16 levels": lambda: left_out(tb.CategoricalNB(levels=16), X, y),
        "leave one out, Gaussian images": lambda: left_out(tb.GaussianNB(), floats, y),
        "leave one out, multinomial text": lambda: left_out(tb.MultinomialNB(), counts, topics),
        "leave one out, complement text": lambda: left_out(tb.ComplementNB(), counts, topics),
        "leave one out, mixed table": lambda: left_out(tb.MixedNB(), *workloads.census(folder)),
        "tuning, text": lambda: tuning(
            tb.MultinomialNB(), counts, sk.MultinomialNB(), counts.astype(float), topics, 10
        ),
        "tuning, 16 levels": lambda: tuning(
            tb.CategoricalNB(levels=16), X, sk.CategoricalNB(min_categories=16), sixteen, y, 30
        ),
    }


def main():
    options = measure.arguments(__doc__)
    measure.show_setup()
    if options.alone:
        peers.OTHERS.clear()
    peers.installed()
    measure.show_header(
        "work",
        "call",
        "tallybayes",
        "peak MB",
        "baseline",
        "times faster",
        "target",
        "best other peer",
    )
    results = []
    for work, make_lines in contests(options.data).items():
        for line in make_lines() if re.search(options.only, work) else ():
            calls = [line.ours, line.theirs, *(run for _, run in line.others)]
            ours, theirs, *others = measure.side_by_side(calls)
            rival = min(zip(others, (name for name, _ in line.others), strict=True), default=None)
            ratio = theirs / ours
            measure.show_row(
                work,
                line.call,
                measure.duration(ours),
                f"{measure.peak_bytes(line.ours) / 1e6:.1f}",
                measure.duration(theirs),
                measure.ratio_text(ratio, line.target),
                f"{line.target:.2g}" if line.target < 1 else line.target,
                f"{measure.ratio_text(rival[0] / ours, 1)}, {rival[1]}" if rival else "",
            )
            results.append(
                {"work": work, "call": line.call, "ratio": ratio, "against": line.against}
            )
    measure.write_json(options.json, results)


if __name__ == "__main__":
    main()
