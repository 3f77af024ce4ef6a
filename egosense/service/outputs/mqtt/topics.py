"""The topics' names, and the entities that Home Assistant discovers on them."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from egosense.sensors.names import Sensor
from egosense.service.outputs.status import ActivitySummary
from egosense.wording import NOTHING_KNOWN

SENSOR_TITLES = {"video": "Camera", "audio": "Microphone", "imu": "Motion sensor"}


class Entity(NamedTuple):
    component: str
    key: str
    settings: dict[str, Any]


class Topics:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.availability = f"{prefix}/availability"
        self.event = f"{prefix}/event"
        self.state = f"{prefix}/state"
        # Filters for the retained states, which are untrue once their run has ended.
        self.passing = f"{prefix}/activity/+", f"{prefix}/track/+"

    def activity(self, name: str) -> str:
        # Escaped, so that a name is one level and never a wildcard.
        return f"{self.prefix}/activity/{quote(name, safe='')}"

    def happening(self, name: str) -> str:
        return f"{self.activity(name)}/event"

    def track(self, name: str) -> str:
        return f"{self.prefix}/track/{quote(name, safe='')}"

    def sensor(self, sensor: Sensor) -> str:
        return f"{self.prefix}/sensor/{sensor}/state"

    def switch(self, sensor: Sensor) -> str:
        return f"{self.prefix}/sensor/{sensor}/set"

    def available(self, component: str, key: str) -> str:
        return f"{self.availability}/{component}/{key}"

    def config(self, component: str, key: str) -> str:
        return f"homeassistant/{component}/{entity_id(self.prefix)}/{key}/config"

    def discovery(self, entity: Entity) -> str:
        """What is retained on its `config` topic. It is available if both it and the run are."""
        component, key, settings = entity
        node = entity_id(self.prefix)
        shared = {
            "unique_id": f"{node}_{key}",
            "availability": [
                {"topic": self.availability},
                {"topic": self.available(component, key)},
            ],
            "availability_mode": "all",
            "device": {"identifiers": [node], "name": self.prefix, "model": "egosense"},
        }
        return json.dumps(settings | shared)


def current_activity(topics: Topics) -> Entity:
    settings = {
        "name": "Activity",
        "state_topic": topics.state,
        "value_template": "{{ value_json.text }}",
        "json_attributes_topic": topics.state,
    }
    return Entity("sensor", "activity", settings)


def sensor_entities(topics: Topics, sensor: Sensor, *, commands: bool) -> Iterator[Entity]:
    state = {
        "name": f"{SENSOR_TITLES[sensor]} state",
        "state_topic": topics.sensor(sensor),
        "value_template": "{{ value_json.state }}",
        "entity_category": "diagnostic",
    }
    yield Entity("sensor", f"{sensor}_state", state)
    if commands:
        switch = {
            "name": SENSOR_TITLES[sensor],
            "state_topic": topics.sensor(sensor),
            "value_template": "{{ 'ON' if value_json.on else 'OFF' }}",
            "command_topic": topics.switch(sensor),
        }
        yield Entity("switch", sensor, switch)


def track_entity(topics: Topics, track: str) -> Entity:
    settings = {
        "name": track.capitalize(),
        "state_topic": topics.track(track),
        # A later run may empty the topic.
        "value_template": f"{{{{ value_json.activity or '{NOTHING_KNOWN}' if value else None }}}}",
    }
    return Entity("sensor", f"track_{entity_id(track)}", settings)


def activity_entities(topics: Topics, activity: ActivitySummary) -> Iterator[Entity]:
    key, name = entity_id(activity.id), activity.name
    yield Entity("binary_sensor", key, {"name": name, "state_topic": topics.activity(name)})
    if activity.brief:
        settings = {"name": name, "state_topic": topics.happening(name), "event_types": ["start"]}
        yield Entity("event", key, settings)


def entity_id(text: str) -> str:
    """In the letters that Home Assistant allows in an id, and distinct for distinct texts."""
    return re.sub(r"[^A-Za-z0-9-]", lambda match: f"_{ord(match[0]):x}_", text)
