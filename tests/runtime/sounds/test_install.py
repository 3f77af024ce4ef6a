"""`egosense models`, with a server on this machine in place of the makers'."""

import errno
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from egosense.errors import InputError
from egosense.runtime.sounds import install
from egosense.runtime.sounds.yamnet import installed_yamnet, yamnet_folder
from tests.cli.test_device import SITE


@pytest.fixture(autouse=True)
def server(yamnet_file, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.wfile.write(server.head + b"\r\n\r\n" + server.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.head, server.body = 0, b"HTTP/1.0 200 OK", yamnet_file.read_bytes()
        monkeypatch.setattr(install, "ADDRESS", f"http://127.0.0.1:{server.server_port}/yamnet")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def state(egosense):
    (line,) = egosense("models", "list", "--json").lines()
    return line["state"]


def test_a_name_that_matches_no_sound_is_offered_the_nearest(egosense, yamnet_file):
    egosense("models", "add", "yamnet", "--from", yamnet_file)
    said = egosense("activities", "add", "kettle").out
    assert "Boiling; Steam whistle" in said
    assert "hears: Boiling" in egosense(*said.split("`")[1].split()[1:]).out
    assert "nearest" not in egosense("activities", "add", "zzzz").out


def test_it_is_downloaded_once_and_only_when_asked_for(egosense, server):
    assert state(egosense) == "absent"
    assert installed_yamnet(backend=None) is None
    assert "models add yamnet" in egosense("models", "sounds").err
    assert server.requests == 0

    assert egosense("models", "add", "yamnet", "--json").lines()[0]["state"] == "installed"
    assert "already" in egosense("models", "add", "YAMNet").out
    assert server.requests == 1
    sounds = egosense("models", "sounds").out.splitlines()
    assert (len(sounds), sounds[0], sounds[-1]) == (521, "Speech", "Field recording")

    assert "Removed" in egosense("models", "remove", "yamnet").out
    assert state(egosense) == "absent"
    assert "not installed" in egosense("models", "remove", "yamnet").out


@pytest.mark.parametrize(
    ("head", "spoil", "cause"),
    [
        (b"HTTP/1.0 404 Not Found", lambda body: b"", "Not Found"),
        (b"nonsense", lambda body: b"", "Cannot download"),
        (b"HTTP/1.0 200 OK", lambda body: b"<html>Log in</html>", "19 bytes"),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 4126810", lambda body: body[:999], "999 bytes"),
        (b"HTTP/1.0 200 OK", lambda body: body + b"x", "more than"),
        (b"HTTP/1.0 200 OK", lambda body: body[::-1], "SHA-256"),
    ],
)
def test_a_bad_download_changes_nothing(egosense, server, home, head, spoil, cause):
    server.head, server.body = head, spoil(server.body)
    result = egosense("models", "add", "yamnet")
    assert result.status == 2
    assert cause in result.err
    assert "--from" in result.err
    assert not list(home.iterdir())


def test_a_server_that_never_answers_is_given_up(egosense, server, monkeypatch):
    server.shutdown()
    monkeypatch.setattr(install, "TIMEOUT_SECONDS", 0.05)
    assert "timed out" in egosense("models", "add", "yamnet").err


def test_a_wrong_file_is_refused_and_spares_the_installed_one(
    egosense, server, yamnet_file, tmp_path
):
    assert egosense("models", "add", "yamnet", "--from", yamnet_file).status == 0
    (tmp_path / "other").write_bytes(server.body[::-1])
    (tmp_path / "empty").touch()
    causes = {"other": "SHA-256", "empty": "0 bytes", "missing": "No such", "": "Cannot read"}
    for name, cause in causes.items():
        result = egosense("models", "add", "yamnet", "--from", tmp_path / name)
        assert result.status == 2
        assert cause in result.err
    assert state(egosense) == "installed"
    assert server.requests == 0


@pytest.mark.parametrize("name", ["index.json", "arrays.npz", "yamnet.onnx"])
def test_damage_is_reported_and_adding_again_mends_it(egosense, name):
    egosense("models", "add", "yamnet")
    os.truncate(yamnet_folder() / name, 100)
    assert state(egosense) == "damaged"
    with pytest.raises(InputError, match="models add yamnet"):
        installed_yamnet(backend=None)
    egosense("models", "add", "yamnet")
    assert state(egosense) == "installed"


def test_a_full_disk_leaves_no_part_of_a_model(egosense, home, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("onnx.save", fail)
    assert "No space left" in egosense("models", "add", "yamnet").err
    assert not [path for path in (home / "models").iterdir() if path.is_dir()]


def test_a_copy_is_added_without_torch_litert_or_a_network(egosense, yamnet_file, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITE + 'sys.modules["ai_edge_litert"] = None')
    command = [sys.executable, "-m", "egosense", "models", "add", "yamnet", "--from", yamnet_file]
    subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert state(egosense) == "installed"
