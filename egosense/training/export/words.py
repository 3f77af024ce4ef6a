"""SigLIP2's text tower as a graph, with its tokenizer.

Words are embedded once and cached, so this graph is small on disk rather than fast: weights are
stored narrow and applied in FP32, which is exact to four places on every processor.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, normalizers

from egosense.models.encoders.siglip import SiglipWords
from egosense.runtime.backends.spec import BATCH, Axis, GraphSpec
from egosense.runtime.words.worker import TOKENIZER_NAME
from egosense.sensors.chunks import Floats
from egosense.training.export import plain_layers
from egosense.training.export.graphs import reference_cases, seal_graph
from egosense.training.export.weights import Block, Dense, Norm, array, siglip_blocks
from egosense.training.export.writer import GraphWriter

TEXTS = Axis(BATCH, least=1, usual=8, most=8)
REFERENCE_TEXT = "a photo of a person cooking. Fahrrad fahren, 洗碗"
# The table of tokens is 790 MB: it is converted a slice at a time.
TABLE_SLICES = 64


def export_words(model: SiglipWords, tokenizer_file: Path, folder: Path) -> GraphSpec:
    tower = model.tower
    length = tower.config.max_position_embeddings
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    # SigLIP2 was trained on lower case, which its published tokenizer file leaves to the caller.
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), tokenizer.normalizer])
    tokenizer.enable_truncation(length)
    tokenizer.save(str(folder / TOKENIZER_NAME), pretty=False)

    graph = GraphWriter(folder / "words.onnx")
    ids = graph.input("ids", np.int64, [BATCH, length])
    x = _look_up(graph, ids, array(tower.embeddings.token_embedding.weight))
    x = graph.op("Add", x, array(tower.embeddings.position_embedding.weight))
    for source in siglip_blocks(tower.encoder.layers):
        x = plain_layers.block(graph, x, _halved(source.weights()))
    x = graph.op("Gather", x, length - 1, axis=1)
    x = plain_layers.norm(graph, x, Norm.of(tower.final_layer_norm))
    x = plain_layers.dense(graph, x, Dense.of(tower.head))
    graph.finish(plain_layers.unit_rows(graph, x), "vectors", [BATCH, tower.head.out_features])

    inputs = {"ids": torch.tensor([tokenizer.encode(REFERENCE_TEXT).ids])}
    cases = reference_cases(model, [inputs], ["vectors"])
    return seal_graph(folder, "words", cases, {"ids": {0: TEXTS}})


def _look_up(graph: GraphWriter, ids: str, table: Floats) -> str:
    halved = graph.op("Gather", table.astype(np.float16), ids)
    return graph.cast(halved, np.float32)


def _halved(block: Block) -> Block:
    layers = {name: getattr(block, name) for name in ("qkv", "attention_out", "expand", "contract")}
    halved = {name: Dense(x.weight.astype(np.float16), x.bias) for name, x in layers.items()}
    return replace(block, **halved)
