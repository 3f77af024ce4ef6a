from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from msgspec import structs

from egosense.runtime.sounds.mel import whisper_spectrogram
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.packing import pack_windows, unpack_windows
from egosense.runtime.windows.stream import WindowStream, encode_chunks, encode_span, read_chunks
from egosense.sensors.chunks import AudioChunk, ImuChunk, VideoFrame
from egosense.sensors.opening import open_source
from tests.sensors.media import write_media
from tests.signals import merged, motion_chunks, photo_frames, sound, sound_chunks


def filled(encoders, *streams):
    stream = WindowStream(encoders)
    for chunk in merged(*streams):
        stream.push(chunk)
    return stream


def test_the_spectrogram_is_whispers_own():
    from transformers import WhisperFeatureExtractor

    samples = sound("beeps", 2)
    expected = WhisperFeatureExtractor()(samples, sampling_rate=16_000, padding=False)
    np.testing.assert_allclose(
        whisper_spectrogram(samples, 80), expected.input_features[0], atol=1e-3
    )


def test_a_still_scene_a_quiet_room_and_a_resting_imu_are_data(model):
    stream = filled(
        model.encoders,
        photo_frames("coffee", 0, 3),
        sound_chunks("quiet", 0, 3),
        motion_chunks(0, 3, size=0),
    )
    assert list(stream.cut(0, 3).tokens) == ["video", "audio", "imu"]
    assert {stream.state(sensor, 3).state for sensor in ("video", "audio", "imu")} == {"live"}


def test_a_covered_lens_a_muted_microphone_and_a_frozen_imu_are_missing(model):
    dark = np.random.default_rng(0).integers(0, 24, (12, 240, 320, 3), dtype=np.uint8)
    stream = filled(
        model.encoders,
        [VideoFrame(index / 4, picture) for index, picture in enumerate(dark)],
        sound_chunks("silence", 0, 3),
        motion_chunks(0, 3, size=0, noise=0),
    )
    assert stream.cut(0, 3).tokens == {}
    assert {stream.state(sensor, 3).state for sensor in ("video", "audio", "imu")} == {"unusable"}


def test_a_sensor_that_stopped_is_stale_within_two_seconds(model):
    stream = filled(
        model.encoders,
        photo_frames("coffee", 0, 2),
        sound_chunks("hiss", 0, 2),
        motion_chunks(0, 2),
    )
    assert stream.cut(0, 4).tokens == {}
    assert {stream.state(sensor, 4).state for sensor in ("video", "audio", "imu")} == {"stale"}


def test_off_purges_and_on_brings_back_only_what_comes_after(model):
    stream = filled(model.encoders, motion_chunks(0, 3))
    stream.switch("imu", on=False, at=3)
    assert stream.cut(0, 3).tokens == {}
    stream.switch("imu", on=True, at=4)
    for chunk in motion_chunks(3, 5):
        stream.push(chunk)
    assert stream.cut(0, 5).tokens["imu"].times.min() > 4


@pytest.mark.parametrize("rate", [30, 100, 200, 400])
def test_motion_at_any_rate_becomes_the_same_200_hz_signal(model, rate):
    tokens = filled(model.encoders, motion_chunks(0, 5, rate=rate, noise=0)).cut(0, 5).tokens["imu"]
    vertical = tokens.values.reshape(-1, 7)[:, 2]
    assert len(vertical) == 1000
    assert np.abs(np.fft.rfft(vertical - 9.81)).argmax() / 5 == 2
    assert vertical.std() == pytest.approx(3 / np.sqrt(2), rel=0.03)


def test_a_gap_in_motion_is_left_out_rather_than_invented(model):
    stream = filled(model.encoders, motion_chunks(0, 1), motion_chunks(3, 5))
    times = stream.cut(0, 5).tokens["imu"].times
    assert len(times) == 12
    assert not ((times > 1) & (times < 3)).any()


def test_sound_at_any_rate_gives_like_tokens(model):
    low, high = (
        filled(model.encoders, sound_chunks("beeps", 0, 2, rate=rate)).cut(0, 2).tokens["audio"]
        for rate in (16_000, 44_100)
    )
    assert np.corrcoef(low.values.mean(0), high.values.mean(0))[0, 1] > 0.97


def test_a_short_sound_padded_with_silence_is_still_heard(model):
    stream = filled(model.encoders, sound_chunks("hiss", 0, 1), sound_chunks("silence", 1, 5))
    assert stream.cut(0, 5).tokens["audio"].times.max() < 1


