"""One small adapter per peer library.

An adapter takes a fitted scikit-learn model and its data, and returns the calls that the peer can
do, by the name of scikit-learn's method, each a function of no arguments. Input is converted to
what suits the peer beforehand, outside the timing.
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

PREDICT_METHODS = ("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba")


class TwoModels(ClassifierMixin, BaseEstimator):
    """scikit-learn's way to model a mixed table: encode the text, fit two models, add their scores."""

    def fit(self, X, y, sample_weight=None):
        self.words_ = [name for name in X if X[name].dtype.kind not in "biuf"]
        self.numbers_ = [name for name in X if name not in self.words_]
        self.encoder_ = OrdinalEncoder(dtype=int)
        codes = self.encoder_.fit_transform(X[self.words_])
        self.counts_ = naive_bayes.CategoricalNB().fit(codes, y, sample_weight)
        self.bells_ = naive_bayes.GaussianNB(var_smoothing=0).fit(X[self.numbers_], y, sample_weight)
        self.classes_ = self.counts_.classes_
        return self

    def predict_joint_log_proba(self, X):
        joint = self.counts_.predict_joint_log_proba(self.encoder_.transform(X[self.words_]))
        return joint + self.bells_.predict_joint_log_proba(X[self.numbers_]) - self.counts_.class_log_prior_

    def predict_log_proba(self, X):
        return scipy.special.log_softmax(self.predict_joint_log_proba(X), axis=1)

    def predict_proba(self, X):
        return scipy.special.softmax(self.predict_joint_log_proba(X), axis=1)

    def predict(self, X):
        return self.classes_[self.predict_joint_log_proba(X).argmax(axis=1)]


def scikit_learn(model, X, y, weights):
    """Serves for tallybayes too, as the interface is the same."""
    first, learner, params = X[:1], copy.deepcopy(model), model.get_params()
    calls = {name: functools.partial(getattr(model, name), X) for name in PREDICT_METHODS}
    calls["fit"] = lambda: type(model)(**params).fit(X, y, sample_weight=weights).predict(first)
    calls["score"] = lambda: model.score(X, y)
    if hasattr(model, "partial_fit"):
        calls["partial_fit"] = lambda: learner.partial_fit(X, y, sample_weight=weights)
    return calls


def onnx_runtime(model, X, y, weights):
    # The graph makes a rows x classes x features array for some families.
    if not isinstance(X, np.ndarray) or X.size * len(model.classes_) > 5e8:
        return {}
    if isinstance(model, naive_bayes.CategoricalNB):
        return {}  # its graph has nodes for each feature, and takes minutes to build
    import onnxruntime
    from skl2onnx import to_onnx

    rows = np.ascontiguousarray(X, dtype=np.float32)
    model = copy.copy(model)
    model.classes_ = np.arange(len(model.classes_))  # the converter fails on unsigned labels
    graph = to_onnx(model, rows[:1], options={"zipmap": False}, target_opset=17)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return {
        "predict": lambda: session.run(["label"], {"X": rows})[0],
        "predict_proba": lambda: session.run(["probabilities"], {"X": rows})[0],
    }


def mlpack(model, X, y, weights):
    if not isinstance(model, naive_bayes.GaussianNB) or weights is not None:
        return {}
    from mlpack import nbc

    rows, codes = np.ascontiguousarray(X, dtype=float), model.classes_.searchsorted(y)
    fitted = nbc(training=rows, labels=codes)["output_model"]
    return {
        "fit": lambda: nbc(training=rows, labels=codes, test=rows[:1].copy()),
        "predict_proba": lambda: nbc(input_model=fitted, test=rows)["probabilities"],
    }


def one_dal(model, X, y, weights):
    if type(model) is not naive_bayes.MultinomialNB or weights is not None:
        return {}
    if len(model.classes_) < 2:
        return {}
    import daal4py

    is_sparse = scipy.sparse.issparse(X)
    rows = scipy.sparse.csr_matrix(X, dtype=float) if is_sparse else np.ascontiguousarray(X, float)
    codes, first = model.classes_.searchsorted(y)[:, None].astype(np.int32), rows[:1]
    options = {"nClasses": len(model.classes_), "method": "fastCSR" if is_sparse else "defaultDense"}

    def train():
        return daal4py.multinomial_naive_bayes_training(**options).compute(rows, codes).model

    def predict(rows, trained):
        return daal4py.multinomial_naive_bayes_prediction(**options).compute(rows, trained).prediction

    trained = train()
    return {"fit": lambda: predict(first, train()), "predict": lambda: predict(rows, trained)}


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
