import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.journal import codec
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.runtime.windows.tokens import Tokens
from tests.signals import merged, motion_chunks, photo_frames, sound_chunks


def test_every_space_comes_back_nearly_the_same_even_from_a_still_sensor(model):
    motion = motion_chunks(0, 5, size=0, noise=0.005) + motion_chunks(5, 10, size=9)
    sounds = sound_chunks("quiet", 0, 5) + sound_chunks("beeps", 5, 10)
    chunks = merged(motion, sounds, photo_frames("coffee", 0, 10, pan=1))
    windows = list(encode_chunks(WindowStream(model.encoders), chunks, [(0, 5), (5, 10)]))
    for sensor in ("video", "audio", "imu"):
        own = [window.tokens[sensor] for window in windows]
        back = codec.unpack_tokens(sensor, codec.pack_tokens(sensor, own))
        for before, after in zip(own, back, strict=True):
            np.testing.assert_array_equal(before.times, after.times)
            first, second = (model.spaces.embed({sensor: each}) for each in (before, after))
            for space in (space for space in first if not space.endswith("classes")):
                assert first[space] @ second[space] > 0.97, space


@given(st.floats(-4, 3), st.floats(-1e3, 1e3), st.integers(1, 20))
def test_a_reading_is_off_by_a_small_share_of_its_spread_and_flags_are_exact(power, mean, count):
    readings = np.random.default_rng(0).normal(mean, 10**power, (count * 50, 7)).astype("f4")
    readings[:, 5], readings[:, 6] = 0, 1
    tokens = Tokens(np.arange(count, dtype="f4"), readings.reshape(count, -1))
    (back,) = codec.unpack_tokens("imu", codec.pack_tokens("imu", [tokens]))
    error = np.abs(back.values.reshape(-1, 7) - readings).max(axis=0)
    assert error.max() <= 10**power / 20 + abs(mean) / 10_000
    assert error[5:].tolist() == [0, 0]


def test_a_missing_vector_stays_zero():
    rows = np.array([[0.6, -0.8], [0, 0]], "f4")
    assert codec.unpack_vectors(codec.pack_vectors(rows), 2) == pytest.approx(rows, abs=0.004)
