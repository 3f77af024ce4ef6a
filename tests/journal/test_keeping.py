"""What is added is not lost, and what is forgotten stays forgotten."""

import errno
import os
import pty
import shutil
import sqlite3
import stat
import subprocess
import sys
from datetime import datetime
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from egosense import Journal
from egosense.journal import database
from egosense.journal.spans import union
from egosense.journal.store import JournalStore

NINE = datetime.fromisoformat("2026-03-02T09:00+00:00").timestamp()


@pytest.fixture
def journal(model):
    with Journal(zone="UTC") as journal:
        journal.core.model = model
        yield journal


@pytest.fixture
def marching(egosense, tmp_path):
    assert egosense("teach", "marching", write_log(tmp_path / "take.csv", 10)).status == 0


def write_log(path, seconds, *, began=NINE, hertz=2.0, pause=(0, 0)):
    """A longer one begins with the same bytes."""
    times = np.arange(seconds * 100) / 100
    noise = np.random.default_rng(0).normal(0, 0.3, (len(times), 6))
    accel = noise + np.outer(9.81 + 3 * np.sin(2 * np.pi * hertz * times), [0, 0, 1, 0, 0, 0])
    rows = np.column_stack([began + times + (times >= pause[0]) * pause[1], accel])
    header = "time (s),ax (m/s^2),ay (m/s^2),az (m/s^2),gx (rad/s),gy (rad/s),gz (rad/s)"
    np.savetxt(path, rows, "%.3f", ",", header=header, comments="")
    return path


def add(journal, *paths, activities="walking", **options):
    return [each.outcome for each in journal.add(*paths, activities=activities, **options)]


def held(journal, began=NINE):
    """The spans that have features."""
    periods = union(block.period for block in journal.core.store.blocks() if block.encoders)
    return [(round(since - began), round(until - began)) for since, until in periods]


def test_a_log_that_grew_keeps_its_answers_and_its_forgotten_span(journal, tmp_path, marching):
    add(journal, log := write_log(tmp_path / "watch.csv", 40), activities="marching")
    journal.forget(NINE + 10, NINE + 20)
    journal.answer("marching", yes=journal.diary()[-1:])
    answered = [entry for entry in journal.diary() if entry.confirmed]
    assert add(journal, write_log(log, 60)) == ["extended"]
    assert held(journal) == [(0, 10), (20, 60)] and journal.status().recordings == 1
    assert answered and answered[0].start in [e.start for e in journal.diary() if e.confirmed]
    assert add(journal, log) == ["already there"]
    assert add(journal, log, restore=True) == ["restored"] and held(journal) == [(0, 60)]


@pytest.mark.parametrize("dates", [(), ("2026-03-02", "2026-03-02")])
def test_a_forgotten_file_stays_out_however_it_comes_again(journal, tmp_path, dates):
    (card := tmp_path / "card").mkdir()
    add(journal, log := write_log(card / "watch.csv", 20))
    journal.forget(*dates)
    assert add(journal, card, shutil.copy(log, tmp_path)) == ["forgotten"] * 2
    assert add(journal, log, at="2026-04-01") == ["forgotten"]
    journal.forget()
    assert add(journal, card) == ["forgotten"] and journal.status().recordings == 0
    (grown,) = journal.add(write_log(log, 30), at="2026-04-01", activities="walking")
    assert "20 s of it was forgotten" in grown.note and journal.status().seconds < 10.5
    assert b"watch.csv" not in (journal.forget() and journal.core.store.path.read_bytes())
    assert add(journal, log, restore=True) == ["added"] and held(journal) == [(0, 30)]


def test_a_forgotten_log_stays_out_when_it_is_written_anew(journal, tmp_path):
    add(journal, log := write_log(tmp_path / "export.csv", 20))
    journal.forget()
    assert add(journal, write_log(log, 40, began=NINE - 10)) == ["added"]
    assert held(journal) == [(-10, 0), (20, 30)]


def test_a_forgotten_span_holds_for_another_device_but_everything_is_not_all_time(
    journal, tmp_path
):
    journal.forget()
    journal.forget(NINE + 5, NINE + 15)
    assert add(journal, write_log(tmp_path / "phone.csv", 20)) == ["added"]
    assert held(journal) == [(0, 5), (15, 20)]


