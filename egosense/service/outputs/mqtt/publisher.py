"""Results and status as MQTT messages that Home Assistant discovers, and switch commands back."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote

import msgspec
from paho.mqtt.client import MQTTMessage

from egosense.api.registry import SCHEMA_VERSION
from egosense.runtime.results import EventStart, Result, WindowResult
from egosense.sensors.names import SENSORS, Sensor
from egosense.service.outputs.mqtt.connection import Broker, Connection
from egosense.service.outputs.status import ActivitySummary, Status
from egosense.wording import NO_SENSORS, NOTHING_KNOWN

SENSOR_TITLES = {"video": "Camera", "audio": "Microphone", "imu": "Motion sensor"}

logger = logging.getLogger(__name__)

SwitchSensor = Callable[[Sensor, bool], object]


class Topics:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.availability = f"{prefix}/availability"
        self.event = f"{prefix}/event"
        self.state = f"{prefix}/state"
        # Filters for the retained topics that come and go with activities and options.
        self.per_activity = f"{prefix}/activity/+", self.entity("+", "+")

    def activity(self, name: str) -> str:
        # Escaped, so that a name is one level and never a wildcard.
        return f"{self.prefix}/activity/{quote(name, safe='')}"

    def sensor(self, sensor: Sensor) -> str:
        return f"{self.prefix}/sensor/{sensor}/state"

    def switch(self, sensor: Sensor) -> str:
        return f"{self.prefix}/sensor/{sensor}/set"

    def entity(self, component: str, key: str) -> str:
        return f"homeassistant/{component}/{_entity_id(self.prefix)}/{key}/config"


def discovery(
    topics: Topics,
    sensors: Iterable[Sensor],
    activities: Iterable[ActivitySummary],
    *,
    commands: bool,
) -> dict[str, str]:
    """Each entity's retained configuration, by topic."""
    entities: dict[tuple[str, str], dict[str, str]] = {
        ("sensor", "activity"): {
            "name": "Activity",
            "state_topic": topics.state,
            "value_template": "{{ value_json.text }}",
            "json_attributes_topic": topics.state,
        }
    }
    for sensor in sensors:
        entities["sensor", f"{sensor}_state"] = {
            "name": f"{SENSOR_TITLES[sensor]} state",
            "state_topic": topics.sensor(sensor),
            "value_template": "{{ value_json.state }}",
            "entity_category": "diagnostic",
        }
        if commands:
            entities["switch", sensor] = {
                "name": SENSOR_TITLES[sensor],
                "state_topic": topics.sensor(sensor),
                "value_template": "{{ 'ON' if value_json.on else 'OFF' }}",
                "command_topic": topics.switch(sensor),
            }
    for activity in activities:
        entities["binary_sensor", _entity_id(activity.id)] = {
            "name": activity.name,
            "state_topic": topics.activity(activity.name),
        }
    node = _entity_id(topics.prefix)
    shared = {
        "availability_topic": topics.availability,
        "device": {"identifiers": [node], "name": topics.prefix, "model": "egosense"},
    }
    return {
        topics.entity(component, key): json.dumps(entity | shared | {"unique_id": f"{node}_{key}"})
        for (component, key), entity in entities.items()
    }


def _entity_id(text: str) -> str:
    """In the letters that Home Assistant allows in an id, and distinct for distinct texts."""
    return re.sub(r"[^A-Za-z0-9-]", lambda match: f"_{ord(match[0]):x}_", text)


class MqttPublisher:
    def __init__(self, url: str, *, ca_file: Path | None = None) -> None:
        broker = Broker.parse(url)
        self._topics = Topics(broker.prefix)
        self._connection = Connection(
            broker, ca_file=ca_file, availability=self._topics.availability
        )
        self._commands = False
        self._sequence = 0
        self._open: dict[str, EventStart] = {}
        self._used: tuple[Sensor, ...] = ()
        self._activities: Sequence[ActivitySummary] | None = None
        self._entities: dict[str, str] = {}
        self._connection.open()

    def obey(self, switch: SwitchSensor) -> None:
        """Let the broker's clients switch sensors. `switch` must not block."""
        self._commands = True
        for sensor in SENSORS:
            self._connection.listen(self._topics.switch(sensor), partial(_obey, switch, sensor))

    def write(self, result: Result) -> None:
        if isinstance(result, WindowResult):
            self._used = result.sensors
            return
        if isinstance(result, EventStart):
            self._open[result.activity_id] = result
        else:
            self._open.pop(result.activity_id, None)
        self._sequence += 1
        envelope = {"schema": SCHEMA_VERSION, "seq": self._sequence}
        self._connection.send(
            self._topics.event, json.dumps(envelope | msgspec.to_builtins(result))
        )

    def show(self, status: Status, activities: Sequence[ActivitySummary]) -> None:
        enabled = [activity for activity in activities if activity.enabled]
        is_first = self._activities is None
        if activities is not self._activities:
            self._activities = activities
            self._entities = discovery(
                self._topics, status.sensors, enabled, commands=self._commands
            )
        retained = self._entities | {self._topics.state: self._state()}
        for name, sensor in status.sensors.items():
            retained[self._topics.sensor(name)] = json.dumps(
                {"on": sensor.on, "state": sensor.state, "reason": sensor.reason}
            )
        for activity in enabled:
            is_on = activity.id in self._open
            retained[self._topics.activity(activity.name)] = "ON" if is_on else "OFF"
        self._connection.retain(retained)
        if is_first:
            self._connection.clear_leftovers(self._topics.per_activity)

    def close(self) -> None:
        self._connection.close()

    def _state(self) -> str:
        """It follows events rather than windows, so that automations do not flicker."""
        names = [event.activity for event in self._open.values()]
        activity = names[-1] if names else None
        return json.dumps(
            {
                "schema": SCHEMA_VERSION,
                "activity": activity,
                "text": activity or (NOTHING_KNOWN if self._used else NO_SENSORS),
                "activities": names,
                "sensors": self._used,
            }
        )


def _obey(switch: SwitchSensor, sensor: Sensor, message: MQTTMessage) -> None:
    # A retained command would undo the user's own switch at every reconnection.
    if message.retain:
        return
    word = message.payload.strip().upper()
    if word in (b"ON", b"OFF"):
        switch(sensor, word == b"ON")
    elif word:
        logger.warning("Ignored a command on %s: send ON or OFF.", message.topic)
