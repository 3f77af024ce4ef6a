import numpy as np
import pytest
from PIL import Image

from egosense.errors import InputError
from egosense.runtime.windows.schedule import covering_spans
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.sensors.opening import open_source
from tests.sensors.media import clock_picture, shown_seconds, write_media, write_photos

TIMES = [0, 30, 60, 100, 3700, 3730]


@pytest.fixture(params=["photos", "time-lapse"])
def day(request, tmp_path):
    """Picture n shows the number n."""
    if request.param == "photos":
        return open_source(str(write_photos(tmp_path, TIMES)))
    path = write_media(
        tmp_path / "a.mkv",
        times=TIMES,
        picture=lambda time: clock_picture(TIMES.index(time)),
        sound_from=None,
    )
    return open_source(str(path))


def shown(source, **span):
    return {frame.start: round(shown_seconds(frame.rgb)) for frame in source.chunks(**span)}


def test_each_picture_stands_until_the_next_and_a_long_pause_is_a_gap(day):
    spans = [(0, 30), (30, 60), (60, 100), (100, 130), (3700, 3730), (3730, 3760)]
    assert day.duration == 3760
    assert shown(day) == {t: n for n, span in enumerate(spans) for t in np.arange(*span, 0.5)}


def test_a_span_begins_with_the_picture_that_was_standing(day):
    assert shown(day, start=99.2, end=100.5) == {99.2: 2, 99.5: 2, 100: 3}
    assert shown(day, start=200, end=3700) == {}


def test_each_picture_is_encoded_once_and_fills_every_window(day, model):
    stream = WindowStream(model.encoders)
    spans = covering_spans(0, 130, seconds=5, hop_seconds=1)
    windows = list(encode_chunks(stream, day.chunks(end=130), spans))
    assert all("video" in window.tokens for window in windows)
    assert stream.video.encoded_frames == 4


def test_a_damaged_photo_loses_only_itself(tmp_path, caplog):
    write_photos(tmp_path, [0, 30, 60, 90])
    (tmp_path / "IMG_0001.jpg").write_bytes(b"")
    (tmp_path / "IMG_0002.jpg").write_bytes((tmp_path / "IMG_0002.jpg").read_bytes()[:-40])
    assert set(shown(open_source(str(tmp_path))).values()) == {0, 3}
    assert "left out 1 photo" in caplog.text
    assert "IMG_0002.jpg" in caplog.text


def test_photos_over_months_are_not_one_recording(tmp_path):
    with pytest.raises(InputError, match="not timed within a month"):
        open_source(str(write_photos(tmp_path, [0, 40 * 86_400])))


def test_the_last_picture_of_a_burst_stands(tmp_path):
    times = [0, 30, 30.05, 30.1, 60, 90, 120, 150]
    for number, time in enumerate(times):
        Image.fromarray(clock_picture(number)).save(tmp_path / f"{1.7e12 + 1000 * time:.0f}.png")
    video = write_media(
        tmp_path / "a.mkv",
        times=times,
        picture=lambda t: clock_picture(times.index(t)),
        sound_from=None,
    )
    for path in (tmp_path, video):
        assert shown(open_source(str(path)))[45] == 3
