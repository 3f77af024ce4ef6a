"""Starts a session on a feed: live sensors for `run`, or a recording played at a pace."""

import logging
import math
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from egosense.folders import home_folder
from egosense.journal.writer import LiveJournalWriter
from egosense.library.catalog import Catalog
from egosense.runtime.recognizer import RecognizerOptions
from egosense.runtime.windows.stream import read_chunks
from egosense.sensors.bus.paced import PacedFeed
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.live import LiveFeed
from egosense.sensors.files.tracks import Source, Switch
from egosense.sensors.switches import Switches
from egosense.service.loop import RunPlan
from egosense.service.session import Session
from egosense.service.web.phone_link import PhoneLink

logger = logging.getLogger(__name__)

SOURCE_NAME = "live"


def check_devices(choices: DeviceChoices, *, may_wait: bool) -> None:
    with closing(LiveFeed(choices, off=Switches().off)) as feed:
        feed.require_devices(may_wait=may_wait)


def run_live(
    session: Session,
    choices: DeviceChoices,
    load_catalog: Callable[[], Catalog],
    *,
    options: RecognizerOptions,
    duration: float | None,
    may_wait: bool,
    learn: bool,
) -> None:
    """The drivers start while the models load. With `may_wait`, it runs with no device yet."""
    with closing(LiveFeed(choices, off=Switches().off)) as feed:
        sensors = tuple(feed.statuses())
        catalog = load_catalog()
        catalog.model.encoders.load(sensors)
        feed.require_devices(may_wait=may_wait)
        has_phone = choices.served_by("phone page", "sensor logger")
        session.announce(PhoneLink(feed, session.switches) if has_phone else None)
        for sensor in session.switches.off.intersection(sensors):
            logger.warning(
                "%s is still switched off. `egosense sensor %s on` switches it on.", sensor, sensor
            )
        run_id = secrets.token_hex(5)
        journal_writer = LiveJournalWriter(
            home_folder(), catalog, run_id, lambda: time.time() - feed.now(), learn=learn
        )
        if journal_writer.is_on:
            logger.info("Keeping a journal. `egosense journal off` stops that.")
        plan = RunPlan(
            kind="run",
            name=SOURCE_NAME,
            options=replace(options, sensors=sensors, run_id=run_id, listener=journal_writer),
            end=math.inf if duration is None else duration,
        )
        feed.begin()
        session.serve(catalog, feed, plan)


def replay_paced(
    session: Session,
    catalog: Catalog,
    source: Source,
    *,
    speed: float,
    options: RecognizerOptions,
    toggles: Sequence[Switch] = (),
    start: float | None = None,
    end: float | None = None,
) -> None:
    first, stop = source.span(start, end)
    sensors = tuple(sensor for sensor in options.sensors if sensor in source.sensors)
    plan = RunPlan(
        kind="replay",
        # The bytes of a file's name need not be text, as messages must be.
        name=source.name.encode(errors="replace").decode(),
        options=replace(options, sensors=sensors, origin=first, recording_seconds=stop - first),
        speed=speed,
        end=stop,
        toggles=(*source.switches, *toggles),
        recording=source,
    )
    chunks = read_chunks(catalog.model.encoders, source, sensors=sensors, start=first, end=end)
    catalog.model.encoders.load(sensors, stop - first)
    with closing(
        PacedFeed(chunks, sensors=sensors, start=first, duration=stop, speed=speed)
    ) as feed:
        session.serve(catalog, feed, plan)
