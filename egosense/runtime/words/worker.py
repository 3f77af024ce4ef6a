"""The child process that embeds words: a JSON list on stdin, float32 rows on stdout.

The tokenizer and the text model take as much memory as all the rest, and are seldom needed.
"""

import json
import sys
from collections.abc import Sequence
from functools import partial

import numpy as np
from tokenizers import Tokenizer

from egosense.runtime.backends.batches import join_rows, split_rows
from egosense.runtime.backends.files import verify_files
from egosense.runtime.backends.onnx_runtime import open_plain
from egosense.runtime.backends.reference import Form, first_that_agrees
from egosense.runtime.bundle import Bundle
from egosense.runtime.child import serve
from egosense.sensors.chunks import Floats

TOKENIZER_NAME = "words.tokenizer.json"
BATCH_SIZE = 16


def embed_here(bundle: Bundle, texts: Sequence[str]) -> Floats:
    spec = bundle.manifest.graphs["words"]
    verify_files(bundle.folder, spec)
    form = Form("onnxruntime fp32", "fp32", partial(open_plain, bundle.folder / spec.file))
    graph = first_that_agrees([form], bundle.folder, spec)
    tokenizer = Tokenizer.from_file(str(bundle.folder / TOKENIZER_NAME))
    ids = np.array([tokenizer.encode(text).ids for text in texts], np.int64)
    return join_rows([graph.run(part) for part in split_rows({"ids": ids}, BATCH_SIZE)])["vectors"]


def main() -> None:
    serve(lambda folder: embed_here(Bundle.open(folder), json.load(sys.stdin)).tobytes())
