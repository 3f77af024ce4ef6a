import pytest

from egosense import Journal
from egosense.journal.questions import question_in
from egosense.journal.records import ALWAYS
from egosense.journal.search import activity_asked_for
from egosense.journal.times import parse_when
from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.teaching import teach
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.sensors.files.manifest import read_manifest
from tests.needs import need
from tests.signals import motion_chunks


def test_a_question_finds_the_activity_whose_verb_it_changes(journal, model):
    catalog = Catalog(model, journal.library)
    take = Take(list(encode_chunks(WindowStream(model.encoders), motion_chunks(0, 5), [(0, 5)])))
    for name in ("Lying down", "turning on the tap", "stretch", "stretching"):
        teach(catalog, name, take, use_words=False)
    meanings = {
        "walk": "walking",
        "run": "running",
        "type": "typing",
        "climb the stairs": "climbing stairs",
        "brush my teeth": "brushing teeth",
        "folded clothes": "folding clothes",
        "lie down": "Lying down",
        "turn on the tap": "turning on the tap",
    }
    assert {phrase: activity_asked_for(journal, phrase) for phrase in meanings} == meanings
    for phrase in ("turn off the tap", "walk the dog", "carry a box", "stretch", "stretching"):
        assert activity_asked_for(journal, phrase) == phrase


@pytest.mark.parametrize(
    ("words", "phrase", "when"),
    [
        ("when did I cook on Thursday?", "cook", "thursday"),
        ("How long was I walking yesterday evening", "walking", "yesterday"),
        ("last week, a dog", "a dog", "last week"),
        ("a dog last monday", "a dog", "last monday"),
        ("a dog this morning", "a dog", "today"),
        ("a dog on 5 Jan 2026", "a dog", "2026-01-05"),
        ("a dog on 2026-01-05?", "a dog", "2026-01-05"),
        ("snow in March 2026", "snow", "march 2026"),
        *((text, text, None) for text in ("the Sunday paper", "a march", "today's news")),
        *((text, text, None) for text in ("lying in the sun", "walking on 2 sticks")),
    ],
)
def test_a_date_in_the_words_is_their_period(words, phrase, when):
    assert question_in(words, ALWAYS, None)[:2] == (phrase, parse_when(when) if when else ALWAYS)


def test_a_known_name_is_answered_from_the_diary_and_only_on_its_day(egosense, day):
    entries = egosense("diary", "--json", "--activities", "beeping").lines()
    found = egosense("search", "when did I beep on 2 March 2026?", "--json").lines()
    assert {m["id"] for m in found if m["match"]} == {entry["id"] for entry in entries}
    told = egosense("search", "beeping").out
    assert told.startswith("beeping: 2 times, ") and "Nothing else matches" in told
    assert egosense("search", "beeping on 3 March 2026", "--json").lines() == []


def test_what_cannot_be_searched_is_named(egosense, day):
    assert f"could not be searched, since its sensors cannot judge those words: {day}" in (
        egosense("search", "a yellow umbrella").err
    )


def test_yamnet_is_added_in_one_call_and_hears_what_was_already_there(model, data, caplog):
    copy = data.parent / "models" / "yamnet.tflite"
    need(copy.is_file(), f"no copy of YAMNet at {copy}; see docs/benchmarks.md")
    rows = read_manifest(data / "esc10" / "manifest.csv")
    with Journal() as journal:
        journal.core.model = model
        journal.add(next(row.path for row in rows if "rooster" in row.label))
        assert journal.search("a rooster crowing") == [] and "models add yamnet" in caplog.text

        assert journal.add_yamnet(copy) == "Sounds can now be found by name."
        caplog.clear()
        assert journal.search("rooster")[0].match and "not be searched" not in caplog.text
