"""`egosense run --phone`, with the phone's page in Chromium behind a relay on loopback."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.phone.footage import Footage
from tests.service.running import Running
from tests.virtual_devices.network import VirtualNetwork
from tests.virtual_devices.phone import ON_LOOPBACK, chromium, open_phone, phone_address

# The wall-clock time at which each window reached the page.
_NOTE_RESULTS = """
window.shownAt = {};
const readJson = Response.prototype.json;
Response.prototype.json = async function () {
  const answer = await readJson.call(this);
  if (answer.window) shownAt[answer.window.end] ??= Date.now() / 1000;
  return answer;
};"""


@dataclass(frozen=True, slots=True)
class Setup:
    service: Running
    network: VirtualNetwork
    browser: Any
    page: Any

    def watch(self, seconds: float) -> list[dict[str, Any]]:
        seen = len(self.service.windows)
        self.page.wait_for_timeout(1000 * seconds)
        return self.service.windows[seen:]

    def captured_at(self, window: dict[str, Any]) -> float:
        """The wall-clock time of the window's end."""
        return float(self.service.written_at[window["end"]] - window["latency"])


@contextmanager
def streaming(footage: Footage) -> Iterator[Setup]:
    with (
        tempfile.TemporaryDirectory() as home,
        Running("run", "--port", 0, *ON_LOOPBACK, home=Path(home)) as service,
        closing(VirtualNetwork(phone_address(service))) as network,
        chromium(video=footage.video, sound=footage.sound) as browser,
    ):
        page = open_phone(browser, network.address, script=footage.script + _NOTE_RESULTS)
        page.get_by_role("button", name="Start").tap()
        yield Setup(service, network, browser, page)
