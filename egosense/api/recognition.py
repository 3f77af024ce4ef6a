"""Recognising a file, or arrays of your own, from Python."""

import math
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike

from egosense.api.arguments import (
    DEFAULT_READING,
    AnyPath,
    Duration,
    Texts,
    converted,
    names_of,
    path_of,
    seconds_of,
    sensors_of,
)
from egosense.api.arrays import MotionReader, frame_of, sound_of
from egosense.api.library import Library, library_of
from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.library.records import Kind, Place, check_label
from egosense.library.takes import copied, take_from_history
from egosense.library.teaching import Feedback, teach
from egosense.runtime.embedding.model import Model
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.replay import replay_source
from egosense.runtime.results import Result
from egosense.runtime.windows.schedule import Windowing
from egosense.sensors.files.tracks import Source, Switch
from egosense.sensors.names import SENSORS, Sensor, parse_sensor
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions

HISTORY_SECONDS = 60.0


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplaySettings:
    """How sources are read, cut into windows and recognised."""

    reading: SourceOptions = DEFAULT_READING
    options: RecognizerOptions = field(default_factory=RecognizerOptions)
    start: float | None = None
    end: float | None = None
    activities: Sequence[str] | None = None
    toggles: Sequence[Switch] = ()

    @classmethod
    def parse(
        cls,
        sensors: Texts = SENSORS,
        start: Duration | None = None,
        end: Duration | None = None,
        window_seconds: Duration = 5.0,
        hop_seconds: Duration = 1.0,
        reading: SourceOptions = DEFAULT_READING,
        imu: AnyPath | None = None,
        activities: Texts | None = None,
    ) -> "ReplaySettings":
        windowing = Windowing(seconds_of(window_seconds), seconds_of(hop_seconds))
        return cls(
            reading=replace(reading, imu=path_of(imu)) if imu else reading,
            options=RecognizerOptions(sensors=sensors_of(sensors), windowing=windowing),
            start=seconds_of(start),
            end=seconds_of(end),
            activities=names_of(activities),
        )

    def open(self, argument: AnyPath, *, warn: bool = True) -> Source:
        """A bad source or span is refused here, before any model is loaded."""
        source = open_source(str(argument), self.reading, warn=warn)
        source.span(self.start, self.end)
        return source

    def catalog(self, model: Model, library: Library) -> Catalog:
        """In an Ego4D download, its own classes take the place of the built-in activities."""
        names = self.activities
        if names is None and self.reading.ego4d and not model.bundle.manifest.activities:
            from egosense.sensors.ego4d.moments import moment_names

            own = [activity.name for activity in library.store.activities() if activity.defined]
            names = [*moment_names(), *own]
        return Catalog(model, library.store, names)

    def replay(self, catalog: Catalog, source: Source) -> Iterator[Result]:
        return replay_source(
            catalog,
            source,
            options=self.options,
            toggles=self.toggles,
            start=self.start,
            end=self.end,
        )


def recognise(
    source: AnyPath,
    *,
    activities: Texts | None = None,
    sensors: Texts = SENSORS,
    start: Duration | None = None,
    end: Duration | None = None,
    imu: AnyPath | None = None,
    reading: SourceOptions = DEFAULT_READING,
    library: Library | AnyPath | None = None,
    bundle: AnyPath | None = None,
    backend: str | None = None,
    window_seconds: Duration = 5.0,
    hop_seconds: Duration = 1.0,
) -> Iterator[Result]:
    """A recording's windows and events in order, as `egosense replay` gives them."""
    settings = ReplaySettings.parse(
        sensors, start, end, window_seconds, hop_seconds, reading, imu, activities
    )
    opened = settings.open(source)
    library = library_of(library, bundle, backend, must_exist=True)
    with library.load_model() as model:
        yield from settings.replay(settings.catalog(model, library), opened)


class Recognizer:
    """Push samples as they come, then call `advance`. Times are seconds from your own zero."""

    def __init__(
        self,
        *,
        activities: Texts | None = None,
        library: Library | AnyPath | None = None,
        bundle: AnyPath | None = None,
        backend: str | None = None,
        window_seconds: Duration = 5.0,
        hop_seconds: Duration = 1.0,
    ) -> None:
        windowing = Windowing(seconds_of(window_seconds), seconds_of(hop_seconds))
        options = RecognizerOptions(windowing=windowing, history_seconds=HISTORY_SECONDS)
        self.library = library_of(library, bundle, backend)
        self._model = self.library.load_model(low_latency=True)
        self._catalog = Catalog(self._model, self.library.store, names_of(activities))
        self._core = StreamRecognizer(self._catalog, source="arrays", options=options)
        self._frame_rate = self._model.bundle.manifest.video.rate
        self._motion = MotionReader()
        self._run_id = secrets.token_hex(5)
        self._last_tick = -1
        self._now = 0.0

    def push_frame(self, time: float, rgb: ArrayLike) -> None:
        """RGB bytes, (height, width, 3), at any rate: frames that are not needed are ignored."""
        frame = frame_of(time, rgb)
        if (tick := math.floor(frame.start * self._frame_rate + 1e-6)) > self._last_tick:
            self._last_tick = tick
            self._core.push(frame)

    def push_audio(self, time: float, samples: ArrayLike, *, rate: int) -> None:
        """Mono floats from -1 to 1. `time` is the first sample's."""
        self._core.push(sound_of(time, samples, rate))

    def push_imu(self, times: ArrayLike, accel: ArrayLike, gyro: ArrayLike | None = None) -> None:
        """Rows of x, y, z: acceleration in m/s² with gravity, and angular speed in rad/s."""
        self._core.push(self._motion.read(times, accel, gyro))

    def switch(self, sensor: Sensor, *, on: bool) -> None:
        self._core.switch(parse_sensor(sensor), on=converted(on, bool, "on"), at=self._now)

    def advance(self, now: Duration) -> list[Result]:
        """The windows that have ended by `now`, with their events."""
        now = seconds_of(now)
        if not 0 <= now < self._now + 86_400:
            raise InputError(f"{now:g} s is not within a day of the last time. Count from 0.")
        self._now = max(self._now, now)
        self._catalog.refresh()
        return self._core.advance(now)

    def teach(
        self,
        name: str | None,
        *,
        kind: Kind = "example",
        last_seconds: Duration = 5.0,
        use_words: bool = True,
        track: str | None = None,
    ) -> Feedback:
        """Add the last few seconds, up to a minute, to the library."""
        check_label(name, kind)
        last_seconds = seconds_of(last_seconds)
        if not 0 < last_seconds <= HISTORY_SECONDS:
            raise InputError(f"A take lasts up to {HISTORY_SECONDS:g} s, not {last_seconds:g}.")
        place = Place(self._run_id, self._now - last_seconds, self._now)
        take = take_from_history(self._core.history(), place)
        if kind == "example":
            take = copied(self._model, take, self._core.recent_sound)
        return teach(self._catalog, name, take, kind=kind, use_words=use_words, track=track)

    def finish(self) -> list[Result]:
        """The last window, and the end of every open event."""
        return self._core.close(self._now)

    def close(self) -> None:
        self._model.close()

    def __enter__(self) -> "Recognizer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
