"""A photo, as a video of one frame."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from egosense.errors import InputError
from egosense.sensors.began import UNDATED, Began, in_name, in_text, surest
from egosense.sensors.chunks import VideoFrame
from egosense.sensors.zips import Stored, name_of

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"),
    *(".avif", ".heic", ".heif", ".hif"),
)
MAX_PIXELS = 150_000_000
_SAVED = 0x0132
_EXIF, _TAKEN, _TAKEN_OFFSET, _TAKEN_FRACTION = 0x8769, 0x9003, 0x9011, 0x9291


@dataclass(frozen=True, slots=True)
class Photo:
    path: Stored
    start: float = 0.0
    end: float = 0.0
    rate: float = 0.0
    began: Began = UNDATED

    def frames(self, start: float, end: float, *, rate: float, size: int) -> Iterator[VideoFrame]:
        with _opened(self.path) as stored:
            # Lets a large JPEG decode at a fraction of its size.
            stored.draft("RGB", (4 * size, 4 * size))
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            scaled = image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR)
        yield VideoFrame(0.0, np.array(scaled), image.width / image.height)


def open_photo(path: Stored) -> Photo:
    with _opened(path) as image:
        check_picture_size(path, image.width, image.height)
        saved, exif = image.getexif().get(_SAVED, ""), image.getexif().get_ifd(_EXIF)
    taken, fraction, zone = (
        str(exif.get(tag, "")).strip(" :\0") for tag in (_TAKEN, _TAKEN_FRACTION, _TAKEN_OFFSET)
    )
    original = in_text(f"{taken}.{fraction or 0}{zone}", "its EXIF time")
    named = surest(in_name(name_of(path)))
    # A name in UTC is surer than a time with no zone. An editor changes the time of saving.
    order = (named, original) if named.certainty == "exact" else (original, named)
    return Photo(path, began=surest(*order, in_text(str(saved), "its EXIF time of saving")))


def check_picture_size(path: Stored, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(path)


def _too_large(path: Stored) -> InputError:
    return InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels. Scale it down.")


@contextmanager
def _opened(path: Stored) -> Iterator[Image.Image]:
    # Whatever the suffix, since phones export HEIC named .jpg too.
    from pi_heif import register_heif_opener

    register_heif_opener()
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", Image.DecompressionBombWarning)
                image = Image.open(file)
            with image:
                yield image
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a picture that can be read. Save it as JPEG.") from None
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a picture that can be read, or is cut short ({error}). "
            "Save it again as JPEG or PNG."
        ) from None
