"""HTTP and WebSocket, against one running service."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from tests.service.running import Running
from tests.service.waiting import wait_until

FRIEND = "http://localhost:5173"


@pytest.fixture(scope="module")
def service(default_bundle, tmp_path_factory):
    board = pytest.importorskip("tests.virtual_devices.serial_imu", reason="Windows has no pty")
    with closing(board.VirtualImu()) as imu:
        options = "--sensors", "imu", "--imu", imu.port, "--allow-origin", FRIEND
        options += "--window", 2, "--hop", 0.25
        with Running("run", "--port", 0, *options, home=tmp_path_factory.mktemp("home")) as running:
            running.wait_for(lambda: running.windows and running.windows[-1]["end"] >= 2)
            yield running
    assert "Traceback" not in running.log


@pytest.fixture
def stranger(service):
    with httpx.Client(base_url=service.remote.url, trust_env=False, timeout=90) as client:
        yield client


@pytest.fixture
def api(service, stranger):
    stranger.headers["Authorization"] = f"Bearer {service.remote.token}"
    return stranger


def open_stream(service, query="", *, path="stream", token=None, **options):
    url = service.remote.url.replace("http", "ws")
    token = service.remote.token if token is None else token
    return connect(f"{url}/api/{path}?token={token}{query}", proxy=None, **options)


def receive(socket, kind=None):
    while kind not in (None, (message := json.loads(socket.recv(90)))["type"]):
        pass
    return message


@pytest.mark.parametrize("path", ["/", "/api/page-events", "/api/snapshot", "/openapi.json"])
@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=é"])
def test_nothing_is_served_without_the_token(stranger, path, query):
    assert stranger.get(path + query).status_code == 401


def test_the_printed_address_gives_the_page_and_no_cookie_for_other_ports_to_get(service, stranger):
    page = stranger.get(service.address)
    assert (page.status_code, page.headers.get("set-cookie")) == (200, None)
    assert "<title>egosense" in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_page_cannot_switch_a_sensor_even_with_the_token(api, headers):
    assert api.put("/api/sensors/imu", json={"on": False}, headers=headers).status_code == 403
    assert api.get("/api/sensors").json()["imu"]["on"]


@pytest.mark.parametrize("path", ["stream", "preview"])
@pytest.mark.parametrize("wrong", [{"token": "wrong"}, {"origin": "http://other.example"}])
def test_another_page_cannot_watch(service, path, wrong):
    with pytest.raises(InvalidStatus), open_stream(service, path=path, **wrong):
        pass


def test_an_allowed_page_may_use_the_api_but_needs_the_token(service, api):
    response = api.get("/api/sensors", headers={"Origin": FRIEND})
    assert response.headers["access-control-allow-origin"] == FRIEND
    assert api.get("/api/sensors", headers={"Origin": FRIEND, "Authorization": ""}).is_client_error
    with open_stream(service, origin=FRIEND) as socket:
        assert receive(socket)["type"] == "snapshot"


def test_a_subscriber_resumes_without_a_gap_or_else_gets_a_snapshot(service):
    with open_stream(service) as socket:
        first, *later = (receive(socket) for _ in range(4))
    assert (first["schema"], first["type"]) == (1, "snapshot")
    assert first["window"]["sensors"] == ["imu"]
    later = [message for message in later if message["type"] != "heartbeat"]
    assert [message["seq"] - first["seq"] for message in later] == [1, 2, 3][: len(later)]
    with open_stream(service, f"&run={first['run']}&since={first['seq']}") as socket:
        assert [receive(socket) for _ in later] == later
    with open_stream(service, f"&run=earlier&since={first['seq']}") as socket:
        assert receive(socket)["type"] == "snapshot"


def test_an_activity_s_whole_life(service, api):
    taught = api.post("/api/teach", json={"activity": "<marching>", "last": 2, "words": False})
    example_id = taught.json()["example_id"]
    event = service.wait_for(lambda: service.of_type("start"))[-1]
    path = f"/api/activities/{event['activity_id']}"
    changed = api.patch(path, json={"name": "pacing", "threshold": 0.25}).json()
    assert (changed["name"], changed["threshold"], changed["sensors"]) == ("pacing", 0.25, ["imu"])
    assert api.patch(path, json={"name": "other", "threshold": 2}).status_code == 400
    assert api.post("/api/activities", json={"name": "PACING"}).status_code == 400
    assert "not 'pacing'" in api.post(f"/api/events/{event['id']}/wrong").json()["message"]
    assert "already" in api.post(f"/api/events/{event['id']}/wrong").json()["detail"]
    assert api.delete(f"/api/examples/{example_id}").status_code == 204
    (pacing,) = [each for each in api.get("/api/activities").json() if not each["built_in"]]
    assert [example["is_counter"] for example in pacing["examples"]] == [True]
    assert api.delete(path).status_code == 204
    assert api.delete(path).status_code == 404
    service.wait_for(lambda: service.of_type("end"))


def test_undo_takes_back_the_activity_that_a_take_made(api):
    before = api.get("/api/activities").json()
    taught = api.post("/api/teach", json={"activity": "typo", "last": 2, "words": False}).json()
    api.post(f"/api/examples/{taught['example_id']}/undo")
    assert api.get("/api/activities").json() == before


def test_a_live_span_taught_twice_counts_once_and_either_change_is_undone(service, api):
    end = service.next_window(using=["imu"])["end"]
    lesson = {"activity": "twice", "start": end - 2, "end": end, "words": False}
    first, again = (api.post("/api/teach", json=lesson).json() for _ in range(2))
    assert "still has 1 example" in again["message"]
    assert api.post(f"/api/changes/{again['change']}/undo").status_code == 204
    assert api.get("/api/changes").json()[-1]["example_ids"] == [first["example_id"]]
    api.post(f"/api/changes/{first['change']}/undo")
    assert "twice" not in [each["name"] for each in api.get("/api/activities").json()]


def test_an_activity_that_is_renamed_during_a_take_gets_the_example(api):
    path = "/api/activities/" + api.post("/api/activities", json={"name": "before"}).json()["id"]
    lesson = {"activity": "before", "countdown": 3, "seconds": 1, "words": False}
    with ThreadPoolExecutor() as pool:
        take = pool.submit(api.post, "/api/teach", json=lesson)
        wait_until(lambda: api.get("/api/status").json()["take"])
        api.patch(path, json={"name": "after"})
    assert "Taught 'after'" in take.result().json()["message"]
    assert "before" not in [each["name"] for each in api.get("/api/activities").json()]
    api.delete(path)


def test_an_event_whose_sensor_was_switched_off_since_cannot_be_marked_wrong(service, api):
    service.next_window(using=["imu"])
    taught = api.post("/api/teach", json={"activity": "purged", "last": 2, "words": False}).json()
    (event, *_) = service.wait_for(
        lambda: [each for each in service.of_type("start") if each["activity"] == "purged"]
    )
    api.put("/api/sensors/imu", json={"on": False})
    denial = {"activity": "purged", "kind": "counter", "last": 60}
    assert "IMU named it" in api.post("/api/teach", json=denial).json()["detail"]
    api.put("/api/sensors/imu", json={"on": True})
    span = {"start": event["decided"] - 1.5, "end": event["decided"]}
    assert (
        "IMU named it" in api.post(f"/api/events/{event['id']}/wrong", json=span).json()["detail"]
    )
    api.post(f"/api/examples/{taught['example_id']}/undo")
    since = service.next_window(using=["imu"])["end"]
    service.wait_for(lambda: service.windows[-1]["end"] > since + 2)


def test_a_span_of_an_earlier_recording_teaches_nothing(api):
    lesson = {"activity": "stale", "start": 0, "end": 2, "recording": "earlier"}
    assert "earlier recording" in api.post("/api/teach", json=lesson).json()["detail"]


def test_the_journal_of_a_run_can_be_searched_at_once_and_forgotten(service, api):
    assert api.put("/api/journal", json={"on": True}).json()["on"]
    since = service.next_window()["end"]
    service.wait_for(lambda: service.windows[-1]["end"] > since + 3)
    (moment,) = api.get("/api/review", params={"activity": "walking", "top": 1}).json()
    assert moment["source"] == "live"
    assert abs(datetime.fromisoformat(moment["utc"]).timestamp() - time.time()) < 120
    assert len(api.get(f"/api/moments/{moment['id']}").json()["motion"]) == 3
    assert api.get(f"/api/moments/{moment['id']}/pictures").status_code == 404
    api.put("/api/journal", json={"on": False})
    assert api.delete("/api/journal", params={"form": "today"}).status_code == 400
    assert api.delete("/api/journal", params={"from": "yesterday"}).is_success
    assert api.get(f"/api/moments/{moment['id']}").status_code == 404


def test_a_run_drops_what_another_command_forgets(service, api):
    api.put("/api/journal", json={"on": True})
    since = service.next_window(using=["imu"])["end"]
    service.wait_for(lambda: service.windows[-1]["end"] > since + 4)
    lesson = {"activity": "secret", "start": since + 1, "end": since + 3, "words": False}
    api.post("/api/teach", json=lesson).raise_for_status()
    dates = {"from": "yesterday", "to": "tomorrow"}
    (taught, *_) = api.post("/api/journal/teach", params=dates, json={"kind": "background"}).json()
    api.post(f"/api/changes/{taught['change']}/undo").raise_for_status()
    service.wait_for(lambda: [e for e in service.of_type("start") if e["activity"] == "secret"])
    api.put("/api/journal", json={"on": False})
    before = api.get("/api/status").json()["now"]
    service.command("journal", "forget", "--yes")
    snapshot = api.get("/api/snapshot").json()
    assert all(event["start"] >= before for event in snapshot["events"])
    assert "forgotten" in api.post("/api/teach", json=lesson).json()["detail"]
    service.command("teach", "--undo")
    service.wait_for(lambda: service.windows[-1]["start"] > snapshot["status"]["now"] + 3)


def test_a_cancelled_take_teaches_nothing_and_there_is_one_at_a_time(api):
    lesson = {"activity": "rowing", "countdown": 60}
    with ThreadPoolExecutor() as pool:
        take = pool.submit(api.post, "/api/teach", json=lesson)
        wait_until(lambda: api.get("/api/status").json()["take"])
        assert "Another take" in api.post("/api/teach", json=lesson).json()["detail"]
        api.delete("/api/teach")
    assert "nothing was taught" in take.result().json()["detail"]
    assert "rowing" not in [each["name"] for each in api.get("/api/activities").json()]


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("PUT /api/sensors/lidar", '{"on": true}', 422, "'video', 'audio' or 'imu'"),
        ("PUT /api/sensors/video", '{"on": true}', 400, "no video sensor"),
        ("PUT /api/sensors/imu", "{", 422, "JSON"),
        ("POST /api/activities", '{"name": " "}', 400, "empty"),
        ("POST /api/activities", '{"name": "%s"}' % ("x" * 70_000), 413, "at most"),
        ("POST /api/teach", '{"activity": "a", "last": NaN}', 400, "A take lasts"),
        ("POST /api/teach", '{"activity": "a", "lats": 5}', 422, "lats"),
        ("POST /api/teach", '{"activity": "a", "start": 9000, "end": 9010}', 400, "Choose"),
        ("POST /api/teach", '{"activity": "a", "start": 1}', 400, "both"),
        ("POST /api/teach", '{"activity": "a", "sensors": ["video"]}', 400, "No sensor"),
        ("POST /api/teach", '{"activity": "a", "kind": "counter"}', 400, "no activity"),
        ("POST /api/events/none/wrong", "", 404, "No recent event"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(api, request_line, body, status, cause):
    headers = {"Content-Type": "application/json"}
    response = api.request(*request_line.split(), content=body, headers=headers)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_openapi_describes_the_routes_and_the_messages(api):
    description = api.get("/openapi.json").json()
    assert {"/api/teach", "/api/sensors/{sensor}"} <= description["paths"].keys()
    assert "utc" in description["components"]["schemas"]["EventStart"]["properties"]


def test_revoking_the_token_shuts_out_those_who_are_connected(service, api):
    token_file = service.home / "token"
    assert token_file.stat().st_mode & 0o077 == 0
    try:
        with open_stream(service, path="preview") as socket:
            assert json.loads(socket.recv(90))["sensor"] == "imu"
            address = service.command("dashboard", "--revoke").stdout.strip()
            with pytest.raises(ConnectionClosedError, match="1008"):
                list(socket)
        assert api.get("/api/status").status_code == 401
        assert httpx.get(address, trust_env=False).status_code == 200
    finally:
        token_file.write_text(service.remote.token)
