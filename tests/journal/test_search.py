from egosense.journal.search import activity_asked_for
from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.teaching import teach
from egosense.runtime.windows.stream import WindowStream, encode_chunks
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
