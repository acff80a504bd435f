"""Teach skl2onnx the classifiers, so that it converts the pipelines that end in them."""

import dataclasses
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import (
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
    guess_proto_type,
)

from .. import estimators
from ..estimators.base import Classifier
from .classifiers import formula_of
from .formula import TEXT, Formula, labels_of
from .onnx_graph import ML_DOMAIN, ML_OPSET, OLDEST_OPSET, Graph, Source
from .onnx_scores import add_scoring

OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "nocl": [False],
    "raw_scores": [False],
}


def _labels(model: Classifier) -> np.ndarray:
    """As in skl2onnx's own classifiers, booleans and whole floats become integers."""
    labels = labels_of(model.classes_)
    if labels.dtype == object:
        return labels
    if (labels % 1).any() or np.abs(labels.astype(np.float64)).max() > 2.0**63:
        raise ValueError("skl2onnx needs labels that are text or 64-bit integers.")
    return labels.astype(np.int64)


def _declare_outputs(operator: Any) -> None:
    labels, n_rows = _labels(operator.raw_operator), operator.inputs[0].get_first_dimension()
    label_type = StringTensorType if labels.dtype == object else Int64TensorType
    operator.outputs[0].set_type(label_type([n_rows]))
    probabilities = operator.outputs[1]
    if operator.scope_inst.get_options(operator.raw_operator, {"zipmap": True})["zipmap"] is True:
        # ZipMap takes float32 alone, whatever the input's type is.
        probabilities.type = FloatTensorType()
    probabilities.type.shape = [n_rows, len(labels)]


def _source(variable: Any, lone_width: int | None) -> Source:
    shape = variable.type.shape
    width = (shape[1] or lone_width) if len(shape) == 2 else None
    if not isinstance(width, int):
        raise ValueError(
            f"The input {variable.raw_name!r} has the shape {shape}. Declare it as "
            "[None, its number of columns]."
        )
    return Source(variable.onnx_name, guess_proto_type(variable.type), width)


def _places(formula: Formula, variables: list[Any]) -> dict[int, tuple[Source, int]]:
    """Inputs that bear the names of the columns are matched by name, and others laid end to end."""
    sources = [_source(v, formula.n_columns if len(variables) == 1 else None) for v in variables]
    named = {v.raw_name: s for v, s in zip(variables, sources, strict=True) if s.width == 1}
    if formula.names and formula.holds and all(formula.name(c) in named for c in formula.holds):
        return {column: (named[formula.name(column)], 0) for column in formula.holds}
    places = [(source, place) for source in sources for place in range(source.width)]
    if len(places) != formula.n_columns:
        raise ValueError(
            f"The inputs have {len(places)} columns, but the model has {formula.n_columns}."
        )
    for column, name in enumerate(formula.names or ()):
        if name in named and named[name] != places[column][0]:
            raise ValueError(
                f"The input {name!r} is not in the place of that column. Give the inputs all the "
                "names in feature_names_in_, or their order."
            )
    return dict(enumerate(places))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    formula = formula_of(operator.raw_operator)
    formula = dataclasses.replace(formula, labels=_labels(operator.raw_operator))
    if container.target_opset < OLDEST_OPSET:
        raise ValueError(f"target_opset must be at least {OLDEST_OPSET} for this classifier.")
    places = _places(formula, operator.inputs)
    for column in formula.read_columns:
        if (places[column][0].element == TensorProto.STRING) != (formula.holds[column] == TEXT):
            raise ValueError(
                f"The model has {formula.holds[column]} in {formula.describe(column)}, but the "
                f"input {places[column][0].name!r} has another type. Text needs a "
                "StringTensorType, and anything else a type of numbers."
            )
    graph = Graph(places, container.target_opset, scope.get_unique_variable_name)
    label, probabilities = operator.outputs
    element = guess_proto_type(probabilities.type)
    add_scoring(graph, formula, label.onnx_name, probabilities.onnx_name, element)
    for name, array in graph.constants.items():
        # skl2onnx copies only the raw bytes of a tensor, and text has none.
        content = (
            list(map(str.encode, array))
            if array.dtype == object
            else numpy_helper.from_array(array)
        )
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        container.add_initializer(name, element, array.shape, content)
    for node in graph.nodes:
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=ML_OPSET if node.domain == ML_DOMAIN else container.target_opset,
            name=node.name,
            **{item.name: helper.get_attribute_value(item) for item in node.attribute},
        )


def register_converters() -> None:
    for name in estimators.__all__:
        update_registered_converter(
            getattr(estimators, name),
            f"Tallybayes{name}",
            _declare_outputs,
            _convert,
            options=OPTIONS,
        )
