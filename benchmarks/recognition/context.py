"""What the accuracy benchmarks share: one model, throwaway libraries, and encoded clips."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from egosense.library.catalog import Catalog
from egosense.library.copies import MOST_COPIED_EXAMPLES
from egosense.library.records import Lesson, Take
from egosense.library.store import LibraryStore
from egosense.library.takes import MAX_WINDOWS, copied, listen_to
from egosense.library.teaching import teach_all
from egosense.runtime.attention import attention_for_take
from egosense.runtime.embedding.model import Model
from egosense.runtime.interpreter import Interpreter, judge_window
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.replay import replay_chunks
from egosense.runtime.results import Result
from egosense.runtime.windows.cache import TokenCache
from egosense.runtime.windows.pictures import Attention
from egosense.runtime.windows.schedule import Schedule, Windowing
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import Chunk, Floats, Pixels
from egosense.sensors.files.manifest import ManifestRow, read_manifest
from egosense.sensors.names import SENSORS, Sensor
from egosense.sensors.opening import open_source
from tools.calibration.recordings import is_for_fitting


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """Windows that cover it. Of a clip up to 5 s, that is the last window of a replay in doubt."""

    row: ManifestRow
    windows: Sequence[EncodedWindow]

    def only(self, sensors: Sequence[Sensor]) -> "Clip":
        windows = (window.only(sensors) for window in self.windows)
        return Clip(self.row, [window for window in windows if window.tokens])


@dataclass(slots=True)
class BenchmarkContext:
    data: Path
    model: Model
    scratch: Path
    # Settings are chosen with this, so that they never see a test group.
    on_training_rows: bool = False
    _libraries: Iterator[int] = field(default_factory=itertools.count)
    _copies: dict[tuple, Sequence[EncodedWindow]] = field(default_factory=dict)
    _takes: dict[tuple, Sequence[EncodedWindow]] = field(default_factory=dict)
    _decoded: dict[Path, tuple[list[Chunk], float]] = field(default_factory=dict)
    _tokens: dict[bytes, Floats] = field(default_factory=dict)

    def rows(self, name: str, split: str = "train") -> list[ManifestRow]:
        rows = read_manifest(self.data / name / "manifest.csv")
        return [row for row in rows if row.split == split]

    def measured_rows(self, name: str) -> list[ManifestRow]:
        if name == "kitchen":
            return [r for r in self.rows(name) if is_for_fitting(r.group) == self.on_training_rows]
        return self.rows(name, "train" if self.on_training_rows else "test")

    def clips(self, rows: Sequence[ManifestRow]) -> list[Clip]:
        def encode(row: ManifestRow) -> Clip:
            source = open_source(str(row.path))
            at_most = MAX_WINDOWS if source.duration > 60 else None
            cache = TokenCache(self.model.encoders, at_most=at_most)
            return Clip(row, cache.windows(source, row.start, row.end))

        return [encode(row) for row in rows]

    @contextmanager
    def taught(
        self,
        clips: Sequence[Clip],
        names: Sequence[str] | None,
        *,
        words: bool = True,
        background: Sequence[Clip] = (),
        label_set: str | None = None,
    ) -> Iterator[Catalog]:
        """A fresh library with these examples, and `names` in force as by `--activities`.

        With a `label_set`, they are taught as one label file is.
        """
        path = self.scratch / f"{next(self._libraries)}.sqlite"
        catalog = Catalog(self.model, LibraryStore(path), names)
        lessons, counts = [], Counter[str]()
        for clip in (clip for clip in clips if clip.windows):
            counts[clip.row.label] += 1
            is_copied = counts[clip.row.label] <= MOST_COPIED_EXAMPLES
            take = Take(self.take_of(clip), copies=self._copies_of(clip) if is_copied else ())
            lessons.append(Lesson(clip.row.label, take, label_set=label_set))
        lessons += [
            Lesson(None, Take(self.take_of(c)), "background") for c in background if c.windows
        ]
        if lessons:
            teach_all(catalog, lessons, use_words=words, review=False)
        yield catalog
        path.unlink()

    def take_of(self, clip: Clip) -> Sequence[EncodedWindow]:
        """The windows that `teach` stores, which looks closer at a short video."""
        row, sensors = clip.row, {sensor for window in clip.windows for sensor in window.tokens}
        attention = attention_for_take(clip.windows[-1].end - clip.windows[0].start)
        if "video" not in sensors or attention == Attention.DOUBTFUL:
            return clip.windows
        if (key := (row.path, row.start, row.end)) not in self._takes:
            cache = TokenCache(self.model.encoders, attention=attention)
            self._takes[key] = cache.windows(open_source(str(row.path)), row.start, row.end)
        return [window.only(sensors) for window in self._takes[key]]

    def replayed(
        self, catalog: Catalog, path: Path, sensors: Sequence[Sensor] = SENSORS
    ) -> list[Result]:
        """The library decides which frames are encoded, so only each frame's token is reused."""
        if path not in self._decoded:
            source = open_source(str(path), warn=False)
            self._decoded[path] = list(source.chunks()), source.duration
        chunks, end = self._decoded[path]
        encoder = self.model.encoders.frames_for(end)
        encode = encoder.encode

        def remembered(frames: Sequence[Pixels]) -> Floats:
            if (key := hashlib.sha1(np.stack(frames).data).digest()) not in self._tokens:
                self._tokens[key] = encode(frames)
            return self._tokens[key]

        options = RecognizerOptions(sensors=tuple(sensors), recording_seconds=end)
        recognizer = StreamRecognizer(catalog, source=path.name, options=options)
        with mock.patch.object(encoder, "encode", remembered):
            return list(replay_chunks(recognizer, chunks, end=end))

    def _copies_of(self, clip: Clip) -> Sequence[EncodedWindow]:
        if not any("audio" in window.tokens for window in clip.windows):
            return ()
        key = clip.row.path, clip.windows[0].start, clip.windows[-1].end
        if key not in self._copies:
            listen = partial(listen_to, open_source(str(clip.row.path), warn=False))
            self._copies[key] = copied(self.model, Take(clip.windows), listen).copies
        return self._copies[key]

    def scores(self, catalog: Catalog, clips: Sequence[Clip]) -> np.ndarray:
        """(clip, activity), for each clip's last window. 0 where it cannot be judged."""
        windows = [clip.windows[-1] if clip.windows else EncodedWindow(0, 0, {}) for clip in clips]
        return np.nan_to_num(np.array([judge_window(catalog, each).scores for each in windows]))

    def windows(self, chunks: Iterable[Chunk], start: float, end: float) -> list[EncodedWindow]:
        """Those that `replay` would cut, so that many libraries can be tried on one encoding."""
        spans = Schedule(Windowing(), start).final(end)
        return list(encode_chunks(WindowStream(self.model.encoders), chunks, spans))

    def windows_of(self, path: Path, start: float = 0.0) -> list[EncodedWindow]:
        source = open_source(str(path), warn=False)
        return self.windows(source.chunks(start=start), start, source.duration)


def replay(catalog: Catalog, windows: Sequence[EncodedWindow]) -> list[Result]:
    interpreter, results = Interpreter(catalog, ""), list[Result]()
    for window in windows:
        _, result, events = interpreter.interpret(window)
        results += [result, *events]
    return [*results, *interpreter.events.close(at=windows[-1].end, reason="source ended")]


def labels_of(rows: Sequence[ManifestRow]) -> list[str]:
    return sorted({row.label for row in rows})


def truth_of(clips: Sequence[Clip], names: Sequence[str]) -> np.ndarray:
    return np.array([[clip.row.label == name for name in names] for clip in clips])


def top_1(scores: np.ndarray, truth: np.ndarray) -> float:
    """In percent. A clip that nothing could judge counts as wrong."""
    right = truth[np.arange(len(truth)), scores.argmax(axis=1)] & (scores.max(axis=1) > 0)
    return 100 * float(right.mean())


def with_interval(values: Sequence[float]) -> str:
    return f"{np.mean(values):.1f} ± {1.96 * np.std(values) / np.sqrt(len(values)):.1f}"
