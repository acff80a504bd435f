"""Collect the nodes and constants of an ONNX graph, and read columns from its inputs."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper

# Protocol Buffers end at 2 GiB, and the nodes need some of that.
MAX_BYTES = 2**31 - 2**26
# From this one on, ReduceSum takes its axes as an input.
OLDEST_OPSET = 13
# From this one on, so do the other reductions.
AXES_AS_INPUT = 18
# LabelEncoder has taken any type of keys since this version of its domain.
ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 2


class Source(NamedTuple):
    """A tensor of rows by `width` columns."""

    name: str
    element: int
    width: int


class Graph:
    def __init__(
        self, places: dict[int, tuple[Source, int]], opset: int, unique: Callable[[str], str]
    ) -> None:
        """`places` has where each column of X is. `unique` turns a hint into a new name."""
        self.places, self.opset, self.unique = places, opset, unique
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self.n_bytes = 0

    def constant(self, value: Any) -> str:
        name, array = self.unique("constant"), np.asarray(value)
        self.constants[name] = array.astype(np.int64) if array.dtype.kind == "i" else array
        self.n_bytes += array.nbytes
        if self.n_bytes > MAX_BYTES:
            raise ValueError(
                "Cannot export this model: its tables are past ONNX's limit of 2 GiB. Use fewer "
                "classes, columns or levels."
            )
        return name

    def op(
        self, kind: str, *inputs: Any, output: str | None = None, hint: str = "", **attributes: Any
    ) -> str:
        """Add a node, and return the name of its output. Inputs are names, or else constants."""
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        own = self.unique(hint or kind)
        self.nodes.append(helper.make_node(kind, names, [output or own], own, **attributes))
        return output or own

    def cast(self, tensor: str, element: int = TensorProto.DOUBLE) -> str:
        return self.op("Cast", tensor, to=element)

    def reduce(self, kind: str, tensor: str, keepdims: int = 1) -> str:
        """Along the second axis."""
        if kind == "ReduceSum" or self.opset >= AXES_AS_INPUT:
            return self.op(kind, tensor, [1], keepdims=keepdims)
        return self.op(kind, tensor, axes=[1], keepdims=keepdims)

    def side_by_side(self, tensors: Sequence[str]) -> str:
        return tensors[0] if len(tensors) == 1 else self.op("Concat", *tensors, axis=1)

    def pick(self, tensor: str, width: int, places: Sequence[int]) -> str:
        if list(places) == list(range(width)):
            return tensor
        return self.op("Gather", tensor, places, axis=1)

    def columns(self, columns: Sequence[int], element: int = TensorProto.DOUBLE) -> str:
        """These columns of X, as one tensor."""
        pieces = []
        for source, run in itertools.groupby(columns, lambda column: self.places[column][0]):
            piece = self.pick(source.name, source.width, [self.places[c][1] for c in run])
            pieces.append(piece if source.element == element else self.cast(piece, element))
        return self.side_by_side(pieces)
