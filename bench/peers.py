"""One small adapter per peer library.

An adapter takes a fitted scikit-learn model and its data, and returns the calls that the peer can
do: "fit", "predict" or "predict_proba", each a function of no arguments. Input is converted to
what suits the peer beforehand, outside the timing.
"""

import copy
import functools
import importlib.util

import numpy as np
import scipy.sparse
from sklearn import naive_bayes
from sklearn.base import clone


def scikit_learn(model, X, y, weights):
    return {
        "fit": lambda: clone(model).fit(X, y, sample_weight=weights).predict(X[:1]),
        "predict": lambda: model.predict(X),
        "predict_proba": lambda: model.predict_proba(X),
    }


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
