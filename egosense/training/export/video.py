"""SigLIP2's picture tower as graphs."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from egosense.models.encoders.siglip import SiglipFrames
from egosense.runtime.backends.spec import BATCH, Axis, GraphSpec
from egosense.training.export import int8_layers, plain_layers, samples
from egosense.training.export.graphs import reference_cases, seal_graph
from egosense.training.export.smoothing import smoothed
from egosense.training.export.weights import Block, Dense, Norm, array, siglip_blocks
from egosense.training.export.writer import GraphWriter

CALIBRATION_PICTURES = 8
FRAMES = Axis(BATCH, least=1, usual=1, most=16)


def export_video(model: SiglipFrames, folder: Path) -> GraphSpec:
    size = model.tower.config.image_size
    sources = siglip_blocks(model.tower.encoder.layers)
    plain = (source.weights() for source in sources)
    _write(folder / "video.onnx", model.tower, plain, plain_layers.block)
    calibration = torch.from_numpy(samples.pictures(CALIBRATION_PICTURES, size=size, seed=0))
    blocks = smoothed(sources, lambda: model(calibration))
    _write(folder / "video.int8.onnx", model.tower, blocks, int8_layers.block)
    unseen = torch.from_numpy(samples.pictures(2, size=size, seed=1))
    cases = reference_cases(model, [{"frames": unseen}], ["tokens"])
    return seal_graph(folder, "video", cases, {"frames": {0: FRAMES}})


def _write(
    path: Path,
    tower: nn.Module,
    blocks: Iterable[Block],
    write_block: Callable[[GraphWriter, str, Block], str],
) -> None:
    graph = GraphWriter(path)
    size = tower.config.image_size
    x = _patches(graph, graph.input("frames", np.uint8, [BATCH, size, size, 3]), tower.embeddings)
    for block in blocks:
        x = write_block(graph, x, block)
    x = _pool(graph, plain_layers.norm(graph, x, Norm.of(tower.post_layernorm)), tower.head)
    graph.finish(plain_layers.unit_rows(graph, x), "tokens", [BATCH, tower.config.hidden_size])


def _patches(graph: GraphWriter, frames: str, embeddings: nn.Module) -> str:
    """The patch convolution as one matmul. Bytes go in, so a GPU is sent a quarter as much."""
    patch = embeddings.patch_size
    across = embeddings.image_size // patch
    x = graph.op("Sub", graph.op("Div", graph.cast(frames, np.float32), 127.5), 1.0)
    x = graph.op("Reshape", x, [0, across, patch, across, patch * 3])
    x = graph.op("Transpose", x, perm=[0, 1, 3, 2, 4])
    x = graph.op("Reshape", x, [0, across * across, patch * patch * 3])
    kernel = array(embeddings.patch_embedding.weight).transpose(2, 3, 1, 0)
    offsets = array(embeddings.patch_embedding.bias + embeddings.position_embedding.weight)
    return plain_layers.dense(graph, x, Dense(kernel.reshape(patch * patch * 3, -1), offsets))


def _pool(graph: GraphWriter, x: str, head: nn.Module) -> str:
    """Attention by one learned query.

    The query is constant, so it folds into the keys' matrix, and the values' matrix can be
    applied after averaging: to one vector for each head rather than to every token.
    """
    heads, head_width = head.attention.num_heads, head.attention.head_dim
    to_query, to_key, to_value = array(head.attention.in_proj_weight).reshape(
        3, heads, head_width, -1
    )
    query_bias, _, value_bias = array(head.attention.in_proj_bias).reshape(3, heads, head_width)
    query = (to_query @ array(head.probe).ravel() + query_bias) / head_width**0.5
    scores = graph.op("MatMul", x, np.einsum("hd,hdw->wh", query, to_key))
    shares = graph.op("Softmax", graph.op("Transpose", scores, perm=[0, 2, 1]))
    averages = graph.op("Transpose", graph.op("MatMul", shares, x), perm=[1, 0, 2])
    values = plain_layers.dense(
        graph, averages, Dense(to_value.transpose(0, 2, 1), value_bias[:, None])
    )
    x = graph.op("Reshape", graph.op("Transpose", values, perm=[1, 0, 2]), [0, heads * head_width])
    x = plain_layers.dense(graph, x, Dense.of(head.attention.out_proj))
    normed = plain_layers.norm(graph, x, Norm.of(head.layernorm))
    expand, contract = Dense.of(head.mlp.fc1), Dense.of(head.mlp.fc2)
    return graph.op("Add", x, plain_layers.mlp(graph, normed, expand, contract, exact_gelu=False))
