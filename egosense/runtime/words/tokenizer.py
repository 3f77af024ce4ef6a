"""Text to the ids that SigLIP2 was trained on."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

# SentencePiece's own file loads in a twentieth of the time that Hugging Face's JSON takes.
TOKENIZER_NAME = "words.tokenizer.model"
LENGTH = 64


def token_ids(folder: Path, texts: Sequence[str]) -> tuple[NDArray[np.int64], list[int]]:
    """Rows of one length, and each text's first row. A long text is split evenly over several."""
    tokenizer = SentencePieceProcessor(model_proto=(folder / TOKENIZER_NAME).read_bytes())
    rows: list[list[int]] = []
    starts = []
    for text in texts:
        ids = tokenizer.encode(text.lower().encode(errors="replace"))
        starts.append(len(rows))
        for part in np.array_split(ids, math.ceil(len(ids) / (LENGTH - 1)) or 1):
            padding = [tokenizer.pad_id()] * (LENGTH - 1 - len(part))
            rows.append([*part, tokenizer.eos_id(), *padding])
    return np.array(rows, np.int64), starts
