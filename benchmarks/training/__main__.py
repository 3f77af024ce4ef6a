"""Accuracy of `train` and `align` with the default preset, by the product's own scorer."""

import argparse
import csv
import logging
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.training.scoring import Clips, named_windows
from egosense.api.bundles import choose_bundle, default_bundle
from egosense.library.samples import spread
from egosense.runtime.bundle import Bundle
from egosense.sensors.files.manifest import ManifestRow, read_manifest
from egosense.sensors.names import SENSORS, Sensor, Subset, subset_name, subsets
from egosense.training.align import align, rows_of_manifest
from egosense.training.config import load_config
from egosense.training.evaluation.evaluate import SCORER, evaluate
from egosense.training.evaluation.figures import Table
from egosense.training.train import train
from egosense.training.workspace import Request

NOVEL_CLASSES = 7
BOTH_WAYS: list[tuple[Sensor, Sensor]] = [("video", "imu"), ("imu", "video")]
# A bundle, the sensors that are on, and sets whose windows it should not name.
UNRELATED: list[tuple[str, Subset, list[str]]] = [
    ("utd", ("imu",), ["hapt", "wrist", "desk"]),
    ("utd", ("video",), ["first_person"]),
    ("utd", ("video", "imu"), []),
    ("ucf7", ("video",), ["first_person"]),
    ("ucf7", ("audio",), ["kitchen", "esc50"]),
    ("ucf7", ("video", "audio"), ["first_person"]),
    ("glasses", ("imu",), ["desk"]),
    ("utd-labels-on-video", ("imu",), ["hapt", "wrist", "desk"]),
    ("utd-labels-on-imu", ("video",), ["first_person"]),
]
UNRELATED_ROWS = 150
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

    def listing(self, rows: list[ManifestRow]) -> Path:
        """A manifest for training on these whole clips."""
        with (manifest := self.work / "chosen.csv").open("w", newline="") as file:
            lines = [(row.path, row.label, row.group) for row in rows]
            csv.writer(file).writerows([("path", "label", "group"), *lines])
        return manifest

    def trained(
        self, name: str, manifest: Path, base: Bundle | None = None, sensors: Subset = SENSORS
    ) -> Bundle:
        if not (self.work / name).exists():
            request = Request(base=base or default_bundle(), config=load_config(), sensors=sensors)
            train(manifest, self.work / name, request)
        return choose_bundle(self.work / name)

    def aligned(self, name: str) -> Bundle:
        if not (out := self.work / f"{name}-aligned").exists():
            request = Request(base=default_bundle(), config=load_config())
            align(request, rows_of_manifest(self.manifest(name), "train"), out=out)
        return choose_bundle(out)

    def tables(self, name: str, bundle: Bundle) -> dict[str, Table]:
        report = evaluate(self.manifest(name), Request(base=bundle, config=load_config()))
        assert report is not None
        return {table.name: table for table in report.tables}


def supervised(sets: Sets, name: str, bundle: Bundle | None = None) -> Figures:
    for row in sets.tables(name, bundle or sets.trained(name, sets.manifest(name)))[
        "supervised"
    ].rows:
        labelled, asked = row.setting["labels on"], row.setting["tested on"]
        yield f"{name}, labels on {labelled}, tested on {asked}", row.figures[SCORER]


def people(sets: Sets) -> Figures:
    """Each person in turn, with a bundle that is trained on all the others."""
    rows, shares = read_manifest(sets.manifest("utd")), defaultdict(list)
    for person in sorted({row.group for row in rows}):
        others = sets.listing([row for row in rows if row.group != person])
        own = [row for row in rows if row.group == person]
        clips = Clips(sets.trained(f"utd-without-{person}", others), own)
        for sensors in subsets(("video", "imu")):
            shares[sensors].append(share := clips.top_1(sensors).accuracy)
            yield f"utd, {person} left out, {subset_name(sensors)}", share
    for sensors, each in shares.items():
        summary = f"mean {np.mean(each):.1f}, worst {min(each):.1f}"
        yield f"utd, each person left out, {subset_name(sensors)}", summary


