from dataclasses import replace

import numpy as np
import pytest
import skimage.data

from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.store import LibraryStore
from egosense.library.teaching import teach
from egosense.runtime.attention import attention_for_take, needs_every_frame
from egosense.runtime.recognizer import StreamRecognizer
from egosense.runtime.replay import replay_chunks
from egosense.runtime.results import EventStart, WindowResult
from egosense.runtime.scoring.vectors import CLOSE
from egosense.runtime.stepper import Stepper
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.sensors.chunks import VideoFrame
from tests.signals import merged, motion_chunks, photo_frames, sound_chunks

COFFEE = "drinking coffee"
ROOM = skimage.data.astronaut()[::2, ::2]


def swipes(start, end):
    """Something crosses before a fixed camera, once in 2 s."""
    for time in np.arange(start, end, 0.25):
        picture, left = ROOM.copy(), round(time % 2 * 90)
        picture[90:150, left : left + 60] = skimage.data.brick()[:60, :60, None]
        yield VideoFrame(float(time), picture)


def play(catalog, chunks, end):
    recognizer = StreamRecognizer(catalog, source="s")
    return list(replay_chunks(recognizer, chunks, end=end)), recognizer.stream.video.encoded_frames


def taught_swipe(model):
    catalog = Catalog(model, LibraryStore(), ["swipe"])
    stream = WindowStream(model.encoders, attention=attention_for_take(4))
    windows = list(encode_chunks(stream, swipes(0, 4), [(0, 4)]))
    teach(catalog, "swipe", Take(windows), use_words=False)
    return catalog, windows[0]


def test_a_sure_track_is_looked_at_half_as_often_as_a_doubtful_one(model):
    frames, library = list(photo_frames("coffee", 0, 24, pan=9)), LibraryStore()
    results, when_sure = play(Catalog(model, library, [COFFEE]), frames, 24)
    scores = [result.scores[COFFEE] for result in results if isinstance(result, WindowResult)]
    catalog = Catalog(model, library, [COFFEE])
    (activity,) = catalog.scorer.activities
    rules = type(activity.rules)(threshold=float(np.median(scores)))
    catalog.scorer.activities = (replace(activity, rules=rules),)
    assert when_sure <= 8 and play(catalog, frames, 24)[1] >= 12


@pytest.mark.parametrize("change", [12, 13, 14, 15])
def test_an_event_after_a_steady_time_starts_no_later_than_in_constant_doubt(
    model, monkeypatch, change
):
    def decided():
        frames = merged(
            photo_frames("rocket", 0, change, pan=9), photo_frames("coffee", change, 22, pan=9)
        )
        results, _ = play(Catalog(model, LibraryStore(), [COFFEE]), frames, 22)
        return next(result.decided for result in results if isinstance(result, EventStart))

    after_steady = decided()
    monkeypatch.setattr("egosense.runtime.attention.SURE_LOG_ODDS", np.inf)
    assert change < after_steady <= decided()


def test_a_gesture_has_all_its_frames_encoded_in_its_take_and_when_it_comes_again(model):
    catalog, take = taught_swipe(model)
    assert len(np.unique(take.tokens["video"].values, axis=0)) >= 8
    assert CLOSE in model.spaces.embed(take.tokens)
    assert needs_every_frame(model.bundle, catalog.scorer)
    results, encoded = play(catalog, swipes(0, 4), 4)
    assert encoded >= 14
    assert [result.activity for result in results if isinstance(result, EventStart)] == ["swipe"]
    assert play(catalog, photo_frames("coffee", 0, 12, pan=9), 12)[1] <= 8


def test_with_no_gesture_taught_the_same_movement_costs_few_frames(model):
    catalog = Catalog(model, LibraryStore(), [COFFEE])
    assert not needs_every_frame(model.bundle, catalog.scorer)
    assert play(catalog, swipes(0, 4), 4)[1] <= 4


def test_a_live_run_encodes_the_same_frames_as_a_replay(model):
    catalog, _ = taught_swipe(model)
    frames = [*photo_frames("coffee", 0, 7, pan=9), *swipes(7, 12)]
    stepper, live = Stepper(StreamRecognizer(catalog, source="s"), end=12), []
    for frame in frames:
        if frame.start >= stepper.deadline:
            live += stepper.step(frame.start)
        stepper.hold([frame])
        stepper.work_ahead()
    assert [*live, *stepper.step(12)] == play(catalog, frames, 12)[0]


def test_frames_of_many_windows_fill_a_gpus_batches_and_change_no_result(model, monkeypatch):
    catalog = Catalog(model, LibraryStore(), [COFFEE])
    frames, encode, sizes = (
        list(photo_frames("coffee", 0, 36, pan=9)),
        model.encoders.frames.encode,
        [],
    )
    one_by_one, count = play(catalog, frames, 36)
    monkeypatch.setattr(model.backend, "batch", 4)
    monkeypatch.setattr(
        model.encoders.frames, "encode", lambda f: sizes.append(len(f)) or encode(f)
    )
    assert play(catalog, frames, 36) == (one_by_one, count)
    assert max(sizes) == 4 and len(sizes) <= count / 2


def test_windows_in_batches_score_exactly_as_they_do_one_window_at_a_time(model):
    catalog = Catalog(model, LibraryStore())
    teach(
        catalog,
        "beeping",
        Take(
            list(encode_chunks(WindowStream(model.encoders), sound_chunks("beeps", 0, 5), [(0, 5)]))
        ),
        use_words=False,
    )
    chunks = list(
        merged(motion_chunks(0, 50), sound_chunks("hiss", 0, 30), sound_chunks("beeps", 30, 50))
    )
    recognizer = StreamRecognizer(catalog, source="s")
    for chunk in chunks:
        recognizer.push(chunk)
    singly = [
        r for end in range(1, 51) for r in recognizer.advance(end) if isinstance(r, WindowResult)
    ]
    together = [
        result for result in play(catalog, chunks, 50)[0] if isinstance(result, WindowResult)
    ]
    assert together == singly
