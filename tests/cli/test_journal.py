"""The journal's commands, on a short day of sounds."""

import csv
import itertools
import os
import shutil
import time
from datetime import datetime

import av
import pytest
from icalendar import Calendar
from PIL import Image

from egosense import Journal
from egosense.api.registry import register
from egosense.journal.writer import JournalWriter
from egosense.library.catalog import Catalog
from egosense.library.store import LibraryStore
from egosense.service.live_catalog import LiveCatalog
from tests.day import BEEPS, BEGAN, write_day
from tests.signals import write_wav

BEGAN_AT = datetime.fromisoformat(BEGAN).timestamp()


@pytest.fixture(autouse=True)
def one_model(model, monkeypatch):
    """Loading it for each command would be most of these tests' time."""
    monkeypatch.setattr("egosense.journal.context.JournalContext.model", model)


def spans(lines):
    return sorted((line["start"], line["end"]) for line in lines)


def near(found, wanted, seconds=3.0):
    return len(found) == len(wanted) and all(
        each == pytest.approx(other, abs=seconds) for each, other in zip(found, wanted, strict=True)
    )


def diary(egosense, *options):
    return egosense("diary", "--json", *options).lines("entry")


def is_beeping(moment):
    return any(start < (moment["start"] + moment["end"]) / 2 < end for start, end in BEEPS)


def test_an_empty_journal_says_so_and_reading_it_makes_no_file(egosense, home):
    for command in (["diary"], ["search", "tea"], ["review"], ["review", "walking"]):
        outcome = egosense(*command, "--json")
        assert (outcome.status, outcome.out) == (0, "") and "is empty" in outcome.err
    assert "journal: off" in egosense("journal", "status").out
    assert not list(home.glob("journal*"))
    assert egosense("journal", "on", "--pictures", "--json").lines()[0]["pictures"]
    assert "journal: off" in egosense("journal", "off").out


def test_the_diary_has_the_beeps_by_the_clock_and_follows_a_rename(egosense, day):
    egosense("activities", "rename", "beeping", "alarm")
    entries = diary(egosense)
    assert near(spans(entries), BEEPS)
    for entry in entries:
        assert (entry["activity"], entry["source"]) == ("alarm", str(day))
        assert datetime.fromisoformat(entry["utc"]).timestamp() == BEGAN_AT + entry["start"]
    assert spans(diary(egosense, "--from", "2026-03-02T09:00:50Z"))[0][0] == 50
    assert "2 ×  alarm" in egosense("diary").out


def test_adding_twice_or_a_copy_adds_nothing_and_at_moves_it(egosense, day, tmp_path):
    before = diary(egosense)
    copy = shutil.copy(day, tmp_path)
    assert egosense("journal", "add", day, copy).out.count("already there") == 2
    assert diary(egosense) == before
    for outcome in ("moved", "already there"):
        assert f": {outcome}," in egosense("journal", "add", day, "--at", "2026-03-03T10:00Z").out
    assert [entry["utc"][:16] for entry in diary(egosense)] == ["2026-03-03T10:00"] * 2


@pytest.mark.timeout(60)
def test_a_recording_can_be_added_while_the_dashboard_serves(egosense, day):
    with register("journal"):
        assert "already there" in egosense("journal", "add", day).out


def test_no_recording_is_put_in_the_future(egosense, tmp_path):
    sound, now = write_wav(tmp_path / "a.wav", "hiss", 2), time.time()
    assert "in the future" in egosense("journal", "add", sound, "--at", round(now + 3600)).err
    os.utime(sound, (now + 1e6, now + 1e6))
    (added,) = Journal().add(sound, activities="walking")
    assert datetime.fromisoformat(added.utc).timestamp() < time.time()


def test_a_new_limit_keeps_the_pictures_and_a_small_one_says_why_not(egosense):
    egosense("journal", "on", "--pictures")
    assert egosense("journal", "on", "--limit", "2GB", "--json").lines()[0]["pictures"]
    assert "1,000 bytes is too small" in egosense("journal", "on", "--limit", "1KB").err
    assert not egosense("journal", "on", "--json").lines()[0]["pictures"]


def test_forget_counts_every_example_that_stays(egosense, day):
    first, second = diary(egosense)
    egosense("review", "beeping", "--no", first["id"], "--really", "the oven")
    egosense("review", "beeping", "--yes", second["id"])
    egosense("teach", "static", day, "--end", 5, "--no-words")
    assert "the 3 examples" in egosense("journal", "forget", "--to", "2026-03-02T09:00:30Z").out
    assert "the 1 example " in egosense("journal", "forget", "--to", "2026-03-02T09:00:50Z").out
    assert "the 4 examples" in egosense("journal", "forget").out


def test_python_takes_what_the_commands_options_take(day):
    journal, like = Journal(), {"like": day, "sensors": "audio"}
    typed = journal.search_like(**like, start="0:10", end="15 s", top="2", since=BEGAN_AT)
    for given, is_on in ((1, True), ("false", False)):
        journal.switch(on=given, limit_bytes="1GB")
        assert journal.status().on == is_on
    assert len(typed) == 2 and typed == journal.search_like(**like, start=10, end=15, top=2)


