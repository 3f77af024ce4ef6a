"""The connection to the broker that `--mqtt` names."""

import logging
import secrets
import ssl
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from egosense.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
FORM = "Write it as mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX]."
logger = logging.getLogger(__name__)

# Events queued while the broker cannot be reached. Later ones are dropped.
HELD_EVENTS = 1000
FIRST_ANSWER_SECONDS = 2.0
CLOSE_TIMEOUT_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Broker:
    host: str
    port: int
    tls: bool
    prefix: str
    user: str | None
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Broker":
        """No message quotes the URL, which may hold a password."""
        try:
            parts = urlsplit(url.strip() if "://" in url else f"mqtt://{url.strip()}")
            port = parts.port
        except ValueError:
            raise InputError(f"--mqtt has a bad host or port. {FORM}") from None
        if parts.scheme not in PORTS or not parts.hostname:
            raise InputError(f"--mqtt is not a broker's URL. {FORM}")
        prefix = unquote(parts.path).strip("/") or "egosense"
        if "#" in url or parts.query or set(prefix) & set("+#$@\0"):
            raise InputError(
                "--mqtt has one of + # $ ? @ in its prefix. In a password, write # as %23, "
                "? as %3F and / as %2F."
            )
        return cls(
            host=parts.hostname,
            port=port or PORTS[parts.scheme],
            tls=parts.scheme == "mqtts",
            prefix=prefix,
            user=parts.username and unquote(parts.username),
            password=parts.password and unquote(parts.password),
        )

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Connection:
    """Only opening and closing wait for the broker, and those briefly."""

    def __init__(self, broker: Broker, *, ca_file: Path | None, availability: str) -> None:
        self._broker = broker
        self._availability = availability
        self._retained: dict[str, str] = {}
        self._lock = threading.Lock()
        self._filters: list[str] = []
        self._answered = threading.Event()
        self._refusal = ""
        self._said = ""
        self._is_closing = False
        # With the same id, a reconnection replaces the old session, whose will then comes first.
        self._client = Client(CallbackAPIVersion.VERSION2, f"egosense{secrets.token_hex(7)}")
        self._client.username_pw_set(broker.user, broker.password)
        self._client.will_set(availability, "offline", qos=1, retain=True)
        self._client.max_queued_messages_set(HELD_EVENTS)
        self._client.reconnect_delay_set(1, 15)
        self._client.on_connect = self._connected
        self._client.on_connect_fail = self._failed
        self._client.on_disconnect = self._disconnected
        if ca_file and not broker.tls:
            raise InputError("--mqtt-ca is for TLS, but --mqtt has none. Begin it with mqtts://.")
        if broker.tls:
            try:
                self._client.tls_set_context(ssl.create_default_context(cafile=ca_file))
            except OSError as error:
                raise InputError(f"--mqtt-ca {ca_file} is not a PEM file ({error}).") from error

    def open(self) -> None:
        """Raises if the broker refuses. One that cannot be reached is retried in the background."""
        self.listen(self._availability, self._deny_being_offline)
        self._client.connect_async(self._broker.host, self._broker.port, keepalive=15)
        self._client.loop_start()
        if not self._answered.wait(FIRST_ANSWER_SECONDS):
            self._say(f"The MQTT broker {self._broker} has not answered. Still trying.")
        if self._refusal:
            self._client.disconnect()
            raise InputError(self._refusal)

    def listen(self, topic_filter: str, hear: Callable[[MQTTMessage], None]) -> None:
        self._filters.append(topic_filter)
        self._client.message_callback_add(topic_filter, lambda _, __, message: hear(message))
        self._client.subscribe(topic_filter)

    def clear_leftovers(self, topic_filters: Sequence[str]) -> None:
        """Remove what an earlier run retained under these, unless it is still current."""

        def clear(message: MQTTMessage) -> None:
            with self._lock:
                if message.retain and message.topic not in self._retained:
                    self._client.publish(message.topic, "", retain=True)

        for topic_filter in topic_filters:
            self.listen(topic_filter, clear)

    def send(self, topic: str, payload: str) -> None:
        self._client.publish(topic, payload, qos=1)

    def retain(self, payloads: Mapping[str, str]) -> None:
        """Make the retained topics exactly these. An empty payload removes one."""
        with self._lock:
            before, self._retained = self._retained, dict(payloads)
            for topic, payload in (dict.fromkeys(before, "") | self._retained).items():
                if payload != before.get(topic) and self._client.is_connected():
                    self._client.publish(topic, payload, retain=True)

    def close(self) -> None:
        with self._lock:
            self._is_closing = True
        if self._client.is_connected():
            # If this fails, the last will says the same.
            with suppress(ValueError, RuntimeError):
                offline = self._client.publish(self._availability, "offline", qos=1, retain=True)
                offline.wait_for_publish(CLOSE_TIMEOUT_SECONDS)
                if offline.is_published():
                    self._client.disconnect()
        else:
            self._client.disconnect()

    def _connected(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._refused(f"refused the connection ({reason}). Check --mqtt's user and password.")
            return
        with self._lock:
            for topic, payload in (self._retained | {self._availability: "online"}).items():
                client.publish(topic, payload, retain=True)
        for topic_filter in self._filters:
            client.subscribe(topic_filter)
        self._say(f"Publishing to the MQTT broker {self._broker} under {self._broker.prefix}/.")
        self._answered.set()

    def _deny_being_offline(self, message: MQTTMessage) -> None:
        """The will of an earlier run, whose connection broke, can come after this one began."""
        with self._lock:
            if message.payload != b"online" and not self._is_closing:
                self._client.publish(self._availability, "online", retain=True)

    def _failed(self, *_: Any) -> None:
        # paho passes no cause, but calls this while it handles it.
        error = sys.exc_info()[1]
        if isinstance(error, ssl.SSLCertVerificationError):
            self._refused(f"is not trusted ({error.verify_message}). Give its CA with --mqtt-ca.")
            return
        self._say(f"Cannot reach the MQTT broker {self._broker} ({error}). Still trying.")
        self._answered.set()

    def _disconnected(self, _: Client, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        if reason.is_failure and not self._refusal:
            self._say(f"Lost the MQTT broker {self._broker}. Still trying.")

    def _refused(self, how: str) -> None:
        message = f"The MQTT broker {self._broker} {how}"
        if self._answered.is_set():
            self._say(message)
        self._refusal = message
        self._answered.set()

    def _say(self, message: str) -> None:
        if message != self._said:
            logger.info("%s", message)
        self._said = message
