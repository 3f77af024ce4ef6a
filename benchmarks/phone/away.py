"""A phone that leaves and comes back: what is lost, what it holds, and how long it catches up."""

import itertools
import math
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np

from benchmarks.phone.footage import Footage
from egosense.journal import spans
from egosense.journal.records import utc_text
from egosense.journal.settings import switch
from egosense.journal.store import JournalStore
from egosense.runtime.windows.schedule import Span
from egosense.sensors.opening import open_source
from tests.service.running import Running
from tests.virtual_devices.network import VirtualNetwork
from tests.virtual_devices.phone import chromium, open_phone, phone_address

HOME_SECONDS = 20
_OPEN_STORAGE = """async () => {
  window.storage = new (await import("/page/phone-storage.js")).Storage();
}"""
_SAVE_TRIP = """async () => {
  const file = await storage.load().then(() => storage.fileOf(storage.pieces[0].trip));
  const href = URL.createObjectURL(new Blob([await file.read(0, file.size)]));
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
}"""
# Lays copies of the page's last trip end to end, before it, until it holds this many seconds.
_LENGTHEN = """async (seconds) => {
  await storage.load();
  const file = await storage.fileOf(storage.pieces.at(-1).trip);
  const pieces = storage.pieces.filter(({ trip }) => trip === storage.pieces.at(-1).trip);
  const whole = await file.read(0, file.size);
  const [to, length] = [pieces.at(-1).start - 2, 40];
  await storage.erase(() => true);
  for (let back = seconds + 600; back > 600; back -= length) {
    let at = 0;
    const copies = pieces.map((piece) => [piece, whole.slice(at, (at += piece.bytes))]);
    const kept = copies.filter(([{ start }]) => start >= to - length && start < to);
    await storage.add(kept.map(([piece, content]) => {
      const view = new DataView(content.buffer);
      for (let place = 0; place < content.length; place += 13 + view.getUint32(place + 9, true)) {
        view.setFloat64(place + 1, view.getFloat64(place + 1, true) - back, true);
      }
      return [{ ...piece, start: piece.start - back, end: piece.end - back }, content];
    }));
  }
  return [storage.held.bytes, (await navigator.storage.estimate()).usage];
}"""


