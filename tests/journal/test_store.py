"""What a live run keeps, and what becomes of it."""

import sqlite3
import stat

import numpy as np
import pytest

from egosense import Journal
from egosense.journal import glimpses, tables
from egosense.journal.diary import diary
from egosense.journal.store import windows_of
from egosense.journal.writer import LiveJournalWriter
from egosense.library.catalog import Catalog
from egosense.library.records import Place, Take
from egosense.library.teaching import teach
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.results import EventEnd, EventStart
from egosense.runtime.windows.packing import pack_windows
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from tests.signals import merged, motion_chunks, photo_frames, sound_chunks

ZERO = 1_700_000_000.0


def window(start, end):
    random = np.random.default_rng(round(end))
    tokens = {
        sensor: Tokens(np.linspace(0.25, 4.75, 10, dtype="f4"), random.random((10, width), "f4"))
        for sensor, width in (("video", 768), ("audio", 1024))
    }
    return EncodedWindow(start, end, tokens)


class Run:
    """Windows each second, with "cooking" from 10 s until it is finished."""

    def __init__(self, journal, *, learn=False):
        self.zero, self.now = ZERO, 0
        self.writer = LiveJournalWriter(
            journal.folder,
            Catalog(journal.model, journal.library, []),
            "a1",
            lambda: self.zero,
            learn=learn,
        )

    def until(self, end):
        for self.now in range(self.now + 1, end + 1):  # noqa: B020
            start = [EventStart("live", "e", "cooking", 10.0, "c0", 13.0, 0.9, {})]
            self.writer.offer(window(max(self.now - 5, 0), self.now), start * (self.now == 13))
            self.writer.written.result()
        return self

    def finish(self, ended=None):
        ended = self.now if ended is None else ended
        self.writer.close([EventEnd("live", "e", "cooking", ended, "shutdown", "c0", self.now, 1)])


def spans(journal):
    return [(start, end) for _, start, end in windows_of(journal.store.blocks()).tolist()]


def entries(journal):
    return [(entry.start, entry.end) for entry in diary(journal)]


def test_nothing_is_written_until_it_is_switched_on_and_then_only_from_that_moment(journal, home):
    run = Run(journal).until(70)
    assert not list(home.glob("journal*"))
    Journal().switch(on=True)
    run.until(83).finish()
    assert spans(journal) == [(70, 75), (75, 80), (78, 83)]
    assert entries(journal) == [(70, 83)]
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.glob("journal*")} == {0o600}


def test_off_drops_what_was_waiting_even_under_learn(journal):
    run = Run(journal, learn=True).until(100)
    Journal().switch(on=False)
    run.until(200).finish()
    assert spans(journal)[-1] == (55, 60)
    assert entries(journal) == [(10, 61)]


def test_a_kill_loses_at_most_a_minute_and_a_late_end_takes_time_back(journal):
    run = Run(journal, learn=True).until(123)
    assert (spans(journal)[-1], entries(journal)) == ((115, 120), [(10, 121)])
    run.finish(ended=118)
    assert entries(journal) == [(10, 118)]


def test_after_a_jump_of_the_clock_each_side_keeps_its_own_time(journal):
    run = Run(journal, learn=True).until(30)
    run.zero += 3600
    run.until(60).finish()
    assert [entry.began - ZERO for entry in diary(journal)] == [10, 3630]


def test_a_full_disk_costs_that_minute_and_a_warning(journal, monkeypatch, caplog):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    run = Run(journal, learn=True).until(62)
    with monkeypatch.context() as patch:
        patch.setattr(tables, "save_events", full)
        run.until(122)
    run.until(140).finish()
    assert [block.start for block in journal.store.blocks()] == [0, 120]
    assert caplog.text.count("disk is full") == 1


def test_forget_reaches_the_disk_and_what_a_run_is_still_holding(journal):
    run = Run(journal, learn=True).until(100)
    before = journal.store.packed(1)[0][2]
    Journal().forget(ZERO + 22, ZERO + 80)
    run.finish()
    assert spans(journal) == [(n, n + 5) for n in (0, 5, 10, 15, 80, 85, 90, 95)]
    assert entries(journal) == [(10, 22), (80, 100)]
    assert before[500:532] not in journal.store.database.path.read_bytes()


