"""When a window is made from chunks that arrive in real time. Time is an argument here too."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from egosense.api.registry import ServiceKind
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.results import EndReason, Result
from egosense.runtime.windows.schedule import DIGITS
from egosense.sensors.chunks import Chunk
from egosense.sensors.files.tracks import Source, Switch
from egosense.sensors.names import Sensor
from egosense.sensors.switches import Switches

# Drivers send in batches, so with a short hop a few windows fall due together.
LIVE_MAX_LAG_SECONDS = 0.5
# For a recording, a late window is better than a skipped one.
REPLAY_MAX_LAG_SECONDS = 2.0
# A sensor that a toggle will switch on is opened this early, so that its first chunk is there.
OPEN_AHEAD_SECONDS = 0.5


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


class Pacer:
    """Steps from one deadline to the next: a window's end, a toggle or the plan's end."""

    def __init__(self, recognizer: StreamRecognizer, plan: RunPlan, switches: Switches) -> None:
        self.recognizer = recognizer
        self.is_finished = False
        self._plan, self._switches = plan, switches
        self._held: list[Chunk] = []
        self._toggles = deque(sorted(plan.toggles, key=lambda toggle: toggle.at))
        # Switched off by a toggle. No toggle switches on what the user has switched off.
        self.toggled_off: set[Sensor] = set()
        self.apply_switches(plan.options.origin)

    @property
    def deadline(self) -> float:
        toggle_at = self._toggles[0].at if self._toggles else math.inf
        return min(self.recognizer.next_end, toggle_at, self._plan.end)

    def apply_switches(self, at: float) -> set[Sensor]:
        """Tell the recognizer what is on. Returns the sensors whose devices should be open."""
        allowed = set(self._plan.options.sensors) - self._switches.off
        on = allowed - self.toggled_off
        for sensor in self._plan.options.sensors:
            self.recognizer.switch(sensor, on=sensor in on, at=at)
        soon = at + OPEN_AHEAD_SECONDS * self._plan.speed
        coming = {toggle.sensor for toggle in self._toggles if toggle.on and toggle.at <= soon}
        resting = set() if self.recognizer.wants_camera else {"video"}
        return on - resting | coming & allowed

    def hold(self, chunks: Iterable[Chunk]) -> None:
        """A chunk from after the deadline is pushed only once that window has been made."""
        self._held += chunks

    def work_ahead(self) -> None:
        """Encode frames as they come, so that a window's end has little left to do."""
        self._push_before(self.deadline)
        # This drops the samples before the next whole window. A recording's last window can begin
        # earlier than that, and still needs them.
        if self.recognizer.next_end <= self._plan.end:
            self.recognizer.encode_ahead()

    def step(self, complete_until: float) -> Iterator[Result]:
        """Meet the deadline or, when too far behind, the newest one that has passed."""
        next_end, hop = self.recognizer.next_end, self._plan.options.windowing.hop_seconds
        overdue = min(complete_until, self._plan.end) - next_end
        is_behind = overdue >= self._plan.max_lag
        until = round(next_end + overdue // hop * hop, DIGITS) if is_behind else self.deadline
        while self._toggles and self._toggles[0].at < until:
            self._toggle()
        # A photo's only frame is stamped at the source's end.
        self._push_before(until if until < self._plan.end else math.inf)
        yield from self.recognizer.advance(until, live=is_behind)
        while self._toggles and self._toggles[0].at == until and until < self._plan.end:
            self._toggle()
        if until >= self._plan.end:
            is_live = self._plan.kind == "run"
            yield from self.finish(until, "shutdown" if is_live else "source ended")

    def finish(self, at: float, reason: EndReason) -> list[Result]:
        self.is_finished = True
        return self.recognizer.close(at, reason)

    def reset(self, at: float) -> list[Result]:
        self._held = []
        return self.recognizer.reset(at)

    def _push_before(self, time: float) -> None:
        for chunk in self._held:
            if chunk.start < time:
                self.recognizer.push(chunk)
        self._held = [chunk for chunk in self._held if chunk.start >= time]

    def _toggle(self) -> None:
        toggle = self._toggles.popleft()
        (self.toggled_off.discard if toggle.on else self.toggled_off.add)(toggle.sensor)
        self.apply_switches(toggle.at)