def test_chunks_with_nan_are_counted_and_left_out(model):
    nan = np.full((5, 3), np.nan, np.float32)
    bad = [ImuChunk(np.linspace(1, 1.004, 5), nan, None), AudioChunk(1, 16_000, nan[0])]
    stream = filled(model.encoders, motion_chunks(0, 2), bad)
    assert np.isfinite(stream.cut(0, 2).tokens["imu"].values).all()
    assert stream.rejected == {"imu": 1, "audio": 1}


def test_a_still_scene_is_encoded_once_and_a_new_one_at_once(model):
    stream = filled(model.encoders, photo_frames("coffee", 0, 2), photo_frames("astronaut", 2, 3))
    values = stream.cut(0, 3).tokens["video"].values
    assert stream.video.encoded_frames == 2
    assert values[0] @ values[7] == pytest.approx(1, abs=1e-3)
    assert values[7] @ values[8] < 0.8


@pytest.mark.parametrize(("brightening", "encoded"), [(0, 1), (2, 5), (10, 6)])
def test_the_more_a_scene_changes_the_more_of_its_frames_are_encoded(model, brightening, encoded):
    scene = np.tile(np.arange(0, 64, 2, dtype=np.uint8)[:, None, None], (1, 32, 3))
    scene[8:16, 8:16] = 80
    # Up and down again, so that no level is clipped. Stamps jitter as a camera's do.
    frames = [
        VideoFrame(step / 4 + step % 3 / 40, scene + np.uint8(brightening * abs(step - 16)))
        for step in range(32)
    ]
    stream = filled(model.encoders, frames)
    stream.cut(0, 8)
    assert stream.video.encoded_frames == encoded


def test_a_steady_sound_borrows_its_tokens_and_a_new_one_is_encoded_at_once(model, monkeypatch):
    stream = filled(model.encoders, sound_chunks("hiss", 0, 9), sound_chunks("beeps", 9, 10))
    encode, encoded = model.encoders.encode_sound, []
    monkeypatch.setattr(
        model.encoders, "encode_sound", lambda *sound: encoded.append(end) or encode(*sound)
    )
    for end in range(5, 11):
        assert len(stream.cut(end - 5, end).tokens["audio"].times) == 10
    assert encoded == [5, 9, 10]


def test_overlapping_windows_encode_each_frame_once(model):
    manifest = model.bundle.manifest
    every = structs.replace(manifest, video=structs.replace(manifest.video, every_frame=True))
    encoders = Encoders(replace(model.bundle, manifest=every), model.backend)
    encoders.graphs = model.encoders.graphs
    stream = filled(encoders, photo_frames("coffee", 0, 1.5))
    assert [len(stream.cut(0, end).tokens["video"].times) for end in (1, 1.5)] == [4, 6]
    assert stream.video.encoded_frames == 6


def test_stored_motion_keeps_full_precision(model):
    window = filled(model.encoders, motion_chunks(0, 2)).cut(0, 2)
    (restored,) = unpack_windows(pack_windows([window]))
    np.testing.assert_array_equal(restored.tokens["imu"].values, window.tokens["imu"].values)


def test_of_a_long_video_only_the_sampled_windows_are_read_and_they_are_the_same(model, tmp_path):
    scene, read = skimage.data.astronaut()[::4, ::4], []
    path = write_media(tmp_path / "a.mp4", 65, picture=lambda t: np.roll(scene, int(t * 9), 1))
    source = open_source(str(path))

    class Watched:
        def frames(self, *span, **options):
            for frame in source.video.frames(*span, **options):
                read.append(frame.start)
                yield frame

    sampled = list(encode_span(model.encoders, replace(source, video=Watched()), end=65, at_most=3))
    spans = [(window.start, window.end) for window in sampled]
    assert spans == [(0, 5), (30, 35), (60, 65)] and len(read) == 3 * 5 * 4
    chunks = read_chunks(model.encoders, source, sensors=source.sensors, start=0, end=65)
    whole = encode_chunks(WindowStream(model.encoders), chunks, spans)
    for one, other in zip(sampled, whole, strict=True):
        assert list(one.tokens) == ["video", "audio"]
        np.testing.assert_array_equal(one.tokens["video"].values, other.tokens["video"].values)
        heard, expected = (each.tokens["audio"].values.mean(axis=0) for each in (one, other))
        assert heard @ expected / np.linalg.norm(heard) / np.linalg.norm(expected) > 0.999
