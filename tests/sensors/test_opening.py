import wave

import av
import numpy as np
import pytest
from PIL import Image

from egosense.errors import InputError
from egosense.sensors.opening import open_source
from egosense.sensors.options import NO_IMU, SourceOptions, parse_seconds
from tests.sensors.media import clock_picture, only, pitch, readings, shown_seconds, write_media
from tests.sensors.motion import SI_HEADER, nodding, table


@pytest.fixture
def video(tmp_path):
    return write_media(tmp_path / "walk.mp4", 6)


def test_a_video_gives_four_square_frames_a_second_and_all_its_sound_in_order(video):
    source = open_source(str(video))
    chunks = list(source.chunks(frame_size=32))

    assert source.sensors == ("video", "audio")
    assert source.duration == pytest.approx(6, abs=0.01)
    assert [chunk.start for chunk in chunks] == sorted(chunk.start for chunk in chunks)
    assert [int(frame.start * 4) for frame in only("video", chunks)] == list(range(24))
    assert only("video", chunks)[0].rgb.shape == (32, 32, 3)
    sound = only("audio", chunks)
    assert sum(len(chunk.samples) for chunk in sound) == 6 * 16_000
    assert max(chunk.end - chunk.start for chunk in sound) <= 0.25
    assert pitch(sound) == pytest.approx(440, abs=1)
    assert sound[5].samples.max() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_seeking_gives_what_reading_from_the_beginning_gives(tmp_path, name):
    source = open_source(str(write_media(tmp_path / name, 8)))
    whole = [frame for frame in source.chunks(sensors=["video"]) if 4.33 <= frame.start < 6]
    part = list(source.chunks(start=4.33, end=6))

    assert [frame.start for frame in only("video", part)] == [frame.start for frame in whole]
    assert np.array_equal(only("video", part)[0].rgb, whole[0].rgb)
    sound = only("audio", part)
    assert (sound[0].start, sound[-1].end) == pytest.approx((4.33, 6), abs=0.001)


def test_a_variable_frame_rate_is_on_time(tmp_path):
    times = [*np.arange(0, 1, 1 / 30), 2.0, 2.5, *np.arange(4, 5, 1 / 60)]
    source = open_source(str(write_media(tmp_path / "a.mp4", times=times, sound_from=None)))
    frames = list(source.chunks())

    assert len(frames) == 4 + 2 + 4
    assert [shown_seconds(f.rgb) for f in frames] == pytest.approx(
        [f.start for f in frames], abs=0.7
    )


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_video_is_shown_as_its_display_matrix_says(tmp_path, turns, is_mirrored):
    def stored(seconds):
        picture = clock_picture(seconds)
        picture[:16, -16:] = 0, 255, 0
        return np.ascontiguousarray(np.rot90(picture[:, :: -1 if is_mirrored else 1], -turns))

    path = tmp_path / "a.mov"
    write_media(path, 1, picture=stored, rotation=90 * turns, is_mirrored=is_mirrored)
    for frame in open_source(str(path)).chunks(sensors=["video"]):
        assert frame.rgb[10, [10, -10]] == pytest.approx(np.eye(3)[:2] * 255, abs=50)
        assert frame.aspect == pytest.approx(clock_picture(0).shape[1] / clock_picture(0).shape[0])


def test_an_iphones_photo_is_read(data, tmp_path):
    (tmp_path / "a.jpg").write_bytes((data / "saved_files" / "IMG_0001.HEIC").read_bytes())
    for path in (data / "saved_files" / "IMG_0001.HEIC", tmp_path / "a.jpg"):
        (frame,) = open_source(str(path)).chunks()
        assert frame.rgb.shape == (224, 224, 3) and frame.rgb.std() > 10


def test_a_photo_is_upright_by_its_exif_tag(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(clock_picture(0))).save(tmp_path / "a.JPG", exif=exif)
    source = open_source(str(tmp_path / "a.JPG"))
    (frame,) = source.chunks()

    assert source.is_photo and frame.start == 0
    assert frame.rgb[10, 10, 0] > 200


@pytest.mark.parametrize(("width", "half"), [(1, b"\xc0"), (2, b"\0\x40"), (3, b"\0\0\x40")])
def test_sound_of_any_sample_width_runs_from_minus_one_to_one(tmp_path, width, half):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        file.writeframes(half * 2 * 8000)
    chunks = list(open_source(str(tmp_path / "a.wav")).chunks())

    assert np.concatenate([chunk.samples for chunk in chunks]).tolist() == [0.5] * 8000


@pytest.mark.parametrize(
    ("gains", "level"), [((1, -1), 1), ((0.9, -1), 0.95), ((1, 0), 0.5), ((0, 1, -1), 2 / 3)]
)
def test_channels_in_opposite_phase_do_not_cancel(tmp_path, gains, level):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(8000) / 8000)
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((len(gains), 2, 8000, 0, "NONE", ""))
        file.writeframes((np.outer(tone, gains) * 32768).astype("<i2").tobytes())
    chunks = open_source(str(tmp_path / "a.wav")).chunks()

    assert np.allclose(np.concatenate([chunk.samples for chunk in chunks]), level * tone, atol=1e-3)