def test_an_interrupted_add_resumes(egosense, day, monkeypatch):
    egosense("journal", "forget")
    offer = JournalWriter.offer

    def interrupted(self, window, results):
        if window.end == 20:
            self.flush()
            raise KeyboardInterrupt
        offer(self, window, results)

    short = write_day(day.with_name("short.wav"), "quiet quiet beeps beeps beeps quiet")
    with monkeypatch.context() as patch:
        patch.setattr(JournalWriter, "offer", interrupted)
        assert egosense("journal", "add", short).status == 130
    assert "resumed" in egosense("journal", "add", short).out
    assert Journal().status().seconds == 30
    assert near(spans(diary(egosense)), [(10, 25)])


def test_a_folder_is_added_past_a_bad_file_each_at_its_own_time(egosense, tmp_path):
    (folder := tmp_path / "card" / "DCIM").mkdir(parents=True)
    (folder / "bad.mp4").write_text("not a video")
    os.utime(write_wav(folder / "plain.wav", "hiss", 2), (BEGAN_AT, BEGAN_AT + 2))
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0x9003: "2026:03:02 11:00:00", 0x9011: "+02:00"})
    Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 50).save(folder / "photo.jpg", exif=exif)
    with av.open(folder / "tagged.m4a", "w") as out, av.open(folder / "plain.wav") as sound:
        out.metadata["creation_time"] = "2026-03-02T09:00:00Z"
        stream = out.add_stream("aac", 16_000)
        for frame in (*sound.decode(audio=0), None):
            out.mux(stream.encode(frame))
    added = egosense("journal", "add", folder.parent, "--json", "--activities", "walking")
    assert added.status == 2 and "bad.mp4" in added.err
    assert added.lines()[0]["outcome"] == "failed" and "bad.mp4" in added.lines()[0]["note"]
    assert [(line["source"], line["utc"][:19]) for line in added.lines()[1:]] == [
        (str(folder / name), "2026-03-02T09:00:00")
        for name in ("photo.jpg", "plain.wav", "tagged.m4a")
    ]
    (found,) = egosense("search", "--like", folder / "photo.jpg", "--json").lines()
    assert egosense("review", "fractal", "--yes", found["id"]).status == 0
    assert [entry["activity"] for entry in diary(egosense) if entry["confirmed"]] == ["fractal"]


def test_search_finds_by_a_taught_name_and_by_likeness(egosense, day, tmp_path):
    like = "--like", write_wav(tmp_path / "other.wav", "beeps", seed=99)
    for query in (["When was I beeping?"], ["when did I beep?"], like):
        found = egosense("search", *query, "--top", 6, "--json").lines("moment")
        scores = [moment["score"] for moment in found]
        assert len(found) == 6 and scores == sorted(scores, reverse=True)
        assert is_beeping(found[0]) and is_beeping(found[1])
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(spans(found)))
    hiss = egosense("search", "--like", day, "--end", 5, "--top", 4, "--json").lines()
    assert spans(hiss) == [(0, 5), (25, 30), (40, 45), (60, 65)]
    assert spans(
        egosense("search", "--like", hiss[0]["id"], "--top", 3, "--json").lines()
    ) == spans(hiss[1:])


def test_answers_are_examples_are_not_asked_again_and_can_be_undone(egosense, day):
    asked = egosense("review", "beeping", "--top", 6, "--json").lines("moment")
    assert is_beeping(asked[0])
    assert all(a[1] <= b[0] for a, b in itertools.pairwise(spans(asked)))
    answers = [word for m in asked for word in ("--yes" if is_beeping(m) else "--no", m["id"])]
    for _ in range(2):
        assert egosense("review", "beeping", *answers).status == 0
    assert len(egosense("activities", "examples", "--json").lines()) == 7
    later = egosense("review", "beeping", "--top", 20, "--json").lines()
    assert all(a[1] <= b[0] for a, b in itertools.pairwise(spans(asked + later)))
    for left in (7, 1):
        egosense("teach", "--undo")
        assert len(LibraryStore().examples()) == left


def test_a_correction_changes_the_diary_and_the_backtest_until_it_is_undone(egosense, day):
    first, second = diary(egosense)
    egosense("review", "beeping", "--yes", first["id"])
    (tried,) = egosense("backtest", "beeping", "--json").lines("backtest")
    assert [event["right"] for event in tried["events"]] == [True, None]
    # The 95% Poisson bound for one event is 4.744, here in 65 s.
    assert tried["now"]["false_per_hour_at_most"] == pytest.approx(4.744 * 3600 / 65, rel=1e-3)
    assert "1 right, 0 false and 1 not answered" in egosense("backtest", "beeping").out
    before = diary(egosense)
    egosense("review", "beeping", "--no", second["id"], "--really", "the oven")
    assert [entry["activity"] for entry in diary(egosense)] == ["beeping", "the oven"]
    egosense("teach", "--undo")
    assert diary(egosense) == before and LibraryStore().find("the oven") is None


