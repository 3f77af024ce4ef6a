"""A library that format 2's release wrote, by these commands. Never rewrite the file.

activities add thé --describe "a teapot"; activities set thé --threshold 0.7 --cooldown 30
activities disable walking cooking
teach --folder moves --no-words; teach walking walk.csv --no-words
review hopping --yes MOMENT; review hopping --no MOMENT
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from egosense.api.library import Library
from tests.signals import write_imu_log

STORED = Path(__file__).parent / "format-2" / "library.sqlite"


@pytest.fixture
def library(home):
    shutil.copy(STORED, home)
    return Library()


def labels(library):
    return [(example.activity, example.kind) for example in library.examples()]


def assert_whole(library):
    tea = library.activity("thé")
    assert (tea.descriptions, tea.threshold, tea.cooldown_seconds) == (("a teapot",), 0.7, 30)
    assert [library.activity(name).enabled for name in ("cooking", "walking")] == [False, True]
    taught = [(name, "example") for name in ("hopping", "swaying", "walking")]
    assert labels(library) == [*taught, ("hopping", "counter")]
    hopping, swaying, *others = (example.label_set for example in library.examples())
    assert hopping and hopping == swaying and others == [None, None]


def test_it_opens_whole_and_still_recognises(library, egosense, tmp_path):
    assert_whole(library)
    write_imu_log(tmp_path / "sway.csv", hertz=0.5, size=1)
    windows = egosense("replay", tmp_path / "sway.csv", "--json").lines("window")
    assert windows[-1]["activity"] == "swaying"


@pytest.mark.parametrize("name", ["Kitchen", "still"])
def test_an_activity_whose_name_is_now_built_in_context_still_gives_events(home, tmp_path, name):
    copy = Path(shutil.copy(STORED, tmp_path))
    with closing(sqlite3.connect(copy)) as db, db:
        query = (
            "UPDATE activities SET key = ?, record = json_set(record, '$.name', ?) WHERE key = ?"
        )
        db.execute(query, (name.lower(), name, "swaying"))
    Library().merge(copy)
    for library in (Library(), Library(copy)):
        assert (library.activity(name).track, library.activity(name).events) == ("task", True)


def test_it_is_imported_whole_and_left_as_it_is(tmp_path):
    copy = Path(shutil.copy(STORED, tmp_path))
    Library().merge(copy)
    assert_whole(Library())
    assert copy.read_bytes() == STORED.read_bytes()


def test_each_teaching_in_it_can_be_undone_in_any_order(library):
    folder, walking, _, no = library.changes()
    assert folder.summary == "taught 1 example of 'hopping', 1 example of 'swaying'"
    library.undo(walking)
    restored = library.activity("walking")
    assert (restored.origin, restored.enabled) == ("built-in", False)
    library.undo(folder)
    library.undo(no)
    assert labels(library) == [("hopping", "example")]
    assert [each.name for each in library.activities() if each.removable] == ["thé", "hopping"]
