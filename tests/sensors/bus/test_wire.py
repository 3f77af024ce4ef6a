import io
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from egosense.sensors.bus import wire
from egosense.sensors.chunks import AudioChunk, ImuChunk, VideoFrame
from tests.sensors.media import clock_picture

IMU = {"type": "imu", "stream": 1, "seq": 0, "times": [1.0], "accel": [[0, 0, 9.8]]}
AUDIO = {"type": "audio", "stream": 1, "seq": 0, "time": 1.0, "rate": 16_000, "data": b"\0\x40"}
VIDEO = {"type": "video", "stream": 1, "seq": 0, "time": 1.0, "data": b"abc"}
RAW_VIDEO = VIDEO | {"encoding": "rgb", "width": 1, "height": 1}


def sent(chunk, *, compress=False):
    return wire.encode(chunk.sensor, wire.to_message(chunk, stream=1, seq=2, compress=compress))


def received(frames):
    return wire.to_chunk(wire.decode(frames)[1])


def jpeg(width, height):
    buffer = io.BytesIO()
    Image.new("L", (width, height)).save(buffer, "JPEG")
    return buffer.getvalue()


@given(arrays(np.float32, (7, 6), elements=st.floats(-1000, 1000, width=32)), st.booleans())
def test_motion_arrives_exactly(values, has_gyro):
    chunk = ImuChunk(1.7e9 + np.arange(7) / 200, values[:, :3], values[:, 3:] if has_gyro else None)
    back = received(sent(chunk))

    assert np.array_equal(back.times, chunk.times) and np.array_equal(back.accel, chunk.accel)
    assert np.array_equal(back.gyro, chunk.gyro)


@given(arrays(np.float32, st.integers(1, 50), elements=st.floats(-1, 1, width=32)), st.booleans())
def test_sound_arrives_exactly_or_in_16_bits(samples, compress):
    back = received(sent(AudioChunk(2.5, 48_000, samples), compress=compress))

    assert (back.start, back.rate) == (2.5, 48_000)
    assert abs(back.samples - samples).max() <= (2**-15 if compress else 0)


def test_a_compressed_frame_is_a_fraction_of_its_size_and_keeps_its_colours():
    frame = VideoFrame(1.0, clock_picture(5, width=640, height=360))
    frames = sent(frame, compress=True)

    assert len(frames[1]) < frame.rgb.nbytes / 20
    assert abs(received(frames).rgb.astype(int) - frame.rgb).mean() < 1
    assert np.array_equal(received(sent(frame)).rgb, frame.rgb)


@pytest.mark.parametrize(
    "message",
    [
        IMU | {"accel": [[0, 0, float("nan")]]},
        IMU | {"times": [float("inf")]},
        IMU | {"times": [1.0, 2.0]},
        IMU | {"times": [2.0, 1.0], "accel": [[0, 0, 1]] * 2},
        IMU | {"version": 2},
        AUDIO | {"data": b"odd"},
        AUDIO | {"data": np.float32("nan").tobytes(), "encoding": "f32"},
        AUDIO | {"data": bytes(2 * 16_000 * 11)},
        AUDIO | {"rate": 0},
        VIDEO,
        VIDEO | {"data": jpeg(64, 64)[:-40]},
        VIDEO | {"data": jpeg(4000, 4000)},
        RAW_VIDEO | {"width": 2},
    ],
)
def test_a_message_that_breaks_the_format_or_a_limit_is_malformed(message):
    with pytest.raises(wire.Malformed):
        received([message["type"].encode(), msgspec.msgpack.encode(message)])


def test_a_message_must_match_its_topic_exactly():
    for topic in (b"video", b"imu2"):
        with pytest.raises(wire.Malformed):
            wire.decode([topic, msgspec.msgpack.encode(IMU)])


def test_a_sender_refuses_what_a_receiver_would_hang_up_on():
    with pytest.raises(wire.Malformed, match="over the limit"):
        sent(VideoFrame(0.0, np.zeros((2000, 2000, 3), np.uint8)))


values = st.recursive(
    st.none() | st.integers(-(2**63), 2**63) | st.floats() | st.text(max_size=4) | st.binary(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from([IMU, AUDIO, RAW_VIDEO]), st.data())
def test_any_message_gives_a_chunk_of_its_sensor_or_is_malformed(message, data):
    changed = message | data.draw(
        st.dictionaries(st.sampled_from(list(message)), values, max_size=2)
    )
    body = bytearray(msgspec.msgpack.encode(changed))
    for place in data.draw(st.lists(st.integers(0, len(body) - 1), max_size=2)):
        body[place] = data.draw(st.integers(0, 255))
    with suppress(wire.Malformed):
        chunk = received([message["type"].encode(), bytes(body)])
        assert chunk.sensor == message["type"] and np.isfinite(chunk.end)
