"""A day's episodes, totals and steps."""

import csv
from datetime import datetime
from itertools import combinations, pairwise

import numpy as np
import pytest
from PIL import Image

from egosense import Journal
from egosense.journal import tables
from egosense.journal.encoders import encoders_of
from egosense.journal.episodes import _title, change_points
from egosense.journal.records import Recording
from egosense.journal.steps import movement_in
from egosense.journal.totals import time_spent
from egosense.runtime.windows.stream import encode_span
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.opening import open_source

NINE = datetime.fromisoformat("2026-03-02T09:00+00:00").timestamp()
# Steps a second, their size and the noise in m/s², and where gravity points.
WALK, SIT, TABLE = (2, 3, 0.2, (0, 1, 0)), (0, 0, 0.3, (1, 0, 0)), (0, 0, 0.02, (0, 0, 1))


@pytest.fixture
def journal(model):
    with Journal(zone="UTC") as journal:
        journal.core.model = model
        yield journal


def wear(journal, key, began, *bouts):
    """Stores (motion, minutes) pairs as a recording."""
    rng, windows = np.random.default_rng(0), []
    for (hertz, size, noise, up), minutes in bouts:
        for _ in range(12 * minutes):
            start = 5.0 * len(windows)
            bounce = size * np.sin(2 * np.pi * hertz * (start + np.arange(1000) / 200))
            accel = np.outer(9.81 + bounce, up) + rng.normal(0, noise, (1000, 3))
            values = np.pad(accel, ((0, 0), (0, 4))).astype("f4").reshape(20, 350)
            tokens = Tokens(np.arange(20, dtype="f4") / 4 + 0.125, values)
            windows.append(EncodedWindow(start, start + 5, {"imu": tokens}))
    keep(journal, key, began, windows)


def keep(journal, key, began, windows):
    with journal.core.store.database.writing() as db:
        tables.save_recording(db, Recording(id=key))
        tables.save_windows(db, key, began, windows, encoders_of(journal.core.model.bundle))


def minutes(episodes):
    starts = [datetime.fromisoformat(each.utc).timestamp() - NINE for each in episodes]
    return [(start / 60, each.seconds / 60) for start, each in zip(starts, episodes, strict=True)]


@pytest.mark.parametrize("seed", range(5))
def test_change_points_are_the_best_of_all_partitions(seed):
    def cost(points):
        parts = np.split(steps, points)
        return sum(((part - part.mean(axis=0)) ** 2).sum() for part in parts) + 1.5 * len(points)

    steps = np.random.default_rng(seed).normal(size=(12, 2))
    allowed = [
        list(points)
        for count in range(6)
        for points in combinations(range(1, 12), count)
        if all(b - a >= 2 for a, b in pairwise([0, *points, 12]))
    ]
    assert change_points(steps, 1.5, 2) == min(allowed, key=cost)


def test_episodes_tile_what_was_recorded_and_a_part_of_the_day_moves_none(journal):
    wear(journal, "a1", NINE, (SIT, 10), (WALK, 8), (TABLE, 31))
    wear(journal, "a2", NINE + 3600, (SIT, 2))
    found = journal.episodes()
    assert minutes(found) == [(0, 10), (10, 8), (18, 31), (60, 2)]
    assert [each.worn for each in found] == [True, True, False, True]
    assert (found[2].title, found[1].id) == ("not worn", "a1-600000-1080000")
    assert minutes(journal.episodes(NINE + 540, NINE + 1200)) == [(9, 1), (10, 8), (18, 2)]
    (day,) = journal.totals()
    assert (day.recorded, day.unworn, day.unrecorded) == (51 * 60, 31 * 60, 86_400 - 51 * 60)
    assert day.steps == pytest.approx(8 * 120, rel=0.02)


