"""A span of a recording as a strip of small pictures."""

import io
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from PIL import Image

from egosense.errors import InputError
from egosense.sensors.chunks import VideoFrame
from egosense.sensors.files.tracks import Source

STRIP_PICTURES = 3
HEIGHT, QUALITY = 200, 70
# For pictures whose own shape is not known, as a live camera's, which come scaled to a square.
USUAL_ASPECT = 4 / 3


def strip_of(source: Source, start: float, end: float) -> bytes | None:
    """None if no picture can be read there."""
    if source.video is None:
        return None
    frames: list[VideoFrame] = []
    step = (end - start) / STRIP_PICTURES
    with suppress(InputError):
        for number in range(1 if source.is_photo else STRIP_PICTURES):
            at = start + (number + 0.3) * step
            frames += islice(source.video.frames(at, max(end, at + 0.3), rate=4, size=320), 1)
    if not frames:
        return None
    pictures = [Image.fromarray(frame.rgb) for frame in frames]
    return strip(pictures, frames[0].aspect or USUAL_ASPECT)


def strip(pictures: Sequence[Image.Image], aspect: float = USUAL_ASPECT) -> bytes:
    width = round(HEIGHT * min(max(aspect, 0.5), 2))
    whole = Image.new("RGB", (width * len(pictures), HEIGHT))
    for number, picture in enumerate(pictures):
        whole.paste(picture.resize((width, HEIGHT), Image.Resampling.LANCZOS), (number * width, 0))
    whole.save(file := io.BytesIO(), "JPEG", quality=QUALITY, optimize=True)
    return file.getvalue()
