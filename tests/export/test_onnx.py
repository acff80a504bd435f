"""What is particular to ONNX: its inputs, its outputs and its limit."""

import numpy as np
import pandas as pd
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import tallybayes as tb
from tallybayes.export import to_onnx
from tests.export.test_export import KINDS, customers
from tests.helpers.cases import assert_close
from tests.helpers.runtimes import feed_of, session_of


def signature(tensors):
    return [
        (
            tensor.name,
            helper.tensor_dtype_to_np_dtype(tensor.type.tensor_type.elem_type),
            [axis.dim_param or axis.dim_value for axis in tensor.type.tensor_type.shape.dim],
        )
        for tensor in tensors
    ]


def test_inputs_and_outputs():
    graph = to_onnx(tb.GaussianNB().fit(np.eye(3), [1, 2, 2])).graph
    assert signature(graph.input) == [("X", np.float64, ["rows", 3])]
    assert signature(graph.output) == [
        ("label", np.int64, ["rows"]),
        ("probabilities", np.float64, ["rows", 2]),
    ]
    X = pd.DataFrame({"a b": ["x", "y"], "key": [1, 2], "label": [1, 2], "label_": [3, 4], "": 1})
    graph = to_onnx(tb.MixedNB({"key": "ignore"}).fit(X, ["p", "q"])).graph
    assert signature(graph.input) == [
        ("a b", object, ["rows", 1]),
        *((name, np.float64, ["rows", 1]) for name in ("label__", "label_", "_")),
    ]


def test_no_rows():
    X, y = customers(0, 40)
    graph = to_onnx(tb.MixedNB(KINDS).fit(X, y))
    labels, probabilities = session_of(graph).run(None, feed_of(graph, X[:0]))
    assert (labels.shape, probabilities.shape) == ((0,), (0, 3))


def test_the_reference_runtime_and_a_second_export():
    X, y = customers(0, 40)
    model = tb.MixedNB(KINDS).fit(X, y)
    graph = to_onnx(model)
    assert_close(ReferenceEvaluator(graph).run(None, feed_of(graph, X))[1], model.predict_proba(X))
    assert graph == to_onnx(model)


def test_a_model_past_the_limit_of_the_format_is_refused(monkeypatch):
    monkeypatch.setattr("tallybayes.export.onnx_graph.MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limit of 2 GiB"):
        to_onnx(tb.MultinomialNB().fit(np.eye(2, 100), [0, 1]))
