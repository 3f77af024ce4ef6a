"""Writes an ONNX graph node by node, streaming its weights to disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

# TensorRT 10.3 reads up to 20, and LayerNormalization needs 17.
OPSET = 18
IR_VERSION = 9
MICROSOFT = "com.microsoft"
# Weights that start on a page can be mapped from the file rather than copied.
PAGE_BYTES = 4096

Shape = Sequence[int | str]


class GraphWriter:
    """Values are passed around by name. Any array given to `op` becomes a constant."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._weights = path.with_name(f"{path.name}.data")
        self._weights.write_bytes(b"")
        self._graph = onnx.GraphProto(name=path.stem)

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> str:
        self._graph.input.append(_value_info(name, dtype, shape))
        return name

    def op(self, kind: str, *inputs: str | ArrayLike, domain: str = "", **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, domain=domain, **attributes)[0]

    def ops(
        self, kind: str, count: int, *inputs: str | ArrayLike, domain: str = "", **attributes: Any
    ) -> list[str]:
        """A node with `count` outputs."""
        name = f"{kind}_{len(self._graph.node)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{name}.{number}" for number in range(count)]
        self._graph.node.append(
            helper.make_node(kind, names, outputs, name, domain=domain, **attributes)
        )
        return outputs

    def cast(self, value: str | ArrayLike, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def finish(self, value: str, name: str, shape: Shape) -> None:
        """Make `value` the graph's one output, and write the file."""
        self._graph.node.append(helper.make_node("Identity", [value], [name], name))
        self._graph.output.append(_value_info(name, np.float32, shape))
        domains = sorted({node.domain for node in self._graph.node})
        opsets = [helper.make_opsetid(domain, 1 if domain else OPSET) for domain in domains]
        onnx.save(
            helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION), self._path
        )

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant_{len(self._graph.initializer)}"
        if array.nbytes < PAGE_BYTES:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        with self._weights.open("ab") as file:
            file.write(bytes(-file.tell() % PAGE_BYTES))
            place = {"location": self._weights.name, "offset": file.tell(), "length": array.nbytes}
            file.write(np.ascontiguousarray(array).data)
        tensor = self._graph.initializer.add(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
        return name


def _value_info(name: str, dtype: DTypeLike, shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )
