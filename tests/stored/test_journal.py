"""A home with a journal of format 1, and a bundle of format 2. Never rewrite these files.

The bundle was trained on the recordings of tests/training/synthetic.py. The journal has 30 s of
"red low slow" with 5 s forgotten, 10 s of "blue high fast" whose first half was answered as
"thé vert", and 14 s of `run --learn` on a camera and an IMU. diary.jsonl is the diary it gave.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from egosense import Journal
from egosense.journal.store import JournalStore
from egosense.runtime.bundle import Bundle
from tests.training.synthetic import LABELS, write_recording

STORED = Path(__file__).parent / "journal-1"
BUNDLE = STORED / "bundle"
MORNING, NOON, RUN = "85aecc3311", "63c9cebe89", "4bf10557a9"


@pytest.fixture(autouse=True)
def stored_home(home):
    for name in ("journal.sqlite", "journal.json", "library.sqlite"):
        shutil.copy(STORED / name, home)


def schema(path):
    with closing(sqlite3.connect(path)) as db:
        names = db.execute("SELECT name FROM sqlite_master ORDER BY name").fetchall()
        columns = {name: db.execute(f"PRAGMA table_info({name})").fetchall() for (name,) in names}
        return db.execute("PRAGMA user_version").fetchone(), columns


def test_the_diary_the_answer_and_the_settings_are_all_there(egosense):
    entries = egosense("diary", "--json").lines("entry")
    for line in (STORED / "diary.jsonl").read_text().splitlines():
        assert any(json.loads(line).items() <= entry.items() for entry in entries), line
    status = Journal().status()
    assert (status.recordings, status.seconds, status.limit_bytes) == (3, 49, 50_000_000_000)


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("cook 0 60, cook 60 120, cook 140 200", "cook 0 200"),
        ("knock 0 1, knock 9 10", "knock 0 1, knock 9 10"),
        ("cook 0 3600, cook 3700 7200", "cook 0 3600, cook 3700 7200"),
        ("walk 0 60, stairs 60 75, walk 75 135", "walk 0 60, stairs 60 75, walk 75 135"),
        ("cook 0 60, knock 62 63, cook 75 135", "cook 0 135, knock 62 63"),
    ],
)
def test_fragments_are_joined_as_its_diary_joined_them(home, given, told):
    rows = [(RUN, name, name, *span) for name, *span in map(str.split, given.split(", "))]
    with closing(sqlite3.connect(home / "journal.sqlite")) as db, db:
        db.execute("DELETE FROM events")
        db.executemany("INSERT INTO events VALUES (?, 'e', ?, ?, 1e9, ?, ?, 1)", rows)
    entries = (entry for entry in Journal(zone="UTC").diary() if entry.source == "live")
    assert ", ".join(f"{e.activity} {e.start:g} {e.end:g}" for e in entries) == told


def test_it_gets_the_tables_of_a_new_journal_and_its_events_have_no_track(home, tmp_path):
    assert {event.track for event in JournalStore(home).events()} == {None}
    assert schema(home / "journal.sqlite") == schema(JournalStore(tmp_path).database.path)


def test_what_was_forgotten_of_a_file_is_remembered(home):
    query = "SELECT substr(digest, 1, 10), start, end FROM forgotten_parts"
    assert JournalStore(home).select(query) == [(MORNING, 10, 15)]


def test_its_features_pictures_and_sound_are_read():
    with Journal(bundle=BUNDLE) as journal:
        assert journal.glimpse(f"{RUN}-0-5000").sensors == ["video", "imu"]
        assert journal.pictures(f"{MORNING}-0-10000").startswith(b"\xff\xd8")
        sound = np.frombuffer(journal.sound(f"{MORNING}-0-5000")[44:], "<i2")
        assert np.abs(np.fft.rfft(sound, 16_000)).argmax() == pytest.approx(300, abs=5)
        assert journal.search("blue high fast", top=1)[0].source == "noon.mkv"
        assert journal.search_like(f"{MORNING}-0-5000", top=1)[0].source == "morning.mkv"


def test_another_sound_encoder_hides_only_the_sound(tmp_path, caplog):
    other = shutil.copytree(BUNDLE, tmp_path / "other")
    manifest = other / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"test/audio"', '"test/other audio"'))
    for bundle, sensors in ((BUNDLE, 3), (other, 2), (BUNDLE, 3)):
        caplog.clear()
        with Journal(bundle=bundle) as journal:
            assert journal.search_like(f"{MORNING}-0-5000", top=1)[0].source == "morning.mkv"
            assert len(journal.glimpse(f"{NOON}-0-5000").sensors) == sensors
        assert ("35 s of audio was kept with another encoder" in caplog.text) == (sensors == 2)


def test_the_bundle_still_recognises_its_classes(egosense, tmp_path):
    assert Bundle.open(BUNDLE).manifest.format >= 2
    for label in LABELS[::7]:
        write_recording(tmp_path / "take.mkv", label, np.random.default_rng(1))
        options = "--bundle", BUNDLE, "--json", "--activities", ",".join(LABELS)
        window = egosense("replay", tmp_path / "take.mkv", *options).lines("window")[-1]
        assert window["activity"] == label
