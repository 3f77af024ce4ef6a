"""The queue of frames for one picture model, which any number of recordings share."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future
from typing import NamedTuple

import numpy as np

from egosense.runtime.backends.spec import Backend, Graph
from egosense.sensors.chunks import Floats, Pixels


class _Request(NamedTuple):
    recording: object
    pixels: list[Future[Pixels]]
    tokens: list[Future[Floats]]


class FrameEncoder:
    def __init__(
        self, graph: Callable[[], Graph], backend: Backend, workers: Executor, decoders: Executor
    ) -> None:
        """`graph` loads it when first called."""
        self.graph, self._backend = graph, backend
        self._workers, self._decoders = workers, decoders
        self._waiting: list[_Request] = []
        self._lock = threading.Lock()

    @property
    def batch(self) -> int:
        return self._backend.batch

    def start(
        self, frames: Sequence[Callable[[], Pixels]], recording: object
    ) -> list[Future[Floats]]:
        """Decode and encode them on other threads, while this one goes on."""
        pixels = [self._decoders.submit(frame) for frame in frames]
        tokens: list[Future[Floats]] = [Future() for _ in frames]
        for part in (slice(at, at + self.batch) for at in range(0, len(frames), self.batch)):
            with self._lock:
                self._waiting.append(_Request(recording, pixels[part], tokens[part]))
            self._workers.submit(self._encode_batch)
        return tokens

    def encode(self, frames: Sequence[Pixels]) -> Floats:
        return self.graph().run({"frames": np.stack(frames)})["tokens"]

    def cancel(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        for token in (token for request in waiting for token in request.tokens):
            token.set_exception(CancelledError())

    def _encode_batch(self) -> None:
        if not (requests := self._next_batch()):
            return
        tokens = [token for request in requests for token in request.tokens]
        try:
            # The first load goes on while the frames are decoded.
            self.graph()
            rows = self.encode([each.result() for request in requests for each in request.pixels])
        except BaseException as failure:
            for token in tokens:
                token.set_exception(failure)
        else:
            for token, row in zip(tokens, rows, strict=True):
                token.set_result(row)

    def _next_batch(self) -> list[_Request]:
        """The oldest request, and other recordings' that fit. Two of one recording's never join:
        a GPU's rounding depends on the batch, and a recording by itself must repeat exactly.
        """
        taken: dict[object, _Request] = {}
        left, room = [], self.batch
        with self._lock:
            for request in self._waiting:
                if request.recording in taken or len(request.tokens) > room:
                    left.append(request)
                else:
                    taken[request.recording], room = request, room - len(request.tokens)
            self._waiting = left
        return list(taken.values())
