"""The one loop that steps a recognizer, for a recording at full speed and for a live feed."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Set

from egosense.runtime.recognizer import StreamRecognizer
from egosense.runtime.results import EndReason, Result
from egosense.runtime.windows.schedule import DIGITS
from egosense.sensors.chunks import Chunk
from egosense.sensors.files.tracks import Switch
from egosense.sensors.names import Sensor


class Stepper:
    """Steps from one deadline to the next: a window's end, a toggle or the end."""

    def __init__(
        self,
        recognizer: StreamRecognizer,
        *,
        end: float,
        toggles: Sequence[Switch] = (),
        switched_off: Callable[[], Set[Sensor]] = frozenset,
        max_lag: float = math.inf,
        end_reason: EndReason = "source ended",
    ) -> None:
        """No toggle switches on what the user has `switched_off`.

        A window that is `max_lag` seconds behind is skipped.
        """
        self.recognizer = recognizer
        self.is_finished = False
        self.toggled_off: set[Sensor] = set()
        self._end, self._end_reason = end, end_reason
        self._switched_off, self._max_lag = switched_off, max_lag
        self._held: list[Chunk] = []
        # A toggle at the very end changes no window, except a photo's only one.
        useful = (toggle for toggle in toggles if toggle.at < end or toggle.at == 0)
        self._toggles = deque(sorted(useful, key=lambda toggle: toggle.at))
        self._toggle_until(recognizer.options.origin)
        self.apply_switches(recognizer.options.origin)

    @property
    def next_toggle(self) -> float:
        return self._toggles[0].at if self._toggles else math.inf

    @property
    def deadline(self) -> float:
        return min(self.recognizer.next_end, self.next_toggle, self._end)

    def apply_switches(self, at: float) -> None:
        off = self.toggled_off | self._switched_off()
        for sensor in self.recognizer.options.sensors:
            self.recognizer.switch(sensor, on=sensor not in off, at=at)

    def sensors_needed(self, by: float) -> set[Sensor]:
        """Those that are in use, or that a toggle will have switched on by then."""
        allowed = set(self.recognizer.options.sensors) - self._switched_off()
        coming = {toggle.sensor for toggle in self._toggles if toggle.on and toggle.at <= by}
        resting = set() if self.recognizer.wants_camera else {"video"}
        return allowed - self.toggled_off - resting | coming & allowed

    def hold(self, chunks: Iterable[Chunk]) -> None:
        """A chunk from after the deadline is pushed only once that window has been made."""
        self._held += chunks

    def work_ahead(self) -> None:
        """Encode frames as they come, so that a window's end has little left to do."""
        self._push_before(self.deadline)
        # This drops the samples before the next whole window. A recording's last window can begin
        # earlier than that, and still needs them.
        if self.recognizer.next_end <= self._end:
            self.recognizer.encode_ahead()

    def step(
        self, complete_until: float, *, skip: bool = False, together: bool = False
    ) -> Iterator[Result]:
        """Meet the deadline. When too far behind, or told to `skip`, meet the newest past one.

        `together` also meets those that follow it, up to a toggle or the end.
        """
        next_end, hop = self.recognizer.next_end, self.recognizer.options.windowing.hop_seconds
        overdue = min(complete_until, self._end) - next_end
        is_behind = overdue >= (0 if skip else self._max_lag)
        until = round(next_end + overdue // hop * hop, DIGITS) if is_behind else self.deadline
        if together and not is_behind:
            until = max(until, min(complete_until, self.next_toggle, self._end))
        self._toggle_until(math.nextafter(until, -math.inf))
        # A photo's only frame is stamped at the source's end.
        self._push_before(until if until < self._end else math.inf)
        yield from self.recognizer.advance(until, live=is_behind)
        self._toggle_until(until)
        if until >= self._end:
            yield from self.finish(until, self._end_reason)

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

    def _toggle_until(self, time: float) -> None:
        while self._toggles and self._toggles[0].at <= time:
            toggle = self._toggles.popleft()
            (self.toggled_off.discard if toggle.on else self.toggled_off.add)(toggle.sensor)
            self.apply_switches(toggle.at)