def test_a_folder_of_photos_is_cut_where_the_scene_changes(journal, data, tmp_path):
    # Two homes and then a footpath, with a photo every half minute.
    for number, name in enumerate(("house/0.mp4", "boxcarry/boxcarry.mp4", "gopro/hero7.mp4")):
        source = open_source(str(data / name))
        frames = source.video.frames(0, source.duration, rate=13 / source.duration, size=224)
        for count, frame in zip(range(12 * number, 12 * number + 12), frames, strict=False):
            exif = Image.Exif()
            taken = f"2026:03:02 09:{count // 2:02}:{count % 2 * 30:02}"
            exif.get_ifd(0x8769).update({0x9003: taken, 0x9011: "+00:00"})
            Image.fromarray(frame.rgb).save(tmp_path / f"{count:02}.jpg", exif=exif)
    journal.add(tmp_path)
    assert [start for start, _ in minutes(journal.episodes())] == pytest.approx([0, 6, 12], abs=1)


def test_naming_an_episode_titles_it(journal):
    wear(journal, "a1", NINE, (SIT, 5), (WALK, 5))
    journal.teach("marching", NINE + 300, NINE + 600, use_words=False)
    last = journal.episodes()[-1]
    assert (last.title, last.tracks["task"], last.seconds) == ("marching", "marching", 300)
    assert journal.totals()[0].totals["task"]["marching"] == 300


def test_two_devices_count_once_and_one_on_a_table_does_not_make_it_unworn(journal):
    wear(journal, "a1", NINE, (WALK, 4), (SIT, 27))
    wear(journal, "a2", NINE + 20, (WALK, 3))
    wear(journal, "a3", NINE, (TABLE, 31))
    (day,) = journal.totals()
    assert (day.recorded, day.unworn) == (31 * 60, 0)
    assert day.steps == pytest.approx(4 * 120, rel=0.02)
    assert sum(each.seconds for each in journal.episodes()) == 31 * 60


def test_days_are_cut_at_midnight_and_keep_their_steps_without_features(journal):
    wear(journal, "a1", NINE + 15 * 3600 - 90, (WALK, 4))
    with journal.core.store.database.writing() as db:
        for block in range(1, 5):
            tables.drop_features(db, block)
    days = journal.totals()
    assert [(str(d.date), d.recorded) for d in days] == [("2026-03-02", 90), ("2026-03-03", 150)]
    assert [day.steps for day in days] == pytest.approx([180, 300], abs=5)
    assert [each.seconds for each in journal.episodes()] == [90, 150]
    journal.forget("2026-03-03", "2026-03-03")
    assert sum(day.steps for day in journal.totals()) <= 180


def test_a_track_counts_each_second_once():
    named = [("sound", "talk", (0, 60)), ("sound", "knock", (10, 12)), ("body", "still", (0, 60))]
    assert time_spent([*named, named[0]], unworn=[(50, 90)]) == {
        "body": {"still": 50},
        "sound": {"talk": 58, "knock": 2},
    }


def test_a_title_says_what_and_where():
    assert _title({"task": "cooking", "body": "still", "place": "kitchen"}) == "cooking, kitchen"
    assert _title({"body": "walking", "place": "street"}) == "walking, street"
    assert _title({"body": "still"}) == "still"


def test_steps_agree_with_a_wearers_own_counts(data, model):
    with (data / "free_living" / "manifest.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["label"] not in ("", "housework")]
    for row in rows:
        source = open_source(str(data / "free_living" / row["path"]))
        windows = list(encode_span(model.encoders, source, hop_seconds=5))
        blocks = (windows[first : first + 12] for first in range(0, len(windows), 12))
        steps = sum(len(movement_in(block).step_times) for block in blocks)
        if row["label"] == "walking":
            assert steps == pytest.approx(int(row["steps"]), rel=0.1)
        else:
            assert steps < 100 * source.duration / 3600


def test_the_commands_print_episodes_and_totals_alone(egosense, day):
    (episode,) = egosense("diary", "--episodes", "--json").lines()
    assert (episode["type"], episode["seconds"]) == ("episode", 65)
    (total,) = egosense("diary", "--totals", "--json").lines()
    assert (total["type"], total["recorded"], total["steps"]) == ("day", 65, None)
    assert "1 min 5 s recorded" in egosense("diary", "--totals").out
    assert episode["id"] in egosense("diary", "--episodes").out
    assert "Nothing was recorded" in egosense("diary", "--episodes", "--from", "today").err
    assert egosense("diary", "--episodes", "--totals").status == 2
