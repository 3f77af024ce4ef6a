import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from egosense.cli.main import app
from egosense.sensors.switches import Switches


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """With an empty cache, so that only the sensors take any time."""
    monkeypatch.setenv("EGOSENSE_CACHE", str(tmp_path / "cache"))

    def run(*arguments):
        command = ["doctor", "--json", "--seconds", "2", *arguments]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        findings = map(json.loads, result.stdout.splitlines())
        return result.exit_code, {finding["subject"]: finding for finding in findings}

    return run


def test_it_measures_the_devices_that_run_would_open(doctor, home, virtual_camera, virtual_imu):
    (home / "settings.toml").write_text(f"[run]\nimu = '{virtual_imu.port}'\nmic = 'none'")
    _, findings = doctor("--camera", virtual_camera.url)
    assert "frames a second" in findings["camera"]["detail"]
    assert "gravity" in findings["IMU"]["detail"]
    assert findings["microphone"]["detail"] == "none chosen"
    assert "egosense build" in findings["bundle"]["fix"]


def test_a_named_device_that_is_absent_fails(doctor, tmp_path):
    status, findings = doctor("--camera", "none", "--mic", "none", "--imu", str(tmp_path / "port"))
    assert (status, findings["IMU"]["status"]) == (1, "fail")


def test_a_sensor_that_is_switched_off_stays_off(doctor, virtual_camera):
    Switches().switch("video", False)
    status, findings = doctor("--camera", virtual_camera.url, "--mic", "none")
    assert (status, findings["camera"]["detail"]) == (0, "switched off")


@pytest.mark.parametrize("aborts", [True, False])
def test_offline_cores_are_checked_before_onnx_runtime_is_imported(tmp_path, aborts):
    (tmp_path / "present").write_text("0-7\n")
    (tmp_path / "online").write_text("0-3\n")
    if aborts:
        (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
    script = """import pathlib
from egosense.api.diagnostics import cores
from egosense.cli.main import app
cores.CORES = pathlib.Path()
app("doctor --json --camera none --mic none".split())"""
    environment = os.environ | {"EGOSENSE_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    first = json.loads(done.stdout.splitlines()[0])
    assert (done.returncode, first["subject"]) == (aborts, "cores")
    assert ("nvpmodel" in first["fix"]) == aborts
