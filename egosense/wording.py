"""How times, names and results are put to a reader."""

import unicodedata

NOTHING_KNOWN = "nothing I know"
NO_SENSORS = "no sensors"


def clock(seconds: float) -> str:
    """Such as 0:07.5, or 1:02:07.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    tail = f"{tenths / 10:04.1f}"
    return f"{hours}:{minutes:02}:{tail}" if hours else f"{minutes}:{tail}"


def duration(seconds: float) -> str:
    """Such as 7.5 s, 2 min 8 s, or 1 h 2 min."""
    if round(seconds, 1) < 60:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def one_line(text: str) -> str:
    """The text without the characters that would break a line or steer a terminal."""
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)
