import random

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.sensors.bus import wire
from egosense.sensors.chunks import VideoFrame
from egosense.sensors.feed import Notice
from egosense.sensors.names import SENSORS
from egosense.sensors.phone.admission import Refusal
from egosense.sensors.phone.page import PageDriver

IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15"


def motion(time, seq=0, z=9.8):
    return wire.Imu([time], [(0, 0, z)], [(0, 0, 1)], stream=0, seq=seq)


def picture(time, seq=0):
    frame = VideoFrame(time, np.zeros((8, 8, 3), np.uint8))
    return wire.to_message(frame, stream=0, seq=seq, compress=True)


def send(driver, *messages, sent, now, page="a", agent="", **fields):
    body = msgspec.msgpack.encode({"sent": sent, "messages": messages, "problems": {}} | fields)
    return driver.receive(body, page=page, user_agent=agent, now=now)


def chunks(driver, now):
    return [item for _, item in driver.poll(now) if not isinstance(item, Notice)]


@pytest.fixture
def driver():
    return PageDriver(SENSORS)


@pytest.mark.parametrize("jump", [0, -2, 2])
def test_a_clock_that_is_minutes_off_drifts_and_jumps_is_followed_through_jitter(driver, jump):
    chance, echo, errors = random.Random(0), None, []

    def phone_time(now):
        return now * 1.0002 - 400 + jump * (now > 1100)

    now = 1000.0
    for seq in range(1000):
        taken, now = now, now + chance.uniform(0, 0.2)
        send(driver, motion(phone_time(taken), seq), sent=phone_time(taken), now=now, echo=echo)
        errors += [c.end - taken for c in chunks(driver, now) if 5 < taken % 100 < 99]
        replied, now = now, now + chance.uniform(0, 0.2)
        echo = replied, phone_time(now)
    assert len(errors) > 900 and max(map(abs, errors)) < 0.06


def test_a_backlog_keeps_its_times_and_its_old_pictures_are_dropped(driver):
    send(driver, sent=0, now=100)
    for second in range(1, 10):
        send(driver, motion(second, second), picture(second, second), sent=second, now=102 + second)
    assert [(c.sensor, c.end) for c in chunks(driver, 111)] == [("imu", t) for t in range(101, 110)]


def test_what_is_sent_again_is_heard_once_and_a_gap_is_counted(driver):
    send(driver, motion(1, 0), sent=1, now=1)
    send(driver, motion(1, 0), motion(2, 4), sent=2, now=2)
    items = [item for _, item in driver.poll(2)]
    assert [item.end for item in items if not isinstance(item, Notice)] == [1, 2]
    assert sum(item.lost_chunks for item in items if isinstance(item, Notice)) == 3


@pytest.mark.parametrize(
    ("sign", "agent", "z"), [("auto", IPHONE, -9.8), ("auto", "Android", 9.8), ("ios", "", -9.8)]
)
def test_face_up_is_positive_on_every_phone(sign, agent, z):
    driver = PageDriver(["imu"], sign=sign)
    send(driver, motion(1, z=z), picture(1), sent=1, now=1, agent=agent)
    (chunk,) = chunks(driver, 1)
    assert (chunk.accel[0, 2], chunk.gyro[0, 2]) == pytest.approx((9.8, 1))


def test_silence_is_a_lost_phone_unless_it_said_that_it_was_locked(driver):
    assert "Scan" in driver.notice("imu", 0).reason
    send(driver, sent=1, now=1)
    assert driver.notice("imu", 2).state == "streaming"
    assert "cannot be reached" in driver.notice("imu", 2.6).reason
    send(driver, sent=3, now=3, problems={"imu": "hidden"})
    overtaken = send(driver, sent=2.9, now=3.1, switches={"imu": (True, 0)})
    assert "locked" in driver.notice("imu", 60).reason and not overtaken.switches


def test_a_second_phone_waits_its_turn_and_uses_up_none_of_the_firsts_requests(driver):
    send(driver, sent=1, now=1)
    for _ in range(100):
        with pytest.raises(Refusal, match="Another phone"):
            send(driver, sent=7, now=1.5, page="b")
    for _ in range(49):
        send(driver, sent=1.6, now=1.6)
    with pytest.raises(Refusal, match="50 requests"):
        send(driver, sent=1.6, now=1.6)
    send(driver, motion(70), sent=70, now=5, page="b")
    assert chunks(driver, 5)[0].end == 5


@pytest.mark.parametrize(
    "messages",
    [
        [motion(1), motion(9, 1)],
        [motion(1), motion(1, 1, z=float("nan"))],
        [motion(1), wire.Video(1, b"not a picture", stream=0, seq=0)],
        [picture(1), picture(1, 1)],
        [motion(1)] * 201,
    ],
)
def test_a_malformed_upload_changes_nothing(driver, messages):
    with pytest.raises(Refusal, match="malformed"):
        send(driver, *messages, sent=1, now=1)
    assert not chunks(driver, 1) and "Scan" in driver.notice("imu", 1).reason


@given(st.integers(0, 150), st.binary(min_size=1, max_size=4))
def test_damaged_bytes_are_read_or_refused(at, damage):
    body = msgspec.msgpack.encode({"sent": 1.0, "messages": [motion(1.0), picture(1.0)]})
    driver = PageDriver(SENSORS)
    try:
        driver.receive(body[:at] + damage + body[at + 1 :], page="a", user_agent="", now=1)
    except Refusal as refusal:
        assert refusal.status == 400
    assert all(chunk.end <= 1.25 for chunk in chunks(driver, 1))


@pytest.mark.parametrize("problem", ["stopped", "hidden"])
def test_a_page_that_sends_nothing_keeps_no_place(driver, problem):
    send(driver, sent=1, now=1, problems=dict.fromkeys(SENSORS, problem))
    send(driver, motion(5), sent=5, now=1.1, page="b")
    assert driver.notice("imu", 1.1).state == "streaming"


def test_a_switch_is_never_dated_later_than_it_was_by_a_slow_upload(driver, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 0.0)
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    # The phone's clock is 100 s behind, each upload takes 2 s, and the reply 0.1 s.
    send(driver, sent=10, now=112)
    send(driver, sent=13, now=115, echo=(112, 12.1))
    assert driver.earliest(5) == pytest.approx(104.9)
