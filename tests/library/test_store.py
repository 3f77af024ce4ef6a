import sqlite3
import stat
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from egosense.api.library import Library
from egosense.errors import InputError
from egosense.library.records import Lesson, Origin, Place, Take
from egosense.library.spool import Spool
from egosense.library.store import LibraryStore
from egosense.library.transfer import export_library, import_library
from egosense.runtime.scoring.activity import Rules
from egosense.runtime.windows.tokens import EncodedWindow, Tokens

ENCODERS = {"video": "v1", "audio": "a1", "imu": "i1"}


def lesson(name, value=1.0, kind="example"):
    tokens = Tokens(np.float32([0.5, 1.5]), np.full((2, 4), value, np.float32))
    return Lesson(name, Take([EncodedWindow(0, 2, {"audio": tokens, "imu": tokens})]), kind)


def contents(library):
    return library.activities(), library.examples()


def test_teaching_a_name_in_another_case_adds_to_the_same_activity():
    library = LibraryStore()
    library.store([lesson("Straße kehren"), lesson("  STRASSE   KEHREN ")], ENCODERS)
    (activity,) = library.activities()
    assert activity.name == "Straße kehren"
    assert [example.activity_id for example in library.examples()] == [activity.id] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda library: library.add("TEA"), "already exists"),
        (lambda library: library.add("  "), "empty"),
        (lambda library: library.add("Nothing  I know"), "names no activity"),
        (lambda library: Library(library).change("tea", name="no sensors"), "names no activity"),
        (lambda library: library.store([lesson("nothing i know.")], ENCODERS), "names no activity"),
        (lambda library: library.store([lesson("\udcff")], ENCODERS), "unprintable"),
        (lambda library: library.add("x" * 201), "limit is 200"),
        (lambda library: library.add("a\x1b[2J"), "unprintable"),
        (lambda library: library.configure("tea", name="Coffee"), "already exists"),
        (lambda library: library.remove("milk"), "has no 'milk'"),
        (lambda library: library.remove_example("abc"), "no example"),
        (lambda library: library.store([lesson("milk"), lesson("")], ENCODERS), "empty"),
        (lambda library: library.configure("tea", rules=Rules(threshold=1.5)), "between 0 and 1"),
    ],
)
def test_a_refused_change_leaves_the_file_as_it_was(change, message):
    library = LibraryStore()
    library.store([lesson("tea"), lesson("coffee")], ENCODERS)
    before = library.database.path.read_bytes()
    with pytest.raises(InputError, match=message):
        change(library)
    assert library.database.path.read_bytes() == before


def test_a_name_stays_text():
    name = "x'); DROP TABLE examples; --"
    LibraryStore().add(name)
    assert LibraryStore().find(name).name == name


def test_renaming_keeps_the_id_and_frees_the_old_name():
    library = LibraryStore()
    first = library.add("tea")
    library.configure("tea", name="Tea")
    library.configure("tea", name="chai")
    assert library.find("chai").id == first.id
    assert library.add("tea").id != first.id


def test_undo_takes_back_one_teaching_and_only_what_it_made():
    library = LibraryStore()
    library.add("tea")
    library.store([lesson("coffee")], ENCODERS)
    before = contents(library)
    library.store([lesson("tea"), lesson("coffee"), lesson("milk")], ENCODERS)
    assert len(library.undo()) == 3
    assert contents(library) == before


def test_undo_keeps_an_activity_that_was_edited_since():
    library = LibraryStore()
    library.store([lesson("tea")], ENCODERS)
    library.configure("tea", descriptions=["a teapot"])
    library.undo()
    assert library.find("tea").descriptions == ("a teapot",)


def test_undo_puts_back_the_settings_that_teaching_changed():
    library = LibraryStore()
    library.add("tea")
    library.configure("cooking", enabled=False)
    before = contents(library)
    library.store([lesson("tea"), lesson("cooking")], ENCODERS, use_words=False)
    assert [(a.use_words, a.rules.enabled) for a in library.activities()] == [
        (False, True),
        (False, False),
    ]
    library.undo()
    assert contents(library) == before


def answered(library, kind):
    take = Take(lesson("tea").take.windows, place=Place("a1", 0, 2))
    return library.store([Lesson("tea", take, kind)], ENCODERS)[0]


def test_undoing_a_changed_answer_restores_the_earlier_one():
    library = LibraryStore()
    yes, no, again = (answered(library, kind) for kind in ("example", "counter", "example"))
    assert library.examples() == [again]
    library.undo(example_id=again.id)
    assert library.examples() == [no]
    assert LibraryStore().undo() == [no]
    assert library.examples() == [yes] and library.windows(yes.id, ENCODERS)
    library.undo()
    assert contents(library) == ([], [])


