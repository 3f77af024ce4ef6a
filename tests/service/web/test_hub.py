import json
import socket
from contextlib import closing

import pytest
from websockets.sync.client import connect

from egosense.api.remote import Remote
from egosense.secret_store import DASHBOARD_TOKEN, read_secret
from egosense.service.outputs.status import Status
from egosense.service.web import app, streams
from egosense.service.web import hub as hub_module
from egosense.service.web.access import Guard
from egosense.service.web.hub import Hub
from egosense.service.web.server import WebServer
from egosense.service.web.sites import ServerOptions, Site
from tests.service.outputs.results import recording, window
from tests.service.waiting import wait_until


def types_after(hub, sequence):
    return [json.loads(text)["type"] for text in hub.after(sequence)[0]]


def test_a_position_outside_the_history_gets_a_snapshot(monkeypatch):
    monkeypatch.setattr(hub_module, "HISTORY_MESSAGES", 3)
    hub = Hub()
    for result in recording():
        hub.write(result)
    assert types_after(hub, 2) == ["start", "window", "end"]
    assert types_after(hub, 5) == []
    assert types_after(hub, 1) == types_after(hub, 6) == ["snapshot"]
    snapshot = json.loads(hub.after(None)[0][0])
    assert [(event["start"], event["end"]) for event in snapshot["events"]] == [(1.0, 8.5)]
    assert snapshot["availability"]["video"] == [[0.0, 10.0]]


def test_the_next_source_begins_with_an_empty_snapshot():
    hub = Hub()
    for result in recording():
        hub.write(result)
    hub.reset()
    hub.show(Status("replay", "next.mp4", 0.0, {}), ())
    (snapshot,) = map(json.loads, hub.after(5)[0])
    assert (snapshot["type"], snapshot["events"], snapshot["window"]) == ("snapshot", [], None)


@pytest.fixture
def served():
    with closing(WebServer(ServerOptions(port=0), get_state=lambda: None)) as server:
        server.start()
        (site,), token = server.sites, read_secret(DASHBOARD_TOKEN)
        url = f"{site.urls[0].replace('http', 'ws')}/api/stream?token={token}"
        yield server.hub, url, site.socket.getsockname()


def test_a_quiet_service_sends_heartbeats(served, monkeypatch):
    monkeypatch.setattr(streams, "HEARTBEAT_SECONDS", 0.01)
    with connect(served[1], proxy=None, open_timeout=90) as client:
        assert [json.loads(client.recv(90))["type"] for _ in range(2)] == ["snapshot", "heartbeat"]


def test_a_stalled_subscriber_is_let_go_while_another_misses_nothing(served, monkeypatch):
    hub, url, address = served
    monkeypatch.setattr(streams, "STALLED_SECONDS", 2.0)
    narrow = socket.create_connection(address)
    with (
        connect(url, sock=narrow, max_queue=1, open_timeout=90, close_timeout=0),
        connect(url, proxy=None, open_timeout=90) as healthy,
    ):
        healthy.recv(90)
        for number in range(1, 201):
            hub.write(window(float(number), "x" * 100_000))
            while (message := json.loads(healthy.recv(90)))["type"] == "heartbeat":
                pass
            assert message["seq"] == number
        wait_until(lambda: len(hub.wakers) == 1)


@pytest.mark.parametrize(
    ("bound", "host", "is_known"),
    [
        ("127.0.0.1", "localhost:8750", True),
        ("127.0.0.1", "[::1]:8750", True),
        ("127.0.0.1", "192.0.2.7:8750", False),
        ("127.0.0.1", "localhost.example", False),
        ("127.0.0.1", "", False),
        ("0.0.0.0", "192.0.2.7:8750", True),
        ("0.0.0.0", "rebound.example", False),
        ("Wearable.example", "wearable.example:8750", True),
    ],
)
def test_only_this_machine_s_names_are_answered(bound, host, is_known):
    assert Guard(None, Site("dashboard", bound, None)).knows(host) == is_known


def test_the_application_is_built_for_the_first_client_and_never_without_one(monkeypatch):
    built, build = [], app.build_app
    monkeypatch.setattr(app, "build_app", lambda *given: built.append(1) or build(*given))
    for has_client in (False, True):
        with closing(WebServer(ServerOptions(port=0), get_state=lambda: None)) as server:
            server.start()
            url = server.sites[0].urls[0]
            if has_client:
                assert Remote(url, read_secret(DASHBOARD_TOKEN)).request("GET", "status") is None
        assert len(built) == has_client
        wait_until(lambda server=server: server.sites[0].socket.fileno() == -1)
