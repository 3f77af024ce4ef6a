"""SigLIP2's text tower as a graph, with its tokenizer.

Words are embedded once and cached, so this graph is small on disk rather than fast: weights are
stored narrow and applied in FP32, which is exact to four places on every processor.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from egosense.models.encoders.siglip import SiglipWords
from egosense.runtime.backends.spec import BATCH, Axis, GraphSpec
from egosense.runtime.words.tokenizer import LENGTH, TOKENIZER_NAME, token_ids
from egosense.training.export import layers
from egosense.training.export.graphs import reference_cases, seal_graph
from egosense.training.export.layers import BlockWeights, Dense, Norm, array, siglip_blocks
from egosense.training.export.writer import GraphWriter

TEXTS = Axis(BATCH, least=1, usual=1, most=16)
REFERENCE_TEXT = "a photo of a person cooking. Fahrrad fahren, 洗碗"


def export_words(model: SiglipWords, tokenizer_file: Path, folder: Path) -> GraphSpec:
    tower = model.tower
    shutil.copyfile(tokenizer_file, folder / TOKENIZER_NAME)

    graph = GraphWriter(folder / "words.onnx")
    ids = graph.input("ids", np.int64, [BATCH, LENGTH])
    table = array(tower.embeddings.token_embedding.weight).astype(np.float16)
    x = graph.cast(graph.op("Gather", table, ids), np.float32)
    x = graph.op("Add", x, array(tower.embeddings.position_embedding.weight))
    for source in siglip_blocks(tower.encoder.layers):
        x = layers.block(graph, x, _halved(source.weights()))
    x = graph.op("Gather", x, LENGTH - 1, axis=1)
    x = layers.norm(graph, x, Norm.of(tower.final_layer_norm))
    x = layers.dense(graph, x, Dense.of(tower.head))
    graph.finish(layers.unit_rows(graph, x), "vectors", [BATCH, tower.head.out_features])

    inputs = {"ids": torch.from_numpy(token_ids(folder, [REFERENCE_TEXT])[0])}
    cases = reference_cases(model, [inputs], ["vectors"])
    return seal_graph(folder, "words", cases, {"ids": {0: TEXTS}})


def _halved(block: BlockWeights) -> BlockWeights:
    def half(dense: Dense) -> Dense:
        return Dense(dense.weight.astype(np.float16), dense.bias)

    return replace(
        block,
        qkv=half(block.qkv),
        attention_out=half(block.attention_out),
        expand=half(block.expand),
        contract=half(block.contract),
    )