def test_another_file_at_the_same_path_and_time_is_kept_beside_the_first(journal, tmp_path):
    add(journal, log := write_log(tmp_path / "log.csv", 20))
    assert add(journal, write_log(log, 10, hertz=3)) == ["added"]
    assert (journal.status().recordings, held(journal)) == (2, [(0, 20)])


def test_forgetting_everything_reaches_through_a_link_and_spares_a_backup(journal, home, tmp_path):
    add(journal, write_log(tmp_path / "secret.csv", 10))
    elsewhere = Path(shutil.move(home / "journal.sqlite", tmp_path))
    (home / "journal.sqlite").symlink_to(elsewhere)
    backup = Path(shutil.copy(elsewhere, home / "journal.sqlite.backup"))
    journal.forget()
    assert (home / "journal.sqlite").is_symlink() and b"secret" not in elsewhere.read_bytes()
    assert b"secret" in backup.read_bytes()


@pytest.mark.parametrize("dates", [(), (NINE + 60, None)])
def test_forgotten_bytes_are_zeroed_before_a_file_lets_go_of_them(
    journal, tmp_path, monkeypatch, dates
):
    add(journal, write_log(tmp_path / "log.csv", 120))
    store = journal.core.store
    secret, synced = store.packed(store.blocks()[-1].id)[0][2][5000:5032], []
    size, fsync = store.size(), os.fsync

    def look(descriptor):
        fsync(descriptor)
        synced.append([path.read_bytes() for path in store.path.parent.glob("journal.sqlite*")])

    assert secret in store.path.read_bytes()
    monkeypatch.setattr(database.os, "fsync", look)
    journal.forget(*dates)
    assert max(map(len, synced[0])) >= size and not any(secret in each for each in synced[0])
    assert store.size() < size and len(list(store.path.parent.glob("journal.sqlite*"))) == 1


def test_forgetting_removes_the_cached_words_of_searches_and_no_others(
    journal, tmp_path, monkeypatch
):
    from tests.stored.test_journal import BUNDLE
    from tests.training.synthetic import write_recording

    monkeypatch.setenv("EGOSENSE_CACHE", str(cache := tmp_path / "cache"))
    write_recording(tmp_path / "a.mkv", "red low slow", np.random.default_rng(0))
    with Journal(bundle=BUNDLE) as journal:
        journal.add(tmp_path / "a.mkv", activities="red")
        before = set(cache.glob("words/*/*"))
        journal.search("blue")
        assert before and set(cache.glob("words/*/*")) > before
        journal.forget()
    assert set(cache.glob("words/*/*")) == before


def test_a_disk_that_fills_and_is_freed_leaves_no_hole(journal, tmp_path, monkeypatch):
    connect, refusals = sqlite3.connect, []
    pages = JournalStore(journal.core.folder).database.path.stat().st_size // 4096 + 40

    class Full(sqlite3.Connection):
        """SQLite's own limit stands for the disk, which has room again after one refusal."""

        def __enter__(self):
            if not refusals:
                self.execute(f"PRAGMA max_page_count = {pages}")
            return self

        def __exit__(self, kind, error, trace):
            refusals.extend([error] * (error is not None))
            return super().__exit__(kind, error, trace)

    log = write_log(tmp_path / "log.csv", 300)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Full))
        (failed,) = journal.add(log, activities="walking")
    assert failed.outcome == "failed" and "disk is full" in failed.note and held(journal)
    assert add(journal, log) == ["resumed"] and held(journal) == [(0, 300)]
    assert sum(block.end - block.start for block in journal.core.store.blocks()) < 301


def test_off_on_a_full_disk_and_a_damaged_switch_keep_the_limit(journal, home, monkeypatch):
    def full(path, _):
        raise OSError(errno.ENOSPC, "No space left on device", path)

    journal.switch(on=True, limit_bytes="50GB")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        for _ in range(2):
            journal.switch(on=False)
            assert (journal.status().on, journal.status().limit_bytes) == (False, 50e9)
    journal.switch(on=True)
    assert (journal.status().on, journal.status().limit_bytes) == (True, 50e9)
    (home / "journal.json").write_text("")
    with journal.core.store.database.path.open("r+b") as sparse:
        sparse.truncate(12 * 10**9)
    assert (journal.status().on, journal.status().limit_bytes) == (False, 15e9)


