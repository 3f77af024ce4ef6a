import errno
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import filelock
import pytest

from egosense.service.outputs.streams import guarded_streams
from tests.signals import write_wav


def test_the_version_is_printed_even_if_the_settings_are_broken(egosense, home):
    (home / "settings.toml").write_text("[")
    outcome = egosense("--version")
    assert (outcome.status, outcome.out) == (0, f"egosense {version('egosense')}\n")


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES, errno.ENOSPC])
def test_a_home_that_cannot_be_written_is_named(egosense, home, monkeypatch, code):
    # Permissions do not stop root, who runs some of these tests.
    def refuse(lock, **_):
        raise OSError(code, os.strerror(code), lock.lock_file)

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    outcome = egosense("run")
    assert outcome.status == 2
    assert f"Make {home} writable, or set EGOSENSE_HOME" in outcome.err


def test_a_home_that_cannot_be_made_is_named(egosense, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EGOSENSE_HOME", str(tmp_path / "file" / "home"))
    outcome = egosense("run")
    assert outcome.status == 2
    assert "Set EGOSENSE_HOME" in outcome.err


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        yield pipe


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("stdout", "speed", "status"), [("pipe", "max", 0), ("full", "4", 2)])
def test_a_lost_standard_output_does_not_cost_the_files(
    egosense, tmp_path, closed_pipe, stdout, speed, status
):
    egosense("teach", "x", write_wav(tmp_path / "a.wav", "beeps", 4), "--no-words")
    egosense("activities", "set", "x", "--min-duration", 0)
    command = [sys.executable, "-m", "egosense", "replay", "a.wav", "--speed", speed]
    command += ["--port", "0", "--out", "e.jsonl", "--out", "e.html"]
    with Path("/dev/full").open("w") as full:
        lost = full if stdout == "full" else closed_pipe
        done = subprocess.run(command, cwd=tmp_path, stdout=lost, stderr=subprocess.PIPE, text=True)
    last = json.loads((tmp_path / "e.jsonl").read_text().splitlines()[-1])
    assert (last["type"], last["time"], last["reason"]) == ("end", 4, "source ended")
    assert "<b>x</b>" in (tmp_path / "e.html").read_text()
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert ("No space left" in done.stderr) == (stdout == "full")


@pytest.mark.parametrize("is_open", [True, False])
def test_no_print_stops_a_command(closed_pipe, monkeypatch, is_open):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, closed_pipe if is_open else None)
    with guarded_streams():
        for stream in (sys.stdout, sys.stderr):
            assert stream.write("é\n" * 9000) == 18_000
            assert not stream.isatty()


def test_listing_the_library_imports_no_model_runtime_or_decoder():
    command = [sys.executable, "-X", "importtime", "-m", "egosense", "activities", "list"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.split()[-1] for line in lines}
    assert "sqlite3" in imported and not imported & {"onnxruntime", "av", "cv2"}
