"""Numbered messages and the sensors' previews: as WebSockets for programs, and for the page.

The page gets both as server-sent events, since iOS refuses a WebSocket to a self-signed
certificate.
"""

import asyncio
import base64
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from functools import partial

from fastapi import APIRouter, Request, WebSocket, WebSocketDisconnect, status
from fastapi.responses import StreamingResponse
from starlette.requests import HTTPConnection

from egosense.secret_store import DASHBOARD_TOKEN, is_secret
from egosense.service.web.hub import Hub
from egosense.service.web.preview import Preview

HEARTBEAT_SECONDS = 2.0
PREVIEW_SECONDS = 0.25
# A subscriber that takes nothing for this long is let go.
STALLED_SECONDS = 30.0

Batches = AsyncGenerator[Sequence[str | bytes], None]


def stream_routes(hub: Hub) -> APIRouter:
    router = APIRouter(prefix="/api", include_in_schema=False)

    @contextmanager
    def tapped() -> Iterator[Preview]:
        hub.taps.append((preview := Preview()).chunks)
        try:
            yield preview
        finally:
            # Deques compare by content, so `remove` could take another page's.
            hub.taps[:] = [tap for tap in hub.taps if tap is not preview.chunks]

    async def numbered(client: HTTPConnection, sequence: int | None) -> Batches:
        async with aclosing(_wakeups(client, hub, HEARTBEAT_SECONDS)) as wakeups:
            async for is_quiet in wakeups:
                messages, sequence = hub.after(sequence)
                yield messages or ([hub.heartbeat(sequence)] if is_quiet else [])

    async def previews(client: HTTPConnection) -> Batches:
        with tapped() as preview:
            while _is_admitted(client) and not hub.is_closed:
                yield preview.drain(hub.sensors_on)
                await asyncio.sleep(PREVIEW_SECONDS)

    async def page_events(client: HTTPConnection, pictures: bool) -> AsyncGenerator[str, None]:
        sequence = None
        with tapped() as preview:
            async with aclosing(_wakeups(client, hub, PREVIEW_SECONDS)) as wakeups:
                async for _ in wakeups:
                    is_last = hub.is_closed
                    messages, sequence = hub.after(sequence)
                    # By this, the page tells a backlog from the present.
                    yield _event("clock", f"{time.monotonic():.3f}")
                    yield "".join(_event("message", message) for message in messages)
                    for item in preview.drain(hub.sensors_on - (set() if pictures else {"video"})):
                        yield _event("picture" if isinstance(item, bytes) else "signal", item)
                    if is_last:
                        yield _event("ended", "")

    @router.websocket("/stream")
    async def stream(socket: WebSocket, since: int | None = None, run: str | None = None) -> None:
        await _serve(socket, numbered(socket, since if run in (None, hub.run) else None))

    @router.websocket("/preview")
    async def preview(socket: WebSocket) -> None:
        await _serve(socket, previews(socket))

    @router.get("/page-events")
    def page(request: Request, pictures: bool = True) -> StreamingResponse:
        return StreamingResponse(page_events(request, pictures), media_type="text/event-stream")

    return router


def _is_admitted(client: HTTPConnection) -> bool:
    return is_secret(DASHBOARD_TOKEN, client.state.token)


def _event(name: str, data: str | bytes) -> str:
    text = data if isinstance(data, str) else base64.b64encode(data).decode()
    return f"event: {name}\ndata: {text}\n\n"


async def _wakeups(client: HTTPConnection, hub: Hub, seconds: float) -> AsyncGenerator[bool, None]:
    """Yields at once, and then on each message or timeout. The value is True for a timeout."""
    news, is_quiet = asyncio.Event(), False
    wake = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
    hub.wakers.add(wake)
    try:
        while _is_admitted(client):
            news.clear()
            is_last = hub.is_closed
            yield is_quiet
            if is_last:
                return
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(news.wait(), seconds)
            is_quiet = not news.is_set()
    finally:
        hub.wakers.discard(wake)


async def _serve(socket: WebSocket, batches: Batches) -> None:
    """Send until there is no more, or the client has gone."""

    async def send_all(batch: Sequence[str | bytes]) -> None:
        for item in batch:
            await (socket.send_text(item) if isinstance(item, str) else socket.send_bytes(item))

    async def send() -> None:
        with suppress(WebSocketDisconnect, asyncio.TimeoutError):
            async with aclosing(batches):
                async for batch in batches:
                    await asyncio.wait_for(send_all(batch), STALLED_SECONDS)
            revoked = status.WS_1008_POLICY_VIOLATION
            await socket.close(status.WS_1001_GOING_AWAY if _is_admitted(socket) else revoked)

    async def wait_for_goodbye() -> None:
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass

    await socket.accept()
    tasks = [asyncio.create_task(send()), asyncio.create_task(wait_for_goodbye())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
