"""Drives the phone's page in Chromium, through a relay on loopback that plays the network."""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.live.wearable import ALL
from benchmarks.phone.alignment import alignment
from benchmarks.phone.away import an_hour, away_and_back, interruptions
from benchmarks.phone.footage import Footage, prepare, varied_recording
from benchmarks.phone.streaming import streaming
from egosense.sensors.opening import open_source
from tests.service.running import Running
from tests.virtual_devices.network import VirtualNetwork

PASSES, JITTER_SECONDS, DROP_SECONDS = 3, 0.2, 15
SETTLING_SECONDS = 15
# How often the header has stopped saying "Connected", which on a working network is a false alarm.
_COUNT_ALARMS = """window.alarms = 0;
new MutationObserver(() => (alarms += connection.textContent !== "Connected"))
  .observe(connection, { childList: true })"""
_COUNT_LIVE = "document.querySelectorAll('[data-sensor] .state[data-state=live]').length"


def agreement(footage: Footage, recording: Path) -> Iterator[str]:
    """Each window of the first pass, against the replay's that ends nearest to it."""
    with (
        tempfile.TemporaryDirectory() as home,
        Running("replay", recording, home=Path(home)) as replay,
    ):
        replay.wait()
    ends, pairs = np.array([window["end"] for window in replay.windows]), []
    for _ in range(PASSES):
        with streaming(footage) as setup:
            windows, began = setup.watch(ends[-1] + 2), setup.page.evaluate("began")
            for window in windows:
                if ends[0] - 0.5 <= (end := setup.captured_at(window) - began) <= ends[-1]:
                    pairs.append((window, replay.windows[int(abs(ends - end).argmin())]))
    same = sum(ours["activity"] == theirs["activity"] for ours, theirs in pairs)
    named = sorted({str(theirs["activity"]) for _, theirs in pairs})
    yield f"The replay's activity ({', '.join(named)}) in {same} of {len(pairs)} windows"


def cost(footage: Footage, seconds: float) -> Iterator[str]:
    networks = {"Clean": (0, None), "Jitter": (JITTER_SECONDS, None), "450 kbit/s": (0, 450_000)}
    with streaming(footage) as setup:
        setup.service.next_window(using=ALL)
        setup.page.evaluate(_COUNT_ALARMS)
        for name, (jitter, rate) in networks.items():
            setup.network.jitter_seconds, setup.network.upload_bits_a_second = jitter, rate
            setup.watch(5)
            setup.page.evaluate("alarms = 0")
            before, windows = setup.network.bytes, setup.watch(seconds)
            traffic = 8e-6 * (setup.network.bytes - before) / seconds
            shown = {float(end): at for end, at in setup.page.evaluate("shownAt").items()}
            on_phone = [
                shown[w["end"]] - setup.captured_at(w) for w in windows if w["end"] in shown
            ]
            used = {sensor: sum(sensor in w["sensors"] for w in windows) for sensor in ALL}
            yield (
                f"{name}: capture to result {_spread([w['latency'] for w in windows])}; to the "
                f"phone {_spread(on_phone)}; {traffic:.2f} Mbit/s; of {len(windows)} windows {used}"
                f"; {setup.page.evaluate('alarms')} alarms on the page"
            )


def drop(footage: Footage) -> Iterator[str]:
    for watched, cut in (("phone", "phone"), ("dashboard", "phone"), ("dashboard", "dashboard")):
        with streaming(footage) as setup, closing(VirtualNetwork(setup.service.address)) as other:
            network, page = setup.network if cut == "phone" else other, setup.page
            if watched == "dashboard":
                page = setup.browser.new_page()
                page.goto(other.address)
            _until_all_live(page)
            # Past the start, whose uneven replies make the page more patient.
            setup.watch(SETTLING_SECONDS)
            network.cut()
            cut_at = last_live = time.monotonic()
            while (now := time.monotonic()) < cut_at + DROP_SECONDS:
                last_live = now if page.evaluate(_COUNT_LIVE) else last_live
                time.sleep(0.05)
            network.restore()
            _until_all_live(page)
            yield (
                f'The {watched}, with the {cut} cut off: "Live" until {last_live - cut_at:.1f} s '
                f"into the drop; all three back {time.monotonic() - now:.1f} s after it"
            )


def _until_all_live(page: Any) -> None:
    while page.evaluate(_COUNT_LIVE) < len(ALL):
        time.sleep(0.05)


def _spread(seconds: list[float]) -> str:
    return "median {:.0f}, p95 {:.0f} ms".format(*1000 * np.percentile(seconds, [50, 95]))


def main() -> None:
    parts = ["agreement", "alignment", "cost", "drop", "away", "hour", "interruptions"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.phone", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public recordings")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=float, default=60, help="each phase's length")
    arguments = parser.parse_args()
    recording = arguments.data / "gopro" / "max.mp4"
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before starting")
    with tempfile.TemporaryDirectory() as folder:
        footage = prepare(open_source(str(recording)), Path(folder))
        (other := Path(folder, "varied")).mkdir()
        varied = varied_recording(arguments.data, other / "recording")
        varied_footage = prepare(open_source(str(varied)), other)
        lines = {
            "agreement": agreement(footage, recording),
            "alignment": alignment(arguments.seconds, JITTER_SECONDS),
            "cost": cost(footage, arguments.seconds),
            "drop": drop(footage),
            "away": away_and_back(varied_footage, varied, 600),
            "hour": an_hour(varied_footage, 3600),
            "interruptions": interruptions(varied_footage, 200),
        }
        for name in arguments.only:
            for line in lines[name]:
                print(line, flush=True)


if __name__ == "__main__":
    main()
