import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from egosense.runtime.windows.frames import FrameEncoder


class Gpu:
    """It is busy until it is `free`. A frame's token is its first pixel."""

    def __init__(self):
        self.batches, self.has_begun, self.free = [], threading.Event(), threading.Event()

    def run(self, inputs):
        self.has_begun.set()
        self.free.wait()
        self.batches.append(inputs["frames"][:, 0].tolist())
        return {"tokens": inputs["frames"]}


@pytest.fixture
def busy():
    gpu = Gpu()
    with ThreadPoolExecutor(1) as workers, ThreadPoolExecutor(2) as decoders:
        encoder = FrameEncoder(lambda: gpu, SimpleNamespace(batch=4), workers, decoders)
        encoder.start(frames(0), "earlier")
        gpu.has_begun.wait()
        yield encoder, gpu
        gpu.free.set()


def frames(*numbers):
    return [lambda number=number: np.array([number]) for number in numbers]


def test_recordings_share_a_batch_but_one_recordings_batches_do_not_depend_on_timing(busy):
    encoder, gpu = busy
    asked = [("a", [1, 2]), ("a", [3]), ("b", [4, 5, 6, 7, 8]), ("c", [9]), ("d", [10])]
    tokens = [t for name, numbers in asked for t in encoder.start(frames(*numbers), name)]
    gpu.free.set()
    assert [token.result().item() for token in tokens] == list(range(1, 11))
    assert gpu.batches == [[0], [1, 2, 8, 9], [3, 10], [4, 5, 6, 7]]


def test_a_late_frame_is_decoded_while_the_gpu_is_busy(busy):
    encoder, gpu = busy
    (token,) = encoder.start([lambda: gpu.free.set() or np.array([1])], "a")
    assert token.result().item() == 1


def test_nothing_waits_for_ever_on_a_frame_that_failed_or_was_cancelled(busy):
    encoder, gpu = busy
    (cancelled,) = encoder.start(frames(1), "a")
    encoder.cancel()
    (failed,), (later,) = encoder.start([lambda: 1 / 0], "a"), encoder.start(frames(2), "a")
    gpu.free.set()
    assert isinstance(cancelled.exception(), CancelledError)
    assert isinstance(failed.exception(), ZeroDivisionError)
    assert later.result().item() == 2
