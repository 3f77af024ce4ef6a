"""Tokens and vectors made small: scalar quantisation, then deflate.

A step is a share of each channel's own spread, so a quiet minute keeps its faint detail. Steps are
powers of two, so 0 and 1 come back exactly.
"""

import zlib
from collections.abc import Sequence

import msgspec
import numpy as np

from egosense.runtime.sounds import spectrum
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor

# Quantisation steps per standard deviation. Features are averaged over a window, which cancels
# their errors. IMU readings and spectra are not, so they get finer steps.
FEATURE_STEPS, READING_STEPS = 4, 32
IMU_CHANNELS = 7


class _Matrix(msgspec.Struct, array_like=True):
    exponents: bytes
    offsets: bytes
    codes: bytes


class _Block(msgspec.Struct, array_like=True):
    # Of each window's tokens.
    times: list[bytes]
    values: list[_Matrix]
    descriptors: _Matrix | None


def pack_tokens(sensor: Sensor, windows: Sequence[Tokens]) -> bytes:
    """One sensor's tokens, of windows that follow each other."""
    if sensor == "imu":
        readings = (tokens.values.reshape(-1, IMU_CHANNELS) for tokens in windows)
        values = [_quantise(each, READING_STEPS, is_smooth=True) for each in readings]
    else:
        values = [_quantise(np.vstack([tokens.values for tokens in windows]), FEATURE_STEPS)]
    descriptors = None
    if own := [tokens.descriptors for tokens in windows if tokens.descriptors is not None]:
        # The spaces use their square roots, so small values need the finer steps.
        rows = np.vstack(own)
        steps = np.full(rows.shape[1], FEATURE_STEPS, np.float32)
        if sensor == "audio":
            steps[1 : 1 + spectrum.WIDTH] = READING_STEPS
        descriptors = _quantise(np.sign(rows) * np.sqrt(np.abs(rows)), steps)
    times = [tokens.times.astype("<f4").tobytes() for tokens in windows]
    return zlib.compress(msgspec.msgpack.encode(_Block(times, values, descriptors)), 4)


def unpack_tokens(sensor: Sensor, data: bytes) -> list[Tokens]:
    block = msgspec.msgpack.decode(zlib.decompress(data), type=_Block)
    times = [np.frombuffer(each, "<f4") for each in block.times]
    ends = np.cumsum([len(each) for each in times])
    values = np.vstack([_restore(each, is_smooth=sensor == "imu") for each in block.values])
    descriptors = None
    if block.descriptors:
        roots = _restore(block.descriptors)
        descriptors = roots * np.abs(roots)
    whole = Tokens(np.concatenate(times), values.reshape(ends[-1], -1), descriptors)
    return [whole[end - len(each) : end] for each, end in zip(times, ends, strict=True)]


def pack_vectors(rows: Floats) -> bytes:
    """A byte a number and a scale a row, not deflated: a search reads a month of these."""
    packed = np.zeros(len(rows), _vector_type(rows.shape[1]))
    packed["scale"] = np.abs(rows).max(axis=1) / 127
    packed["codes"] = (rows / packed["scale"][:, None].clip(1e-20)).round()
    return packed.tobytes()


def unpack_vectors(data: bytes, count: int) -> Floats:
    """Zero bytes give a row of zeros, which means that the window lacks this space."""
    packed = np.frombuffer(data, _vector_type(len(data) // count - 4))
    return np.multiply(packed["codes"], packed["scale"][:, None], dtype=np.float32)


def _vector_type(width: int) -> np.dtype:
    return np.dtype([("scale", "<f4"), ("codes", "i1", (width,))])


def _quantise(rows: Floats, steps: int | Floats, *, is_smooth: bool = False) -> _Matrix:
    """A smooth signal is delta-coded in time. Others are coded around each channel's mean."""
    # NumPy reduces a few long rows many times faster than a few long columns.
    channels = np.ascontiguousarray(rows.T)
    # The floor bounds the codes of a channel that hardly varies.
    spread = np.maximum(channels.std(axis=1) / steps, np.abs(channels).max(axis=1) / 16_000)
    exponents = np.ceil(np.log2(spread.clip(1e-9)) - 0.5)
    levels = (channels / 2 ** exponents[:, None]).round().astype(np.int32)
    offsets = levels[:, 0] if is_smooth else levels.mean(axis=1).round()
    codes = np.diff(levels, prepend=levels[:, :1]) if is_smooth else levels.T - offsets
    return _Matrix(exponents.astype("i1").tobytes(), _planes(offsets), _planes(codes))


def _restore(matrix: _Matrix, *, is_smooth: bool = False) -> Floats:
    steps = 2.0 ** np.frombuffer(matrix.exponents, "i1").astype(np.float32)
    codes = _from_planes(matrix.codes)
    codes = codes.reshape(len(steps), -1).cumsum(axis=1).T if is_smooth else codes
    levels = codes.reshape(-1, len(steps)) + _from_planes(matrix.offsets)
    return levels.astype(np.float32) * steps


def _planes(numbers: np.ndarray) -> bytes:
    """Zigzag, then all the low bytes before the high ones, which are nearly all zero."""
    signed = numbers.astype(np.int32).ravel()
    return ((signed << 1) ^ (signed >> 31)).astype("<u4").view("u1").reshape(-1, 4).T[:3].tobytes()


def _from_planes(data: bytes) -> np.ndarray:
    low, middle, high = np.frombuffer(data, "u1").reshape(3, -1).astype(np.int32)
    zigzag = low | middle << 8 | high << 16
    return (zigzag >> 1) ^ -(zigzag & 1)
