"""Which sensors the user has switched off. Every loop over a feed follows this."""

import math
import os
import time

from egosense.errors import InputError
from egosense.folders import home_folder
from egosense.sensors.names import SENSORS, Sensor


class Switches:
    """Saved switches are empty files, which every process sees at once and cannot misread.

    A replay's and the demo's are not saved: they begin on, and last as long as this object.
    """

    def __init__(self, *, saved: bool = True) -> None:
        self._files = {sensor: home_folder() / f"{sensor}.off" for sensor in SENSORS if saved}
        self._unsaved: dict[Sensor, bool] = {} if saved else dict.fromkeys(SENSORS, True)
        self._chosen_at: dict[Sensor, float] = {}

    @property
    def off(self) -> set[Sensor]:
        return {sensor for sensor in SENSORS if not self.is_on(sensor)}

    def is_on(self, sensor: Sensor) -> bool:
        on = self._unsaved.get(sensor)
        return not self._files[sensor].exists() if on is None else on

    def switch(self, sensor: Sensor, on: bool, *, at: float | None = None) -> None:
        """It holds in this process even if it cannot be saved, which raises.

        `at` is the Unix time of a choice that arrives late. The later one wins, and off wins a tie.
        """
        if at is not None and (at, not on) <= (self._last_chosen(sensor), False):
            return
        at = time.time() if at is None else at
        self._unsaved[sensor], self._chosen_at[sensor] = on, at
        if file := self._files.get(sensor):
            try:
                if on:
                    file.unlink(missing_ok=True)
                else:
                    file.touch()
                    os.utime(file, (max(at, 0),) * 2)
            except OSError as error:
                raise InputError(
                    f"Cannot save the {sensor} switch in {file.parent} ({error.strerror}), so it "
                    "will not outlast a restart. Make that folder writable."
                ) from error
            self._unsaved.pop(sensor, None)

    def _last_chosen(self, sensor: Sensor) -> float:
        """An "off" of another process, or of an earlier run, is as old as its file."""
        try:
            chosen_at = self._files[sensor].stat().st_mtime
        except (KeyError, OSError):
            chosen_at = self._chosen_at.get(sensor, -math.inf)
        # One from the future, after the clock was set back, would outrank every choice.
        return chosen_at if chosen_at <= time.time() else -math.inf
