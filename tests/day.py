"""A home whose journal has a short day of sounds, with "beeping" taught from one take."""

import shutil
import wave

import numpy as np
import pytest

from egosense.api.journal import Journal
from egosense.library.catalog import Catalog
from egosense.library.takes import take_from_source
from egosense.library.teaching import teach
from egosense.sensors.opening import open_source
from tests.signals import sound, write_wav

# Beeps from 10 to 20 s and from 45 to 55 s, and hiss four times.
PLOT = "hiss quiet beeps beeps quiet hiss quiet quiet hiss beeps beeps quiet hiss"
BEEPS = (10, 20), (45, 55)
BEGAN = "2026-03-02 09:00:00+00:00"


def write_day(path, plot=PLOT):
    samples = np.concatenate([sound(kind, 5, seed=n) for n, kind in enumerate(plot.split(), 1)])
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((samples * 32_767).astype("<i2").tobytes())
    return path


@pytest.fixture(scope="session")
def first_day(model, tmp_path_factory):
    home, files = tmp_path_factory.mktemp("day home"), tmp_path_factory.mktemp("day")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EGOSENSE_HOME", str(home))
        journal = Journal()
        journal.core.model = model
        take = take_from_source(model, open_source(str(write_wav(files / "take.wav", "beeps", 8))))
        teach(Catalog(model, journal.core.library), "beeping", take, use_words=False)
        journal.add(write_day(files / "day.wav"), at=BEGAN)
    return home, files / "day.wav"


@pytest.fixture
def day(first_day, home):
    """The recording. The test's own home has a copy of the library and the journal."""
    shutil.copytree(first_day[0], home, dirs_exist_ok=True)
    return first_day[1]
