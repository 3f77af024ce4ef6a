"""The real processes and encoders in real time, with the journal: on devices, and on a phone."""

import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.live.faults import Fault, all_faults
from benchmarks.live.wearable import ALL, open_wearable
from benchmarks.phone.footage import prepare
from benchmarks.phone.streaming import streaming
from benchmarks.soak.ledger import Ledger, resources
from egosense.sensors.opening import open_source
from tests.service.running import Running
from tests.virtual_devices.phone import set_locked

REPORTS = 5


def soak_devices(minutes: float, data: Path, chance: random.Random) -> Iterator[str]:
    with open_wearable(data) as wearable, wearable.run() as service:
        yield from _soak(service, all_faults(wearable, service), minutes, chance)


def soak_phone(minutes: float, data: Path, chance: random.Random) -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory() as folder,
        streaming(prepare(open_source(str(data / "gopro" / "max.mp4")), Path(folder))) as setup,
    ):
        network, lock = setup.network, partial(set_locked, setup.page)
        jitter = partial(setattr, network, "jitter_seconds")
        limit = partial(setattr, network, "upload_bits_a_second")
        faults = [
            Fault("phone", "network gone", network.cut, network.restore),
            Fault("phone", "jitter", partial(jitter, 0.5), partial(jitter, 0.0)),
            Fault("phone", "slow network", partial(limit, 300_000), partial(limit, None)),
            Fault("phone", "screen locked", partial(lock, True), partial(lock, False)),
            Fault("phone", "page reloaded", setup.page.reload, partial(_tap_start, setup.page)),
        ]
        yield from _soak(setup.service, faults, minutes, chance)


def _tap_start(page: Any) -> None:
    page.get_by_role("button", name="Start").tap()


def _soak(
    service: Running, faults: Sequence[Fault], minutes: float, chance: random.Random
) -> Iterator[str]:
    request = service.remote.request
    request("PUT", "journal", {"on": True, "pictures": True})
    service.next_window(using=ALL)
    waiting: list[Fault] = []
    began, mishaps = time.monotonic(), 0
    for part in range(1, REPORTS + 1):
        while time.monotonic() - began < minutes * 60 * part / REPORTS:
            # Each fault comes once before any comes again, so that a short soak misses few.
            waiting = waiting or chance.sample(faults, len(faults))
            fault, sensor = waiting.pop(), chance.choice(ALL)
            fault.cause()
            time.sleep(chance.uniform(0, 3))
            request("PUT", f"sensors/{sensor}", {"on": False})
            time.sleep(chance.uniform(0, 5))
            fault.mend()
            request("PUT", f"sensors/{sensor}", {"on": True})
            time.sleep(chance.uniform(5, 15))
            service.next_window(using=ALL)
            mishaps += 1
        entries, journal = request("GET", "diary"), request("GET", "journal")
        yield (
            f"{(time.monotonic() - began) / 60:.1f} min: {resources(service.family())}; "
            f"the journal has {journal['seconds']:.0f} s and {len(entries)} entries"
        )
    status = service.stop()
    ledger = Ledger()
    for result in service.results:
        ledger.add(result)
    tracebacks = service.log.count("Traceback")
    yield f"{ledger}; {mishaps} faults and switches; {tracebacks} tracebacks; exit status {status}"