class Outing:
    """A service with its journal on, which can be killed, and a phone that has agreed to keep."""

    def __init__(self, stack: ExitStack, footage: Footage) -> None:
        self._stack, self.home = stack, Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.store = JournalStore(self.home)
        switch(self.home, on=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.service = self._run()
        self.network = stack.enter_context(closing(VirtualNetwork(phone_address(self.service))))
        browser = stack.enter_context(chromium(video=footage.video, sound=footage.sound))
        self.page: Any = open_phone(browser, self.network.address, script=footage.script)
        self._session = self.page.context.new_cdp_session(self.page)
        self._session.send("Network.enable")
        self.page.evaluate(_OPEN_STORAGE)
        self.page.get_by_role("button", name="Start").tap()
        self.page.get_by_role("button", name="Keep them").tap()
        self.wait(HOME_SECONDS)

    def wait(self, seconds: float) -> None:
        self.page.wait_for_timeout(1000 * seconds)

    def until(self, words: str) -> None:
        self.page.locator("#away-state").filter(has_text=words).wait_for(timeout=3_600_000)

    def leave(self, seconds: float) -> Span:
        self.network.cut()
        left = time.time()
        self.wait(seconds)
        return left, time.time()

    def set_network(self, *, offline: bool = False, upload_bytes_a_second: float = -1) -> None:
        """The browser's own, since a page cannot load over the relay's silent connections."""
        rates = {"uploadThroughput": upload_bytes_a_second, "downloadThroughput": -1}
        conditions = {"offline": offline, "latency": 0, **rates}
        self._session.send("Network.emulateNetworkConditions", conditions)

    def kill_service(self) -> None:
        for process in self.service.family():
            process.kill()
        self.service.wait()
        self.service = self._run()

    def cpu_seconds(self) -> float:
        return float(sum(self.service.family()[0].cpu_times()[:2]))

    def kept_spans(self) -> list[Span]:
        """Of each block that came from the phone's storage."""
        kept = [each for each in self.store.recordings().values() if each.address]
        return [block.period for each in kept for block in self.store.blocks_at(each.whole)]

    def _run(self) -> Running:
        options = "--phone", "--host", "127.0.0.1", "--phone-port", self._port, "--port", 0
        return self._stack.enter_context(Running("run", *options, home=self.home))


@contextmanager
def _outing(footage: Footage) -> Iterator[Outing]:
    with ExitStack() as stack:
        yield Outing(stack, footage)


def away_and_back(footage: Footage, recording: Path, seconds: float) -> Iterator[str]:
    with _outing(footage) as outing:
        left, back = outing.leave(seconds)
        yield f"After {back - left:.0f} s away: {outing.page.inner_text('#away-state')}"
        with outing.page.expect_download() as download:
            outing.page.evaluate(_SAVE_TRIP)
        download.value.save_as(kept := recording.with_name("phone.kept"))
        outing.network.restore()
        outing.until("Nothing is waiting")
        outing.wait(HOME_SECONDS)
        began = outing.page.evaluate("began")
        dates = {"from": utc_text(left - HOME_SECONDS / 2), "to": utc_text(back + HOME_SECONDS)}
        days = outing.service.remote.request("GET", f"diary/totals?{urlencode(dates)}")
        outing.service.stop()
        whole = [(left - HOME_SECONDS / 2, back + HOME_SECONDS)]
        lost = spans.without(whole, [block.period for block in outing.store.blocks()])
        counted = sum(day["recorded"] for day in days)
        length = spans.seconds_in(whole)
        yield f"Of {length:.1f} s, {spans.seconds_in(lost):.1f} are lost and {counted:.1f} counted"
    yield _agreement(kept, recording, began=began, left=left)


def _agreement(kept: Path, recording: Path, *, began: float, left: float) -> str:
    """Each window from the time away, against the footage's window at that point of its loop."""
    zero, loop = open_source(str(kept)).began.time, open_source(str(recording)).duration
    # So that the two replays' windows end together.
    start = math.ceil(left - began) + began - zero
    theirs = {round(window["end"]): window for window in _replayed(recording)}
    ours = {round(zero + w["end"] - began): w for w in _replayed(kept, "--start", round(start, 3))}
    pairs = [(own, theirs[end % loop]) for end, own in ours.items() if end % loop >= 5]
    same = sum(own["activity"] == other["activity"] for own, other in pairs)
    names = {other["activity"] for _, other in pairs}
    return f"The replay's activity, of {len(names)}, in {same} of {len(pairs)} windows"


def _replayed(*arguments: object) -> list[dict[str, Any]]:
    with (
        tempfile.TemporaryDirectory() as home,
        Running("replay", *arguments, home=Path(home)) as replay,
    ):
        replay.wait(3600)
    return replay.windows


def an_hour(footage: Footage, seconds: float) -> Iterator[str]:
    with _outing(footage) as outing:
        usual = [window["latency"] for window in outing.service.windows]
        yield _lengthened(outing, seconds)
        outing.set_network()
        began = time.monotonic()
        used = outing.cpu_seconds()
        outing.page.reload()
        outing.page.get_by_role("button", name="Start").tap()
        seen = len(outing.service.windows)
        outing.until("add")
        sent = time.monotonic() - began
        outing.until("Nothing is waiting")
        used = outing.cpu_seconds() - used
        took, windows = time.monotonic() - began, outing.service.windows[seen:]
        late = np.percentile([window["latency"] for window in windows], [50, 95])
        yield (
            f"Sent in {sent:.0f} s, and in the journal after {took:.0f} s, with {len(windows)} live"
            f" windows: median {late[0]:.2f} s late, p95 {late[1]:.2f} s; before it, "
            f"{np.median(usual):.2f} and {np.percentile(usual, 95):.2f} s; {used:.0f} s of CPU"
        )


def interruptions(footage: Footage, seconds: float, count: int = 10) -> Iterator[str]:
    with _outing(footage) as outing:
        size = float(_lengthened(outing, seconds).split()[0])
        # Slow enough that most fall during the sending. The last falls during the adding.
        outing.set_network(upload_bytes_a_second=(rate := 1e6 * size / (5 * count)))
        outing.page.reload()
        for number, kind in zip(range(count), itertools.cycle(["kill", "reload", "cut"])):
            is_last = number == count - 1
            if is_last:
                outing.set_network()
            outing.until("min added" if is_last else "Catching up")
            outing.wait(0 if is_last else 2)
            yield f"{kind} at: {outing.page.inner_text('#away-state')}"
            if kind == "kill":
                outing.kill_service()
                outing.service.next_window()
            elif kind == "reload":
                outing.page.reload()
            else:
                outing.set_network(offline=True)
                outing.wait(3)
                outing.set_network(upload_bytes_a_second=rate)
        outing.until("Nothing is waiting")
        kept = outing.kept_spans()
        covered, stored = spans.seconds_in(kept), sum(end - start for start, end in kept)
        yield f"Of {seconds:.0f} s, the journal covers {covered:.1f} s and stores {stored:.1f} s"


def _lengthened(outing: Outing, seconds: float) -> str:
    """The page is left stopped, holding that long a trip."""
    outing.set_network(offline=True)
    outing.wait(45)
    outing.page.get_by_role("button", name="Stop").tap()
    outing.wait(5)
    held, used = outing.page.evaluate(_LENGTHEN, seconds)
    return f"{held / 1e6:.0f} MB hold {seconds:.0f} s, in {used / 1e6:.0f} MB of storage"
