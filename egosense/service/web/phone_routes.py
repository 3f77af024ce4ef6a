"""What the phone's page and the Sensor Logger app call, and the code that the dashboard shows.

The page uploads by plain requests: iOS refuses a WebSocket to a self-signed certificate, even
after the user has accepted it for the page.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

import msgspec
import segno
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.requests import ClientDisconnect

from egosense.api.journal import Journal
from egosense.errors import InputError, NotFound
from egosense.journal import spans
from egosense.journal.context import JournalContext
from egosense.journal.records import id_of
from egosense.library.records import Place, clean_name
from egosense.sensors.names import Sensor
from egosense.sensors.phone.admission import Refusal
from egosense.sensors.phone.kept import KEPT_SUFFIX
from egosense.service.outputs.lines import other_tracks
from egosense.service.web.hub import Hub
from egosense.service.web.phone_link import PhoneLink
from egosense.service.web.routes import State
from egosense.service.web.sites import Site

logger = logging.getLogger(__name__)

SHOWN_SCORES = 3
BODY_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class KeptLesson:
    activity: str
    # In Unix time.
    since: float
    until: float


def phone_routes(hub: Hub, sites: Sequence[Site], link: PhoneLink | None) -> APIRouter:
    router = APIRouter(prefix="/api/phone", include_in_schema=False)
    page_site = next((site for site in sites if site.role == "phone page"), None)

    @router.get("")
    def invitation() -> dict[str, Any] | None:
        if page_site is None or page_site.certificate is None:
            return None
        address, tls = page_site.urls_with_token[0], page_site.certificate
        return {
            "address": address,
            "code": ["".join(map(str, row)) for row in segno.make(address, micro=False).matrix],
            "fingerprint": tls.fingerprint if tls.is_self_made else None,
        }

    if link is None:
        return router

    @router.post("/upload")
    async def upload(request: Request, page: Annotated[str, Query(max_length=64)]) -> Response:
        body, agent = await _body(request), request.headers.get("user-agent", "")
        received = link.page.receive(body, page=page, user_agent=agent, now=time.monotonic())
        link.token = request.state.token
        for sensor in received.switches.keys() & link.page.sensors:
            on, age = received.switches[sensor]
            try:
                # A slow upload must not make an "on" later than an "off" that followed it.
                link.switches.switch(sensor, on, at=link.page.earliest(received.sent - age))
            except InputError as error:
                logger.warning("%s", error)
        link.flush()
        if received.problems is None:
            return Response(status_code=204)
        # Not known while the models load, nor to `record` and `publish`.
        journal = request.app.state.get_state().is_journal_on if hub.status else None
        reply = _reply(hub, link) | {"journal": journal}
        return Response(msgspec.json.encode(reply), media_type="application/json")

    @router.get("/forgotten")
    def forgotten(state: State, since: float, until: float) -> list[tuple[float, float]]:
        """What the page must delete, of the time that it holds."""
        return spans.within([(since, until)], state.journal.store.forgotten())

    @router.post("/lesson")
    def teach_kept(state: State, lesson: KeptLesson) -> dict[str, str]:
        """Of a span that the page kept. Sent twice, it is still one example."""
        place = _kept_place(state.journal, lesson)
        with state.live_catalog.changing():
            name = clean_name(lesson.activity)
            answered = Journal(core=state.journal).answer(name, yes=id_of(place))
        return {"example_id": answered.example_ids[0], "message": answered.message}

    @router.get("/activities")
    def activity_names() -> list[str]:
        """The wearer's own come first."""
        ordered = sorted(hub.activities, key=lambda activity: activity.built_in)
        return [activity.name for activity in ordered if activity.enabled]

    @router.post("/sensor-logger")
    async def push(request: Request) -> Response:
        try:
            if link.logger is None:
                raise Refusal(404, "Start egosense with --imu phone.")
            body, agent = await _body(request), request.headers.get("user-agent", "")
            link.logger.receive(body, user_agent=agent, now=time.monotonic())
        except Refusal as refusal:
            return PlainTextResponse(str(refusal), refusal.status)
        link.flush()
        return PlainTextResponse("OK")

    return router


def _kept_place(journal: JournalContext, lesson: KeptLesson) -> Place:
    """No other recording is the phone's to teach from."""
    for each in journal.store.recordings().values():
        start, end = max(lesson.since - each.began, 0), min(lesson.until - each.began, each.seconds)
        if each.path.endswith(KEPT_SUFFIX) and end - start >= (lesson.until - lesson.since) / 2 > 0:
            return Place(each.id, round(start, 3), round(end, 3))
    raise NotFound("That moment was not kept, so nothing was taught.")


async def _body(request: Request) -> bytes:
    try:
        return await asyncio.wait_for(request.body(), BODY_SECONDS)
    except (asyncio.TimeoutError, ClientDisconnect):
        raise Refusal(408, "The request's body did not arrive.") from None


def _reply(hub: Hub, link: PhoneLink) -> dict[str, Any]:
    """The present only: the phone is told nothing of what happened earlier."""
    now, window = time.monotonic(), hub.window
    best = islice(window.scores.items() if window else (), SHOWN_SCORES)
    return {
        "now": now,
        "zero": link.page.zero,
        "sign": link.page.sign,
        "capture": link.wanted(),
        "frame_rate": link.frame_rate,
        "sensors": {sensor: _sensor_state(hub, link, sensor, now) for sensor in link.page.sensors},
        # False for `record` and `publish`.
        "recognises": hub.status is not None,
        "window": window
        and {
            "end": window.end,
            "recording": hub.status and hub.status.recording,
            "activity": window.activity,
            "tracks": other_tracks(window),
            "sensors": window.sensors,
            "scores": [(name, round(score, 2)) for name, score in best],
        },
    }


def _sensor_state(hub: Hub, link: PhoneLink, sensor: Sensor, now: float) -> tuple[str, str]:
    """Its state and the reason. The switch and the driver know of a change before the service."""
    notice = link.page.notice(sensor, now)
    status = hub.status.sensors.get(sensor) if hub.status else None
    if not link.switches.is_on(sensor):
        return "off", ""
    if status and status.state == "standby":
        return status.state, status.reason
    if notice.state != "streaming":
        return "unusable" if notice.state == "failed" else "warming up", notice.reason
    if status is None:
        return "live", ""
    return status.state if status.on else "warming up", status.reason
