import numpy as np
import pytest

from egosense.sensors.clock import DeviceClock
from tests.virtual_devices.clocks import Device, errors, worst_disagreement


def test_streams_stay_together_for_an_hour_of_drift_jitter_and_a_jump():
    devices = Device(drift=200e-6, jump=-1000, period=0.25), Device(drift=-200e-6, period=0.5)
    assert worst_disagreement(devices, seconds=3600, seed=0) < 0.05


@pytest.mark.parametrize("jump", [-3600, -0.5, -0.08, 0.08, 0.5, 3600])
def test_a_jump_of_any_size_is_over_within_three_seconds(jump):
    times, error = errors(Device(drift=200e-6, jump=jump), seconds=120, seed=1)
    assert abs(error[(times > 5) & ~((times >= 60) & (times < 63))]).max() < 0.05


def test_a_cheap_oscillators_drift_is_measured():
    clock = DeviceClock()
    for second in np.arange(0, 30, 0.1):
        clock.place(np.array([second / 1.005]), 100 + second)
    assert clock.drift == pytest.approx(0.005, abs=1e-5)


def test_the_backlog_after_a_stall_keeps_the_times_at_which_it_was_taken():
    clock = DeviceClock()
    taken = np.arange(0, 20, 0.05)
    arrivals = np.where((taken > 10) & (taken < 14), 14, taken)
    placed = [
        clock.place(np.array([500 + at]), now)[0] for at, now in zip(taken, arrivals, strict=True)
    ]

    assert placed == pytest.approx(taken, abs=1e-6)
    assert clock.jumps == 0


def test_a_board_that_was_silent_while_it_reset_resumes_at_the_present():
    clock = DeviceClock()
    for second in np.arange(0, 5, 0.1):
        clock.place(np.array([second]), second)

    assert clock.place(np.array([0.1, 0.2]), 7.0) == pytest.approx([6.9, 7.0])
    assert clock.jumps == 1


def test_times_rise_even_when_a_device_repeats_or_scrambles_them():
    clock, random = DeviceClock(), np.random.default_rng(0)
    placed = [clock.place(random.integers(0, 4, 5) / 2, now) for now in np.arange(0, 20, 0.05)]
    assert (np.diff(np.concatenate(placed)) > 0).all()