def test_a_changed_answer_is_not_exported_and_does_not_outlive_the_new_one(tmp_path):
    library = LibraryStore()
    yes, no = (answered(library, kind) for kind in ("example", "counter"))
    export_library(library, tmp_path / "copy")
    assert [example.id for example in LibraryStore(tmp_path / "copy").examples()] == [no.id]
    assert yes.id.encode() not in (tmp_path / "copy").read_bytes()
    library.remove_example(no.id)
    assert library.examples() == []


def test_tokens_of_another_encoder_are_kept_but_not_offered():
    library = LibraryStore()
    (example,) = library.store([lesson("tea")], ENCODERS)
    assert list(library.windows(example.id, ENCODERS | {"audio": "a2"})[0].tokens) == ["imu"]
    assert set(library.windows(example.id, ENCODERS)[0].tokens) == {"audio", "imu"}


def test_the_file_is_private_and_a_removed_example_leaves_no_trace():
    library = LibraryStore()
    library.store([lesson("tea", 1234.5)], ENCODERS)
    trace = np.float32([1234.5] * 4).tobytes()
    assert trace in library.database.path.read_bytes()
    library.remove("tea")
    assert trace not in library.database.path.read_bytes()
    assert stat.S_IMODE(library.database.path.stat().st_mode) == 0o600


def test_a_library_from_a_newer_version_is_refused_untouched():
    path = LibraryStore().database.path
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(InputError, match="newer egosense"):
        LibraryStore()
    assert path.read_bytes() == before


def test_export_and_import_carry_everything_once(tmp_path):
    library = LibraryStore()
    library.store([lesson("tea", 3), lesson("tea", kind="counter")], ENCODERS, use_words=False)
    library.store([lesson(None, kind="background")], ENCODERS)
    library.configure("tea", rules=Rules(threshold=0.8))
    export_library(library, tmp_path / "copy")
    other = LibraryStore(tmp_path / "other")
    assert import_library(other, tmp_path / "copy") == (1, 3)
    assert import_library(other, tmp_path / "copy") == (0, 0)
    assert other.activities() == library.activities()
    assert other.examples() == [replace(each, change=1) for each in library.examples()]
    assert other.windows(other.examples()[0].id, ENCODERS)[0].tokens["imu"].values[0, 0] == 3


def test_import_joins_activities_of_one_name(tmp_path):
    ours, theirs = LibraryStore(), LibraryStore(tmp_path / "theirs")
    ours.store([lesson("tea")], ENCODERS)
    theirs.store([lesson("TEA")], ENCODERS)
    assert import_library(ours, tmp_path / "theirs") == (0, 1)
    assert len({example.activity_id for example in ours.examples()}) == 1


def test_export_replaces_no_file_unasked(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        export_library(LibraryStore(), tmp_path / "notes")
    with pytest.raises(InputError, match="library itself"):
        export_library(LibraryStore(), LibraryStore().database.path, overwrite=True)
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("content", [b"", b"name,label\n" * 200])
def test_importing_something_else_changes_nothing(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match="egosense library"):
        import_library(LibraryStore(), tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == content
    assert contents(LibraryStore()) == ([], [])


@pytest.mark.parametrize("with_paths", [False, True])
def test_an_export_holds_paths_only_if_asked(tmp_path, with_paths):
    origin = Origin("/home/ada/clinic visit.mp4", 1, 0, 5)
    library = LibraryStore()
    takes = [Take(lesson("tea", number).take.windows, origin) for number in range(50)]
    library.store([Lesson("tea", take) for take in takes], ENCODERS)
    export_library(library, tmp_path / "copy", with_paths=with_paths)
    assert (b"/home/ada" in (tmp_path / "copy").read_bytes()) == with_paths
    assert import_library(LibraryStore(tmp_path / "other"), tmp_path / "copy") == (1, 50)
    assert library.examples()[0].origin == origin


def test_spooled_takes_enter_the_library_without_being_in_memory_together(home):
    def take(number):
        tokens = Tokens(np.zeros(100, np.float32), np.full((100, 1000), number, np.float32))
        return Take([EncodedWindow(0, 5, {"imu": tokens})])

    library = LibraryStore()
    tracemalloc.start()
    with Spool(home) as spool:
        lessons = [Lesson("tea", spool.keep(take(number))) for number in range(50)]
        examples = library.store(lessons, ENCODERS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * take(0).windows[0].tokens["imu"].values.nbytes
    assert library.windows(examples[37].id, ENCODERS)[0].tokens["imu"].values[0, 0] == 37
    assert list(home.iterdir()) == [library.database.path]