def test_a_short_forgotten_span_is_not_joined_over(journal):
    Run(journal, learn=True).until(100).finish()
    Journal().forget(ZERO + 50, ZERO + 55)
    assert entries(journal) == [(10, 50), (55, 100)]


def test_forgetting_everything_works_on_a_damaged_file_and_under_a_run(journal):
    run = Run(journal, learn=True).until(100)
    journal.store.database.path.write_bytes(b"damaged" * 1000)
    Journal().forget()
    run.finish()
    assert (Journal().status().recordings, spans(journal)) == (0, [])


def test_past_the_limit_the_oldest_features_go_and_the_diary_stays(journal):
    Journal().switch(on=True, limit_bytes=1_000_000)
    Run(journal).until(600).finish()
    assert journal.store.size() <= 1_000_000
    assert spans(journal)[0][0] > 0 and spans(journal)[-1] == (595, 600)
    assert entries(journal) == [(10, 600)]


def test_hindsight_leaves_a_runs_brief_events_as_they_were_found(journal):
    Journal().switch(on=True)
    catalog = Catalog(journal.model, journal.library, ["knock"])
    teach(catalog, "knock", Take([window(0, 5).clipped(0, 1)]), use_words=False)
    (knock,) = catalog.scorer.activities
    assert knock.brief_seconds
    writer = LiveJournalWriter(journal.folder, catalog, "a1", lambda: ZERO, learn=False)
    found = [
        EventStart("live", "e", "knock", 20.0, knock.id, 21.0, 0.9, {}),
        EventEnd("live", "e", "knock", 21.0, "stopped", knock.id, 22.0, 0.9),
    ]
    for now in range(5, 130):
        writer.offer(window(now - 5, now), found * (now == 22))
    writer.close([])
    assert entries(journal) == [(20, 21)]


@pytest.mark.parametrize("pictures", [False, True])
def test_pictures_are_kept_only_if_asked_and_off_means_off(journal, pictures):
    Journal().switch(on=True, pictures=pictures)
    catalog = Catalog(journal.model, journal.library, [])
    writer = LiveJournalWriter(journal.folder, catalog, "a1", lambda: ZERO, learn=False)
    recognizer = StreamRecognizer(
        catalog, source="live", options=RecognizerOptions(listener=writer)
    )
    for chunk in merged(photo_frames("cat", 0, 7), sound_chunks("hiss", 0, 7), motion_chunks(0, 7)):
        recognizer.push(chunk)
    recognizer.advance(7)
    recognizer.switch("audio", on=False, at=7)
    recognizer.close(7, "shutdown")
    seen = glimpses.glimpse(journal, Place("a1", 0, 5))
    assert (seen.sensors, seen.has_pictures, seen.has_sound) == (["video", "imu"], pictures, False)


def test_a_kept_sound_plays_back(journal):
    Journal().switch(on=True, pictures=True)
    run = Run(journal)
    for chunk in sound_chunks("beeps", 0, 10, rate=44_100):
        run.writer.see(chunk)
    run.until(10).finish()
    samples = np.frombuffer(glimpses.sound(journal, Place("a1", 3, 7))[44:], "<i2")
    assert len(samples) == pytest.approx(4 * 16_000, abs=400)
    assert np.abs(np.fft.rfft(samples, 16_000)).argmax() == pytest.approx(1800, abs=10)


def test_what_learn_kept_in_the_first_version_is_migrated_whole(journal, home):
    # The name that 0.1.0 gave the folder of its default encoders.
    (folder := home / "wear" / "f4f34d6af8b4").mkdir(parents=True)
    for written, first in ((60, 0), (120, 60), (9000, 0)):
        stretch = [window(start, start + 5) for start in range(first, first + 60, 5)]
        (folder / f"{int(ZERO + written) * 10**9}.windows").write_bytes(pack_windows(stretch))
    blocks = journal.store.readable(journal.model)
    assert [(b.zero + b.start - ZERO, b.end - b.start) for b in blocks] == [
        (0, 60),
        (60, 60),
        (8940, 60),
    ]
    kept = journal.store.windows(blocks[0].id)[0].tokens["audio"].values
    assert kept == pytest.approx(window(0, 5).tokens["audio"].values, abs=0.07)
    assert (Journal().status().recordings, (home / "wear").exists()) == (2, False)
