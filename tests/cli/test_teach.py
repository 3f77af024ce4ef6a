import re
from pathlib import Path

import pytest

from egosense.library.store import LibraryStore
from tests.signals import write_imu_log, write_wav


@pytest.fixture
def sounds(tmp_path):
    for kind in ("beeps", "hiss"):
        (tmp_path / "sounds" / kind).mkdir(parents=True)
        write_wav(tmp_path / "sounds" / kind / "1.wav", kind, 2)
        write_wav(tmp_path / f"{kind}.wav", kind, 2, seed=1)
    write_wav(tmp_path / "silence.wav", "silence", 2)
    return tmp_path


def last_answer(egosense, source):
    return egosense("replay", source, "--json").lines("window")[-1]["activity"]


def test_a_taught_sound_is_recognised_until_it_is_undone(egosense, sounds):
    assert "example 1" in egosense("teach", "alarm", sounds / "sounds/beeps/1.wav").out
    assert last_answer(egosense, sounds / "beeps.wav") == "alarm"
    assert last_answer(egosense, sounds / "hiss.wav") is None
    assert egosense("teach", "--undo").out == "Took back 1 example of 'alarm'.\n"
    assert last_answer(egosense, sounds / "beeps.wav") is None


def test_the_advice_on_an_odd_example_removes_it_alone(egosense, sounds):
    egosense("teach", "alarm", sounds / "sounds/beeps/1.wav")
    taught = egosense("teach", "alarm", sounds / "beeps.wav", sounds / "hiss.wav").out
    (command,) = re.findall(r"is a mistake, run `egosense (.*?)`", taught)
    assert egosense(*command.split()).status == 0
    kept = sorted(Path(example.origin.path).name for example in LibraryStore().examples())
    assert kept == ["1.wav", "beeps.wav"]


def test_a_folder_teaches_an_activity_for_each_subfolder(egosense, sounds):
    (sounds / "sounds/hiss/.DS_Store").write_text("litter")
    assert egosense("teach", "--folder", sounds / "sounds", "--no-words").status == 0
    assert last_answer(egosense, sounds / "hiss.wav") == "hiss"


def test_a_folder_of_sounds_is_an_example_each(egosense, sounds):
    write_wav(sounds / "sounds/hiss/2.wav", "hiss", 1, seed=2)
    assert "example 2" in egosense("teach", "tap", sounds / "sounds/hiss", "--no-words").out


@pytest.mark.parametrize("columns", [4, 7])
def test_each_log_in_a_subfolder_is_an_example_and_a_note_is_none(egosense, tmp_path, columns):
    (folder := tmp_path / "moves" / "hop").mkdir(parents=True)
    (tmp_path / "moves" / "not yet").mkdir()
    (folder / "notes.txt").write_text("On the left wrist.")
    for number in (1, 2):
        rows = write_imu_log(log := folder / f"{number}.csv", hertz=number).read_text().splitlines()
        log.write_text("\n".join(",".join(row.split(",")[:columns]) for row in rows))
    outcome = egosense("teach", "--folder", tmp_path / "moves", "--no-words")
    assert (outcome.status, outcome.out) == (0, "Taught 'hop': 2 examples.\n")


def test_a_manifest_teaches_one_split_and_skips_silent_clips(egosense, sounds):
    rows = "Path;Label;Split\nbeeps.wav;alarm;train\nsilence.wav;alarm;\nhiss.wav;tap;test\n"
    (sounds / "manifest.csv").write_text(rows)
    outcome = egosense("teach", "--manifest", sounds / "manifest.csv", "--no-words")
    assert (outcome.status, outcome.out) == (0, "Taught 'alarm': 1 example.\n")
    assert "silence.wav" in outcome.err


def test_not_this_overrules_an_example(egosense, sounds):
    egosense("teach", "alarm", sounds / "sounds/beeps/1.wav")
    assert egosense("teach", "alarm", sounds / "beeps.wav", "--not").status == 0
    assert last_answer(egosense, sounds / "beeps.wav") is None