def test_a_video_that_states_no_length_is_measured(tmp_path):
    path = write_media(tmp_path / "a.mkv", 4, options={"live": "1"})
    with av.open(str(path)) as container:
        assert container.duration is None
    assert open_source(str(path)).duration == pytest.approx(4, abs=0.2)


def test_a_log_with_a_videos_stem_belongs_to_it(video):
    video.with_suffix(".CSV").write_text(table(SI_HEADER, *nodding()))

    assert open_source(str(video)).sensors == ("video", "audio", "imu")
    assert open_source(str(video), SourceOptions(imu=NO_IMU)).sensors == ("video", "audio")


def test_a_folder_with_a_videos_stem_belongs_to_it_if_it_holds_a_log(video):
    video.with_suffix("").mkdir()
    assert not open_source(str(video)).warnings

    (video.with_suffix("") / "Raw Data.csv").write_text(table(SI_HEADER, *nodding()))
    assert "imu" in open_source(str(video)).sensors


def test_saved_results_beside_a_video_are_not_its_log(video):
    video.with_suffix(".csv").write_text("source,id,activity,start,end\nwalk.mp4,1,walking,0,5\n")
    source = open_source(str(video))

    assert source.sensors == ("video", "audio")
    assert "walk.csv" in source.warnings[0]


@pytest.mark.parametrize(
    ("first_stamp", "offset", "first_time", "warns"),
    [(2, None, 2, False), (1.7e9, None, 0, True), (1.7e9, 1.5, 1.5, False), (0, -1, 0, False)],
)
def test_a_log_is_placed_on_the_videos_clock(
    video, tmp_path, first_stamp, offset, first_time, warns
):
    times, accel, gyro = nodding(3)
    (tmp_path / "log.csv").write_text(table(SI_HEADER, times + first_stamp, accel, gyro))
    source = open_source(str(video), SourceOptions(imu=tmp_path / "log.csv", imu_offset=offset))

    assert readings(source)[0][0] == pytest.approx(first_time, abs=1e-4)
    assert any("--imu-offset" in warning for warning in source.warnings) == warns


def test_the_fingerprint_follows_the_sidecar_and_the_options(video):
    alone = open_source(str(video)).fingerprint
    video.with_suffix(".csv").write_text(table(SI_HEADER, *nodding()))
    with_log = open_source(str(video)).fingerprint
    shifted = open_source(str(video), SourceOptions(imu_offset=1)).fingerprint

    assert alone != with_log != shifted
    assert with_log == open_source(str(video)).fingerprint


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mp4", None, "does not exist"),
        ("a.mp4", b"", "is empty"),
        ("a.mp4", b"not a video" * 100, "not a media file"),
        ("a.jpg", b"not a photo", "not a picture"),
        ("a.txt", b"Dear diary\n", "no IMU readings"),
        ("a.xlsx", b"PK", "Export the log as CSV"),
        ("a.zip", b"PK not a zip", "damaged"),
        ("a.csv.gz", b"\x1f\x8b\x08\0\0\0", "cut short"),
        ("a.gpmf", b"DEVC\0\1\0\0", "no GoPro motion"),
        ("a.csv", b"\0\0\0\7\0\1\0\0\0" * 99, "UTF-8"),
        ("a.fit", b"\x0e\x10", "is a FIT activity, which egosense does not read"),
        ("a.xyz", b"\7\1\2" * 99, "not in a format that egosense reads"),
        ("a.json", b'[{"sensor": "Gravity"}]', "Export the log as CSV"),
        ("a.heic", b"\0\0\0\x18ftypheic" + bytes(99), "not a picture"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_source(str(tmp_path / name))


def cut_in_half(path, options):
    write_media(path, 10, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return str(path)


def test_a_video_that_lost_its_index_is_refused_as_it_is_opened(tmp_path):
    with pytest.raises(InputError, match="cut short"):
        open_source(cut_in_half(tmp_path / "a.mp4", {}))


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_video_cut_short_plays_as_far_as_it_goes_and_says_so(tmp_path, name, options):
    source = open_source(cut_in_half(tmp_path / name, options))
    chunks = list(source.chunks())
    last = only("video", chunks)[-1]

    assert 3.5 < source.duration < 6.5
    assert f"only {source.duration:.1f} of its 10." in source.warnings[0]
    assert last.start == pytest.approx(source.duration, abs=0.6)
    assert shown_seconds(last.rgb) == pytest.approx(last.start, abs=0.7)
    assert pitch(only("audio", chunks)) == pytest.approx(440, abs=1)


def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    Image.new("1", (13_000, 12_000)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="150 megapixels"):
        open_source(str(tmp_path / "a.png"))


def test_a_span_is_checked_against_the_source(video):
    source = open_source(str(video))

    assert source.span(parse_seconds("0:02"), 60) == (2, source.duration)
    with pytest.raises(InputError, match="nothing at 90 s"):
        source.span(parse_seconds("1:30"), None)
    with pytest.raises(InputError, match="after the start"):
        source.span(3, 2)


def test_an_ogg_whose_last_packet_is_trimmed_away_keeps_its_length(data):
    source = open_source(str(data / "ambient" / "coffee-shop.ogg"))
    assert source.duration == pytest.approx(16.66, abs=0.05)
