"""Recognising an uploaded clip, with the service's activities and apart from its own results."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from egosense.errors import InputError
from egosense.runtime.recognizer import RecognizerOptions
from egosense.runtime.replay import replay_source
from egosense.sensors.names import parse_sensors
from egosense.sensors.opening import open_source
from egosense.sensors.phone.admission import Refusal
from egosense.service.live_catalog import LiveCatalog
from egosense.service.outputs.lines import json_line
from egosense.service.web.routes import State

LONGEST_SECONDS = 300
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


clip_routes = APIRouter(prefix="/api", tags=["clips"])


@clip_routes.post("/recognise", openapi_extra={"requestBody": {"content": _FILE, "required": True}})
async def recognise(
    state: State, request: Request, name: str = "clip", sensors: str | None = None
) -> Response:
    """The body is the file, and `name` its name, whose suffix a photo or an IMU log needs.

    Replies with a list of WindowResult, EventStart and EventEnd. Nothing of it is kept.
    """
    options = RecognizerOptions(sensors=parse_sensors(sensors))
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Refusal(415, "Send the file itself as the body, as `curl --data-binary` does.")
    suffix = re.findall(r"(?:\.[a-z0-9]{1,8}){0,2}\Z", name[-20:].lower())[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"clip{suffix}")
        try:
            with path.open("wb") as file:
                async for part in request.stream():
                    file.write(part)
            # One at a time, since live recognition shares the processor.
            async with request.app.state.clip_lock:
                lines = await run_in_threadpool(_replayed, state.live_catalog, path, name, options)
        except ClientDisconnect:
            raise InputError("The upload broke off.") from None
        except InputError as error:
            advice = "" if suffix else " For a photo or an IMU log, add ?name=FILE.SUFFIX."
            raise InputError(str(error).replace(str(path), name) + advice) from None
    return Response(f"[{', '.join(lines)}]", media_type="application/json")


def _replayed(live: LiveCatalog, path: Path, name: str, options: RecognizerOptions) -> list[str]:
    source = replace(open_source(str(path), warn=False), name=name)
    if source.duration > LONGEST_SECONDS:
        raise InputError(
            f"It lasts {source.duration:.0f} s, and a clip may last {LONGEST_SECONDS}. Send it "
            "in parts, or use `egosense replay`."
        )
    live.refresh()
    return list(map(json_line, replay_source(live.catalog, source, options=options)))