def test_what_recurs_is_offered_and_once_named_the_diary_has_it_without_encoding(
    egosense, day, model, monkeypatch
):
    monkeypatch.setattr(model.encoders, "encode_sound", None)
    groups = egosense("review", "--json").lines("recurring")
    (hiss,) = (group for group in groups if (0, 5) in spans(group["moments"]))
    assert (hiss["times"], spans(hiss["moments"])) == (4, [(0, 5), (25, 30), (40, 45), (60, 65)])
    egosense("review", "static", "--yes", next(m["id"] for m in hiss["moments"] if not m["start"]))
    entries = diary(egosense, "--again")
    assert near(spans(e for e in entries if e["activity"] == "beeping"), BEEPS)
    assert sum(entry["activity"] == "static" for entry in entries) >= 3


def test_the_commands_edit_a_day_list_its_corrections_and_take_any_back(egosense, day):
    def episodes():
        return egosense("diary", "--episodes", "--json").lines("episode")

    assert egosense("journal", "split", BEGAN_AT + 30).status == 0
    options = "--episode", episodes()[1]["id"], "--from", BEGAN_AT + 25, "--json"
    (edited,) = egosense("journal", "edit", "tea", *options).lines("edited")
    assert edited["changes"]["tea"] >= 40
    assert [(each["seconds"], each["name"]) for each in episodes()] == [(25, None), (40, "tea")]
    listed = egosense("journal", "corrections", "--json").lines("correction")
    assert [each["summary"] for each in listed] == ["split an episode", "moved 'tea'"]

    assert "tea -" in egosense("journal", "undo", edited["change"]).out
    assert egosense("activities", "undo", listed[0]["change"]).status == 0
    assert [each["seconds"] for each in episodes()] == [65]


def test_a_journal_with_no_answers_changes_no_score(egosense, day):
    before = egosense("replay", day, "--json").out
    egosense("journal", "forget", "--to", "2026-03-02T09:00:30Z")
    assert near(spans(diary(egosense)), BEEPS[1:])
    egosense("journal", "forget")
    assert '"start"' in before and egosense("replay", day, "--json").out == before


def test_names_stay_text_in_every_export_and_only_own_files_are_replaced(egosense, day, tmp_path):
    name = '=cmd("é");<script>,\\n' + "x" * 90
    egosense("activities", "rename", "beeping", name)
    paths = [tmp_path / f"diary.{suffix}" for suffix in ("csv", "ics", "html")]
    for _ in range(2):
        assert egosense("diary", *(word for path in paths for word in ("--out", path))).status == 0
    rows = list(csv.DictReader(paths[0].read_text("utf-8").splitlines()))
    assert [row["activity"] for row in rows] == [f"'{name}"] * 2
    events = Calendar.from_ical(paths[1].read_bytes()).walk("VEVENT")
    assert [event["summary"] for event in events] == [name] * 2
    assert events[0]["dtstart"].dt.timestamp() == pytest.approx(BEGAN_AT + 10, abs=3)
    assert "<script" not in paths[2].read_text("utf-8")
    paths[0].write_text("mine")
    assert egosense("diary", "--out", paths[0]).status == 2 and paths[0].read_text() == "mine"


@pytest.mark.parametrize(
    "command",
    [
        ["review", "never heard of"],
        ["backtest", "never heard of"],
        ["review", "beeping", "--yes", "nonsense"],
        ["review", "beeping", "--no", "abc-0-5000"],
        ["review", "\u200b\u3164", "--yes", "abc-0-5000"],
        ["search"],
        ["search", "?"],
        ["search", "tea", "--top", 0],
        ["diary", "--from", "soon"],
        ["diary", "--out", "diary.pdf"],
        ["journal", "forget", "--from", ""],
        ["journal", "forget", "--from", "today", "--to", "yesterday"],
        ["journal", "on", "--limit", "0MB"],
        ["journal", "add", "day.wav", "--at", "tomorrow"],
    ],
)
def test_bad_input_is_refused_and_loses_nothing(egosense, day, command):
    assert egosense(*command).status == 2
    assert (len(diary(egosense)), len(LibraryStore().examples())) == (2, 1)


def test_under_named_activities_undo_takes_back_one_that_an_answer_made(day, model):
    live, journal = LiveCatalog(Catalog(model, LibraryStore(), ["beeping"])), Journal()
    with live.changing():
        answered = journal.answer("typo", yes=journal.diary()[:1])
    assert [activity.name for activity in live.activities] == ["beeping", "typo"]
    with live.changing() as library:
        library.undo(answered.change)
    assert [activity.name for activity in live.activities] == ["beeping"]


def test_a_momentary_activity_is_found_on_its_stretches(egosense, day):
    egosense("teach", "blip", day, "--start", 11, "--end", 12, "--no-words")
    egosense("activities", "remove", "beeping")
    (tried,) = egosense("backtest", "blip", "--json").lines()
    fired = [event["moment"] for event in tried["events"]]
    assert near(spans(fired), BEEPS, 1.5)
    assert tried["events"][0]["right"]
