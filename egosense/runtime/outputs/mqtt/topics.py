"""The topics' names, and the Home Assistant entities that read them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

from egosense.runtime.outputs.status import ActivitySummary
from egosense.sensors.names import Sensor

SENSOR_TITLES = {"video": "Camera", "audio": "Microphone", "imu": "Motion sensor"}


@dataclass(frozen=True, slots=True)
class Topics:
    prefix: str

    @property
    def availability(self) -> str:
        return f"{self.prefix}/availability"

    @property
    def event(self) -> str:
        return f"{self.prefix}/event"

    @property
    def state(self) -> str:
        return f"{self.prefix}/state"

    def activity(self, name: str) -> str:
        # Escaped, so that a name is one level and never a wildcard.
        return f"{self.prefix}/activity/{quote(name, safe='')}"

    def sensor(self, sensor: Sensor) -> str:
        return f"{self.prefix}/sensor/{sensor}/state"

    def switch(self, sensor: Sensor) -> str:
        return f"{self.prefix}/sensor/{sensor}/set"

    def entity(self, component: str, key: str) -> str:
        return f"homeassistant/{component}/{_plain(self.prefix)}/{key}/config"

    @property
    def per_activity(self) -> tuple[str, ...]:
        """Filters for the retained topics that come and go with activities and options."""
        return f"{self.prefix}/activity/+", self.entity("+", "+")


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
        entities["binary_sensor", _plain(activity.id)] = {
            "name": activity.name,
            "state_topic": topics.activity(activity.name),
        }
    node = _plain(topics.prefix)
    shared = {
        "availability_topic": topics.availability,
        "device": {"identifiers": [node], "name": topics.prefix, "model": "egosense"},
    }
    return {
        topics.entity(component, key): json.dumps(entity | shared | {"unique_id": f"{node}_{key}"})
        for (component, key), entity in entities.items()
    }


def _plain(text: str) -> str:
    """In the letters that Home Assistant allows in an id, and distinct for distinct texts."""
    return re.sub(r"[^A-Za-z0-9-]", lambda match: f"_{ord(match[0]):x}_", text)
