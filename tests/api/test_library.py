import sqlite3
from contextlib import closing
from datetime import timedelta
from importlib.metadata import version

import numpy as np
import pytest

import egosense as api
from tests.signals import motion_chunks, write_imu_log


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_imu_log(tmp_path / "hop.csv", hertz=2.5, size=8)
    write_imu_log(tmp_path / "sway.csv", hertz=0.5, size=1)
    return tmp_path


def answer(source, library):
    return [r for r in api.recognise(source, library=library) if "sensors" in r.to_dict()][
        -1
    ].activity


def test_every_public_name_is_listed_and_there():
    assert {"Library", "recognise", "__version__"} <= set(dir(api))
    assert all(getattr(api, name) for name in dir(api))
    assert api.__version__ == version("egosense")


def test_a_library_in_memory_learns_and_forgets_and_touches_no_file(logs, home):
    library = api.Library(":memory:")
    library.teach("hop", "hop.csv", use_words=False)
    library.teach(None, "sway.csv", kind="background")
    assert answer("hop.csv", library) == "hop" != answer("sway.csv", library)
    assert api.Library(":memory:").examples() == []
    library.teach("hop", "hop.csv", kind="counter")
    assert answer("hop.csv", library) != "hop"
    assert [(each.activity, each.kind) for each in library.undo()] == [("hop", "counter")]
    assert [each.activity for each in library.examples()] == ["hop", None]
    assert [*home.iterdir(), *logs.glob("*memory*")] == []

    library.export("kept.sqlite")
    assert answer("hop.csv", "kept.sqlite") == "hop"
    assert api.Library(":memory:").merge("kept.sqlite") == (1, 2)


def test_a_recognizer_teaches_its_own_library_and_adds_to_the_named_activities(home):
    with api.Recognizer(activities="cooking", library=":memory:") as recognizer:
        for chunk in motion_chunks(0, 6):
            recognizer.push_imu(chunk.times, chunk.accel, chunk.gyro)
        recognizer.advance(5)
        recognizer.teach("bob", use_words=False)
        assert recognizer.advance(6)[0].activity == "bob"
    assert recognizer.library.activity("BOB").examples == 1
    assert list(home.iterdir()) == []


def test_results_as_dictionaries_are_the_commands_lines(logs, egosense):
    api.Library().teach("hop", "hop.csv", use_words=False)
    span = [r.to_dict() for r in api.recognise("hop.csv", start=1, end=4, sensors="IMU")]
    assert span == egosense("replay", "hop.csv", "--start", 1, "--end", 4, "--json").lines()
    assert [line["end"] for line in span if line["type"] == "window"] == [2, 3, 4]
    for name, records in (
        ("list", api.Library().activities()),
        ("examples", api.Library().examples()),
    ):
        assert [r.to_dict() for r in records] == egosense("activities", name, "--json").lines()


def test_times_may_be_written_as_the_commands_take_them(logs):
    typed = {"start": "0:01", "end": timedelta(seconds=4), "hop_seconds": "1500 ms"}
    assert [window.end for window in api.recognise("hop.csv", activities="cooking", **typed)] == [
        2.5,
        4,
    ]
    assert api.embed("hop.csv", **typed)["end"].tolist() == [2.5, 4]
    assert api.embed_all("hop.csv", "out", jobs="1", **typed)[0].outcome == "written"
    library = api.Library(":memory:")
    assert (
        library.teach("hop", "hop.csv", start="0:01", end="4s", use_words=False)[0].example.seconds
        == 3
    )
    changed = library.change("hop", enabled="false", threshold=np.float32(0.25))
    assert (changed.enabled, changed.threshold) == (False, 0.25)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda library: library.teach("hop", "hop.csv", "gone.csv"), "does not exist"),
        (lambda library: library.teach("hop"), "Give a recording"),
        (lambda library: library.teach("hop", "hop.csv", kind="not"), '"counter"'),
        (lambda library: library.teach(None, "hop.csv"), "background"),
        (lambda library: library.change("tea", name="chai", threshold=70), "between 0 and 1"),
        (lambda library: library.change("cooking", name="baking"), "Disable it"),
        (lambda library: library.change("tea", threshold="high"), "threshold"),
        (lambda library: library.teach("hop", "hop.csv", start=[1]), "not a time"),
        (lambda _: next(api.recognise("hop.csv", start="soon")), "not a time"),
        (lambda _: api.embed_all("hop.csv", "out", jobs=1.5), "whole number"),
        (lambda library: library.remove("cooking"), "Disable it"),
        (lambda library: library.remove("coffee"), "no activity 'coffee'"),
        (lambda _: api.Library("hop.csv"), "not a database"),
        (lambda _: api.Library("no/such/folder.sqlite"), "its folder does not exist"),
        (lambda _: next(api.recognise("hop.csv", library="typo.sqlite")), "no library"),
    ],
)
def test_what_is_refused_changes_nothing(logs, act, message):
    library = api.Library(":memory:")
    assert library.add("tea", "a teapot").descriptions == ("a teapot",)
    before = library.activities(), sorted(logs.iterdir())
    with pytest.raises(api.InputError, match=message):
        act(library)
    assert (library.activities(), sorted(logs.iterdir())) == before


def test_an_apps_own_database_is_left_alone(logs):
    with closing(sqlite3.connect("app.db")) as db:
        db.execute("CREATE TABLE notes (text)")
    before = (logs / "app.db").read_bytes()
    with pytest.raises(api.InputError, match="not an egosense library"):
        api.Library("app.db")
    assert (logs / "app.db").read_bytes() == before


def test_the_examples_of_one_label_file_share_a_set(logs):
    (logs / "labels.csv").write_text("path,label\nhop.csv,hop\nsway.csv,sway\n")
    library = api.Library(":memory:")
    library.teach_set("labels.csv", use_words=False, track="body")
    library.teach("bob", "hop.csv", use_words=False)
    hop, sway, bob = (example.label_set for example in library.examples())
    assert hop == sway != bob is None
    assert [library.activity(name).track for name in ("hop", "bob")] == ["body", "task"]


def test_a_file_a_recognizer_and_the_journal_give_the_same_feedback(logs):
    def twice(teach):
        first, again = (str(teach()) for _ in range(2))
        assert "example 1, " in first and "still has 1 example" in again

    library = api.Library()
    twice(lambda: library.teach("a", "hop.csv", use_words=False)[0])
    with api.Recognizer() as recognizer:
        for chunk in motion_chunks(0, 6):
            recognizer.push_imu(chunk.times, chunk.accel, chunk.gyro)
        recognizer.advance(5)
        twice(lambda: recognizer.teach("b", use_words=False))
    with api.Journal() as journal:
        journal.add("sway.csv", at="2026-03-02 09:00")
        twice(lambda: journal.teach("c", "2026-03-02", "2026-03-02", use_words=False)[0])
        (moment,) = [entry for entry in journal.diary() if entry.activity == "c"]
        library.change(library.add("d").name, use_words=False)
        twice(lambda: journal.answer("d", yes=moment).message)
