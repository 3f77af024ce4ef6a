"""Chunks in, windows and events out. It takes time as an argument, and knows no socket."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np

from egosense.runtime.attention import LOOK_BACK_SECONDS, attention_for_take
from egosense.runtime.camera_policy import OnDemandCamera
from egosense.runtime.interpreter import Interpreter, Judging
from egosense.runtime.results import EndReason, Result, WindowResult
from egosense.runtime.threads import single_threaded
from egosense.runtime.windows.audio import sound_in
from egosense.runtime.windows.pictures import Attention
from egosense.runtime.windows.schedule import Schedule, Span, Windowing
from egosense.runtime.windows.state import OFF, SensorState
from egosense.runtime.windows.stream import WindowStream
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import AudioChunk, Chunk, Floats
from egosense.sensors.names import SENSORS, Sensor

RESTING = SensorState("off", "resting until it is needed")
# Live, more frames than this waiting for the encoder means that it is behind.
MAX_WAITING_FRAMES = 4
# After it was behind, it looks no closer than usual for this long.
BEHIND_SECONDS = 60.0
# An older take has no noisy copies. This much is 12 MB at 48 kHz.
SOUND_SECONDS = 65.0

CameraPolicy = Literal["always", "on-demand"]


class Listener(Protocol):
    """Follows all that a recognizer takes in and makes, as the journal's writer does."""

    def see(self, chunk: Chunk) -> None: ...

    def offer(self, window: EncodedWindow, results: Sequence[Result]) -> None: ...

    def purge(self, sensor: Sensor) -> None: ...

    def close(self, results: Sequence[Result]) -> None: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class RecognizerOptions:
    # A sensor that is not here cannot be switched on.
    sensors: tuple[Sensor, ...] = SENSORS
    windowing: Windowing = field(default_factory=Windowing)
    camera_policy: CameraPolicy = "always"
    # When the first window begins.
    origin: float = 0.0
    # How much of a recording will come.
    recording_seconds: float = 0.0
    # How far back `history` reaches.
    history_seconds: float = 0.0
    # Set for a live run, so that its event ids differ from any other's.
    run_id: str = ""
    listener: Listener | None = None
    # The listener decodes the windows itself. So they are scored only to direct the camera, and
    # there are no events.
    windows_only: bool = False