def test_one_bad_source_does_not_stop_the_others(egosense, sounds):
    outcome = egosense("teach", "alarm", sounds / "gone.wav", sounds / "beeps.wav")
    assert (outcome.status, len(LibraryStore().examples())) == (2, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["alarm", "silence.wav"], "No sensor is usable"),
        (["alarm", "beeps.wav", "--sensors", "imu"], "No sensor is usable"),
        ([" ", "beeps.wav"], "is empty"),
        (["alarm", "beeps.wav", "--start", "5"], "nothing at 5"),
        (["alarm", "beeps.wav", "--start", "1", "--end", "60"], "outside it"),
        (["alarm", "beeps.wav", "--not"], "no activity 'alarm'"),
        (["alarm", "beeps.wav", "--last", "3"], "live teaching"),
        (["alarm"], "egosense run"),
        ([], "Give one of"),
    ],
)
def test_bad_teaching_changes_nothing(egosense, sounds, monkeypatch, arguments, message):
    monkeypatch.chdir(sounds)
    before = LibraryStore().database.path.read_bytes()
    outcome = egosense("teach", *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert LibraryStore().database.path.read_bytes() == before


def test_a_name_where_none_belongs_or_a_file_in_its_place_teaches_nothing(egosense, sounds):
    clip = sounds / "beeps.wav"
    assert "Leave out 'alarm'" in egosense("teach", "alarm", "--background", clip).err
    assert "is a file" in egosense("teach", clip, clip).err
    assert egosense("activities", "examples", "--json").lines() == []


def test_a_span_taught_twice_counts_once_and_undo_keeps_the_first(egosense, sounds):
    egosense("teach", "alarm", sounds / "beeps.wav", "--no-words")
    (first,) = LibraryStore().examples()
    assert "still has 1 example" in egosense("teach", "alarm", sounds / "beeps.wav").out
    egosense("teach", "--undo")
    assert LibraryStore().examples() == [first]
    write_wav(sounds / "beeps.wav", "beeps", 2, seed=7)
    assert "example 2" in egosense("teach", "alarm", sounds / "beeps.wav").out


def test_not_this_on_an_examples_own_span_says_so_and_can_be_undone_later(egosense, sounds):
    egosense("teach", "alarm", sounds / "beeps.wav", "--no-words")
    assert "This replaces that" in egosense("teach", "alarm", sounds / "beeps.wav", "--not").out
    egosense("teach", "tap", sounds / "hiss.wav", "--no-words")
    denial = egosense("activities", "changes", "--json").lines()[1]
    assert "1 counter-example of 'alarm'" in egosense("activities", "undo", denial["number"]).out
    assert [example.kind for example in LibraryStore().examples()] == ["example", "example"]


@pytest.mark.parametrize("name", ["cooking", "alarm"])
def test_teaching_leaves_a_disabled_activity_off_and_says_so(egosense, sounds, name):
    egosense("activities", "add", "alarm")
    egosense("activities", "disable", name)
    assert "It is disabled" in egosense("teach", name, sounds / "beeps.wav", "--no-words").out
    assert not LibraryStore().find(name).rules.enabled


def test_a_span_of_the_journal_is_taught_by_the_clock(egosense, day):
    span = "--from", "2026-03-02 09:00:25+00:00", "--to", "2026-03-02 09:00:30+00:00"
    taught = egosense("teach", "hissing", *span, "--no-words", "--track", "sound")
    assert "Taught 'hissing': example 1, 5 s of audio" in taught.out
    place = LibraryStore().examples()[-1].place
    assert (place.start, place.end) == (25, 30)
    assert "hissing" in [entry["activity"] for entry in egosense("diary", "--json").lines()]
    assert "both ends" in egosense("teach", "hissing", *span[:2]).err
    assert "nothing in" in egosense("teach", "x", "--from", "2020-01-01", "--to", "2020-01-02").err
