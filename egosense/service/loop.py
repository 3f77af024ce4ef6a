"""The live loop: it receives chunks, runs commands, recognises windows and writes the results.

One thread runs it. Others hand it their commands through `ask` or `wait_for`.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any, TypeVar

from msgspec import structs

from egosense.api.registry import ServiceKind
from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.results import Result, WindowResult
from egosense.runtime.stepper import Stepper
from egosense.runtime.windows.state import OFF
from egosense.sensors.chunks import Chunk
from egosense.sensors.feed import Feed
from egosense.sensors.files.tracks import Source, Switch
from egosense.sensors.names import Sensor
from egosense.sensors.switches import Switches
from egosense.service.forgetting import ForgetWatcher
from egosense.service.health import HealthMonitor, sensor_status
from egosense.service.live_catalog import LiveCatalog
from egosense.service.outputs.advice import advice
from egosense.service.outputs.output import Outputs
from egosense.service.outputs.status import Countdown, Display, SensorStatus, Status
from egosense.service.wall_clock import WallClock

logger = logging.getLogger(__name__)

Answer = TypeVar("Answer")

# The longest that a command or a signal waits.
TICK_SECONDS = 0.1
# While a window waits for a late sensor.
LATE_TICK_SECONDS = 0.01
# Drivers send in batches, so with a short hop a few windows fall due together.
LIVE_MAX_LAG_SECONDS = 0.5
# For a recording, a late window is better than a skipped one.
REPLAY_MAX_LAG_SECONDS = 2.0
# A sensor that a toggle will switch on is opened this early, so that its first chunk is there.
OPEN_AHEAD_SECONDS = 0.5
OFF_BY_DEMO = "The demo's script has switched it off, to show what the others can do."
OFF_BY_TOGGLE = "The recording or a toggle has switched it off."


@dataclass(frozen=True, slots=True, kw_only=True)
class RunPlan:
    """What a service runs on, how fast, and until when."""

    kind: ServiceKind
    name: str
    options: RecognizerOptions
    # The feed's seconds in one of the wall clock's.
    speed: float = 1.0
    end: float = math.inf
    toggles: tuple[Switch, ...] = ()
    # Its annotations label the windows.
    recording: Source | None = None

    @property
    def max_lag(self) -> float:
        """How far a window may fall behind before it is skipped, in the feed's seconds."""
        least = LIVE_MAX_LAG_SECONDS if self.kind == "run" else REPLAY_MAX_LAG_SECONDS
        return max(self.options.windowing.hop_seconds, least * self.speed)


