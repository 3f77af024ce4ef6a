"""Teaching from a running service. It works on the caller's thread, so no window waits."""

import threading
from collections import deque
from collections.abc import Sequence
from functools import partial

from msgspec import structs

from egosense.errors import InputError
from egosense.library.records import Place, Take, clean_name
from egosense.library.takes import copied, take_from_history
from egosense.library.teaching import teach
from egosense.sensors.names import Sensor
from egosense.service.lesson import LiveLesson, LiveSpan, Taught
from egosense.service.loop import Service
from egosense.service.outputs.advice import DEVICES
from egosense.service.outputs.status import Countdown
from egosense.service.outputs.timeline import EventSpan
from egosense.text import name_key
from egosense.wording import clock

TAKE_SECONDS = 10.0
BACKGROUND_SECONDS = 60.0
SHORTEST_SECONDS = 1.0
LONGEST_COUNTDOWN = 60.0
POLL_SECONDS = 0.05
KEPT_REPLIES = 20


class Teacher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._recording = threading.Lock()
        self._marking = threading.Lock()
        self._repeating = threading.Lock()
        self._replies: deque[tuple[str, Taught]] = deque(maxlen=KEPT_REPLIES)
        self._cancelled = threading.Event()

    def teach(self, lesson: LiveLesson, events: Sequence[EventSpan] = ()) -> Taught:
        """Returns once the example is saved and in use. `events` are those that it may correct."""
        if lesson.key is None:
            return self._teach(lesson, events)
        with self._repeating:
            taught = dict(self._replies).get(lesson.key)
            if taught is None:
                self._replies.append((lesson.key, taught := self._teach(lesson, events)))
            return taught

    def _teach(self, lesson: LiveLesson, events: Sequence[EventSpan]) -> Taught:
        if lesson.recording not in (None, self._service.plan.options.run_id):
            raise InputError("That span belongs to an earlier recording, so nothing was taught.")
        live = self._service.live_catalog
        name = None if lesson.kind == "background" else clean_name(lesson.activity or "")
        live.refresh()
        activity = live.catalog.find(name or "")
        if lesson.kind == "counter" and not activity:
            raise InputError(f"There is no activity {name!r} for this to be a counter-example of.")
        earlier = live.catalog.library.activities()
        if lesson.last is None and lesson.start is None and lesson.end is None:
            place = self._record(lesson, name or "the background")
        else:
            place = self._place(*self._past_span(lesson))
        self._service.drop_forgotten()
        history = self._service.wait_for(self._service.recognizer.history)
        take = take_from_history(history, place, lesson.sensors)
        if lesson.kind == "example":
            # On the loop's thread, which owns the encoders and the recent sound.
            listen = self._service.recognizer.recent_sound
            take = self._service.wait_for(partial(copied, live.catalog.model, take, listen))
        if lesson.kind == "counter" and activity:
            own = [each for each in events if each.activity_id == activity.id]
            meant = [e for e in own if self._place(e.start, e.end).is_mostly_within([place])]
            _require_evidence(take, meant, lesson.sensors)
        with live.changing():
            feedback = teach(
                live.catalog,
                live.catalog.library.new_names(earlier).get(name_key(name or ""), name),
                take,
                kind=lesson.kind,
                use_words=lesson.words,
                track=lesson.track,
            )
        return Taught.of(feedback)

    def mark_wrong(self, event: EventSpan, span: LiveSpan) -> Taught:
        """Keeps the event, or the span that the user made of it, as a "not this" example."""
        live = self._service.live_catalog
        name = live.find_activity(event.activity_id).name
        start = event.start if span.start is None else span.start
        end = event.end if span.end is None else span.end
        with self._marking:
            denied = [
                each.place
                for each in live.catalog.library.examples()
                if each.place
                and (each.kind, each.activity_id) == ("counter", event.activity_id)
                and _decider(event) in (None, *each.sensors)
            ]
            if self._place(start, end).is_mostly_within(denied):
                raise InputError("That event is marked as wrong already.")
            lesson = LiveLesson(name, "counter", start=start, end=end, recording=span.recording)
            return self.teach(lesson, [structs.replace(event, start=start, end=end)])

    def cancel(self) -> None:
        self._cancelled.set()

    def _record(self, lesson: LiveLesson, shown_as: str) -> Place:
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
            service.ask(lambda: service.recognizer.watch_take(start, end, at=service.now()))
            while self._recognised_until() < end:
                if self._cancelled.wait(POLL_SECONDS) or service.is_finished:
                    raise InputError("The take was cut short, so nothing was taught.")
            return self._place(start, end)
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

    def _place(self, start: float, end: float) -> Place:
        start = max(start, self._service.teachable_from)
        return Place(self._service.plan.options.run_id, round(start, 3), round(end, 3))


def _decider(event: EventSpan) -> Sensor | None:
    return max(event.evidence, key=lambda sensor: event.evidence[sensor], default=None)


def _require_evidence(take: Take, events: Sequence[EventSpan], sensors: Sequence[Sensor]) -> None:
    """A "not this" without the sensor that named an event would not stop it from firing again."""
    for sensor in map(_decider, events):
        if (
            sensor
            and sensor in sensors
            and not any(sensor in window.tokens for window in take.windows)
        ):
            raise InputError(
                f"The {DEVICES[sensor]} named it, and what it took in was dropped when it was "
                "switched off. So there is nothing to learn from, and nothing was kept."
            )
