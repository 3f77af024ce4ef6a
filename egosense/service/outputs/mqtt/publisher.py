"""Results and status as MQTT messages that Home Assistant discovers, and switch commands back."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import msgspec
from paho.mqtt.client import MQTTMessage

from egosense.api.registry import SCHEMA_VERSION
from egosense.runtime.results import EventStart, Result, WindowResult
from egosense.sensors.names import SENSORS, Sensor
from egosense.service.outputs.mqtt.connection import Broker, Connection
from egosense.service.outputs.mqtt.topics import (
    Entity,
    Topics,
    activity_entities,
    current_activity,
    entity_id,
    sensor_entities,
    track_entity,
)
from egosense.service.outputs.status import ActivitySummary, Status
from egosense.wording import NO_SENSORS, NOTHING_KNOWN

logger = logging.getLogger(__name__)

SwitchSensor = Callable[[Sensor, bool], object]


class MqttPublisher:
    """An entity is announced once the sensors can judge it, and is unavailable while they cannot.

    An empty configuration would delete it from Home Assistant's registry, with all that the user
    has set on it. So that is sent only for an activity that the user has removed or disabled.
    """

    def __init__(self, url: str, *, ca_file: Path | None = None) -> None:
        broker = Broker.parse(url)
        self._topics = Topics(broker.prefix)
        self._connection = Connection(
            broker, ca_file=ca_file, availability=self._topics.availability
        )
        self._commands = False
        self._sequence = 0
        self._open: dict[str, EventStart] = {}
        self._window: WindowResult | None = None
        self._activities: Sequence[ActivitySummary] = ()
        # The component and key of each entity that the broker has, from this run or another.
        self._announced: set[tuple[str, str]] = set()
        self._found: SimpleQueue[tuple[str, str]] = SimpleQueue()
        self._seen_keys: set[str] = set()
        self._is_listening = False
        self._connection.open()

    def obey(self, switch: SwitchSensor) -> None:
        """Let the broker's clients switch sensors. `switch` must not block."""
        self._commands = True
        for sensor in SENSORS:
            self._connection.listen(self._topics.switch(sensor), partial(_obey, switch, sensor))

    def write(self, result: Result) -> None:
        if isinstance(result, WindowResult):
            self._window = result
            return
        self._sequence += 1
        event = {"schema": SCHEMA_VERSION, "seq": self._sequence} | msgspec.to_builtins(result)
        self._connection.send(self._topics.event, json.dumps(event))
        if not isinstance(result, EventStart):
            self._open.pop(result.activity_id, None)
            return
        self._open[result.activity_id] = result
        if any(each.brief and each.id == result.activity_id for each in self._activities):
            happening = {"event_type": "start", "score": result.score, "utc": result.utc}
            self._connection.send(self._topics.happening(result.activity), json.dumps(happening))

    def show(self, status: Status, activities: Sequence[ActivitySummary]) -> None:
        self._activities = activities
        enabled = [activity for activity in activities if activity.enabled]
        retained = self._discovery(status, enabled) | self._states(status, enabled)
        self._connection.retain(retained)
        if not self._is_listening:
            self._is_listening = True
            self._connection.clear_leftovers(self._topics.passing)
            self._connection.listen(self._topics.config("+", "+"), self._note_leftover)

    def close(self) -> None:
        self._connection.close()

    def _note_leftover(self, message: MQTTMessage) -> None:
        if message.retain:
            _, component, _, key, _ = message.topic.split("/")
            self._found.put((component, key))

    def _entities(
        self, status: Status, enabled: Sequence[ActivitySummary]
    ) -> Iterator[tuple[Entity, bool]]:
        """Each with whether it is available."""
        yield current_activity(self._topics), True
        for sensor in status.sensors:
            for entity in sensor_entities(self._topics, sensor, commands=self._commands):
                yield entity, True
        in_use = {name for name, own in status.sensors.items() if own.state in ("live", "standby")}
        tracks: dict[str, bool] = {}
        for activity in enabled:
            is_judged = not in_use.isdisjoint(activity.sensors)
            tracks[activity.track] = tracks.get(activity.track, False) or is_judged
            for entity in activity_entities(self._topics, activity) if activity.events else ():
                yield entity, is_judged
        for track, is_judged in tracks.items():
            yield track_entity(self._topics, track), is_judged

    def _discovery(self, status: Status, enabled: Sequence[ActivitySummary]) -> dict[str, str]:
        topics, retained = self._topics, {}
        while not self._found.empty():
            self._announced.add(self._found.get())
        self._seen_keys.update(entity_id(activity.id) for activity in self._activities)
        current = {entity[:2]: (entity, on) for entity, on in self._entities(status, enabled)}
        self._announced.update(name for name, (_, on) in current.items() if on)
        for component, key in self._announced:
            entity, is_available = current.get((component, key), (None, False))
            state = "online" if is_available else "offline"
            if entity:
                retained[topics.config(component, key)] = topics.discovery(entity)
            elif component in ("binary_sensor", "event") and (
                key in self._seen_keys or not status.narrowed
            ):
                retained[topics.config(component, key)] = state = ""
            retained[topics.available(component, key)] = state
        return retained

    def _states(self, status: Status, enabled: Sequence[ActivitySummary]) -> dict[str, str]:
        topics = self._topics
        retained = {topics.state: self._state()}
        for name, sensor in status.sensors.items():
            retained[topics.sensor(name)] = json.dumps(
                {"on": sensor.on, "state": sensor.state, "reason": sensor.reason}
            )
        for activity in (activity for activity in enabled if activity.events):
            retained[topics.activity(activity.name)] = "ON" if activity.id in self._open else "OFF"
        said = self._window.tracks if self._window else {}
        for track in {activity.track for activity in enabled}:
            retained[topics.track(track)] = json.dumps({"activity": said.get(track)})
        return retained

    def _state(self) -> str:
        """It follows events rather than windows, so that automations do not flicker."""
        names = [event.activity for event in self._open.values()]
        activity = names[-1] if names else None
        used = self._window.sensors if self._window else ()
        return json.dumps(
            {
                "schema": SCHEMA_VERSION,
                "activity": activity,
                "text": activity or (NOTHING_KNOWN if used else NO_SENSORS),
                "activities": names,
                "sensors": used,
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
