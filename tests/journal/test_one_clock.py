"""Devices that cover the same minutes are recognised together, and count once."""

import os

import pytest

from egosense import Journal, Library
from egosense.journal.records import ALWAYS
from egosense.journal.spells import spells_in
from egosense.runtime.scoring.vectors import sensors_in
from tests.journal.test_keeping import NINE, write_log
from tests.signals import write_wav


@pytest.fixture
def journal(model, egosense, tmp_path):
    assert egosense("teach", "marching", write_log(tmp_path / "take.csv", 10)).status == 0
    with Journal(zone="UTC") as journal:
        journal.core.model = model
        yield journal


def seconds_of(journal, activity="marching"):
    return sum(entry.end - entry.start for entry in journal.diary(activities=activity))


def sensors_by_window(journal):
    store = journal.core.store
    spells = spells_in(store, journal.core.model, ALWAYS)
    windows = (w for spell in spells for batch in spell.windows(store) for w in batch)
    return [" ".join(sensors_in(window.vectors)) for window in windows]


def test_a_watch_and_a_microphone_are_joined_until_one_is_moved(journal, tmp_path):
    journal.add(write_log(tmp_path / "watch.csv", 30))
    journal.add(sound := write_wav(tmp_path / "sound.wav", "hiss", 10), at=NINE + 10)
    assert sensors_by_window(journal) == ["imu"] * 2 + ["audio imu"] * 2 + ["imu"] * 2
    assert journal.totals()[0].recorded == pytest.approx(30, abs=0.1)
    journal.add(sound, at=NINE + 100)
    assert sensors_by_window(journal) == ["imu"] * 6 + ["audio"] * 2


def test_two_logs_count_once_in_either_order_and_after_a_part_is_forgotten(journal, tmp_path):
    journal.add(write_log(tmp_path / "short.csv", 40, began=NINE + 50))
    journal.add(write_log(tmp_path / "long.csv", 70))
    assert seconds_of(journal) == pytest.approx(90, abs=2)
    journal.forget(NINE + 55, NINE + 65)
    journal.recognise_again()
    assert seconds_of(journal) == pytest.approx(80, abs=2)
    journal.add(tmp_path / "long.csv", tmp_path / "short.csv", restore=True)
    assert seconds_of(journal) == pytest.approx(90, abs=2)


def test_a_guessed_time_is_never_joined(journal, tmp_path):
    journal.add(write_log(tmp_path / "watch.csv", 20))
    os.utime(sound := write_wav(tmp_path / "sound.wav", "hiss", 10), (NINE + 15, NINE + 15))
    assert "guess" in journal.add(sound)[0].note
    assert sorted(sensors_by_window(journal)) == ["audio"] * 2 + ["imu"] * 4


def test_two_cameras_give_one_minute_of_ironing(journal, data):
    journal.add(data / "saved_files" / "overlap", activities="ironing")
    assert seconds_of(journal, "ironing") == pytest.approx(60, abs=5)


def test_a_selection_of_activities_deletes_and_hides_no_entry(journal, egosense, home, tmp_path):
    journal.add(write_log(tmp_path / "watch.csv", 30))
    before = egosense("diary", "--json").lines()
    (home / "settings.toml").write_text('activities = ["making coffee"]')
    assert egosense("diary", "--again", "--json").lines() == before
    narrowed = egosense("diary", "--activities", "marching", "--json").lines()
    assert [entry["activity"] for entry in narrowed] == ["marching"] and len(before) > 1


def test_working_it_out_again_says_what_changed(journal, egosense, tmp_path):
    journal.add(log := write_log(tmp_path / "watch.csv", 120, hertz=0.7), activities="walking")
    Library().teach("rowing", log, end=30, use_words=False)
    revised = journal.recognise_again()
    assert revised.changes["rowing"] == pytest.approx(120, abs=5) and "rowing +" in revised.message
    assert "Nothing changed" in egosense("diary", "--again").err
