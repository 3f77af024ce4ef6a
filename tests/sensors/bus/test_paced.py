import threading
from contextlib import closing

import numpy as np
import pytest
import zmq

from egosense.errors import InputError
from egosense.sensors.bus.paced import PacedFeed
from egosense.sensors.chunks import VideoFrame
from egosense.sensors.feed import ChunkQueue
from egosense.sensors.opening import open_source
from tests.sensors.media import clock_picture, only, write_media
from tests.sensors.motion import SI_HEADER, nodding, table
from tests.sensors.waiting import collect


def frame(seconds):
    return VideoFrame(seconds, clock_picture(seconds))


def joined(chunks, sensor, field):
    return np.concatenate([getattr(chunk, field) for chunk in only(sensor, chunks)])


@pytest.mark.parametrize("has_ipc", [True, False])
def test_the_bus_delivers_the_very_samples_that_the_file_gives(tmp_path, monkeypatch, has_ipc):
    monkeypatch.setattr(zmq, "has", lambda _: has_ipc)
    (tmp_path / "a.csv").write_text(table(SI_HEADER, *nodding()))
    source = open_source(str(write_media(tmp_path / "a.mp4", 6)))
    direct = list(source.chunks(start=2))
    with closing(PacedFeed(direct, sensors=source.sensors, duration=6, speed=20, start=2)) as feed:
        heard = collect(feed, lambda _: feed.ended_at() is not None)

    assert feed.ended_at() == 6
    for sensor, field in (
        ("video", "rgb"),
        ("audio", "samples"),
        ("imu", "times"),
        ("imu", "gyro"),
    ):
        assert np.array_equal(joined(heard, sensor, field), joined(direct, sensor, field))


def test_no_chunk_comes_before_its_time():
    with closing(PacedFeed([frame(0), frame(600)], sensors=["video"], duration=601)) as feed:
        assert [chunk.start for chunk in collect(feed, len)] == [0]
        assert feed.receive(timeout_seconds=0.1) == []
        assert feed.ended_at() is None


def test_the_clock_waits_for_a_slow_decoder():
    may_go_on = threading.Event()

    def slow():
        yield from (frame(1), frame(2))
        may_go_on.wait()

    with closing(PacedFeed(slow(), sensors=["video"], duration=50, speed=1e6)) as feed:
        collect(feed, len)
        assert feed.now() == 1
        may_go_on.set()
        collect(feed, lambda _: feed.ended_at())


def test_a_sensor_that_is_off_delivers_nothing():
    with closing(PacedFeed([frame(0), frame(1)], sensors=["video"], duration=2, speed=50)) as feed:
        feed.select([])
        assert collect(feed, lambda _: feed.ended_at()) == []
        assert feed.statuses()["video"].state == "off"


def test_a_file_that_fails_midway_fails_the_receiver():
    def damaged():
        yield frame(0)
        raise InputError("damaged")

    feed = PacedFeed(damaged(), sensors=["video"], duration=1)
    with closing(feed), pytest.raises(InputError, match="damaged"):
        collect(feed, lambda _: False)


def test_an_unread_queue_keeps_the_newest_frames_and_counts_the_rest():
    queue = ChunkQueue()
    for second in range(100):
        queue.put(frame(second))
    kept = queue.take(timeout_seconds=0)

    assert kept[-1].start == 99
    assert len(kept) + queue.overflowed["video"] == 100 > len(kept)
