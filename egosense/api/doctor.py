"""Everything that `doctor` looks at, in order."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from egosense.api.bundles import prepared_bundle
from egosense.api.diagnostics.finding import Finding
from egosense.api.diagnostics.models import check_models
from egosense.api.diagnostics.sensors import check_sensors
from egosense.api.registry import find_service
from egosense.errors import InputError
from egosense.library.store import LibraryStore
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.live import LiveFeed

# Given by the caller, since a phone's sensors need the web server.
OpenFeed = Callable[[DeviceChoices], AbstractContextManager[LiveFeed]]


def examine(
    bundle: Path | None, choices: DeviceChoices, open_feed: OpenFeed, *, seconds: float
) -> Iterator[Finding]:
    yield from _models(bundle)
    yield _library()
    yield from _sensors(choices, open_feed, seconds)


def _models(folder: Path | None) -> Iterator[Finding]:
    try:
        bundle = prepared_bundle(folder)
    except InputError as error:
        yield Finding("fail", "bundle", str(error))
        return
    if bundle is None:
        fix = "Run `egosense build`, or any command that needs them."
        yield Finding("note", "bundle", "the default models have not been prepared", fix)
    else:
        yield from check_models(bundle)


def _library() -> Finding:
    try:
        library = LibraryStore()
        detail = f"activities: {len(library.activities())}, examples: {len(library.examples())}"
    except InputError as error:
        return Finding("fail", "library", str(error))
    return Finding("ok", "library", detail)


def _sensors(choices: DeviceChoices, open_feed: OpenFeed, seconds: float) -> Iterator[Finding]:
    if not choices.links:
        yield Finding("note", "sensors", "none chosen", "Name one with --camera, --mic or --imu.")
    elif find_service(["run"]):
        fix = "Stop it and check again, or see `egosense sensor`."
        yield Finding("note", "sensors", "`egosense run` is using them", fix)
    else:
        with open_feed(choices) as feed:
            yield from check_sensors(feed, choices, seconds=seconds)