def test_the_limit_takes_the_oldest_by_the_clock_and_adding_again_restores(journal, tmp_path):
    today = write_log(tmp_path / "today.csv", 300)
    old = write_log(tmp_path / "old.csv", 1200, began=NINE - 9000)
    journal.switch(on=False, limit_bytes="1MB")
    add(journal, today)
    (added,) = journal.add(old, activities="walking")
    before = [(entry.utc, entry.end) for entry in journal.diary()]
    assert held(journal)[-1] == (0, 300) and held(journal)[0][0] > -9000
    assert "at its limit" in added.note and add(journal, old) == ["already there"]
    journal.switch(on=False, limit_bytes="1GB")
    assert add(journal, old, today) == ["restored", "already there"]
    assert held(journal) == [(-9000, -7800), (0, 300)] and len(journal.core.store.blocks()) == 25
    assert [(entry.utc, entry.end) for entry in journal.diary()] == before
    loss = journal.loss(limit_bytes="1MB")
    journal.switch(on=False, limit_bytes="1MB")
    assert loss.seconds == pytest.approx(1500 - journal.status().seconds, abs=61)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["forget", "--from", "2026-03-02 09:00", "--to", "9:01"], "of 1 min 0 s, between"),
        (["forget"], "the whole journal: 20 min"),
        (["on", "--limit", "1MB"], "A limit of 1 MB removes"),
    ],
)
def test_what_destroys_says_what_and_asks_at_a_terminal(journal, tmp_path, command, said):
    def run(answer):
        own, terminal = pty.openpty()
        os.write(own, answer)
        arguments = [sys.executable, "-m", "egosense", "journal", *command]
        streams = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.DEVNULL}
        subprocess.run(arguments, env=os.environ | {"TZ": "UTC"}, check=False, **streams)
        shown = os.read(own, 10_000).decode()
        os.close(own), os.close(terminal)
        return shown

    add(journal, write_log(tmp_path / "log.csv", 1200))
    before = journal.status()
    assert said in run(b"n\n") and journal.status() == before
    assert said in run(b"y\n") and journal.status().seconds < before.seconds


def test_a_long_pause_gets_few_windows_and_ends_its_events(egosense, tmp_path, marching):
    log = write_log(tmp_path / "log.csv", 40, pause=(20, 36_000))
    outcome = egosense("replay", log, "--json", "--activities", "marching")
    windows = outcome.lines("window")
    assert len(windows) < 130 and {36_030, 36_039} < {w["end"] for w in windows if w["sensors"]}
    times = [line["time"] for line in outcome.lines() if line["type"] in ("start", "end")]
    assert times == pytest.approx([0, 20, 36_020, 36_040], abs=4)


def test_entries_are_cut_at_midnight_in_the_zone_of_each_view(journal, tmp_path, marching):
    # Ten seconds before midnight in Tokyo.
    add(
        journal,
        write_log(tmp_path / "log.csv", 60, began=NINE + 6 * 3600 - 10),
        activities="marching",
    )
    tokyo = Journal(zone="Asia/Tokyo")
    (whole,), parts = (
        [entry for entry in each.diary() if entry.activity == "marching"]
        for each in (journal, tokyo)
    )
    assert [(part.start, part.end) for part in parts] == [(whole.start, 10), (10, whole.end)]
    assert parts[1] in tokyo.diary("2026-03-03", "2026-03-03")
    for suffix, text in ((".csv", "2026-03-03,00:00:00"), (".html", "Tuesday 3 March 2026")):
        tokyo.export([whole], path := (tmp_path / "diary").with_suffix(suffix))
        assert text in path.read_text("utf-8") and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_path_that_can_name_no_file_fails_alone(journal, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_log(tmp_path / "log.csv", 5)
    bad = "a\0b", "x" * 5000, "\ud800", "", "~nobody-at-all/x", f"{tmp_path}/log.csv/x"
    assert add(journal, *bad, "~/log.csv") == ["failed"] * len(bad) + ["added"]


def test_what_an_interrupted_add_has_read_is_in_the_diary(journal, tmp_path, marching, monkeypatch):
    def interrupted(results, *_):
        yield from islice(results, 40)
        raise KeyboardInterrupt

    log = write_log(tmp_path / "log.csv", 900)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("egosense.journal.adding.watched", interrupted)
        add(journal, log, activities="marching")
    ((start, end),) = held(journal)
    assert [(e.activity, e.start, e.end) for e in journal.diary()] == [("marching", start, end)]
