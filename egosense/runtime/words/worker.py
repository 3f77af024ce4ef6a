"""The child process that embeds words: a JSON list on stdin, float32 rows on stdout.

The text model takes more memory than all the rest, and is seldom needed.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

from egosense.runtime.backends.files import verify_files
from egosense.runtime.backends.onnx_runtime import open_plain
from egosense.runtime.backends.reference import Form, first_that_agrees
from egosense.runtime.backends.spec import join_rows, split_rows
from egosense.runtime.bundle import Bundle
from egosense.runtime.words.tokenizer import token_ids

BATCH_SIZE = 16


def embed_input(folder: Path) -> bytes:
    texts = json.load(sys.stdin)
    spec = Bundle.open(folder).manifest.graphs["words"]
    verify_files(folder, spec)
    form = Form("onnxruntime fp32", "fp32", partial(open_plain, folder / spec.file))
    graph = first_that_agrees([form], folder, spec)
    ids, starts = token_ids(folder, texts)
    parts = join_rows([graph.run(batch) for batch in split_rows({"ids": ids}, BATCH_SIZE)])
    sums = np.add.reduceat(parts["vectors"], starts)
    return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).tobytes()
