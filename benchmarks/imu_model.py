"""`python -m benchmarks.imu_model --data FOLDER`: the pretrained IMU model, taught and built in."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.spatial.transform import Rotation

from benchmarks.recognition.bench import Bench, labels_of
from egosense.api.bundles import default_bundle
from egosense.runtime.recognition.catalog import Catalog
from egosense.runtime.recognition.model import Model
from egosense.runtime.recognition.recognizer import Recognizer, RecognizerOptions
from egosense.runtime.recognition.replay import replay_chunks
from egosense.runtime.results import EventStart, WindowResult
from egosense.runtime.windows.schedule import Windowing
from egosense.sensors.chunks import ImuChunk
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.source import open_source

BUILT_IN = {"walking": "walking", "running": "running", "stairs": "climbing stairs"}
GAITS = ("walk", "run", "jog", "stairs")

# A change to a recording's chunks. The manifest's row seeds whatever is random.
Change = Callable[[ImuChunk, ManifestRow], ImuChunk]


def as_worn(chunk: ImuChunk, row: ManifestRow) -> ImuChunk:
    return chunk


def turned_any_way(chunk: ImuChunk, row: ManifestRow) -> ImuChunk:
    turn = Rotation.random(None, row.row).as_matrix().astype(np.float32)
    gyro = None if chunk.gyro is None else chunk.gyro @ turn
    return replace(chunk, accel=chunk.accel @ turn, gyro=gyro)


def no_gyroscope(chunk: ImuChunk, row: ManifestRow) -> ImuChunk:
    return replace(chunk, gyro=None)


def a_fifth_of_the_rate(chunk: ImuChunk, row: ManifestRow) -> ImuChunk:
    gyro = None if chunk.gyro is None else chunk.gyro[::5]
    return replace(chunk, times=chunk.times[::5], accel=chunk.accel[::5], gyro=gyro)


@dataclass(frozen=True, slots=True)
class Replayed:
    row: ManifestRow
    seconds: float
    windows: list[WindowResult]
    events: list[EventStart]


def replay(
    catalog: Catalog, rows: Sequence[ManifestRow], change: Change, hop: float
) -> Iterator[Replayed]:
    for row in rows:
        source = open_source(str(row.path))
        start, end = source.span(row.start, row.end)
        chunks = source.chunks(sensors=("imu",), start=start, end=end)
        changed = (change(chunk, row) for chunk in chunks if isinstance(chunk, ImuChunk))
        options = RecognizerOptions(sensors=("imu",), windowing=Windowing(5, hop), origin=start)
        recognizer = Recognizer(catalog, source=source.name, options=options)
        results = list(replay_chunks(recognizer, changed, end=end))
        windows = [result for result in results if isinstance(result, WindowResult)]
        events = [result for result in results if isinstance(result, EventStart)]
        yield Replayed(row, end - start, [window for window in windows if window.scores], events)


def taught(bench: Bench, hop: float) -> None:
    """Taught with every recording of the training wearers, and asked about the others."""
    examples = bench.rows("glasses")
    print(f"{'glasses, top-1':24} windows  recordings")
    with bench.taught(bench.clips(examples), labels_of(examples), words=False) as catalog:
        for change in (as_worn, turned_any_way, no_gyroscope, a_fifth_of_the_rate):
            windows, recordings = [], []
            for one in replay(catalog, bench.rows("glasses", "test"), change, hop):
                best = [max(w.scores, key=w.scores.__getitem__) for w in one.windows]
                windows += [name == one.row.label for name in best]
                recordings.append(Counter(best).most_common(1)[0][0] == one.row.label)
            shares = 100 * np.mean(windows), 100 * np.mean(recordings)
            print(f"{change.__name__.replace('_', ' '):24} {shares[0]:7.1f} {shares[1]:11.1f}")


def built_in(bench: Bench, hop: float) -> None:
    """Nothing taught. Every gait has a line, and all other motion shares one."""
    cases = [("glasses", as_worn), ("glasses", no_gyroscope), ("hapt", as_worn), ("utd", as_worn)]
    print(f"{'share of windows named':52}", *BUILT_IN, "| events, minutes")
    with bench.taught([], list(BUILT_IN.values())) as catalog:
        for name, change in cases:
            kinds: dict[str, list[Replayed]] = defaultdict(list)
            for one in replay(catalog, bench.rows(name, "test"), change, hop):
                is_gait = any(gait in one.row.label for gait in GAITS)
                kinds[one.row.label if is_gait else "all other motion"].append(one)
            for kind, found in sorted(kinds.items()):
                _print_named(f"{name}, {change.__name__.replace('_', ' ')}: {kind}", found)


def _print_named(title: str, found: Sequence[Replayed]) -> None:
    named = Counter(window.activity for one in found for window in one.windows)
    shares = (f"{100 * named[name] / named.total():6.1f}" for name in BUILT_IN.values())
    events, seconds = sum(len(one.events) for one in found), sum(one.seconds for one in found)
    print(f"{title:52}", *shares, f"  | {events}, {seconds / 60:.0f}")


def main(
    data: Annotated[Path, typer.Option(help="A folder for each public set, with its manifest.")],
    hop: Annotated[float, typer.Option(help="Seconds between windows.")] = 1.0,
) -> None:
    with Model(default_bundle(), threads=1) as model, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(data, model, Path(scratch))
        taught(bench, hop)
        built_in(bench, hop)


if __name__ == "__main__":
    typer.run(main)
