"""The child process that embeds words: a JSON list on stdin, float32 rows on stdout.

The text model takes more memory than all the rest, and is seldom needed.
"""

import json
import sys
from collections.abc import Sequence
from functools import partial

from egosense.runtime.backends.batches import join_rows, split_rows
from egosense.runtime.backends.files import verify_files
from egosense.runtime.backends.onnx_runtime import open_plain
from egosense.runtime.backends.reference import Form, first_that_agrees
from egosense.runtime.bundle import Bundle
from egosense.runtime.child import serve
from egosense.runtime.words.tokens import token_ids
from egosense.sensors.chunks import Floats

BATCH_SIZE = 16


def embed_here(bundle: Bundle, texts: Sequence[str]) -> Floats:
    spec = bundle.manifest.graphs["words"]
    verify_files(bundle.folder, spec)
    form = Form("onnxruntime fp32", "fp32", partial(open_plain, bundle.folder / spec.file))
    graph = first_that_agrees([form], bundle.folder, spec)
    batches = split_rows({"ids": token_ids(bundle.folder, texts)}, BATCH_SIZE)
    return join_rows([graph.run(batch) for batch in batches])["vectors"]


def main() -> None:
    serve(lambda folder: embed_here(Bundle.open(folder), json.load(sys.stdin)).tobytes())
