import json
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from egosense.errors import InputError
from egosense.service.outputs.mqtt import connection
from egosense.service.outputs.mqtt.connection import Broker
from egosense.service.outputs.mqtt.publisher import MqttPublisher
from egosense.service.outputs.status import ActivitySummary, SensorStatus, Status
from tests.needs import need
from tests.service.outputs.mosquitto import Listener, Mosquitto
from tests.service.outputs.results import end, start, window
from tests.service.waiting import wait_until

STATUS = Status("run", "live", 1.0, {"video": SensorStatus(True, "live")})
WALKING = (ActivitySummary("a1", "walking", sensors=("video",)),)
ROWING = ActivitySummary("a2", "rowing", sensors=("video",))
KNOCK = ActivitySummary("a1", "knock", sensors=("audio",), track="sound", brief=True)


def entities(listener):
    """By name and component, whether each would be available in Home Assistant."""
    last = {message.topic: message.payload.decode() for message in list(listener.heard)}
    return {
        (config["name"], topic.split("/")[1]): all(
            last.get(each["topic"]) == "online" for each in config["availability"]
        )
        for topic, text in last.items()
        if topic.startswith("homeassistant/") and text and (config := json.loads(text))
    }


def show_until(publisher, status, activities, is_so):
    wait_until(lambda: publisher.show(status, activities) or is_so())


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_ANSWER_SECONDS", 60)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as started:
        yield started


def test_events_state_and_availability_are_published(broker):
    with Listener(broker) as listener:
        with closing(MqttPublisher(broker.url)) as publisher:
            publisher.write(window(2.0, "walking"))
            publisher.write(start(1.0, "walking"))
            publisher.show(STATUS, WALKING)
            listener.wait_for("egosense/activity/walking", "ON")
            with Listener(broker) as late:
                state = wait_until(lambda: late.payloads("egosense/state"))
            publisher.write(end(3.0, "walking"))
            publisher.show(STATUS, WALKING)
        listener.wait_for("egosense/availability", "offline")
    assert json.loads(state[0])["activity"] == "walking"
    assert listener.payloads("egosense/activity/walking") == ["ON", "OFF"]
    assert listener.payloads("egosense/availability") == ["online", "offline"]
    events = [json.loads(text) for text in listener.payloads("egosense/event")]
    assert [(e["schema"], e["seq"], e["type"]) for e in events] == [(1, 1, "start"), (1, 2, "end")]


def test_a_name_stays_one_level_of_a_topic_and_home_assistant_finds_it(broker):
    name = "tea/coffee + #1 {{ x }}"
    with Listener(broker) as listener, closing(MqttPublisher(f"{broker.url}/home/me")) as publisher:
        publisher.show(STATUS, (replace(WALKING[0], name=name),))
        topic = "homeassistant/binary_sensor/home_2f_me/a1/config"
        entity = json.loads(wait_until(lambda: listener.payloads(topic))[0])
        listener.wait_for(entity["state_topic"], "OFF")
    assert entity["name"] == name
    assert entity["state_topic"].count("/") == 3
    assert entity["availability"][0] == {"topic": "home/me/availability"}


def test_what_was_retained_for_an_activity_goes_with_it_even_between_runs(broker):
    with Listener(broker) as listener:
        with closing(MqttPublisher(broker.url)) as publisher:
            publisher.show(STATUS, (*WALKING, ROWING))
            publisher.show(STATUS, WALKING)
            listener.wait_for("egosense/activity/rowing", "")
        with closing(MqttPublisher(broker.url)) as publisher:
            publisher.show(STATUS, ())
            listener.wait_for("egosense/activity/walking", "")
            show_until(publisher, STATUS, (), lambda: len(entities(listener)) == 3)
    assert {component for _, component in entities(listener)} == {"sensor"}


def test_a_run_with_fewer_activities_or_sensors_deletes_no_entity(broker):
    narrowed = replace(STATUS, narrowed=True, sensors={"imu": SensorStatus(True, "live")})
    with Listener(broker) as listener:
        with closing(MqttPublisher(broker.url)) as publisher:
            publisher.show(STATUS, (*WALKING, ROWING))
        with closing(MqttPublisher(broker.url)) as publisher:
            expected = {
                ("Activity", "sensor"): True,
                ("Camera state", "sensor"): False,
                ("Motion sensor state", "sensor"): True,
                ("Task", "sensor"): True,
                ("walking", "binary_sensor"): False,
                ("rowing", "binary_sensor"): True,
            }
            rowing = (replace(ROWING, sensors=("imu",)),)
            show_until(publisher, narrowed, rowing, lambda: entities(listener) == expected)
    assert all(m.payload for m in listener.heard if m.topic.startswith("homeassistant/"))


