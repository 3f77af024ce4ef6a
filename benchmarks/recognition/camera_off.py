"""Streams joined from UCF101 clips, with the camera resting for part of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.recognition.context import BenchmarkContext, labels_of
from egosense.runtime.recognizer import CameraPolicy, RecognizerOptions, StreamRecognizer
from egosense.runtime.replay import replay_chunks
from egosense.runtime.results import WindowResult
from egosense.sensors.chunks import AudioChunk, Chunk, VideoFrame
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.tracks import Annotation
from egosense.sensors.opening import open_source

SECONDS_AN_ACTIVITY = 30.0
STREAMS = 3


class JoinedStream:
    def __init__(self, rows: Sequence[ManifestRow]) -> None:
        self._sources = [open_source(str(row.path)) for row in rows]
        ends = np.cumsum([source.duration for source in self._sources]).tolist()
        self.spans = [
            Annotation(end - source.duration, end, row.label)
            for row, source, end in zip(rows, self._sources, ends, strict=True)
        ]

    def chunks(self) -> Iterator[Chunk]:
        for source, span in zip(self._sources, self.spans, strict=True):
            for chunk in source.chunks():
                if isinstance(chunk, VideoFrame | AudioChunk):
                    yield replace(chunk, start=chunk.start + span.start)

    def label_of(self, window: WindowResult) -> str:
        middle = (window.start + window.end) / 2
        return next(span.label for span in self.spans if middle < span.end)


def on_demand(context: BenchmarkContext) -> None:
    rows = context.measured_rows("ucf7")
    streams = [JoinedStream(_in_turn(rows, np.random.default_rng(seed))) for seed in range(STREAMS)]
    policies: tuple[CameraPolicy, ...] = ("always", "on-demand")
    for policy in policies:
        found = [
            (
                next(iter(window.scores), None) == stream.label_of(window),
                window.activity == stream.label_of(window),
                "video" in window.sensors,
            )
            for stream in streams
            for window in _replay(context, stream, policy=policy)
        ]
        top, named, camera = 100 * np.mean(found, axis=0)
        print(f"ucf7, {policy}: top score {top:.1f}%, named {named:.1f}%, camera on {camera:.1f}%")


def _in_turn(rows: Sequence[ManifestRow], random: np.random.Generator) -> list[ManifestRow]:
    """Half a minute of each activity, the activities and their clips in random order."""
    chosen = []
    for label in random.permutation(labels_of(rows)):
        own, seconds = [row for row in rows if row.label == label], 0.0
        for index in random.permutation(len(own)):
            if seconds < SECONDS_AN_ACTIVITY:
                chosen.append(own[index])
                seconds += open_source(str(own[index].path)).duration
    return chosen


def _replay(
    context: BenchmarkContext,
    stream: JoinedStream,
    *,
    policy: CameraPolicy = "always",
) -> list[WindowResult]:
    with context.taught([], labels_of(context.rows("ucf7"))) as catalog:
        options = RecognizerOptions(camera_policy=policy)
        recognizer = StreamRecognizer(catalog, source="joined", options=options)
        end = stream.spans[-1].end
        results = replay_chunks(recognizer, stream.chunks(), end=end)
        return [result for result in results if isinstance(result, WindowResult)]
