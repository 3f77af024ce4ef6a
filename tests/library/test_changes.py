import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.api.library import Library
from egosense.errors import InputError
from egosense.library.records import Place
from tests.library.test_store import ENCODERS, answered, lesson

NAMES = st.sampled_from(["tea", "cooking"])
SETTINGS = st.sampled_from(
    [{"threshold": 0.6}, {"threshold": 0.7}, {"use_words": True}, {"track": "sound"}]
)
CHANGES = st.tuples(NAMES, SETTINGS | st.sampled_from(["example", "counter"]))


def made_by(changes):
    library = Library(":memory:")
    library.add("tea")
    for name, what in changes:
        if isinstance(what, dict):
            library.change(name, **what)
        else:
            library.store.store([lesson(name, kind=what)], ENCODERS, use_words=False)
    return library


def state(library):
    settings = {a.name: (a.rules, a.use_words, a.track) for a in library.store.activities()}
    return settings, [(example.activity, example.kind) for example in library.examples()]


@given(st.lists(CHANGES, min_size=1, max_size=6), st.data())
def test_undoing_any_changes_leaves_the_library_as_if_they_had_not_been_made(changes, data):
    library = made_by(changes)
    log = library.changes()[1:]
    undone = data.draw(st.lists(st.sampled_from(range(len(log))), min_size=1, unique=True))
    for index in undone:
        library.undo(log[index])
    assert state(library) == state(made_by(c for n, c in enumerate(changes) if n not in undone))


def test_undoing_a_repeated_answer_keeps_the_first():
    library = Library()
    first, again = (answered(library.store, "example") for _ in range(2))
    assert library.store.examples() == [again]
    library.undo()
    assert library.store.examples() == [first]


def test_undo_keeps_an_activity_that_was_there_before_the_change():
    library = Library()
    (first,) = library.store.store([lesson("tea")], ENCODERS)
    library.remove_example(first.id)
    (second,) = library.store.store([lesson("tea")], ENCODERS)
    library.store.undo(example_id=second.id)
    assert library.activity("tea").examples == 0


def test_a_change_is_undone_once_and_never_into_a_name_that_is_taken():
    library = Library()
    library.add("tea")
    library.change("tea", name="chai")
    library.add("tea")
    _, renaming, adding = library.changes()
    with pytest.raises(InputError, match="'tea' already exists"):
        library.undo(renaming)
    library.undo(adding)
    library.undo(renaming)
    assert [each.name for each in library.store.activities()] == ["tea"]
    for number in (renaming.number, 10**30):
        with pytest.raises(InputError, match=r"no change|whole number"):
            library.undo(number)


def test_adding_a_built_in_name_keeps_its_descriptions_and_leaves_it_off():
    library = Library()
    library.change("cooking", descriptions="a wok", enabled=False)
    added = library.add("cooking")
    assert (added.descriptions, added.enabled) == (("a wok",), False)


@pytest.mark.parametrize("name", ["cooking", "frying"])
def test_a_taught_built_in_that_is_removed_stays_off(name):
    library = Library()
    library.store.store([lesson("cooking")], ENCODERS)
    library.change("cooking", name=name)
    library.remove(name)
    assert (library.activity("cooking").enabled, library.examples()) == (False, [])


def test_the_log_keeps_nothing_of_what_was_removed_and_is_not_exported(tmp_path):
    library = Library()
    for name in ("my pills", "old name"):
        library.add(name)
    library.change("old name", name="tea")
    library.remove("my pills")
    library.export(tmp_path / "copy")
    assert b"my pills" not in library.store.database.path.read_bytes()
    assert b"old name" not in (tmp_path / "copy").read_bytes()


def test_undoing_an_import_takes_back_its_activities_and_settings(tmp_path):
    theirs, ours = Library(tmp_path / "theirs"), Library()
    theirs.add("tea", "a teapot")
    theirs.add("milk")
    ours.add("tea")
    before = ours.activities()
    ours.merge(tmp_path / "theirs")
    ours.undo(ours.changes()[-1])
    assert ours.activities() == before


@pytest.mark.parametrize(("start", "is_wrong"), [(19.5, False), (15, True), (25, False)])
def test_not_this_must_cover_half_of_an_event(start, is_wrong):
    assert Place("a", 10, 20).is_mostly_within([Place("a", start, start + 5)]) == is_wrong
