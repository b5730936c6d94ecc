"""Building an ONNX graph from expressions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from gpu_core.errors import InvalidInput, Problem

# Old versions, so that most runtimes can load the file.
_IR_VERSION = 7
_OPSETS = {"": 13, "ai.onnx.ml": 2}
# Protocol Buffers stop at 2 GiB, and nodes and names need some of that.
_MOST_BYTES = 2_000_000_000
_MOST_BYTES_PER_ENTRY = 16


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Arithmetic adds nodes, and a number in it takes the tensor's type."""

    graph: "Graph"
    name: str
    dtype: np.dtype[Any]

    def apply(
        self, operator: str, *operands: "Value | float", dtype: DTypeLike | None = None, **fields: Any
    ) -> "Value":
        values = [each if isinstance(each, Value) else self.graph.number(each, self.dtype) for each in operands]
        return self.graph.node(operator, [self, *values], self.dtype if dtype is None else dtype, **fields)

    def cast(self, dtype: DTypeLike) -> "Value":
        return self if self.dtype == dtype else self.apply("Cast", dtype=dtype, to=_element_type(dtype))

    def take(self, positions: "Value", axis: int = 0) -> "Value":
        return self.apply("Gather", positions, axis=axis)

    def exceeds(self, other: "Value | float") -> "Value":
        return self.apply("Greater", other, dtype=np.bool_)

    def __add__(self, other: "Value | float") -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self.apply("Sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: float) -> "Value":
        return self.apply("Div", other)

    def __floordiv__(self, other: float) -> "Value":
        return (self / other).apply("Floor")

    def __divmod__(self, other: float) -> tuple["Value", "Value"]:
        quotient = self // other
        return quotient, self - quotient * other


class Graph:
    """An ONNX graph under construction. A node that is asked for twice is added once."""

    def __init__(self, input_names: Collection[str]) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._known: dict[object, Value] = {}
        self._size = 0
        self._prefix = "#"
        while any(name.startswith(self._prefix) for name in input_names):
            self._prefix += "#"

    def input(self, name: str, dtype: DTypeLike, description: str) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), ["rows", 1], description))
        return Value(self, name, np.dtype(dtype))

    def output(self, name: str, value: Value, *row_shape: int) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _element_type(value.dtype), ["rows", *row_shape]))

    def constant(self, array: NDArray[Any]) -> Value:
        self._count_bytes(array.nbytes)
        value = self._new_value(array.dtype)
        self._constants.append(numpy_helper.from_array(array, value.name))
        return value

    def number(self, number: float, dtype: DTypeLike) -> Value:
        key = (number, np.dtype(dtype))
        if key not in self._known:
            self._known[key] = self.constant(np.array(number, dtype))
        return self._known[key]

    def node(self, operator: str, inputs: Sequence[Value], dtype: DTypeLike, **fields: Any) -> Value:
        names = [value.name for value in inputs]
        key = (operator, *names, *fields.items())
        if key not in self._known:
            self._known[key] = self._new_value(dtype)
            self._nodes.append(helper.make_node(operator, names, [self._known[key].name], **fields))
        return self._known[key]

    def sort_rows(self, matrix: Value, width: int) -> Value:
        """The matrix with each row in ascending order."""
        count, ordered = self.constant(np.array([width], np.int64)), self._new_value(matrix.dtype)
        outputs = [ordered.name, f"{ordered.name}.positions"]
        self._nodes.append(helper.make_node("TopK", [matrix.name, count.name], outputs, axis=1, largest=0))
        return ordered

    def locate(self, keys: Value, known: Sequence[str] | Sequence[int]) -> Value:
        """Each key's position in `known`, or `len(known)` if it is not there."""
        texts = [key.encode() for key in known if isinstance(key, str)]
        self._count_bytes(_MOST_BYTES_PER_ENTRY * len(known) + sum(map(len, texts)))
        positions = self._new_value(np.int64)
        node = helper.make_node(
            "LabelEncoder", [keys.name], [positions.name], domain="ai.onnx.ml", default_int64=len(known)
        )
        # `make_node` would check the type of every entry, which takes seconds for large tables.
        if texts:
            node.attribute.add(name="keys_strings", type=onnx.AttributeProto.STRINGS, strings=texts)
        else:
            node.attribute.add(name="keys_int64s", type=onnx.AttributeProto.INTS, ints=known)
        node.attribute.add(name="values_int64s", type=onnx.AttributeProto.INTS, ints=range(len(known)))
        self._nodes.append(node)
        return positions

    def encode(self, metadata: Mapping[str, str]) -> bytes:
        # Runtimes warn about a constant that no node reads.
        read = {name for node in self._nodes for name in node.input}
        constants = [constant for constant in self._constants if constant.name in read]
        model = helper.make_model(
            helper.make_graph(self._nodes, "boostyard", self._inputs, self._outputs, constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()],
            producer_name="boostyard",
        )
        helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())

    def _new_value(self, dtype: DTypeLike) -> Value:
        return Value(self, f"{self._prefix}{len(self._nodes) + len(self._constants)}", np.dtype(dtype))

    def _count_bytes(self, size: int) -> None:
        self._size += size
        if self._size > _MOST_BYTES:
            message = "This model is too large for an ONNX file, which holds 2 GB. Lower depth or max_ctr_complexity."
            raise InvalidInput(Problem(message))


def _element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
