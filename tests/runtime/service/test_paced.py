import subprocess

import pytest

from benchmarks.live.running import COMMAND, Running
from egosense.runtime.service.switches import save_switch


def test_paced_replay_over_the_bus_agrees_with_full_speed(data, home, default_bundle):
    save_switch("audio", on=False)
    arguments = [
        *("replay", data / "gopro" / "max.mp4", "--activities", "walking,cooking"),
        *("--start", 1, "--end", 7.5, "--toggle", "video=off@3", "--toggle", "video=on@5"),
    ]
    with (
        Running(*arguments, home=home) as full,
        Running(*arguments, "--speed", 2, "--port", 0, home=home) as paced,
    ):
        assert (full.wait(), paced.wait()) == (0, 0)
    expected = {window["end"]: window for window in full.windows}
    assert list(expected) == [2, 3, 4, 5, 6, 7, 7.5]
    # Only an overloaded machine may skip windows, and then it says so.
    assert len(paced.windows) == len(expected) or "cannot keep up" in paced.log
    for window in paced.windows:
        other = expected[window["end"]]
        assert (window["start"], window["sensors"]) == (other["start"], other["sensors"])
        if "cannot keep up" not in paced.log:
            assert window["scores"] == pytest.approx(other["scores"], abs=1e-3)
    assert "audio" in paced.windows[-1]["sensors"]


@pytest.mark.parametrize("speed", ["max", "5"])
def test_a_closed_pipe_ends_a_replay_quietly(speed, data, default_bundle):
    command = [*COMMAND, "replay", next(data.glob("hapt/**/*.csv.gz")), "--speed", speed]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        log = process.stderr.read()
    assert (process.returncode, b"Error" in log) == (0, False)
