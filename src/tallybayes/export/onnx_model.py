"""A classifier as an ONNX model of its own."""

import importlib.metadata
import itertools
from typing import Any

from onnx import ModelProto, TensorProto, helper, numpy_helper

from .classifiers import formula_of
from .formula import INTEGERS, NUMBERS, TEXT, Formula, require_unicode
from .onnx_graph import ML_DOMAIN, ML_OPSET, Graph, Source
from .onnx_scores import add_scoring

# An old one, so that runtimes which are slow to upgrade can serve the model.
OPSET = 17
# The version of the file format that came with that opset.
IR_VERSION = 8
LABEL, PROBABILITIES = "label", "probabilities"
ELEMENTS = {TEXT: TensorProto.STRING, INTEGERS: TensorProto.INT64}


def _places(formula: Formula) -> dict[int, tuple[Source, int]]:
    if not formula.names and not ELEMENTS.keys() & formula.holds.values():
        whole = Source("X", TensorProto.DOUBLE, formula.n_columns)
        return {column: (whole, column) for column in range(formula.n_columns)}
    places, taken = {}, {"", LABEL, PROBABILITIES, *(formula.names or ())}
    # If all columns are ignored, the first still tells how many rows there are.
    for column, held in (formula.holds or {0: NUMBERS}).items():
        name = require_unicode(formula.name(column), "a column's name")
        if name in ("", LABEL, PROBABILITIES):
            while name in taken:
                name += "_"
        places[column] = Source(name, ELEMENTS.get(held, TensorProto.DOUBLE), 1), 0
    return places


def to_onnx(model: Any) -> ModelProto:
    """A fitted classifier as an ONNX model, with the outputs `label` and `probabilities`.

    Its one input is `X`, in float64. A model with text or named columns instead has an input of
    shape (rows, 1) per column: strings for text, and otherwise float64, with times as seconds.
    NaN and the empty string are missing cells.
    """
    formula = formula_of(model)
    places = _places(formula)
    sources = list(dict.fromkeys(source for source, _ in places.values()))
    taken, numbers = {source.name for source in sources}, itertools.count()

    def unique(hint: str) -> str:
        return next(name for k in numbers if (name := f"{hint}_{k}") not in taken)

    graph = Graph(places, OPSET, unique)
    add_scoring(graph, formula, LABEL, PROBABILITIES, TensorProto.DOUBLE)
    declare, label_type = helper.make_tensor_value_info, formula.labels.dtype
    body = helper.make_graph(
        graph.nodes,
        type(model).__name__,
        [declare(name, element, ["rows", width]) for name, element, width in sources],
        [
            declare(LABEL, helper.np_dtype_to_tensor_dtype(label_type), ["rows"]),
            declare(PROBABILITIES, TensorProto.DOUBLE, ["rows", formula.n_classes]),
        ],
        [numpy_helper.from_array(array, name) for name, array in graph.constants.items()],
    )
    opsets = {"": OPSET} | {n.domain: ML_OPSET for n in graph.nodes if n.domain == ML_DOMAIN}
    return helper.make_model(
        body,
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*item) for item in opsets.items()],
        producer_name="tallybayes",
        producer_version=importlib.metadata.version("tallybayes"),
    )
