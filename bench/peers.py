"""One small adapter per peer library.

An adapter takes a fitted scikit-learn model and some data, and returns the calls that the peer can
do, by the name of scikit-learn's method, each a function of no arguments. If the data is not in
the form that the peer needs, converting it is part of each call.
"""

import copy
import functools
import importlib.util

import numpy as np
import scipy.sparse
import scipy.special
from sklearn import naive_bayes
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import OrdinalEncoder
from sklearn.utils import get_tags

import tallybayes as tb

PREDICT_METHODS = ("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba")


class TwoModels(ClassifierMixin, BaseEstimator):
    """A mixed table in scikit-learn: encode the text, fit two models, add their scores."""

    def fit(self, X, y, sample_weight=None):
        self.words_ = [name for name in X if X[name].dtype.kind not in "biuf"]
        self.numbers_ = [name for name in X if name not in self.words_]
        self.encoder_ = OrdinalEncoder(dtype=int)
        codes = self.encoder_.fit_transform(X[self.words_])
        self.counts_ = naive_bayes.CategoricalNB().fit(codes, y, sample_weight)
        self.bells_ = naive_bayes.GaussianNB(var_smoothing=0).fit(
            X[self.numbers_], y, sample_weight
        )
        self.classes_ = self.counts_.classes_
        return self

    def predict_joint_log_proba(self, X):
        joint = self.counts_.predict_joint_log_proba(self.encoder_.transform(X[self.words_]))
        return (
            joint
            + self.bells_.predict_joint_log_proba(X[self.numbers_])
            - self.counts_.class_log_prior_
        )

    def predict_log_proba(self, X):
        return scipy.special.log_softmax(self.predict_joint_log_proba(X), axis=1)

    def predict_proba(self, X):
        return scipy.special.softmax(self.predict_joint_log_proba(X), axis=1)

    def predict(self, X):
        return self.classes_[self.predict_joint_log_proba(X).argmax(axis=1)]


def dense(X, dtype=None):
    return np.ascontiguousarray(X.toarray() if scipy.sparse.issparse(X) else X, dtype)


def scikit_learn(model, X, y, weights):
    """Serves for tallybayes too, as the interface is the same."""
    first, learner, params = X[:1], copy.deepcopy(model), model.get_params()
    needs_dense = scipy.sparse.issparse(X) and not get_tags(model).input_tags.sparse
    given = dense if needs_dense else lambda X: X
    calls = {
        name: lambda name=name: getattr(model, name)(given(X))
        for name in PREDICT_METHODS
        if hasattr(model, name)
    }
    calls["fit"] = lambda: type(model)(**params).fit(given(X), y, weights).predict(given(first))
    calls["score"] = lambda: model.score(given(X), y)
    if hasattr(model, "partial_fit"):
        calls["partial_fit"] = lambda: learner.partial_fit(given(X), y, sample_weight=weights)
    return calls


def onnx_runtime(model, X, y, weights):
    # Its graphs are dense, some make an array of rows x classes x features, and the categorical
    # one has nodes for each feature and takes minutes to build.
    is_too_large = np.prod(X.shape) * len(model.classes_) > 5e8
    if is_too_large or scipy.sparse.issparse(X) or isinstance(model, naive_bayes.CategoricalNB):
        return {}
    import onnxruntime
    from skl2onnx import to_onnx

    model = copy.copy(model)
    model.classes_ = np.arange(len(model.classes_))  # the converter fails on unsigned labels
    graph = to_onnx(model, dense(X[:1], np.float32), options={"zipmap": False}, target_opset=17)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return {
        "predict": lambda: session.run(["label"], {"X": dense(X, np.float32)})[0],
        "predict_proba": lambda: session.run(["probabilities"], {"X": dense(X, np.float32)})[0],
    }


def exported(model, record):
    """A call that scores one record with ONNX Runtime, on one of our models."""
    import onnxruntime

    session = onnxruntime.InferenceSession(tb.export.to_onnx(model).SerializeToString())
    inputs = {
        node.name: np.array([[record[node.name]]], object if "string" in node.type else float)
        for node in session.get_inputs()
    }
    return lambda: session.run(["probabilities"], inputs)[0]


def mlpack(model, X, y, weights):
    if not isinstance(model, naive_bayes.GaussianNB) or weights is not None or len(y) < 2:
        return {}
    if X.shape[1] > 10_000:
        return {}  # it allocates a matrix of features by features
    from mlpack import nbc

    def train():
        codes = model.classes_.searchsorted(y)
        return nbc(training=dense(X, float), labels=codes, test=dense(X[:1], float).copy())

    fitted = train()["output_model"]
    return {
        "fit": train,
        # It works out both, but its probabilities are in the order in which the classes first came.
        "predict_proba": lambda: nbc(input_model=fitted, test=dense(X, float))["predictions"],
    }


def one_dal(model, X, y, weights):
    if type(model) is not naive_bayes.MultinomialNB or weights is not None or len(y) < 2:
        return {}
    import daal4py

    is_sparse = scipy.sparse.issparse(X)
    given = functools.partial(scipy.sparse.csr_matrix if is_sparse else dense, dtype=float)
    options = {
        "nClasses": len(model.classes_),
        "method": "fastCSR" if is_sparse else "defaultDense",
    }

    def train():
        codes = model.classes_.searchsorted(y)[:, None].astype(np.int32)
        return daal4py.multinomial_naive_bayes_training(**options).compute(given(X), codes).model

    def predict(rows, trained):
        return daal4py.multinomial_naive_bayes_prediction(**options).compute(given(rows), trained)

    first, trained = X[:1], train()
    return {
        "fit": lambda: predict(first, train()),
        "predict": lambda: predict(X, trained).prediction,
    }


def check_agreement(peer, calls, labels, classes):
    """Peers round to float32 or smooth in their own way, so a few classes may differ."""
    for name in calls.keys() & {"predict", "predict_proba"}:
        result = calls[name]()
        codes = result.argmax(axis=1) if result.size > len(labels) else np.ravel(result).astype(int)
        if (share := np.mean(classes[codes] == labels)) < 0.99:
            print(f"{peer}'s {name} agrees on only {share:.1%} of the rows.")


def best_form(peer, X):
    """Dense float64 and sparse data as each peer is fastest on it."""
    return X.astype(np.float32) if peer == "ONNX Runtime" else X


OTHERS = {
    "ONNX Runtime": (onnx_runtime, ("onnxruntime", "skl2onnx")),
    "mlpack": (mlpack, ("mlpack",)),
    "oneDAL": (one_dal, ("daal4py",)),
}


@functools.cache
def installed():
    """The adapters of the other peers that are installed."""
    found = {}
    for name, (adapter, modules) in OTHERS.items():
        if all(map(importlib.util.find_spec, modules)):
            found[name] = adapter
        else:
            print(f"Skipping {name}: it needs {' and '.join(modules)}.")
    return found
