"""Teaching from a running service. It works on the caller's thread, so no window waits."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from egosense.errors import InputError
from egosense.library.records import Place, Take, clean_name
from egosense.library.takes import take_from_windows
from egosense.library.teaching import teach
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Sensor
from egosense.service.lesson import LiveLesson, LiveSpan, Taught
from egosense.service.loop import Service
from egosense.service.outputs.advice import DEVICES
from egosense.service.outputs.status import Countdown
from egosense.service.outputs.timeline import EventSpan
from egosense.wording import clock

TAKE_SECONDS = 10.0
BACKGROUND_SECONDS = 60.0
SHORTEST_SECONDS = 1.0
LONGEST_COUNTDOWN = 60.0
POLL_SECONDS = 0.05


class Teacher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._recording = threading.Lock()
        self._marking = threading.Lock()
        self._cancelled = threading.Event()

    def teach(self, lesson: LiveLesson, *, needs: Sensor | None = None) -> Taught:
        """Returns once the example is saved and in use. It must have data from `needs`."""
        if lesson.recording not in (None, self._service.plan.options.run_id):
            raise InputError("That span belongs to an earlier recording, so nothing was taught.")
        live = self._service.live_catalog
        name = None if lesson.kind == "background" else clean_name(lesson.activity or "")
        live.refresh()
        if lesson.kind == "counter" and not live.catalog.find(name or ""):
            raise InputError(f"There is no activity {name!r} for this to be a counter-example of.")
        if lesson.last is None and lesson.start is None and lesson.end is None:
            take = self._record(lesson, name or "the background")
        else:
            take = self._recall(*self._past_span(lesson))
        take = _only(take, lesson)
        if needs and not any(needs in window.tokens for window in take.windows):
            raise InputError(
                f"The {DEVICES[needs]} named it, and what it took in was dropped when it was "
                "switched off. So there is nothing to learn from, and nothing was kept."
            )
        feedback = teach(
            live.catalog, name, take, kind=lesson.kind, use_words=lesson.words, track=lesson.track
        )
        live.apply_change(added=name)
        return Taught(str(feedback), feedback.example.id, feedback.agrees, feedback.confusable_with)

    def mark_wrong(self, event: EventSpan, span: LiveSpan) -> Taught:
        """Keeps the event, or the span that the user made of it, as a "not this" example."""
        service = self._service
        name = service.live_catalog.find_activity(event.activity_id).name
        start = event.start if span.start is None else span.start
        end = event.end if span.end is None else span.end
        place = Place(service.plan.options.run_id, start, end)
        with self._marking:
            for earlier in service.live_catalog.catalog.library.examples():
                is_own = (earlier.kind, earlier.activity_id) == ("counter", event.activity_id)
                # Half the shorter span is enough, since an open event grows after it is marked.
                shared = earlier.place.shared_seconds(place) if is_own and earlier.place else 0
                if 2 * shared >= min(earlier.seconds, end - start) > 0:
                    raise InputError("That event is marked as wrong already.")
            lesson = LiveLesson(name, "counter", start=start, end=end, recording=span.recording)
            needs = max(event.evidence, key=lambda sensor: event.evidence[sensor], default=None)
            return self.teach(lesson, needs=needs)

    def cancel(self) -> None:
        self._cancelled.set()

    def _record(self, lesson: LiveLesson, shown_as: str) -> Take:
        service = self._service
        usual = BACKGROUND_SECONDS if lesson.kind == "background" else TAKE_SECONDS
        seconds = self._checked_length(usual if lesson.seconds is None else lesson.seconds)
        if not 0 <= lesson.countdown <= LONGEST_COUNTDOWN:
            raise InputError(f"A countdown lasts 0 to {LONGEST_COUNTDOWN:g} s.")
        self._check_sensors(lesson)
        if not self._recording.acquire(blocking=False):
            raise InputError("Another take is being recorded. Wait for it, or cancel it.")
        try:
            self._cancelled.clear()
            start = round(service.now() + lesson.countdown, 3)
            end = round(start + seconds, 3)
            service.countdown = Countdown(shown_as, start, end)
            service.ask(lambda: service.recognizer.hold_camera(at=service.now(), until=end))
            while self._recognised_until() < end:
                if self._cancelled.wait(POLL_SECONDS) or service.is_finished:
                    raise InputError("The take was cut short, so nothing was taught.")
            return self._recall(start, end)
        finally:
            service.countdown = None
            self._recording.release()

    def _past_span(self, lesson: LiveLesson) -> tuple[float, float]:
        latest = self._recognised_until()
        if lesson.last is not None and lesson.start is None and lesson.end is None:
            return latest - self._checked_length(lesson.last), latest
        if lesson.last is not None or lesson.start is None or lesson.end is None:
            raise InputError("Give either `last`, or both `start` and `end`.")
        options, earliest = self._service.plan.options, self._service.teachable_from
        start, end = max(lesson.start, earliest), min(lesson.end, latest)
        if not end - start >= SHORTEST_SECONDS:
            raise InputError(
                f"Choose at least {SHORTEST_SECONDS:g} s between {clock(earliest)} and "
                f"{clock(latest)}. Only the last {options.history_seconds:g} s are remembered."
            )
        return start, end

    def _checked_length(self, seconds: float) -> float:
        longest = self._service.plan.options.history_seconds
        if not SHORTEST_SECONDS <= seconds <= longest:
            raise InputError(
                f"A take lasts {SHORTEST_SECONDS:g} to {longest:g} s, not {seconds:g}."
            )
        return seconds

    def _check_sensors(self, lesson: LiveLesson) -> None:
        sensors = self._service.wait_for(self._service.sensors)
        states = {name: sensors[name].state for name in lesson.sensors if name in sensors}
        if not set(states.values()) & {"live", "warming up", "standby"}:
            how = ", ".join(f"{name} is {state}" for name, state in states.items())
            raise InputError(
                f"No sensor is usable ({how or 'it has none of those'}), so there is nothing to "
                "teach from. Switch one on with `egosense sensor NAME on`."
            )

    def _recognised_until(self) -> float:
        window = self._service.last_window
        return window.end if window else 0.0

    def _recall(self, start: float, end: float) -> Take:
        take = take_from_windows(
            self._service.wait_for(self._service.recognizer.history), start, end
        )
        span = round(max(start, self._service.teachable_from), 3), round(end, 3)
        return replace(take, place=Place(self._service.plan.options.run_id, *span))


def _only(take: Take, lesson: LiveLesson) -> Take:
    def chosen(windows: Sequence[EncodedWindow]) -> list[EncodedWindow]:
        return [part for window in windows if (part := window.only(lesson.sensors)).tokens]

    return replace(take, windows=chosen(take.windows), nearby=chosen(take.nearby))
