"""Reading text in the encodings that users save it in, and wording a count for a message."""

import io
import unicodedata
from pathlib import Path
from typing import IO

_ASCII = bytes(range(128))
# A few words can fit several code pages about as well. Then the commonest is likeliest.
_WESTERN, _WESTERN_ODDS = "cp1252", 1.25


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 row" or "1,200 rows". Give `plural` where it is not the noun with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def read_text(path: Path) -> str:
    with path.open("rb") as file, open_text(file) as text:
        return text.read()


def open_text(stream: IO[bytes], *, sample_bytes: int = -1) -> IO[str]:
    """The encoding is chosen on about the first `sample_bytes`: by default, on all of them."""
    sample = stream.read(sample_bytes)
    if rest := stream.readline(sample_bytes):
        # Whole lines and whole code units, so that no character is cut in two.
        sample += rest + bytes(-len(sample + rest) % 4)
    stream.seek(0)
    return io.TextIOWrapper(stream, _encoding(sample), "replace")


def _encoding(sample: bytes) -> str:
    text = sample.decode(errors="replace")
    strays = text.count("\N{REPLACEMENT CHARACTER}")
    letters = len(text) - len(text.encode("ascii", "ignore")) - strays
    if "\0" not in text:
        # A stray byte does not make UTF-8 another encoding, whose letters hardly ever form UTF-8.
        if strays <= min(letters, len(text) // 10):
            return "utf-8-sig"
        # The signs in a log's units are of no language.
        if 2 * sum(map(sample.count, "°²µ".encode(_WESTERN))) > len(sample.translate(None, _ASCII)):
            return _WESTERN
        # Rows of numbers would drown the few words.
        sample = b"".join(line for line in sample.splitlines(keepends=True) if not line.isascii())
    import chardet

    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        compat_names=False,
    )
    odds = {one["encoding"] or "utf-8-sig": one["confidence"] for one in reversed(guesses)}
    return max(odds, key=lambda name: odds[name] * (_WESTERN_ODDS if name == _WESTERN else 1))


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
