"""Devices whose clocks drift, jump and arrive late, and how well they are placed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egosense.sensors.chunks import Seconds
from egosense.sensors.clock import DeviceClock

JITTER_SECONDS = 0.1
# No estimate can beat the jitter until a few batches have arrived.
SETTLING_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Device:
    drift: float
    # Added to its clock halfway through.
    jump: float = 0.0
    # Seconds between its batches.
    period: float = 0.05


def errors(device: Device, *, seconds: float, seed: int) -> tuple[Seconds, Seconds]:
    """When each batch's last sample was really taken, and how far off it was placed."""
    taken = np.arange(device.period, seconds, device.period)
    stamps = 5000 + taken * (1 + device.drift) + device.jump * (taken >= seconds / 2)
    delays = np.random.default_rng(seed).uniform(0, JITTER_SECONDS, len(taken))
    arrivals = np.maximum.accumulate(taken + delays)
    clock = DeviceClock()
    placed = [clock.place(stamps[at : at + 1], arrivals[at])[0] for at in range(len(taken))]
    return taken, np.array(placed) - taken


def worst_disagreement(devices: Sequence[Device], *, seconds: float, seed: int) -> float:
    times = np.arange(SETTLING_SECONDS, seconds, 0.05)
    offsets = [
        np.interp(times, *errors(device, seconds=seconds, seed=seed * len(devices) + index))
        for index, device in enumerate(devices)
    ]
    return float(np.ptp(offsets, axis=0).max())
