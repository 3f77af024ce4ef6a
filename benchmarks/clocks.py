"""How closely devices' clocks are followed, in simulation."""

import argparse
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    seeds = parser.parse_args().seeds
    print("An hour of three streams, at +200, -200 and 0 ppm, each with 0 to 100 ms of jitter.")
    for jump in (-1000, -0.5, 0.5, 1000):
        devices = Device(200e-6, jump), Device(-200e-6), Device(0, period=0.25)
        worst = max(worst_disagreement(devices, seconds=3600, seed=seed) for seed in range(seeds))
        print(f"with a jump of {jump:+g} s: at most {worst * 1000:.0f} ms apart", flush=True)


if __name__ == "__main__":
    main()
