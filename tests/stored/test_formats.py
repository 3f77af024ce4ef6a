"""What egosense 0.1.0 wrote must open whole in every later version. Never rewrite these files.

The bundle was trained on the synthetic recordings of tests/training/synthetic.py, and the library
was taught with it.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from egosense.runtime.bundle import Bundle
from egosense.runtime.library.library import Library
from egosense.runtime.library.records import Rules
from tests.training.synthetic import LABELS, write_recording

STORED = Path(__file__).parent / "format-1"


@pytest.fixture
def library(home):
    shutil.copy(STORED / "library.sqlite", home)
    return Library()


def last_window(egosense, folder, label, *options):
    write_recording(folder / "take.mkv", label, np.random.default_rng(1))
    outcome = egosense(
        "replay", folder / "take.mkv", "--bundle", STORED / "bundle", "--json", *options
    )
    return outcome.lines("window")[-1]


def test_the_library_keeps_every_activity_setting_and_example(library):
    humming, described, disabled = library.activities()
    assert (humming.name, humming.use_words) == ("Fredonner à voix basse", False)
    assert humming.rules == Rules(threshold=0.6, min_seconds=4, cooldown_seconds=30)
    assert described.descriptions == ("red", "rouge")
    assert (disabled.name, disabled.rules.enabled) == ("blue low slow", False)
    examples = library.examples()
    assert [example.kind for example in examples] == ["example", "example", "counter", "background"]
    encoders = Bundle.open(STORED / "bundle").encoder_identities()
    for example in examples:
        (window,) = library.windows(example.id, encoders)
        shapes = {sensor: tokens.values.shape for sensor, tokens in window.tokens.items()}
        assert shapes == {"video": (6, 24), "audio": (3, 24), "imu": (6, 350)}


def test_the_librarys_examples_still_recognise(egosense, library, tmp_path):
    options = "--activities", "Fredonner à voix basse"
    like, unlike = (
        last_window(egosense, tmp_path, label, *options)["scores"][options[1]]
        for label in ("red low slow", "blue high fast")
    )
    assert like > 0.5 > unlike


def test_the_bundle_still_recognises_its_classes(egosense, tmp_path):
    window = last_window(egosense, tmp_path, "blue high fast")
    assert set(window["scores"]) == set(LABELS)
    assert window["activity"] == "blue high fast"