class StreamRecognizer:
    def __init__(
        self, catalog: Judging, *, source: str, options: RecognizerOptions | None = None
    ) -> None:
        self.options = options = options or RecognizerOptions()
        # An on-demand camera's looks are few already.
        least = Attention.STEADY if options.camera_policy == "always" else Attention.DOUBTFUL
        self.stream = WindowStream(
            catalog.model.encoders, options.sensors, least, seconds=options.recording_seconds
        )
        self.skipped_windows = 0
        self._schedule = Schedule(options.windowing, options.origin)
        self._interpreter = Interpreter(catalog, source, options.run_id)
        self._camera = OnDemandCamera() if options.camera_policy == "on-demand" else None
        self._switched_on = set(options.sensors)
        self._history: deque[EncodedWindow] = deque()
        self._sound: deque[AudioChunk] = deque()
        self._forgotten: list[Span] = []
        self._spaces, self._source = catalog.model.spaces, source
        self._behind_at = -math.inf
        self._attend(options.origin)

    @property
    def next_end(self) -> float:
        return self._schedule.next_end

    @property
    def wants_camera(self) -> bool:
        """Whether the camera should be open. Never while the user has it off."""
        return "video" in self._switched_on and (self._camera is None or self._camera.wanted)

    @property
    def dropped_frames(self) -> int:
        return self.stream.video.dropped_frames

    @property
    def invalid_chunks(self) -> int:
        return self.stream.rejected.total()

    def push(self, chunk: Chunk) -> None:
        self.stream.push(chunk)
        if isinstance(chunk, AudioChunk) and "audio" in self._switched_on:
            self._remember_sound(chunk)
        if self.options.listener and chunk.sensor in self._switched_on:
            self.options.listener.see(chunk)

    def read_ahead(self, chunk: Chunk) -> None:
        """`push`, for a recording: a frame is encoded meanwhile, if a window will need it."""
        self.push(chunk)
        if chunk.sensor == "video" and self._schedule.covers(chunk.start):
            self.stream.video.start_encoding()

    def switch(self, sensor: Sensor, *, on: bool, at: float) -> None:
        """Off purges the sensor's data from all that is not yet stored."""
        if sensor not in self.options.sensors or on == (sensor in self._switched_on):
            return
        self._switched_on ^= {sensor}
        self.stream.switch(sensor, on=on, at=at)
        if not on:
            self._history = deque(window.without(sensor) for window in self._history)
            self._interpreter.background.purge(sensor)
            if sensor == "audio":
                self._sound.clear()
            if self.options.listener:
                self.options.listener.purge(sensor)
        if sensor == "video" and self._camera:
            self._camera.forget()

    def watch_take(self, start: float, end: float, *, at: float) -> None:
        """Look closely, with an on-demand camera kept open. It still obeys the user's switch."""
        self.stream.video.attend(attention_for_take(end - start), start, end)
        if self._camera and "video" in self._switched_on:
            self._camera.hold_open(end)
            self.stream.switch("video", on=True, at=at)

    def encode_ahead(self, *, is_behind: bool = False) -> None:
        """Encode the newest frames now, so that little is left to do at the window's end."""
        self.stream.forget_before(self.next_end - self.options.windowing.seconds)
        count, optional = (1, 0) if is_behind else (MAX_WAITING_FRAMES, 2 * MAX_WAITING_FRAMES)
        self.stream.video.encode_newest(count, optional=optional)

    def advance(self, now: float, *, live: bool = False) -> list[Result]:
        """The windows that have ended by `now`, each followed by its events.

        `live` catches up: only the newest window is made, and only the newest frame encoded.
        """
        if live:
            self.skipped_windows += self._schedule.skip_to_newest(now)
            self._behind_at = now
            self.encode_ahead(is_behind=True)
        return self._recognise(self._schedule.due(now))

    def close(self, at: float, reason: EndReason = "source ended") -> list[Result]:
        """End every open event. A source's end also gets its last window."""
        spans = self._schedule.final(at) if reason == "source ended" else []
        results = self._recognise(spans)
        ends = self._interpreter.events.close(at=at, reason=reason)
        ends = [] if self.options.windows_only else ends
        if self.options.listener:
            self.options.listener.close(ends)
        return [*results, *ends]

    def reset(self, at: float) -> list[Result]:
        """End every open event and drop the buffered samples, as after a suspend."""
        self.stream.forget_before(math.inf)
        return self.close(at, "sensor lost")

    def history(self) -> list[EncodedWindow]:
        """The recent windows, to teach from."""
        return list(self._history)

    def recent_sound(self, span: Span) -> Floats | None:
        """The samples themselves, for a take's noisy copies. They are only ever in memory."""
        return sound_in(self._sound, span)

    def forget(self, start: float, end: float) -> None:
        """Drop a span from the history, and from what the run has learned."""
        self._forgotten.append((start, end))
        self._sound = deque(chunk for chunk in self._sound if not self._is_forgotten(chunk))
        self._history = deque(window for window in self._history if not self._is_forgotten(window))
        for sensor in SENSORS:
            self._interpreter.background.purge(sensor)

    def sensor_states(self, now: float) -> dict[Sensor, SensorState]:
        states = {sensor: self.stream.state(sensor, now) for sensor in self.options.sensors}
        if "video" in self._switched_on and states["video"] == OFF:
            states["video"] = RESTING
        return states

    @single_threaded()
    def _recognise(self, spans: Sequence[Span]) -> list[Result]:
        """Each window says how the next one's frames are seen. Without any, they go together."""
        results: list[Result] = []
        is_blind = not (self._camera or self.stream.video.has_frames)
        for batch in [spans] if is_blind else [[span] for span in spans]:
            windows = self.stream.cut_all(batch)
            tokens = [window.tokens for window in windows]
            # A batch rounds otherwise, and a replay's scores are exactly a live run's.
            if self.options.windows_only:
                embedded = self._spaces.embed_all(tokens)
            else:
                embedded = list(map(self._spaces.embed, tokens))
            for window, vectors in zip(windows, embedded, strict=True):
                self._remember(window)
                results += self._interpret(replace(window, vectors=vectors))
        return results

    def _interpret(self, window: EncodedWindow) -> list[Result]:
        listener, is_unheard = self.options.listener, self.options.windows_only
        if is_unheard and "video" not in window.tokens:
            if listener:
                listener.offer(window, ())
            return [
                WindowResult(self._source, window.start, window.end, (*window.tokens,), None, {})
            ]
        look = self._camera.held if self._camera else None
        vectors, result, events = self._interpreter.interpret(window, held_look=look)
        if self._camera and "video" in self._switched_on:
            self._camera.update(window, vectors, is_sure=result.activity is not None)
            self.stream.switch("video", on=self._camera.wanted, at=window.end)
        self._attend(window.end)
        events = [] if is_unheard else events
        if listener:
            listener.offer(window, events)
        return [result, *events]

    def _attend(self, now: float) -> None:
        attention = self._interpreter.attention
        if now - self._behind_at < BEHIND_SECONDS:
            attention = min(attention, Attention.DOUBTFUL)
        for level, seconds in LOOK_BACK_SECONDS.items():
            if level <= attention:
                self.stream.video.attend(level, now - seconds, self._schedule.end_after(now))
        # Doubt tends to last, and a file's other threads would idle while each window waits.
        if attention >= Attention.DOUBTFUL and self._schedule.has_no_gaps:
            self.stream.video.anticipate(
                now, now + self.stream.video.batch_seconds + self.options.windowing.hop_seconds
            )

    def _is_forgotten(self, window: EncodedWindow | AudioChunk) -> bool:
        return any(window.start < end and start < window.end for start, end in self._forgotten)

    def _remember_sound(self, chunk: AudioChunk) -> None:
        seconds, sound = min(self.options.history_seconds, SOUND_SECONDS), self._sound
        is_new = not sound or chunk.end > sound[-1].end
        if (
            seconds
            and is_new
            and np.isfinite(chunk.samples).all()
            and not self._is_forgotten(chunk)
        ):
            # The caller may fill its array again.
            sound.append(AudioChunk(chunk.start, chunk.rate, chunk.samples.astype(np.float32)))
        while sound and sound[0].end < chunk.end - seconds:
            sound.popleft()

    def _remember(self, window: EncodedWindow) -> None:
        if self._is_forgotten(window):
            return
        history = self._history
        # Windows half a length apart cover all of it. The newest is kept besides.
        if len(history) > 1 and history[-1].end - history[-2].end < (window.end - window.start) / 2:
            history.pop()
        history.append(window)
        while history and history[0].end <= window.end - self.options.history_seconds:
            history.popleft()
