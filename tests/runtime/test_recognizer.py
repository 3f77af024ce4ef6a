import pytest

from egosense.cli.commands.replay import parse_toggle
from egosense.library.catalog import Catalog
from egosense.library.records import Place
from egosense.library.store import LibraryStore
from egosense.library.takes import take_from_history
from egosense.library.teaching import teach
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.replay import replay_chunks
from egosense.runtime.results import EventEnd, WindowResult
from egosense.runtime.windows.schedule import Windowing
from tests.signals import merged, motion_chunks, photo_frames, sound_chunks

COFFEE, CAT = "drinking coffee", "looking at a cat"


@pytest.fixture
def catalog(model):
    return Catalog(model, LibraryStore(), [COFFEE, CAT])


def play(catalog, *streams, end, toggles=(), **options):
    recognizer = StreamRecognizer(catalog, source="s", options=RecognizerOptions(**options))
    toggles = [parse_toggle(text) for text in toggles]
    return list(replay_chunks(recognizer, merged(*streams), end=end, toggles=toggles))


def windows(results):
    return {result.end: result for result in results if isinstance(result, WindowResult)}


def test_off_holds_from_the_very_next_window_until_on(catalog):
    results = play(
        catalog, photo_frames("coffee", 0, 11), end=11, toggles=["video=on@7", "Video = OFF @ 3"]
    )
    found = windows(results)
    assert [end for end, window in found.items() if window.sensors] == [1, 2, 3, 8, 9, 10, 11]
    assert (found[3].activity, found[4].activity, found[4].scores) == (COFFEE, None, {})
    assert [r.reason for r in results if isinstance(r, EventEnd)] == ["sensor lost", "source ended"]


def test_once_the_camera_is_off_a_steady_sound_does_not_keep_its_activity_alive(catalog):
    streams = photo_frames("coffee", 0, 9), sound_chunks("hiss", 0, 15)
    found = windows(play(catalog, *streams, end=15, toggles=["video=off@9"]))
    assert (found[9].activity, found[10].activity, found[10].tracks["task"]) == (COFFEE, None, None)


def test_an_on_demand_camera_rests_and_looks_again_when_motion_changes(catalog):
    found = windows(
        play(
            catalog,
            photo_frames("coffee", 0, 20),
            photo_frames("chelsea", 20, 30),
            motion_chunks(0, 20, size=0),
            motion_chunks(20, 30),
            end=30,
            camera_policy="on-demand",
        )
    )
    assert sum("video" in window.sensors for window in found.values()) < 15
    assert (found[19].activity, found[27].activity) == (COFFEE, CAT)


def test_on_demand_never_overrides_an_explicit_off(catalog):
    streams = photo_frames("coffee", 0, 15), motion_chunks(0, 5, size=0), motion_chunks(5, 15)
    found = windows(
        play(catalog, *streams, end=15, toggles=["video=off@2"], camera_policy="on-demand")
    )
    later = [window for end, window in found.items() if end > 2]
    assert not any("video" in window.sensors or "video" in window.evidence for window in later)


def test_live_use_makes_only_the_newest_window_and_counts_the_rest(catalog):
    recognizer = StreamRecognizer(catalog, source="s")
    for chunk in motion_chunks(0, 9):
        recognizer.push(chunk)
    assert list(windows(recognizer.advance(8.5, live=True))) == [8]
    assert recognizer.skipped_windows == 7


def test_teaching_from_the_last_seconds_is_one_example_and_counts_in_the_next_window(model):
    catalog = Catalog(model, LibraryStore(), ["bouncing"])
    options = RecognizerOptions(history_seconds=60)
    recognizer = StreamRecognizer(catalog, source="s", options=options)
    for chunk in motion_chunks(0, 25):
        recognizer.push(chunk)
    assert windows(recognizer.advance(12))[12].scores == {}
    first = teach(catalog, "Bouncing", take_from_history(recognizer.history(), Place("a", 2, 12)))
    assert (first.count, first.agrees) == (1, None)
    assert windows(recognizer.advance(13))[13].activity == "bouncing"
    recognizer.advance(24)
    assert teach(
        catalog, "bouncing", take_from_history(recognizer.history(), Place("a", 14, 24))
    ).agrees
    recognizer.switch("imu", on=False, at=24)
    assert take_from_history(recognizer.history(), Place("a", 14, 24)).windows == []


def test_frames_between_windows_are_not_encoded(catalog):
    options = RecognizerOptions(windowing=Windowing(seconds=1, hop_seconds=20))
    recognizer = StreamRecognizer(catalog, source="s", options=options)
    results = list(replay_chunks(recognizer, photo_frames("coffee", 0, 40, pan=9), end=40))
    assert [window.sensors for window in windows(results).values()] == [("video",)] * 2
    # Each window's four frames show at most two of the pictures that are chosen every 2 s.
    assert recognizer.stream.video.encoded_frames <= 4
