"""Rewrites ONNX Runtime's int8 operators as standard quantise and dequantise pairs (QDQ).

OpenVINO turns those into int8 kernels of its own. The weights keep their levels, so this form needs
no calibration and no file in the bundle.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def to_qdq(path: Path) -> bytes:
    model = onnx.load(path)
    writer = _Rewriter(model.graph)
    for node in list(model.graph.node):
        writer.rewrite(node)
    model.graph.ClearField("node")
    model.graph.node.extend(writer.nodes)
    return model.SerializeToString()


class _Rewriter:
    """A value that was in bytes becomes floats: its levels, less its zero point."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._graph = graph
        self._constants = {tensor.name: tensor for tensor in graph.initializer}

    def rewrite(self, node: onnx.NodeProto) -> None:
        x, *rest = node.input
        results: list[Any]
        match node.op_type:
            case "DynamicQuantizeMatMul":
                # OpenVINO's scales are fixed, so each row is brought to one size first.
                peaks = self._op("ReduceMax", self._op("Abs", x), np.array([-1]))
                peaks = self._op("Max", peaks, np.float32(1e-6))
                steps = self._op("Mul", peaks, np.float32(1 / 127))
                product = self._by_weights(self._op("Div", x, steps), 128, *rest[:2])
                results = [self._op("Add", self._op("Mul", product, steps), rest[3])]
            case "MatMulIntegerToFloat" if rest[0] in self._constants:
                weights, step, steps, zero, weights_zero = [*rest, ""][:5]
                x = self._op("Cast", x, to=onnx.TensorProto.FLOAT)
                steps = self._array(step) * self._array(steps)
                results = [self._by_weights(x, self._array(zero), weights, steps, weights_zero)]
            # With an axis, it has a step for each row.
            case "QuantizeLinear" if node.attribute:
                results = [self._op("Div", x, self._op("Unsqueeze", rest[0], np.array([-1])))]
            # Attention's scores stay in floats, since only then is all of it one kernel.
            case "QuantizeLinear":
                results = [x]
            case "DynamicQuantizeLinear":
                results = [x, np.float32(1), np.float32(0)]
            case "MatMulIntegerToFloat":
                results = [self._op("Mul", self._op("MatMul", x, rest[0]), rest[1])]
            case _:
                self.nodes.append(node)
                return
        for result, name in zip(results, node.output, strict=True):
            self.nodes.append(helper.make_node("Identity", self._names([result]), [name]))

    def _by_weights(
        self, x: str, zero: Any, weights: str, steps: Any, weights_zero: str = ""
    ) -> str:
        scale = np.float32(1), np.uint8(zero)
        x = self._op("DequantizeLinear", self._op("QuantizeLinear", x, *scale), *scale)
        levels: Any = weights
        if weights_zero:
            levels = (self._array(weights).astype(int) - self._array(weights_zero)).astype(np.int8)
        return self._op("MatMul", x, self._op("DequantizeLinear", levels, steps, axis=1))

    def _array(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._constants[name]) if name else np.zeros((), np.uint8)

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        name = f"standard_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, self._names(inputs), [name], **attributes))
        return name

    def _names(self, values: Sequence[Any]) -> list[str]:
        return [value if isinstance(value, str) else self._constant(value) for value in values]

    def _constant(self, value: Any) -> str:
        name = f"standard_constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
