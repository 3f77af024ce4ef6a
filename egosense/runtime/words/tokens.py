"""Text to the ids that SigLIP2 was trained on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

# SentencePiece's own file loads in a twentieth of the time that Hugging Face's JSON takes.
TOKENIZER_NAME = "words.tokenizer.model"
LENGTH = 64


def token_ids(folder: Path, texts: Sequence[str]) -> NDArray[np.int64]:
    """In lower case, cut or padded to one length."""
    tokenizer = SentencePieceProcessor(model_proto=(folder / TOKENIZER_NAME).read_bytes())
    rows = np.full((len(texts), LENGTH), tokenizer.pad_id(), np.int64)
    for row, text in zip(rows, texts, strict=True):
        ids = tokenizer.encode(text.lower().encode(errors="replace"))
        ids = [*ids[: LENGTH - 1], tokenizer.eos_id()]
        row[: len(ids)] = ids
    return rows
