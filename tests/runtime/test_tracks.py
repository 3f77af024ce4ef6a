"""A true lesson never makes another activity worse, through teaching and a whole run."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.store import LibraryStore
from egosense.library.teaching import teach
from egosense.runtime.interpreter import Interpreter
from egosense.runtime.windows.schedule import Schedule, Windowing
from egosense.runtime.windows.stream import WindowStream, encode_chunks, encode_span
from egosense.sensors.opening import open_source
from tests.signals import motion_chunks

# Hertz, and m/s².
MOTIONS = {
    "hopping": (2.0, 6.0),
    "swaying": (0.5, 1.0),
    "shaking": (6.0, 3.0),
    "rocking": (1.0, 2.5),
}
NAMES = st.sampled_from(sorted(MOTIONS))
TRACKS = st.sampled_from(["task", "body", "mood"])


@pytest.fixture(scope="module")
def windows(model):
    """Gives those of 12 s of a motion, a second apart."""
    by_name = {
        name: list(
            encode_chunks(
                WindowStream(model.encoders),
                motion_chunks(0, 12, hertz=hertz, size=size, noise=0.3),
                Schedule(Windowing()).final(12),
            )
        )
        for name, (hertz, size) in MOTIONS.items()
    }
    return lambda name: by_name[name]


def run(catalog, windows, name):
    """The name's score in each window, and the seconds in which its track says it."""
    interpreter, scores, said = Interpreter(catalog, ""), [], []
    for end, window in enumerate(windows, 5):
        moved = type(window)(end - 5, end, window.tokens)
        result = interpreter.interpret(moved)[1]
        scores.append(result.scores[name])
        said.append(name in result.tracks.values())
    return np.array(scores), np.array(said)


@settings(max_examples=12)
@given(
    st.lists(NAMES, min_size=2, max_size=2, unique=True),
    TRACKS,
    TRACKS,
    st.permutations(sorted(MOTIONS)),
)
def test_teaching_one_thing_leaves_another_as_it_was(
    tmp_path_factory, model, windows, names, track, other_track, day
):
    (name, other), library = (
        names,
        LibraryStore(tmp_path_factory.mktemp("library") / "library.sqlite"),
    )
    catalog, stream = Catalog(model, library), [w for each in day for w in windows(each)[4:]]
    teach(catalog, name, Take(windows(name)[4::3]), use_words=False, track=track)
    scores, said = run(catalog, stream, name)
    teach(catalog, other, Take(windows(other)[4::3]), use_words=False, track=other_track)
    later_scores, later_said = run(catalog, stream, name)

    is_true = np.repeat(day, 8) == name
    assert later_said[is_true].sum() >= 0.9 * said[is_true].sum() > 0
    if track != other_track:
        assert np.allclose(later_scores, scores, atol=0.01)
    # Nor does its score depend on which others are enabled.
    assert np.allclose(
        run(Catalog(model, library, [name]), stream, name)[0], later_scores, atol=0.01
    )


def test_housework_with_a_walk_in_it_leaves_built_in_walking_alone(model, data):
    def encoded(name, start, end, hop):
        source = open_source(str(data / "free_living" / f"{name}.csv.gz"), warn=False)
        return list(encode_span(model.encoders, source, start=start, end=end, hop_seconds=hop))

    catalog, walk = Catalog(model, LibraryStore()), encoded("4_walking", 100, 160, 1)
    before, said = run(catalog, walk, "walking")
    teach(catalog, "housework", Take([*encoded("3_housework", 0, 60, 5), walk[0]]))
    assert said.mean() > 0.9
    assert np.array_equal(run(catalog, walk, "walking")[0], before)
