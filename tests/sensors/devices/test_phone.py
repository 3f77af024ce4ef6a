import json
import logging
import re
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest

from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.live import LiveFeed
from egosense.sensors.devices.phone import server as server_module
from egosense.sensors.devices.phone.batches import PhoneSession, parse_batch
from egosense.sensors.devices.phone.server import MAX_BODY_BYTES, PushServer
from tests.sensors.motion import nodding
from tests.sensors.waiting import collect, wait_until

TIMES, ACCEL, GYRO = nodding()
ANDROID = {"totalacceleration": ACCEL, "accelerometer": ACCEL * 0.3, "gyroscope": GYRO}
IPHONE = {"accelerometer": ACCEL * -0.1, "gravity": ACCEL * -0.9, "gyroscope": GYRO}
IPHONE_AGENT = {"User-Agent": "SensorLogger/1 CFNetwork/1490 Darwin/23.2.0"}


def body(second, sensors=ANDROID, *, phone="a"):
    """That second of the motion, as Sensor Logger pushes it."""
    payload = [
        {
            "name": name,
            "time": 1_700_000_000 * 10**9 + row * 20_000_000,
            "values": dict(zip("zyx", values[row][::-1], strict=True)),
        }
        for row in range(50 * second, 50 * second + 50)
        for name, values in sensors.items()
    ]
    payload.append({"name": "location", "time": 1, "values": {"latitude": 1.0, "x": "far"}})
    return json.dumps(
        {"messageId": second, "sessionId": "s", "deviceId": phone, "payload": payload}
    )


def played(arrivals, sensors=ANDROID, *, negate=False):
    session, chunks = PhoneSession("s"), []
    for second, arrival in arrivals:
        chunks += session.release(arrival)
        session.add(parse_batch(body(second, sensors).encode(), arrival=arrival, negate=negate))
        chunks += session.release(arrival)
    fields = ("times", "accel", "gyro")
    return session, *(np.concatenate([getattr(c, name) for c in chunks]) for name in fields)


def post(port, path, text, headers=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", path, text, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


@pytest.fixture
def server():
    with PushServer(("127.0.0.1", 0), token="secret", sign="auto") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.port = server.server_address[1]
        yield server
        server.shutdown()


@pytest.mark.parametrize(("sensors", "negate"), [(ANDROID, False), (IPHONE, True)])
def test_late_reordered_and_repeated_batches_give_the_motion_with_gravity(sensors, negate):
    arrivals = [(0, 0.98), (2, 2.98), (1, 3.2), (2, 3.3), (3, 4.6), (4, 4.98), (5, 5.98)]
    session, times, accel, gyro = played(arrivals, sensors, negate=negate)

    assert times == pytest.approx(TIMES, abs=0.001)
    assert accel == pytest.approx(ACCEL, abs=1e-3) and gyro == pytest.approx(GYRO, abs=1e-3)
    assert session.lost_batches == 0


def test_a_batch_that_comes_too_late_is_a_counted_gap():
    session, times, _, _ = played([(0, 0.98), (2, 2.98), (3, 4.0), (1, 4.5), (4, 4.98)])

    assert times == pytest.approx(TIMES[(TIMES < 1) | ((TIMES >= 2) & (TIMES < 5))], abs=0.001)
    assert session.lost_batches == 1


def test_an_iphone_is_known_by_its_user_agent(server):
    assert post(server.port, "/secret", body(0, IPHONE), IPHONE_AGENT)[0] == 200
    batch, _ = server.batches.get()
    assert batch.samples["gravity"][0, 1:] == pytest.approx(ACCEL[0] * 0.9)


@pytest.mark.parametrize(
    ("path", "text", "status", "message"),
    [
        ("/", body(0), 403, "Wrong address"),
        ("/secreT", body(0), 403, "Wrong address"),
        ("/secret", "{", 400, "not a Sensor Logger batch"),
        ("/secret", " " * (MAX_BODY_BYTES + 1), 413, "4 MiB"),
    ],
    ids=["no token", "wrong token", "not JSON", "too large"],
)
def test_a_bad_request_is_told_why_and_changes_nothing(server, path, text, status, message):
    reply = post(server.port, path, text)
    assert reply[0] == status and message in reply[1]
    assert server.batches.empty()


def test_the_phone_is_shown_what_to_change(server):
    status, text = post(server.port, "/secret", body(0, {"accelerometer": ACCEL}))
    assert status == 499 and "Gravity" in text
    status, text = post(server.port, "/secret", body(1, phone="b"))
    assert status == 499 and "Another phone" in text


def test_requests_past_the_rate_limit_are_refused(server, monkeypatch):
    monkeypatch.setattr(server_module, "monotonic", lambda: 0.0)
    statuses = [
        post(server.port, "/secret", '{"messageId": 0, "payload": []}')[0] for _ in range(51)
    ]
    assert statuses == [200] * 50 + [429]


def test_a_push_to_the_printed_address_reaches_the_feed(caplog):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with caplog.at_level(logging.INFO, "egosense"):
        feed = LiveFeed(DeviceChoices("none", "none", f"phone:127.0.0.1:{port}"))
    with closing(feed):
        feed.require_devices(timeout_seconds=30)
        path = re.search(rf"http://127.0.0.1:{port}(/\w+)", caplog.text)[1]
        assert "█" in caplog.text and "Waiting" in feed.statuses()["imu"].reason
        # Samples from before the feed began are dropped, so the batch must fit after that.
        wait_until(lambda: feed.now() > 1)
        assert post(port, path, body(0))[0] == 200
        chunks = collect(feed, lambda chunks: sum(len(c.times) for c in chunks) == 50)
    assert np.concatenate([c.accel for c in chunks]) == pytest.approx(ACCEL[:50], abs=1e-3)
