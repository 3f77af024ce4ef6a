import json
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import egosense
from egosense.api.registry import WARNINGS_HEADER
from egosense.library.catalog import Catalog
from egosense.sensors.opening import open_source
from egosense.service.live_catalog import LiveCatalog
from egosense.service.web.app import build_app
from egosense.service.web.hub import Hub
from egosense.service.web.state import AppState
from tests.signals import write_imu_log, write_wav


@pytest.fixture
def post(model, tmp_path, monkeypatch, home):
    """A killed service has left a clip behind."""
    (home / "upload").mkdir()
    (home / "upload" / "clip.mp4").write_text("private")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    state = AppState(LiveCatalog(Catalog(model, egosense.Library().store)))
    with TestClient(build_app(Hub(), lambda: state, [], None)) as client:
        assert not (home / "upload").exists()
        yield lambda body, **query: client.post("/api/recognise", content=body, params=query)
    assert not any((tmp_path / "scratch").iterdir()) and not (home / "upload").exists()


def test_a_clip_gets_what_a_replay_gives_and_its_name_is_only_text(post):
    hop = write_imu_log(Path("hop.v2.CSV"), hertz=2.5, size=8)
    egosense.Library().teach("hop", hop, use_words=False)
    reply = post(hop.read_bytes(), name=hop.name).json()
    assert reply == [result.to_dict() for result in egosense.recognise(hop)]
    assert ("end", "hop") in [(line["type"], line["activity"]) for line in reply]
    (window,) = post(write_wav(Path("a.wav"), "hiss", 1).read_bytes(), name="../é <b>").json()
    assert (window["source"], window["sensors"]) == ("../é <b>", ["audio"])


def test_what_a_replay_would_warn_of_reaches_the_caller(post):
    log = write_imu_log(Path("a.csv")).read_text() + "a damaged row\n1,2\n"
    Path("a.csv").write_text(log)
    expected = open_source("a.csv", warn=False).warnings
    assert expected and post(log, name="a.csv").headers[WARNINGS_HEADER] == json.dumps(expected)


def test_a_bad_clip_is_refused_by_its_own_name(post):
    for body, name, cause in [
        (b"", "a.mp4", "a.mp4 is empty"),
        (b"not a video", "a.mp4", "a.mp4 is not a media file"),
        (write_imu_log(Path("a.csv"), 301, rate=50).read_bytes(), "a.csv", "It lasts 301 s"),
    ]:
        reply = post(body, name=name)
        assert (reply.status_code, reply.json()["detail"][: len(cause)]) == (400, cause)
