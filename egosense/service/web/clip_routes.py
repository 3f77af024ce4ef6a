"""Recognising an uploaded clip, with the service's activities and apart from its own results."""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from fastapi import APIRouter, Request, Response
from filelock import FileLock, Timeout
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from egosense.api.recognition import ReplaySettings
from egosense.errors import InputError
from egosense.folders import home_folder
from egosense.sensors.names import parse_sensors
from egosense.sensors.phone.admission import Refusal
from egosense.service.live_catalog import LiveCatalog
from egosense.service.outputs.lines import json_line
from egosense.service.web.routes import State
from egosense.service.web.warned import with_warnings

logger = logging.getLogger(__name__)

LONGEST_SECONDS = 300
_FOLDER = "upload"
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


clip_routes = APIRouter(prefix="/api", tags=["clips"])


@clip_routes.post("/recognise", openapi_extra={"requestBody": {"content": _FILE, "required": True}})
async def recognise(
    state: State, request: Request, name: str = "clip", sensors: str | None = None
) -> Response:
    """The body is the file, and `name` its name, whose suffix a photo or an IMU log needs.

    Replies with a list of WindowResult, EventStart and EventEnd. Nothing of it is kept.
    """
    settings = ReplaySettings.parse(parse_sensors(sensors))
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Refusal(415, "Send the file itself as the body, as `curl --data-binary` does.")
    suffix = re.findall(r"(?:\.[a-z0-9]{1,8}){0,2}\Z", name[-20:].lower())[0]
    # It has no name, so nothing of it outlasts even a killed service.
    with tempfile.TemporaryFile() as body:
        try:
            async for part in request.stream():
                body.write(part)
        except ClientDisconnect:
            raise InputError("The upload broke off.") from None
        # One at a time, since live recognition shares the processor.
        async with request.app.state.clip_lock:
            return await run_in_threadpool(
                _recognised, state.live_catalog, body, name, suffix, settings
            )


def remove_leftover_clip() -> None:
    """A service that is killed while it recognises a clip leaves it in the home folder."""
    with suppress(Timeout, OSError):
        if (home_folder() / _FOLDER).exists():
            with _clip_folder(timeout=0):
                pass


@contextmanager
def _clip_folder(timeout: float = -1) -> Iterator[Path]:
    """Only this user can read it. It is empty at first, and goes at the end."""
    folder = home_folder() / _FOLDER
    with FileLock(folder.with_suffix(".lock"), timeout=timeout):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@with_warnings
def _recognised(
    live: LiveCatalog, body: IO[bytes], name: str, suffix: str, settings: ReplaySettings
) -> Response:
    with _clip_folder() as folder:
        # The readers need a name, with the right suffix.
        path = folder / f"clip{suffix}"
        with open(path, "wb", opener=partial(os.open, mode=0o600)) as file:
            body.seek(0)
            shutil.copyfileobj(body, file)
        try:
            return _replayed(live, path, name, settings)
        except InputError as error:
            advice = "" if suffix else " For a photo or an IMU log, add ?name=FILE.SUFFIX."
            raise InputError(str(error).replace(str(path), name) + advice) from None


def _replayed(live: LiveCatalog, path: Path, name: str, settings: ReplaySettings) -> Response:
    source = replace(settings.open(path, warn=False), name=name)
    for warning in source.warnings:
        logger.warning("%s", warning.replace(str(path), path.name).replace(path.name, name))
    if source.duration > LONGEST_SECONDS:
        raise InputError(
            f"It lasts {source.duration:.0f} s, and a clip may last {LONGEST_SECONDS}. Send it "
            "in parts, or use `egosense replay`."
        )
    live.refresh()
    lines = map(json_line, settings.replay(live.catalog, source))
    return Response(f"[{', '.join(lines)}]", media_type="application/json")
