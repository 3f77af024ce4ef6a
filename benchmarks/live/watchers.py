"""What an open page, many subscribers and a dead broker cost."""

import shutil
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

from benchmarks.live.usage import cpu_seconds, measure
from benchmarks.live.wearable import Wearable
from tests.service.running import Running

SUBSCRIBERS = 50
# Notes the frame in which each window is drawn.
NOTE_DRAWING = """
window.drawnAt = {};
const parse = JSON.parse;
JSON.parse = (text) => {
  const message = parse(text), { type, end } = message ?? {};
  if (type === "window") requestAnimationFrame(() => (drawnAt[end] = Date.now() / 1000));
  return message;
};"""


def page(wearable: Wearable, seconds: float) -> Iterator[str]:
    # Each phase sees the same footage, so that they differ by the page alone.
    with wearable.run() as service, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        service.wait_for(lambda: len(service.windows) >= 5)
        wearable.move()
        yield f"No page yet: {measure(service, seconds)}"
        tab = browser.new_page()
        tab.add_init_script(NOTE_DRAWING)
        tab.goto(service.address)
        service.next_window()
        chromium = [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()]
        before = cpu_seconds(chromium)
        wearable.move()
        yield f"Page open: {measure(service, seconds)}"
        share = 100 * (cpu_seconds(chromium) - before) / seconds
        yield f"  Chromium itself, drawing without a GPU: {share:.1f}% of one core"
        yield f"  From JSON line to drawn frame: {_delays(service, tab.evaluate('drawnAt'))}"
        tab.close()
        wearable.move()
        yield f"Page closed again: {measure(service, seconds)}"


def crowd(wearable: Wearable, seconds: float) -> Iterator[str]:
    with ExitStack() as stack:
        # It accepts connections and never answers, which is a broker's worst way to be dead.
        broker = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        service = stack.enter_context(
            wearable.run("--mqtt", f"127.0.0.1:{broker.getsockname()[1]}")
        )
        service.wait_for(lambda: len(service.windows) >= 5)
        counts = [0] * (SUBSCRIBERS - 1)
        for index in range(len(counts)):
            subscriber = stack.enter_context(_subscribe(service))
            threading.Thread(target=_count, args=(subscriber, counts, index), daemon=True).start()
        stack.enter_context(_subscribe(service, is_stalled=True))
        wearable.move()
        usage = measure(service, seconds)
        yield f"{SUBSCRIBERS} subscribers, one stalled, and a dead broker: {usage}"
        yield f"  The other subscribers got {min(counts)} to {max(counts)} windows"


def _delays(service: Running, drawn_at: dict[str, float]) -> str:
    delays = [1000 * (at - service.written_at[float(end)]) for end, at in drawn_at.items()]
    median, p95 = np.percentile(delays, [50, 95])
    return f"median {median:.0f} ms, p95 {p95:.0f} ms"


def _subscribe(service: Running, *, is_stalled: bool = False) -> ClientConnection:
    remote, line = service.remote, socket.socket()
    if is_stalled:
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    line.connect(("127.0.0.1", urlsplit(remote.url).port))
    url = f"{remote.url.replace('http', 'ws')}/api/stream?token={remote.token}"
    return connect(url, sock=line, max_queue=1, ping_interval=None, close_timeout=0)


def _count(subscriber: ClientConnection, counts: list[int], index: int) -> None:
    with suppress(ConnectionClosed):
        for message in subscriber:
            counts[index] += '"type":"window"' in str(message)[:80]
