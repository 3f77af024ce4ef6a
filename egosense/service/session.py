"""What surrounds the loop in `run`, `demo` and a paced `replay`: outputs, web, keys, signals."""

import logging
import math
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from egosense.api.registry import ServiceKind, register
from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.feed import Feed
from egosense.sensors.names import Sensor
from egosense.sensors.switches import Switches
from egosense.service.live_catalog import LiveCatalog
from egosense.service.loop import RunPlan, Service
from egosense.service.outputs.destinations import Destinations
from egosense.service.outputs.lines import Lines
from egosense.service.outputs.output import Outputs
from egosense.service.outputs.status import Display, Status, StatusLog
from egosense.service.outputs.streams import DetachedPrinter, Printer, outlasting_stdout
from egosense.service.terminal import key_presses, on_signals
from egosense.service.web.phone_link import PhoneLink
from egosense.service.web.server import WebServer
from egosense.service.web.sites import ServerOptions
from egosense.service.web.state import AppState

logger = logging.getLogger(__name__)

KEYS: dict[str, Sensor] = {"v": "video", "a": "audio", "i": "imu"}
KEYS_HELP = "v video · a audio · i imu · q quit"
# How far back the dashboard and `teach --last` can reach.
HISTORY_SECONDS = 300.0
# How long a request waits for a service that is still loading its models.
STARTING_SECONDS = 20.0
# How often the dashboard alone looks for changes to the library.
BROWSING_SECONDS = 0.25


@contextmanager
def open_session(
    kind: ServiceKind,
    options: Destinations,
    server: ServerOptions,
    choices: DeviceChoices | None = None,
) -> Iterator["Session"]:
    """Every option is checked here, before any model is loaded or device opened."""
    with ExitStack() as stack:
        yield Session(kind, options, server, choices, stack)


class Session:
    def __init__(
        self,
        kind: ServiceKind,
        options: Destinations,
        server: ServerOptions,
        choices: DeviceChoices | None,
        stack: ExitStack,
    ) -> None:
        # Set by Ctrl-C, a signal or the q key.
        self.is_stopped = False
        self.switches = Switches(saved=kind == "run")
        self._options = options
        self._state: AppState | None = None
        self._is_serving = threading.Event()
        self._register_address = stack.enter_context(register(kind))
        self._outputs = stack.enter_context(Outputs([]))
        stack.callback(lambda: self._outputs.interrupt() if self.is_stopped else None)
        self.note = self._outputs.note
        for file in options.open_files(is_live=kind == "run"):
            self._outputs.add(file)
        for hook in options.open_hooks():
            self._outputs.add(hook)
        self._displays: list[Display] = self._open_mqtt()
        self._web = WebServer(server, choices, get_state=self._wait_for_state)
        stack.callback(self._web.close)
        self._outputs.add(self._web.hub)
        self._displays.append(self._web.hub)

    def announce(self, phone: PhoneLink | None = None) -> None:
        """From now on, other commands find this service. `serve` does it if nobody has."""
        if not self._web.is_started:
            self._register_address(self._web.sites[0].urls[0])
            self._web.start(phone)

    def serve(self, catalog: Catalog, feed: Feed, plan: RunPlan, *displays: Display) -> None:
        """Run until the plan ends or the user stops it."""
        self.announce()
        self._web.hub.reset()
        run_id = plan.options.run_id or secrets.token_hex(5)
        options = replace(plan.options, history_seconds=HISTORY_SECONDS, run_id=run_id)
        with ExitStack() as stack:
            stack.enter_context(on_signals(self._stop))
            read_keys = stack.enter_context(key_presses()) if self._has_live_view else None
            display = self._open_terminal(stack, plan, keys=KEYS_HELP if read_keys else "")
            service = Service(
                catalog,
                feed,
                replace(plan, options=options),
                switches=self.switches,
                outputs=self._outputs,
                displays=[display, *self._displays, *displays],
                taps=self._web.hub.taps,
                on_forget=self._web.hub.forget,
            )
            stack.callback(service.finish)
            self._state = AppState(service.live_catalog, service)
            self._is_serving.set()
            while not (service.is_finished or self.is_stopped):
                service.tick()
                for key in read_keys().lower() if read_keys else "":
                    self._press(key, service)
        if options.camera_policy == "on-demand" and service.monitor.camera_share is not None:
            logger.info(
                "The camera was on for %.0f%% of the time.", 100 * service.monitor.camera_share
            )

    @property
    def has_open_page(self) -> bool:
        return bool(self._web.hub.taps)

    def browse(self, catalog: Catalog, *, source: str = "", seconds: float = math.inf) -> None:
        """Serve the activities and the journal, with no sensor, until the user stops it."""
        live, hub, end = LiveCatalog(catalog), self._web.hub, time.monotonic() + seconds
        hub.reset()
        self._state = AppState(live)
        self._is_serving.set()
        with on_signals(self._stop):
            self.announce()
            while not self.is_stopped and time.monotonic() < end:
                live.catch_up()
                count = len(live.background)
                status = Status(
                    "journal", source, 0, {}, recording=hub.run, background_examples=count
                )
                if (status, live.activities) != (hub.status, hub.activities):
                    hub.show(status, live.activities)
                time.sleep(BROWSING_SECONDS)

    @property
    def _has_live_view(self) -> bool:
        return sys.stdout.isatty() and not self._options.json

    def _open_terminal(self, stack: ExitStack, plan: RunPlan, *, keys: str) -> Display:
        if self._has_live_view:
            from egosense.service.outputs.live_view import LiveView

            view = LiveView(keys=keys)
            stack.enter_context(self._outputs.prepended(view))
            return view
        detached = stack.enter_context(closing(DetachedPrinter(lambda: self.is_stopped)))
        options = self._options
        printer: Printer = detached.print
        if options.out:
            # A run with no end of its own ends with its reader, and its files are whole to there.
            printer = outlasting_stdout(printer, stop_with_reader=plan.end == math.inf)
        lines = Lines(as_json=options.json, name_sources=options.many, printer=printer)
        stack.enter_context(self._outputs.prepended(lines))
        return StatusLog()

    def _open_mqtt(self) -> list[Display]:
        options = self._options
        if not options.mqtt:
            if options.mqtt_ca or options.mqtt_commands:
                raise InputError("--mqtt-ca and --mqtt-commands need a broker. Add --mqtt URL.")
            return []
        from egosense.service.outputs.mqtt.publisher import MqttPublisher

        publisher = MqttPublisher(options.mqtt, ca_file=options.mqtt_ca)
        self._outputs.add(publisher)
        if options.mqtt_commands:
            publisher.obey(self._switch_soon)
        return [publisher]

    def _wait_for_state(self) -> AppState:
        self._is_serving.wait(STARTING_SECONDS)
        if self._state is None:
            raise InputError("egosense is still preparing its models. Try again in a moment.")
        return self._state

    def _switch_soon(self, sensor: Sensor, on: bool) -> None:
        if self._state:
            service = self._state.service
            service.ask(partial(_switch_or_warn, service, sensor, on))

    def _press(self, key: str, service: Service) -> None:
        if key == "q":
            self._stop()
        elif key in KEYS:
            status = service.sensors().get(KEYS[key])
            _switch_or_warn(service, KEYS[key], not (status and status.on))

    def _stop(self) -> None:
        self.is_stopped = True


def _switch_or_warn(service: Service, sensor: Sensor, on: bool) -> None:
    try:
        service.switch(sensor, on)
    except InputError as error:
        logger.warning("%s", error)
