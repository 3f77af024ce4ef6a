"""The features that `run --learn` kept, as samples. Each stretch of wear is a group."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from egosense.runtime.bundle import Bundle
from egosense.runtime.library.wear import WearLog, wear_folder
from egosense.runtime.windows.cache import read_entry
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import SENSORS
from egosense.training.data.samples import NO_LABEL, SAMPLE, Samples

log = logging.getLogger(__name__)


@contextmanager
def worn_samples(bundle: Bundle) -> Iterator[Samples]:
    """A running service deletes old stretches, so they are read through links of our own."""
    stretches = WearLog(bundle).stretches()
    # Beside the stretches, so that forgetting them also removes what a killed run left.
    with tempfile.TemporaryDirectory(
        ".aligning", dir=wear_folder() if stretches else None
    ) as links:
        yield _samples(stretches, Path(links))


def _samples(stretches: list[Path], keep_in: Path) -> Samples:
    rows = []
    for group, stretch in enumerate(stretches):
        key = int(stretch.stem).to_bytes(16, "big")
        try:
            windows = read_entry(_held(stretch, keep_in / key.hex()))
        except (OSError, ValueError) as error:
            log.warning("%s is skipped: %s", stretch, error)
            continue
        for index, window in enumerate(windows):
            present = [sensor in window.tokens for sensor in SENSORS]
            rows.append((key, index, group, NO_LABEL, group, 0, present))

    @lru_cache(maxsize=32)
    def stretch_of(key: bytes) -> list[EncodedWindow]:
        return read_entry(keep_in / key.hex())

    return Samples(np.array(rows, SAMPLE), lambda key, window: stretch_of(key)[window])


def _held(path: Path, link: Path) -> Path:
    try:
        link.hardlink_to(path)
    except OSError:  # Not every file system has hard links.
        link.write_bytes(path.read_bytes())
    return link
