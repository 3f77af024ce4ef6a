"""The real loop, scorer and outputs on a simulated clock, with stand-ins for two encoders."""

import random
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import psutil

from benchmarks.soak.ledger import Ledger, resources
from egosense.api.bundles import default_bundle
from egosense.cli.demo.story import PLOT, TAUGHT, teach_once_each
from egosense.cli.demo.wearer import perform
from egosense.library.catalog import Catalog
from egosense.library.store import LibraryStore
from egosense.runtime.embedding.model import Model
from egosense.runtime.recognizer import RecognizerOptions
from egosense.runtime.results import Result
from egosense.sensors.chunks import AudioChunk, Chunk, ImuChunk
from egosense.sensors.names import SENSORS
from egosense.sensors.switches import Switches
from egosense.service.loop import RunPlan, Service
from egosense.service.outputs.files import EventFile
from egosense.service.outputs.output import Outputs
from egosense.service.session import HISTORY_SECONDS
from egosense.service.web.hub import Hub
from tests.virtual_devices.feed import SimulatedFeed

SCENE_SECONDS = 20
MEAN_SECONDS_BETWEEN_MISHAPS = 30
NAN_SHARE = 0.001


class _Projection:
    """Stands in for an encoder: a fixed random map of coarse pixels, or of mel frames."""

    description = "stand-in"

    def __init__(self) -> None:
        self._weights = np.random.default_rng(0).normal(size=(192, 768)).astype(np.float32)

    def run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if "mel" in inputs:
            return {"tokens": inputs["mel"][0, :, ::2].T @ self._weights[:80, :512]}
        pixels = inputs["frames"][:, ::28, ::28].reshape(-1, 192) - np.float32(128)
        tokens = pixels @ self._weights
        return {"tokens": tokens / np.linalg.norm(tokens, axis=1, keepdims=True)}


class _Counted(Ledger):
    def write(self, result: Result) -> None:
        self.add(msgspec.to_builtins(result))

    def close(self) -> None:
        pass


def soak_simulated(hours: float, chance: random.Random) -> Iterator[str]:
    ledger, hub, feed = _Counted(), Hub(), SimulatedFeed(_wear(chance))
    with tempfile.TemporaryDirectory() as folder, Model(default_bundle()) as model:
        model.encoders.graphs.update({"video": _Projection(), "audio": _Projection()})
        library = LibraryStore(Path(folder) / "library.sqlite")
        catalog = Catalog(model, library, [scene.activity for scene in TAUGHT])
        teach_once_each(catalog)
        options = RecognizerOptions(history_seconds=HISTORY_SECONDS)
        outputs = Outputs([ledger, hub, EventFile(Path(folder) / "events.csv")])
        plan = RunPlan(kind="demo", name="soak", options=options)
        switches = Switches(saved=False)
        service = Service(catalog, feed, plan, switches=switches, outputs=outputs, displays=[hub])
        for part in range(1, 9):
            while feed.now() < hours * 3600 * part / 8:
                until = feed.now() + chance.expovariate(1 / MEAN_SECONDS_BETWEEN_MISHAPS)
                while feed.now() < until:
                    service.tick()
                _mishap(service, feed, chance)
            yield f"{feed.now() / 3600:.1f} h: {resources([psutil.Process()])}"
        service.finish()
    yield str(ledger)


def _mishap(service: Service, feed: SimulatedFeed, chance: random.Random) -> None:
    sensor, is_well = chance.choice(SENSORS), chance.random() < 0.7
    match chance.choice(["switch", "plug", "stall"]):
        case "switch":
            service.switch(sensor, is_well)
        case "plug":
            feed.unplugged = feed.unplugged - {sensor} if is_well else feed.unplugged | {sensor}
        case "stall":
            feed.seconds += chance.uniform(0, 4)


def _wear(chance: random.Random) -> Iterator[Chunk]:
    takes = [list(perform(scene, start=0, seconds=SCENE_SECONDS, seed=9)) for scene, _ in PLOT]
    for start in count(0, SCENE_SECONDS):
        for chunk in chance.choice(takes):
            if isinstance(chunk, AudioChunk) and chance.random() < NAN_SHARE:
                chunk = replace(chunk, samples=chunk.samples * np.nan)
            if isinstance(chunk, ImuChunk):
                yield replace(chunk, times=chunk.times + start)
            else:
                yield replace(chunk, start=chunk.start + start)
