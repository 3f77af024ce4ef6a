import subprocess

import pytest

from egosense.sensors.switches import Switches
from tests.service.running import COMMAND


def test_paced_replay_over_the_bus_agrees_with_full_speed(
    egosense, data, default_bundle, patient_clock
):
    Switches().switch("audio", False)
    arguments = [
        *("replay", data / "gopro" / "max.mp4", "--activities", "walking,cooking", "--json"),
        *("--start", 1, "--end", 7.5, "--toggle", "video=off@3", "--toggle", "video=on@5"),
    ]
    full, paced = egosense(*arguments), egosense(*arguments, "--speed", 2, "--port", 0)

    assert (full.status, paced.status) == (0, 0)
    assert [window["end"] for window in paced.lines("window")] == [2, 3, 4, 5, 6, 7, 7.5]
    for window, expected in zip(paced.lines("window"), full.lines("window"), strict=True):
        assert all(window[key] == expected[key] for key in ("start", "end", "sensors"))
        assert window["scores"] == pytest.approx(expected["scores"], abs=1e-3)
        assert "audio" in window["sensors"]


@pytest.mark.parametrize("speed", ["max", "5"])
def test_a_closed_pipe_ends_a_replay_quietly(speed, data, default_bundle):
    command = [*COMMAND, "replay", next(data.glob("hapt/**/*.csv.gz")), "--speed", speed]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        log = process.stderr.read()
    assert (process.returncode, b"Error" in log) == (0, False)
