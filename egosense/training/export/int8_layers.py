"""Transformer layers in ONNX Runtime's own int8 operators. They expect smoothed weights."""

import numpy as np
from numpy.typing import NDArray

from egosense.sensors.chunks import Floats
from egosense.training.export.plain_layers import norm
from egosense.training.export.weights import Block, Dense
from egosense.training.export.writer import MICROSOFT, GraphWriter

# GELU's output is never under -0.17. Divided by a peak of at least 1.5, it lies between
# -26/229 and 1, which these spread over all 256 levels.
LEAST_PEAK = 1.5
GELU_STEP = 1 / 229
GELU_ZERO = np.uint8(26)


def quantise_columns(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    steps = np.maximum(np.abs(weight).max(axis=0), 1e-12) / 127
    return np.rint(weight / steps).astype(np.int8), steps


def dense(graph: GraphWriter, x: str, weights: Dense) -> str:
    levels, steps = quantise_columns(weights.weight)
    return graph.op("DynamicQuantizeMatMul", x, levels, steps, "", weights.bias, domain=MICROSOFT)


def block(graph: GraphWriter, x: str, weights: Block) -> str:
    width = len(weights.attention_out.bias)
    qkv = dense(graph, norm(graph, x, weights.attention_norm), weights.qkv)
    parts = graph.ops("Split", 3, qkv, [width] * 3, axis=-1)
    attended = graph.op("MultiHeadAttention", *parts, num_heads=weights.heads, domain=MICROSOFT)
    x = graph.op("Add", x, dense(graph, attended, weights.attention_out))
    hidden = dense(graph, norm(graph, x, weights.mlp_norm), weights.expand)
    hidden = graph.op("Gelu" if weights.exact_gelu else "FastGelu", hidden, domain=MICROSOFT)
    return graph.op("Add", x, _dense_after_gelu(graph, hidden, weights.contract))


def _dense_after_gelu(graph: GraphWriter, x: str, weights: Dense) -> str:
    """Here the outliers are whole tokens rather than channels, so each token gets a scale."""
    levels, steps = quantise_columns(weights.weight)
    peaks = graph.op("Max", graph.op("ReduceMax", x, [-1]), LEAST_PEAK)
    quantised = graph.op("QuantizeLinear", graph.op("Div", x, peaks), GELU_STEP, GELU_ZERO)
    product = graph.op(
        "MatMulIntegerToFloat", quantised, levels, GELU_STEP, steps, GELU_ZERO, domain=MICROSOFT
    )
    return graph.op("Add", graph.op("Mul", product, peaks), weights.bias)