def transfer(sets: Sets) -> Figures:
    for sensor, _ in BOTH_WAYS:
        name, base = f"utd-labels-on-{sensor}", sets.aligned("utd")
        yield from supervised(
            sets, "utd", sets.trained(name, sets.manifest("utd"), base, (sensor,))
        )


def novel(sets: Sets) -> Figures:
    """The figure depends much on which classes are left out, so three sets of them are."""
    rows = sets.rows("utd", "train")
    shuffled = np.random.default_rng(0).permutation(sorted({row.label for row in rows}))
    for number, unseen in enumerate(shuffled[: 3 * NOVEL_CLASSES].reshape(3, -1), start=1):
        manifest = sets.listing([row for row in rows if row.label not in unseen])
        tested = [row for row in sets.rows("utd", "test") if row.label in unseen]
        clips = Clips(sets.trained(f"utd-base-{number}", manifest), tested)
        for taught, asked in BOTH_WAYS:
            title = f"utd, unseen classes, set {number}, taught by {taught}, asked by {asked}"
            yield title, clips.few_shot(taught, asked, shots=5)


def words_by_sound(sets: Sets) -> Figures:
    clips = Clips(sets.aligned("ucf7"), sets.rows("ucf7", "test"))
    yield "ucf7, aligned, words only, audio only", clips.top_1(("audio",))
    taught = Clips(sets.aligned("ucf7"), sets.rows("ucf7", "train"))
    yield "ucf7, a ridge map from sound to pictures, words only", clips.by_ridge_map(taught)


def outside(sets: Sets) -> Figures:
    """Recall on a bundle's own test rows, and how much of other sets it names at all."""
    bundles = {name: sets.trained(name, sets.manifest(name)) for name in ("utd", "ucf7", "glasses")}
    for sensor, _ in BOTH_WAYS:
        name, base = f"utd-labels-on-{sensor}", sets.aligned("utd")
        bundles[name] = sets.trained(name, sets.manifest("utd"), base, (sensor,))
    for name, sensors, others in UNRELATED:
        title, own = f"{name}, {subset_name(sensors)}", sets.rows(name.partition("-")[0], "test")
        right = [label == named for label, named in named_windows(bundles[name], own, sensors)]
        yield f"{title}, named rightly", f"{np.mean(right):.1%} of {len(right)} windows"
        for other in others:
            rows = spread(read_manifest(sets.manifest(other), labelled=False), UNRELATED_ROWS)
            named = [bool(named) for _, named in named_windows(bundles[name], rows, sensors)]
            yield f"{title}, named in {other}", f"{np.mean(named):.1%} of {len(named)} windows"


def am3(sets: Sets) -> Figures:
    bundle = sets.trained("cifar_fs", sets.manifest("cifar_fs"))
    for row in sets.tables("cifar_fs", bundle)["am3"].rows:
        for method, figure in row.figures.items():
            yield f"cifar_fs, novel, {row.setting['shots']}-shot, {method}", figure


PARTS: dict[str, Callable[[Sets], Figures]] = {
    "utd": lambda sets: supervised(sets, "utd"),
    "people": people,
    "transfer": transfer,
    "novel": novel,
    "ucf7": lambda sets: supervised(sets, "ucf7"),
    "align": words_by_sound,
    "glasses": lambda sets: supervised(sets, "glasses"),
    "outside": outside,
    "am3": am3,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--keep", type=Path, help="A folder for the bundles.")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("egosense").setLevel(logging.INFO)
    for part in options.only:
        began = time.process_time()
        with tempfile.TemporaryDirectory() as scratch:
            sets = Sets(options.data.absolute(), options.keep or Path(scratch))
            for title, figure in PARTS[part](sets):
                print(f"{title}: {figure}", flush=True)
        print(f"({part} took {time.process_time() - began:.0f} s of processor time)", flush=True)


if __name__ == "__main__":
    main()
