"""The web application: routes, errors as messages, the page's files, and the guard before all."""

import asyncio
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import NoReturn

import msgspec
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from egosense.errors import InputError, NotFound
from egosense.library.changes import Change
from egosense.runtime.results import EventEnd, EventStart, WindowResult
from egosense.sensors.phone.admission import Refusal
from egosense.service.web import journal_routes, routes
from egosense.service.web.access import PAGE, Guard
from egosense.service.web.clip_routes import clip_routes, remove_leftover_clip
from egosense.service.web.example_routes import example_routes
from egosense.service.web.hub import Hub
from egosense.service.web.phone_link import PhoneLink
from egosense.service.web.phone_routes import phone_routes
from egosense.service.web.sites import Site
from egosense.service.web.state import AppState
from egosense.service.web.streams import stream_routes
from egosense.service.web.upload_routes import upload_routes

# Not left to the system's table: Windows can call a script plain text, which browsers refuse.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
DESCRIPTION = """Send the token as `Authorization: Bearer TOKEN`.

The WebSocket `/api/stream` sends JSON messages with `schema`, `run`, `seq` and `type`: a
`snapshot` first, then `window` (WindowResult), `start` (EventStart), `end` (EventEnd), `status`,
`activities` and `heartbeat`. Add `?run=RUN&since=SEQ` to resume."""


def build_app(
    hub: Hub,
    get_state: Callable[[], AppState] | None,
    sites: Sequence[Site],
    phone: PhoneLink | None,
) -> ASGIApp:
    """Every site serves this, each behind its own guard."""
    app = FastAPI(
        title="egosense",
        version=version("egosense"),
        description=DESCRIPTION,
        # Those two pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.hub, app.state.get_state = hub, get_state or _no_service
    app.state.clip_lock = asyncio.Lock()
    remove_leftover_clip()
    for router in (
        routes.state_routes,
        routes.activity_routes,
        routes.teaching_routes,
        example_routes,
        clip_routes,
        journal_routes.store_routes,
        journal_routes.reading_routes,
        upload_routes(),
    ):
        # The guard checks the token; this only puts it in the description.
        app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))])
    app.include_router(stream_routes(hub))
    app.include_router(phone_routes(hub, sites, phone))
    app.add_api_route("/page/{name}", _page_file, include_in_schema=False)
    app.exception_handler(InputError)(_input_error)
    app.exception_handler(RequestValidationError)(_invalid_request)
    _describe_messages(app)
    return app


def guarded(app: ASGIApp, site: Site, origins: Sequence[str]) -> ASGIApp:
    if site.role != "dashboard":
        return Guard(app, site)
    return CORSMiddleware(
        Guard(app, site, origins),
        allow_origins=origins,
        allow_methods=["*"],
        allow_headers=["Authorization", "Content-Type"],
    )


def _no_service() -> NoReturn:
    raise InputError("This command recognises nothing. To teach, start `egosense run`.")


def _page_file(name: str) -> FileResponse:
    for path in PAGE.iterdir():
        if path.name == name:
            return FileResponse(path, media_type=MEDIA_TYPES.get(path.suffix))
    raise NotFound("The page has no such file.")


def _input_error(_: Request, error: InputError) -> JSONResponse:
    usual = 404 if isinstance(error, NotFound) else 400
    return JSONResponse(
        {"detail": str(error)}, error.status if isinstance(error, Refusal) else usual
    )


def _invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    detail = f"{'; '.join(faults)}. Send JSON as /openapi.json describes it."
    return JSONResponse({"detail": detail}, 422)


def _describe_messages(app: FastAPI) -> None:
    """OpenAPI has no place for a WebSocket, but its messages can stand among the schemas."""
    _, schemas = msgspec.json.schema_components(
        [WindowResult, EventStart, EventEnd, Change, *journal_routes.REPLIES],
        ref_template="#/components/schemas/{name}",
    )
    app.openapi()["components"]["schemas"].update(schemas)
