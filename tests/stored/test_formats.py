"""What egosense 0.1.0 wrote must open whole in every later version. Never rewrite these files.

The bundle was trained on the synthetic recordings of tests/training/synthetic.py, and the library
was taught with it. `wear` is what `run --learn` keeps: 72 s of "red low" with no IMU, and then, in
another run, 7 s of "blue high fast".
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from egosense.errors import InputError
from egosense.journal.store import JournalStore
from egosense.library.store import LibraryStore
from egosense.runtime.bundle import Bundle
from egosense.runtime.scoring.activity import Rules
from egosense.runtime.windows.packing import unpack_windows
from egosense.training.config import load_config
from egosense.training.evaluation.evaluate import evaluate
from egosense.training.train import train
from egosense.training.workspace import Request
from tests.training.synthetic import LABELS, write_manifest, write_recording, write_recordings

STORED = Path(__file__).parent / "format-1"


@pytest.fixture
def library(home):
    shutil.copy(STORED / "library.sqlite", home)
    return LibraryStore()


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


def test_what_learn_kept_moves_into_the_journal_and_is_still_recognised(egosense, home):
    shutil.copytree(STORED / "wear", home / "wear")
    entries = egosense("diary", "--again", "--json", "--bundle", STORED / "bundle").lines()
    store = JournalStore(home)
    blocks = sorted(store.blocks(), key=lambda block: block.zero + block.start)
    assert [(block.start, block.end, block.sensors) for block in blocks] == [
        (0, 56, "video audio"),
        (56, 71, "video audio"),
        (0, 6, "video audio imu"),
    ]
    # The runs began at these Unix times.
    assert [block.zero - 1_798_878_650 for block in blocks] == pytest.approx([0, 0, 72], abs=1.5)
    assert (len(store.recordings()), (home / "wear").exists()) == (2, False)
    for block, path in zip(blocks, sorted(STORED.glob("wear/*/*")), strict=True):
        for old, new in zip(
            unpack_windows(path.read_bytes()), store.windows(block.id), strict=True
        ):
            for sensor, tokens in old.tokens.items():
                error = new.tokens[sensor].values - tokens.values
                assert np.linalg.norm(error) < 0.02 * np.linalg.norm(tokens.values)
    assert entries[0]["activity"].startswith("red low")
    assert entries[-1]["activity"] == "blue high fast"


def test_teaching_says_that_another_encoder_has_the_default_ones_thresholds(egosense, tmp_path):
    write_recording(tmp_path / "take.mkv", "red low slow", np.random.default_rng(1))
    teach = "teach", "x", tmp_path / "take.mkv", "--no-words", "--sensors"
    caution = "thresholds of the default one"
    assert caution in egosense(*teach, "audio", "--bundle", STORED / "bundle").err
    assert caution not in egosense(*teach, "imu", "--bundle", STORED / "bundle").err
    assert caution not in egosense(*teach, "audio").err


def test_the_bundle_still_recognises_its_classes(egosense, tmp_path):
    window = last_window(egosense, tmp_path, "blue high fast")
    assert set(window["scores"]) == set(LABELS)
    assert window["activity"] == "blue high fast"


@pytest.mark.parametrize(
    ("sensor", "word"), [("video", "blue"), ("audio", "high"), ("imu", "fast")]
)
def test_each_of_its_sensors_still_tells_its_part(egosense, tmp_path, sensor, word):
    window = last_window(egosense, tmp_path, "blue high fast", "--sensors", sensor)
    assert all(word in name for name in list(window["scores"])[:4])


def test_the_bundle_is_still_evaluated_and_copied_but_not_trained_further(egosense, tmp_path):
    rows = write_recordings(tmp_path, LABELS[::7], groups=4, takes=2)
    manifest = write_manifest(tmp_path / "manifest.csv", rows)
    egosense("build", "--bundle", STORED / "bundle", "--out", tmp_path / "copy")
    request = Request(base=Bundle.open(tmp_path / "copy"), config=load_config())
    figures = evaluate(manifest, request, episodes=2).tables[0].rows[0].figures
    assert figures["softmax head"].accuracy == figures["egosense scorer"].accuracy == 100
    with pytest.raises(InputError, match="Run `egosense align` again"):
        train(manifest, tmp_path / "out", request)


@pytest.mark.parametrize("has_classes", [True, False])
def test_its_own_imu_network_is_kept_only_for_its_classes(tmp_path, has_classes):
    manifest = json.loads((STORED / "bundle" / "manifest.json").read_text())
    manifest["graphs"]["motion"] = manifest["graphs"]["am3"]
    manifest["activities"] *= has_classes
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    migrated = Bundle.open(tmp_path).manifest
    assert ("motion" in migrated.graphs) == has_classes
    assert all("motion" in activity.prototypes for activity in migrated.activities)
