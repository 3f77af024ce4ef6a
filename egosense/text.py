"""Reading text in the encodings that users save it in, and wording a count for a message."""

import io
import math
import unicodedata
from pathlib import Path
from typing import IO

# Latin-1 has a character for every byte, so there is always an answer.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 row" or "1,200 rows". Give `plural` where it is not the noun with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32 with a byte-order mark, or Windows-1252."""
    with path.open("rb") as file, open_text(file) as text:
        return text.read()


def open_text(stream: IO[bytes], *, sample_bytes: int = -1) -> IO[str]:
    """The encoding is chosen on about the first `sample_bytes`: by default, on all of them."""
    from charset_normalizer import from_bytes

    sample = stream.read(sample_bytes)
    if rest := stream.readline(sample_bytes):
        # Whole lines and whole code units, so that no character is cut in two.
        sample += rest + bytes(-len(sample + rest) % 4)
    stream.seek(0)
    # Judged by its language, a short "café" passes for Urdu. With no text to judge, the library
    # takes the first of these encodings that fits every byte.
    fits = from_bytes(sample, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS)
    return io.TextIOWrapper(stream, fits[0].encoding.replace("utf_8", "utf_8_sig"), "replace")


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