def test_only_what_can_be_judged_is_announced_and_a_brief_sound_is_an_event(broker):
    def hearing(state):
        sensors = {"video": SensorStatus(True, "unusable"), "audio": SensorStatus(True, state)}
        return replace(STATUS, sensors=sensors)

    always = {(name, "sensor"): True for name in ("Activity", "Camera state", "Microphone state")}
    judged = ("knock", "binary_sensor"), ("knock", "event"), ("Sound", "sensor")
    with Listener(broker) as listener, closing(MqttPublisher(broker.url)) as publisher:
        for state in ("live", "unusable", "live"):
            publisher.show(hearing(state), (KNOCK, ROWING))
            expected = always | dict.fromkeys(judged, state == "live")
            wait_until(lambda expected=expected: entities(listener) == expected)
        publisher.write(start(1.0, "knock"))
        config = json.loads(listener.payloads("homeassistant/event/egosense/a1/config")[0])
        (heard,) = wait_until(lambda: listener.payloads(config["state_topic"]))
    assert json.loads(heard)["event_type"] in config["event_types"]


def test_context_is_one_message_for_each_change_and_has_no_entity_of_its_own(broker):
    places = [replace(ROWING, id=n, name=n, track="place", events=False) for n in ("gym", "car")]
    with Listener(broker) as listener, closing(MqttPublisher(broker.url)) as publisher:
        for second in range(1, 21):
            publisher.write(window(second, place="gym" if second < 10 else "car"))
            publisher.show(STATUS, places)
        listener.wait_for("egosense/track/place", '{"activity": "car"}')
    assert len(listener.payloads("egosense/track/place")) == 2
    assert len(listener.payloads("egosense/state")) == 1
    assert {name for name, _ in entities(listener)} == {"Activity", "Camera state", "Place"}
    assert not any("/activity/gym" in message.topic for message in listener.heard)


def test_the_late_will_of_an_old_connection_is_put_right(broker):
    with Listener(broker) as listener, closing(MqttPublisher(broker.url)):
        listener.client.publish("egosense/availability", "offline", retain=True)
        wait_until(lambda: listener.payloads("egosense/availability")[-2:] == ["offline", "online"])


def test_commands_are_obeyed_but_retained_ones_are_not(broker):
    switched = []
    with Listener(broker) as listener, closing(MqttPublisher(broker.url)) as publisher:
        listener.client.publish("egosense/sensor/audio/set", "ON", retain=True)
        listener.wait_for("egosense/sensor/audio/set", "ON")
        publisher.obey(lambda *command: switched.append(command))
        wait_until(lambda: listener.client.publish("egosense/sensor/video/set", "off") and switched)
    assert set(switched) == {("video", False)}


def test_a_broker_that_comes_late_gets_the_state_and_a_bounded_backlog(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "HELD_EVENTS", 3)
    broker = Mosquitto(tmp_path)
    with closing(MqttPublisher(broker.url)) as publisher:
        for number in range(50):
            publisher.write(start(number, "walking", id=str(number)))
        publisher.show(STATUS, WALKING)
        with broker, Listener(broker) as listener:
            listener.wait_for("egosense/activity/walking", "ON")
    assert len(listener.payloads("egosense/event")) <= 3


def test_tls_and_passwords_are_checked(tmp_path):
    need(shutil.which("openssl") and shutil.which("mosquitto_passwd"), "no openssl or mosquitto")
    key, certificate, passwords = (tmp_path / name for name in ("key", "certificate", "passwords"))
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "me", "p@ss/#"], check=True)
    settings = f"password_file {passwords}\ncertfile {certificate}\nkeyfile {key}"
    with Mosquitto(tmp_path, settings) as broker:
        right = f"mqtts://me:p%40ss%2F%23@127.0.0.1:{broker.port}"
        MqttPublisher(right, ca_file=certificate).close()
        with pytest.raises(InputError, match=r"not trusted.*--mqtt-ca"):
            MqttPublisher(right)
        with pytest.raises(InputError, match="user and password") as refusal:
            MqttPublisher(f"mqtts://me:guess@127.0.0.1:{broker.port}", ca_file=certificate)
    assert "guess" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    ["http://me:secret@hub", "mqtt://me:secret@hub:x", "mqtt://me:secret#1@hub", "mqtt://hub/+"],
)
def test_a_bad_url_is_refused_without_showing_the_password(url):
    with pytest.raises(InputError, match="--mqtt") as refusal:
        Broker.parse(url)
    assert "secret" not in str(refusal.value)
