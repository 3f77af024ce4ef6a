"""Accuracy of `train` and `align` with the default preset, by the product's own scorer."""

import argparse
import csv
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.training.scoring import Clips
from egosense.api.bundles import default_bundle
from egosense.runtime.bundle import Bundle
from egosense.sensors.files.manifest import ManifestRow, read_manifest
from egosense.sensors.names import SENSORS, Sensor
from egosense.training.align import align, rows_of_manifest
from egosense.training.config import load_config
from egosense.training.evaluate import evaluate
from egosense.training.train import train
from egosense.training.workspace import Request

NOVEL_CLASSES = 7
Figures = Iterator[tuple[str, object]]


@dataclass(frozen=True, slots=True)
class Sets:
    """A bundle that is already in `work` is used as it is."""

    data: Path
    work: Path

    def manifest(self, name: str) -> Path:
        return self.data / name / "manifest.csv"

    def rows(self, name: str, split: str) -> list[ManifestRow]:
        return [row for row in read_manifest(self.manifest(name)) if row.split == split]

    def trained(
        self,
        name: str,
        manifest: Path,
        *,
        base: Bundle | None = None,
        sensors: tuple[Sensor, ...] = SENSORS,
        changes: dict[str, Any] | None = None,
    ) -> Bundle:
        if not (self.work / name).exists():
            config = load_config().changed(changes or {})
            request = Request(base=base or default_bundle(), config=config, sensors=sensors)
            train(manifest, self.work / name, request)
        return Bundle.open(self.work / name)

    def aligned(self, name: str) -> Bundle:
        out = self.work / f"{name}-aligned"
        if not out.exists():
            request = Request(base=default_bundle(), config=load_config())
            align(request, rows_of_manifest(self.manifest(name), "train"), out=out)
        return Bundle.open(out)


def supervised(sets: Sets, name: str, other: Sensor) -> Figures:
    clips = Clips(sets.trained(name, sets.manifest(name)), sets.rows(name, "test"))
    choices: list[list[Sensor]] = [["video", other], ["video"], [other]]
    for asked in choices:
        yield f"{name}, tested on {' + '.join(asked)}", clips.top_1(asked)


def transfer(sets: Sets) -> Figures:
    for labelled, asked in _both_ways():
        base, name = sets.aligned("utd"), f"utd-labels-on-{labelled}"
        bundle = sets.trained(name, sets.manifest("utd"), base=base, sensors=(labelled,))
        figure = Clips(bundle, sets.rows("utd", "test")).top_1([asked])
        yield f"utd, labels on {labelled}, tested on {asked}", figure


def novel(sets: Sets) -> Figures:
    rows = sets.rows("utd", "train")
    withheld = np.random.default_rng(0).permutation(sorted({row.label for row in rows}))
    unseen = set(withheld[:NOVEL_CLASSES])
    manifest = sets.work / "utd-base.csv"
    with manifest.open("w", newline="") as file:
        lines = [(row.path, row.label, row.group) for row in rows if row.label not in unseen]
        csv.writer(file).writerows([("path", "label", "group"), *lines])
    tested = [row for row in sets.rows("utd", "test") if row.label in unseen]
    for loss, changes in (("with", {}), ("without", {"stages": {"meta": {"steps": 0}}})):
        clips = Clips(sets.trained(f"utd-base-{loss}", manifest, changes=changes), tested)
        for taught, asked in _both_ways():
            title = f"utd, unseen classes, {taught} to {asked}, {loss} the prototypical loss"
            yield title, clips.few_shot([taught], [asked], shots=5)


def words_by_sound(sets: Sets) -> Figures:
    clips = Clips(sets.aligned("ucf7"), sets.rows("ucf7", "test"))
    yield "ucf7, aligned, words only, audio only", clips.top_1(["audio"], by_words=True)


def am3(sets: Sets) -> Figures:
    manifest = sets.manifest("cifar_fs")
    bundle = sets.trained("cifar_fs", manifest)
    report = evaluate(manifest, Request(base=bundle, config=load_config()))
    assert report is not None
    for row in next(table for table in report.tables if table.name == "am3").rows:
        for method, figure in row.figures.items():
            yield f"cifar_fs, novel, {row.setting['shots']}-shot, {method}", figure
    clips = Clips(bundle, sets.rows("cifar_fs", "novel"))
    for words in (False, True):
        figure = clips.few_shot(["video"], ["video"], shots=1, use_words=words)
        yield f"cifar_fs, novel, 1-shot, the scorer {'with' if words else 'without'} words", figure


def _both_ways() -> list[tuple[Sensor, Sensor]]:
    return [("video", "imu"), ("imu", "video")]


PARTS: dict[str, Callable[[Sets], Figures]] = {
    "utd": lambda sets: supervised(sets, "utd", "imu"),
    "transfer": transfer,
    "novel": novel,
    "ucf7": lambda sets: supervised(sets, "ucf7", "audio"),
    "align": words_by_sound,
    "am3": am3,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--keep", type=Path, help="A folder for the bundles, of 1 GB each.")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("egosense").setLevel(logging.INFO)
    for part in options.only:
        began = time.process_time()
        with tempfile.TemporaryDirectory() as scratch:
            for title, figure in PARTS[part](
                Sets(options.data.absolute(), options.keep or Path(scratch))
            ):
                print(f"{title}: {figure}", flush=True)
        print(f"({part} took {time.process_time() - began:.0f} s of processor time)", flush=True)


if __name__ == "__main__":
    main()
