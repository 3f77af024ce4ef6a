"""The examples in the manual, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import typer

from egosense.cli.main import app
from egosense.cli.settings import read_defaults
from tests.needs import need
from tests.signals import write_imu_log

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))


def test_the_subscriber_prints_an_event_and_the_requests_work(run, imu_only, tmp_path):
    need(shutil.which("curl"), "curl is not installed")
    environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with run(*imu_only) as service:
        service.remote.request("PUT", "sensors/imu", {"on": False})
        command = [sys.executable, "-u", "-c", example("integrations.md", "python")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as script:
            try:
                shell = ["sh", "-ec", example("integrations.md", "sh")]
                write_imu_log(tmp_path / "walk.csv")
                environment = os.environ | environment | {"no_proxy": "*"}
                replies = subprocess.check_output(shell, env=environment, cwd=tmp_path, text=True)
                assert '"source": "walk.csv", "start": 0.0, "end": 5.0' in replies
                service.next_window(using=["imu"])
                lesson = {"activity": "marching", "countdown": 0, "seconds": 2, "words": False}
                service.remote.request("POST", "teach", lesson)
                while "marching" not in (line := script.stdout.readline()):
                    assert line
            finally:
                service.stop()
    assert script.returncode == 0


def test_the_settings_file_is_valid(home):
    (home / "settings.toml").write_text(example("install.md", "toml"))
    defaults = read_defaults(typer.main.get_command(app))
    assert defaults["run"]["out"] == ["events.csv"]
    assert defaults["replay"] == {"backend": "onnxruntime", "activities": "making coffee,typing"}
