"""Classifiers and pipelines through skl2onnx."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder, StandardScaler

import tallybayes as tb
from tests.export.test_export import KINDS, customers
from tests.helpers.cases import CLASSIFIERS, assert_close, make_case
from tests.helpers.runtimes import feed_of, session_of

pytestmark = pytest.mark.neighbours
skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
data_types = pytest.importorskip("skl2onnx.common.data_types")
DoubleTensorType = data_types.DoubleTensorType
FloatTensorType = data_types.FloatTensorType
StringTensorType = data_types.StringTensorType

PLAIN = {"zipmap": False}


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", [*CLASSIFIERS, "tuned"])
def test_pipelines(name, dtype, zipmap):
    case = make_case("gaussian" if name == "tuned" else name)
    X, y = case.values.astype(dtype), np.array(["a", "b", "ç"])[case.y] if zipmap else case.y
    last = tb.NaiveBayesCV(case.model()) if name == "tuned" else case.model()
    # Scales that are powers of two round alike everywhere.
    X[0] = np.where(X.max(axis=0) > 1, 8, 1)
    pipeline = make_pipeline(
        MaxAbsScaler(), last.set_params(**{"levels": 5} if name == "codes" else {})
    )
    graph = skl2onnx.to_onnx(pipeline.fit(X, y), X[:1], options={"zipmap": zipmap})
    labels, probabilities = session_of(graph).run(None, {"X": X})
    if zipmap:
        probabilities = [[row[label] for label in last.classes_] for row in probabilities]
    assert_close(probabilities, pipeline.predict_proba(X), 1e-6)
    assert list(labels) == pipeline.predict(X).tolist()


@pytest.mark.parametrize("opset", [13, 17, 18, 21])
def test_columns_by_name_in_any_opset(opset):
    X, y = customers(0)
    model = tb.MixedNB(KINDS, alpha=0).fit(X, y)
    types = [
        (name, (StringTensorType if name in ("plan", "size") else DoubleTensorType)([None, 1]))
        for name in X.columns.drop("key")[::-1]
    ]
    graph = skl2onnx.convert_sklearn(model, initial_types=types, options=PLAIN, target_opset=opset)
    assert_close(session_of(graph).run(None, feed_of(graph, X))[1], model.predict_proba(X))


def test_the_other_forms_of_output():
    X = np.eye(2, dtype=np.float32)
    model = tb.MultinomialNB().fit(X, ["a", "b"])

    def outputs(**options):
        return session_of(skl2onnx.to_onnx(model, X, options=options)).run(None, {"X": X})

    assert_close(outputs(zipmap="columns")[1:], model.predict_proba(X).T, 1e-6)
    assert outputs(zipmap=False, output_class_labels=True)[2].tolist() == ["a", "b"]


def test_after_a_column_transformer():
    X, y = customers(0)
    X, y = X[["plan", "age"]].fillna({"plan": "none", "age": 40}), y == "left"
    columns = make_column_transformer((OneHotEncoder(), ["plan"]), (StandardScaler(), ["age"]))
    pipeline = make_pipeline(columns, tb.GaussianNB()).fit(X, y)
    types = [("plan", StringTensorType([None, 1])), ("age", FloatTensorType([None, 1]))]
    graph = skl2onnx.convert_sklearn(pipeline, initial_types=types, options=PLAIN)
    feed = {"plan": X[["plan"]].to_numpy(object), "age": X[["age"]].to_numpy(np.float32)}
    labels, probabilities = session_of(graph).run(None, feed)
    assert_close(probabilities, pipeline.predict_proba(X), 1e-5)
    assert labels.tolist() == pipeline.predict(X).tolist()


def test_after_a_vectoriser():
    texts = np.array(["free money now", "see you soon", "money for you"], dtype=object)
    pipeline = make_pipeline(CountVectorizer(lowercase=False), tb.MultinomialNB())
    pipeline.fit(texts, ["spam", "ham", "spam"])
    types = [("text", StringTensorType([None, 1]))]
    graph = skl2onnx.convert_sklearn(
        pipeline, initial_types=types, options={tb.MultinomialNB: PLAIN}
    )
    probabilities = session_of(graph).run(None, {"text": texts[:, None]})[1]
    assert_close(probabilities, pipeline.predict_proba(texts), 1e-6)


def test_the_threshold_is_rounded_to_the_type_of_the_input():
    X = np.array([[0.3], [0.3], [0.5], [0.5]], dtype=np.float32)
    graph = skl2onnx.to_onnx(tb.BernoulliNB(binarize=0.3).fit(X, list("AABB")), X, options=PLAIN)
    assert_close(session_of(graph).run(None, {"X": X})[1][0], [0.75, 0.25], 1e-7)


def test_inputs_that_do_not_fit_are_refused():
    X = pd.DataFrame({"a": ["x", "y"], "b": [1.0, 2]})
    model, text, number = tb.MixedNB().fit(X, [0, 1]), StringTensorType, FloatTensorType
    for types, opset, reason in [
        ([("X", number([None, 3]))], 17, "3 columns, but the model has 2"),
        ([("X", number([None, 2]))], 17, "has text in column 'a'"),
        ([("X", number([None]))], 17, "has the shape"),
        ([("b", number([None, 1])), ("c", text([None, 1]))], 17, "'b' is not in the place"),
        ([("a", text([None, 1])), ("b", number([None, 1]))], 12, "at least 13"),
    ]:
        with pytest.raises(ValueError, match=reason):
            skl2onnx.convert_sklearn(model, initial_types=types, target_opset=opset)
    with pytest.raises(ValueError, match="raw text"):
        skl2onnx.to_onnx(
            tb.TextNB().fit(["a", "b"], [0, 1]), initial_types=[("X", text([None, 1]))]
        )


def test_auto_in_a_pipeline(rng):
    X = rng.normal(size=(500, 3)).astype(np.float32)
    pipeline = make_pipeline(FunctionTransformer(), tb.AutoNB()).fit(X, X[:, 0] * X[:, 1] > 0)
    probabilities = session_of(skl2onnx.to_onnx(pipeline, X)).run(None, {"X": X})[1]
    assert_close([[row[0], row[1]] for row in probabilities], pipeline.predict_proba(X), 1e-6)
