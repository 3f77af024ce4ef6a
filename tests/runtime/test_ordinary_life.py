"""Input about which little or nothing should be said, through teaching and replay."""

import numpy as np
import pytest

from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.store import LibraryStore
from egosense.library.teaching import teach
from egosense.runtime.recognizer import StreamRecognizer
from egosense.runtime.replay import replay_chunks
from egosense.runtime.results import EventStart, WindowResult
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.sensors.chunks import AudioChunk, VideoFrame
from tests.signals import motion_chunks

RATE = 16_000


def room(seconds, seed, dbfs=-60):
    return np.random.default_rng(seed).normal(0, 10 ** (dbfs / 20), seconds * RATE)


def with_knocks(sound, *times, hertz=180):
    time = np.arange(RATE // 5) / RATE
    for at in times:
        first = round(at * RATE)
        sound[first : first + len(time)] += (
            0.4 * np.sin(2 * np.pi * hertz * time) * np.exp(-30 * time)
        )
    return sound


def heard(sound):
    parts = np.split(sound.astype(np.float32), len(sound) // RATE)
    return [AudioChunk(second, RATE, part) for second, part in enumerate(parts)]


def take_of(model, chunks, seconds):
    spans = [(start, start + 5) for start in np.arange(0, seconds - 4.9, 2.5).tolist()]
    return Take(list(encode_chunks(WindowStream(model.encoders), chunks, spans)))


def play(catalog, chunks, end):
    results = list(replay_chunks(StreamRecognizer(catalog, source="s"), chunks, end=end))
    windows = [result for result in results if isinstance(result, WindowResult)]
    return windows, [result for result in results if isinstance(result, EventStart)]


@pytest.fixture
def catalog(model):
    return Catalog(model, LibraryStore())


def test_a_knock_in_a_long_take_is_one_quick_event_each_time_and_its_silence_is_none(catalog):
    take = take_of(catalog.model, heard(with_knocks(room(10, 0), 4)), 10)
    assert "each time will be one event" in str(teach(catalog, "knock", take, use_words=False))
    times = [8.2, 12.7, 21.4]
    _, starts = play(catalog, heard(with_knocks(room(25, 1), *times)), 25)
    assert [start.activity for start in starts] == ["knock"] * 3
    assert all(0 < start.decided - at <= 1.5 for start, at in zip(starts, times, strict=True))


def test_not_this_silences_a_brief_sound_wherever_it_lies_in_the_take(catalog):
    def thud(at):
        return heard(with_knocks(room(10, 1), at, hertz=120))

    knock = take_of(catalog.model, heard(with_knocks(room(10, 0), 4)), 10)
    teach(catalog, "knock", knock, use_words=False)
    assert play(catalog, thud(3.2), 6)[1]
    teach(catalog, "knock", take_of(catalog.model, thud(3.2), 10), kind="counter")
    assert not play(catalog, thud(3.2), 6)[1]
    assert play(catalog, heard(with_knocks(room(6, 2), 3)), 6)[1]


def test_a_taught_hum_is_not_heard_in_faint_hiss(catalog):
    hum = 0.05 * np.sin(2 * np.pi * 120 * np.arange(10 * RATE) / RATE)
    teach(
        catalog, "fan", take_of(catalog.model, heard(hum + room(10, 0, -40)), 10), use_words=False
    )
    assert play(catalog, heard(room(8, 1, -62)), 8)[1] == []
    assert [s.activity for s in play(catalog, heard(hum + room(10, 2, -40)), 10)[1]] == ["fan"]


@pytest.mark.parametrize("level", [6, 170])
def test_a_dark_picture_or_a_blank_wall_names_nothing(catalog, level):
    shading = level * np.linspace(0.8, 1.1, 320)[None, :, None]
    grain = np.random.default_rng(0).normal(0, 2, (8, 240, 320, 3))
    pictures = (shading + grain).clip(0).astype(np.uint8)
    windows, starts = play(catalog, [VideoFrame(n / 4, p) for n, p in enumerate(pictures)], 2)
    assert ([window.activity for window in windows], starts) == ([None, None], [])


def test_a_sensor_at_rest_names_no_built_in_motion(catalog):
    windows, starts = play(catalog, motion_chunks(0, 20, size=0), 20)
    assert "walking" in windows[-1].scores
    assert not starts and not any(window.activity for window in windows)


def test_teaching_a_built_in_activity_takes_no_sensor_from_it(catalog):
    before = catalog.judging_sensors()["walking"]
    teach(catalog, "walking", take_of(catalog.model, heard(room(5, 0, -30)), 5))
    assert (before, catalog.judging_sensors()["walking"]) == (
        ("video", "imu"),
        ("video", "audio", "imu"),
    )


def test_teaching_says_when_a_take_cannot_be_told_from_the_background(catalog):
    def take(start, size):
        return take_of(catalog.model, motion_chunks(0, start, size=size), start)

    assert "no background" in str(teach(catalog, "hop", take(10, 3), use_words=False))
    teach(catalog, None, take(30, 0), kind="background")
    assert "was never named" in str(teach(catalog, "hop", take(12, 3), use_words=False))
    assert "cannot be told" in str(teach(catalog, "rest", take(5, 0), use_words=False))