class Service:
    def __init__(
        self,
        catalog: Catalog,
        feed: Feed,
        plan: RunPlan,
        *,
        switches: Switches,
        outputs: Outputs,
        displays: Sequence[Display] = (),
        taps: Sequence[deque[Chunk]] = (),
        on_forget: Callable[[float, float], None] = lambda start, end: None,
    ) -> None:
        """`displays` get the status; each of `taps` gets every chunk, for previews."""
        self.plan = plan
        self._feed, self._switches = feed, switches
        self.live_catalog = LiveCatalog(catalog)
        self.recognizer = StreamRecognizer(catalog, source=plan.name, options=plan.options)
        self.monitor = HealthMonitor(self.recognizer, catalog.model)
        self.countdown: Countdown | None = None
        self.last_window: WindowResult | None = None
        self._stepper = Stepper(
            self.recognizer,
            end=plan.end,
            toggles=plan.toggles,
            switched_off=lambda: switches.off,
            max_lag=plan.max_lag,
            end_reason="shutdown" if plan.kind == "run" else "source ended",
        )
        self._clock = WallClock(self.now, speed=plan.speed)
        self._outputs, self._displays, self._taps = outputs, displays, taps
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._shown: object = None
        self._status_checked_at = -math.inf
        self._on_forget, self._watcher = on_forget, None
        # A replay's seconds are no times of day.
        if plan.kind == "run" and (folder := catalog.library.folder):
            self._watcher = ForgetWatcher(
                folder, self.now, lambda *span: self.wait_for(lambda: self._forget(*span))
            )
        self._apply_switches()

    @property
    def is_finished(self) -> bool:
        return self._stepper.is_finished

    @property
    def teachable_from(self) -> float:
        """The earliest time whose windows are still remembered."""
        options, window = self.plan.options, self.last_window
        return max(options.origin, (window.end if window else 0) - options.history_seconds)

    def now(self) -> float:
        return float(self._feed.now())

    def tick(self) -> None:
        """One turn of the loop, which waits briefly when there is nothing to do."""
        self._receive()
        self._notice_jumps()
        self._run_calls()
        self._apply_switches()
        if (complete_until := self._complete_until()) >= self._stepper.deadline:
            self.live_catalog.catch_up()
            if self._watcher:
                self._watcher.check_soon()
            self._publish(self._stepper.step(complete_until))
            self._apply_switches()
            self._status_checked_at = -math.inf
        else:
            self._stepper.work_ahead()
        self.monitor.update(self.now(), self._feed.statuses())
        if self.now() - self._status_checked_at >= TICK_SECONDS * self.plan.speed:
            self._show_changes()

    def finish(self) -> None:
        """End every open event, whatever has stopped the loop."""
        if not self.is_finished:
            self._publish(self._stepper.finish(min(self.now(), self.plan.end), "shutdown"))
            self._show_changes(even_if_none=True)

    def ask(self, call: Callable[[], Answer]) -> Future[Answer]:
        """From any thread: have the loop do this between windows."""
        answer: Future[Answer] = Future()
        self._calls.put((call, answer))
        return answer

    def wait_for(self, call: Callable[[], Answer]) -> Answer:
        """`ask`, and wait for the result."""
        answer = self.ask(call)
        while not wait([answer], TICK_SECONDS).done:
            if self.is_finished:
                raise InputError("egosense has stopped.")
        return answer.result()

    def drop_forgotten(self) -> None:
        """From another thread, before it reads the run's past. The loop does it once a window."""
        if self._watcher:
            self._watcher.check()

    def switch(self, sensor: Sensor, on: bool) -> SensorStatus:
        """The user's switch. Other threads pass it to `ask`."""
        if sensor not in self.plan.options.sensors:
            raise InputError(f"This {self.plan.kind} has no {sensor} sensor to switch.")
        self._stepper.toggled_off.discard(sensor)
        try:
            self._switches.switch(sensor, on)
        finally:
            self._apply_switches()
            self._show_changes()
        return self.sensors()[sensor]

    def sensors(self) -> dict[Sensor, SensorStatus]:
        devices = self._feed.statuses()
        states = self.recognizer.sensor_states(min(self._complete_until(), self._stepper.deadline))
        found = {
            sensor: sensor_status(devices[sensor], state, on=state != OFF)
            for sensor, state in states.items()
        }
        reason = OFF_BY_DEMO if self.plan.kind == "demo" else OFF_BY_TOGGLE
        for sensor in self._stepper.toggled_off & found.keys():
            found[sensor] = replace(found[sensor], reason=reason)
        return found

    def _forget(self, start: float, end: float) -> None:
        self.recognizer.forget(start, end)
        self._on_forget(start, end)

    def _complete_until(self) -> float:
        ended_at = self._feed.ended_at()
        return float(self._feed.complete_until() if ended_at is None else ended_at)

    def _receive(self) -> None:
        """Gather chunks for a tick, or until there is a frame to encode or a deadline to meet."""
        deadline, until = self._stepper.deadline, self.now() + TICK_SECONDS * self.plan.speed
        while True:
            left = max((min(deadline, until) - self.now()) / self.plan.speed, LATE_TICK_SECONDS)
            is_due = self._complete_until() >= deadline
            chunks = self._feed.receive(timeout_seconds=0 if is_due else left)
            self._stepper.hold(chunks)
            for tap in tuple(self._taps):
                tap.extend(chunks)
            has_frame = any(chunk.sensor == "video" for chunk in chunks)
            if not chunks or has_frame or self.now() >= min(deadline, until):
                return

    def _notice_jumps(self) -> None:
        jump = self._clock.jump()
        if jump == "suspend" and self.plan.kind == "run":
            self._publish(self._stepper.reset(self.now()))
        if jump:
            logger.info("Carrying on after a %s.", jump)
            self._clock.follow()
            if self._watcher:
                self._watcher.follow_clock()

    def _run_calls(self) -> None:
        while not self._calls.empty():
            call, answer = self._calls.get()
            try:
                answer.set_result(call())
            except InputError as error:
                answer.set_exception(error)

    def _publish(self, results: Iterable[Result]) -> None:
        self._outputs.write(*map(self._stamped, list(results)))

    def _stamped(self, result: Result) -> Result:
        """With what only a live run knows: an event's time of day, or a window's latency."""
        if not isinstance(result, WindowResult):
            return structs.replace(result, utc=self._clock.utc(result.time))
        recording = self.plan.recording
        label = recording.label_at(result.start, result.end) if recording else None
        latency = round(max(0, self.now() - result.end) / self.plan.speed, 4)
        self.monitor.count_window(latency)
        self.last_window = result
        return structs.replace(result, latency=latency, label=label)

    def _apply_switches(self) -> None:
        self._stepper.apply_switches(now := self.now())
        self._feed.select(self._stepper.sensors_needed(now + OPEN_AHEAD_SECONDS * self.plan.speed))

    def _show_changes(self, *, even_if_none: bool = False) -> None:
        self._status_checked_at = self.now()
        sensors, activities = self.sensors(), self.live_catalog.activities
        shown = (sensors, activities, self.countdown, self.last_window)
        if shown == self._shown and not even_if_none:
            return
        self._shown = shown
        status = self._status(sensors)
        for display in self._displays:
            display.show(status, activities)

    def _status(self, sensors: dict[Sensor, SensorStatus]) -> Status:
        health = self.monitor.health(
            invalid_chunks=self._feed.malformed_messages,
            clock_jumps=self._clock.jumps,
        )
        now = round(self.now(), 3)
        status = Status(
            self.plan.kind,
            self.plan.name,
            now,
            sensors,
            health,
            self.countdown,
            recording=self.plan.options.run_id,
            teachable_from=self.teachable_from,
            background_examples=len(self.live_catalog.background),
            narrowed=self.live_catalog.catalog.only is not None,
        )
        if self.last_window is None:
            return status
        coming = ("live", "warming up", "standby")
        in_use = [name for name, sensor in sensors.items() if sensor.state in coming]
        enabled = [activity for activity in self.live_catalog.activities if activity.enabled]
        judges = {activity.name: activity.sensors for activity in enabled}
        context = {activity.name for activity in enabled if not activity.events}
        hint = advice(judges, in_use=in_use, available=sensors, context=context)
        return replace(status, advice=hint)
