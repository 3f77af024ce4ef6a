import cv2
import numpy as np
import pytest
import skimage.data

from egosense.sensors.files.tracks import JoinedPictures, skimmed
from egosense.sensors.opening import open_source
from tests.sensors.media import write_media

SCENE = cv2.resize(skimage.data.astronaut(), (640, 608))
HEVC = "log-level=none:scenecut=0:open-gop=0:pools=none"
TIMES = np.arange(70) / 10


def walking(time):
    return np.roll(SCENE, round(time * 90), axis=1)


def waving(time):
    picture, left = SCENE.copy(), round(time * 70) % 200
    picture[200:300, left : left + 100] = 255
    return picture


def video(path, picture, times=TIMES, **options):
    path = write_media(path, times=times, picture=picture, sound_from=None, **options)
    return open_source(str(path)).video


def frames(track, start=0.0, rate=4, end=99):
    return list(track.frames(start, end, rate=rate, size=64))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", {}),
        ("reordered.mp4", {"b_frames": True}),
        ("sideways.mp4", {"rotation": 90}),
        ("stream.ts", {"b_frames": True}),
        ("ego4d.mp4", {"codec": "libvpx-vp9"}),
        ("hevc.mp4", {"codec": "libx265", "codec_options": {"x265-params": HEVC}}),
        ("lossless.mkv", {"codec": "ffv1", "codec_options": {"color_range": "pc"}}),
    ],
)
def test_a_worn_camera_goes_by_key_frames_and_any_other_can_still_be_had(tmp_path, name, options):
    track = video(tmp_path / name, walking, **options)
    every = {round(frame.start, 2): frame.rgb for frame in frames(track, rate=100)}
    found = frames(skimmed(track, 1.25))
    assert (
        0
        < np.diff([frame.start for frame in found]).min()
        <= np.diff([f.start for f in found]).max()
        < 0.35
    )
    assert [round(f.start, 2) for f in found if 2 <= f.start < 6 and not f.decode] == [2, 3, 4, 5]
    for frame in found:
        pixels = frame.decode() if frame.decode else frame.rgb
        np.testing.assert_array_equal(pixels, every[round(frame.start, 2)])


@pytest.mark.parametrize(
    ("codec", "pixel_format"),
    [("prores", "yuv422p10le"), ("mjpeg", "yuvj420p"), ("rawvideo", "yuv420p")],
)
def test_of_a_stream_of_key_frames_about_one_a_second_is_decoded(tmp_path, codec, pixel_format):
    track = video(tmp_path / "a.mkv", walking, codec=codec, pixel_format=pixel_format)
    every = {frame.start: frame.rgb for frame in frames(track, rate=100)}
    found = frames(skimmed(track, 1.25))
    assert sum(2 <= frame.start < 6 and not frame.decode for frame in found) == 4
    for frame in found:
        np.testing.assert_array_equal(
            frame.decode() if frame.decode else frame.rgb, every[frame.start]
        )


def test_a_stream_that_is_refreshed_a_strip_at_a_time_loses_no_picture(tmp_path):
    options = {"x264-params": "intra-refresh=1:scenecut=0:bframes=0"}
    track = video(tmp_path / "a.ts", walking, codec_options=options)
    for frame, whole in zip(frames(skimmed(track, 5)), frames(track), strict=True):
        assert frame.start == whole.start
        np.testing.assert_array_equal(frame.rgb, whole.rgb)


def test_a_camera_that_is_put_down_is_decoded_whole_until_it_is_picked_up(tmp_path):
    def picture(time):
        return walking(np.interp(time, [0, 4, 130, 150], [0, 4, 4, 24]))

    track = video(tmp_path / "a.mp4", picture, times=np.arange(0, 150, 0.4))
    skipped = np.array(
        [frame.start for frame in frames(skimmed(track, 5), end=150) if frame.decode]
    )
    assert np.histogram(skipped, [4, 120, 124, 130, 150])[0].astype(bool).tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("size", "is_skimmed"),
    [((720, 540), True), ((540, 720), True), ((848, 480), False), ((480, 640), False)],
)
def test_a_picture_is_skimmed_if_it_is_finer_than_a_webcams(tmp_path, size, is_skimmed):
    track = video(tmp_path / "a.mp4", lambda time: cv2.resize(walking(time), size), TIMES[:40])
    assert any(frame.decode for frame in frames(skimmed(track, 5))) == is_skimmed


def test_a_camera_at_rest_is_decoded_whole(tmp_path):
    assert not any(f.decode for f in frames(skimmed(video(tmp_path / "a.mp4", waving), 5)))


def test_no_more_is_skipped_before_a_key_frame_than_is_allowed(tmp_path):
    # A key frame every 2 s.
    track = video(tmp_path / "a.mp4", walking, times=np.arange(45) / 5)
    decoded = [frame.start for frame in frames(skimmed(track, 1.25)) if not frame.decode]
    assert 1 < np.diff(decoded).max() < 1.45
    assert not any(frame.decode for frame in frames(skimmed(track, 0.5)))


def test_chapters_are_skimmed_and_so_is_a_span_that_begins_between_key_frames(tmp_path):
    track = video(tmp_path / "a.mp4", walking)
    found = frames(skimmed(JoinedPictures(((0, track), (7, track))), 5), start=1.5)
    assert found[0].start == pytest.approx(1.5) and not found[0].decode
    assert {frame.start > 7 for frame in found if frame.decode} == {False, True}
