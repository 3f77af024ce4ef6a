"""When a video or a sound began, by its tags."""

import re
from collections.abc import Mapping
from dataclasses import replace

from egosense.sensors.began import Began, in_text, surest

_AUDIOMOTH = re.compile(r"Recorded at ([\d:]+) ([\d/]+) (\(UTC.*?\))")
# Until the HERO11 (firmware H22), a GoPro knew no zone, and called its local time UTC.
_ZONELESS_GOPRO = ("HD", "FS", "H1", "H20", "H21")


def tagged_start(metadata: Mapping[str, str], seconds: float) -> Began:
    """`seconds` is the length that the file states."""
    tags = {name.lower(): value for name, value in metadata.items()}
    if moth := _AUDIOMOTH.match(tags.get("comment", "")):
        return surest(in_text(moth.expand(r"\2 \1 \3"), "its AudioMoth comment", day_first=True))
    # FFmpeg 9.1 joins a tag that an MP4 has twice. Earlier ones kept the last.
    tags = {name: value.rpartition(";")[2] for name, value in tags.items()}
    created, day = tags.get("creation_time", ""), tags.get("date", "")
    if tags.get("firmware", "").startswith(_ZONELESS_GOPRO):
        created = created.removesuffix("Z")
    creation = in_text(created, "its creation time")
    if creation and any(name.startswith("com.android.") for name in tags):
        # Android writes it as the file is closed.
        creation = replace(creation.shifted(-seconds), basis="the end that Android stored")
    return surest(
        in_text(tags.get("com.apple.quicktime.creationdate", ""), "its creation time"),
        creation,
        # Broadcast WAV keeps the day and the time apart.
        in_text(f"{day} {created}", "its date tag"),
    )
