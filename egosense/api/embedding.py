"""Each window's vectors, as arrays or as a Parquet file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from egosense.api.arguments import DEFAULT_READING, AnyPath, Duration, Texts, path_of
from egosense.api.bundles import choose_bundle
from egosense.api.recognition import ReplaySettings
from egosense.errors import InputError
from egosense.runtime.embedding.model import Model
from egosense.runtime.scoring.vectors import SPACES, Vectors
from egosense.runtime.windows.schedule import Schedule
from egosense.runtime.windows.stream import WindowStream, encode_chunks, read_chunks
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import SENSORS
from egosense.sensors.options import SourceOptions

# The spaces "video" and "audio" get other names, so that a reader does not take them for sensors.
_COLUMN_NAMES = {"video": "picture", "audio": "sound", "shared": "fusion"}
_MANIFEST_COLUMNS = ("row", "label", "group", "split")
ROWS_A_GROUP = 1024
STAMP_KEY = b"egosense"


class EmbeddedWindow(NamedTuple):
    start: float
    end: float
    vectors: Vectors
    # The manifest's row that it lies in.
    listed: ManifestRow | None = None


def embed(
    source: AnyPath,
    *,
    sensors: Texts = SENSORS,
    start: Duration | None = None,
    end: Duration | None = None,
    imu: AnyPath | None = None,
    reading: SourceOptions = DEFAULT_READING,
    bundle: AnyPath | None = None,
    backend: str = "auto",
    window_seconds: Duration = 5.0,
    hop_seconds: Duration = 1.0,
) -> dict[str, np.ndarray]:
    """`start`, `end`, and a matrix for each space that the source has. A gap is a row of NaN."""
    settings = ReplaySettings.parse(sensors, start, end, window_seconds, hop_seconds, reading, imu)
    opened = settings.open(source)
    with Model(choose_bundle(path_of(bundle)), backend) as model:
        rows = list(embedded(model, opened, settings))
    arrays = {"start": np.array([r.start for r in rows]), "end": np.array([r.end for r in rows])}
    for space, column in columns_of(model).items():
        if found := [row.vectors[space] for row in rows if space in row.vectors]:
            missing = np.full_like(found[0], np.nan)
            arrays[column] = np.array([row.vectors.get(space, missing) for row in rows], np.float32)
    return arrays


def embedded(model: Model, source: Source, settings: ReplaySettings) -> Iterator[EmbeddedWindow]:
    """The same windows as a replay has, so that the two can be joined."""
    sensors, (first, stop) = settings.options.sensors, source.span(settings.start, settings.end)
    chunks = read_chunks(model.encoders, source, sensors=sensors, start=first, end=settings.end)
    spans = Schedule(settings.options.windowing, first).final(stop)
    for window in encode_chunks(
        WindowStream(model.encoders, sensors, seconds=stop - first), chunks, spans
    ):
        yield EmbeddedWindow(window.start, window.end, model.spaces.embed(window.tokens))


def embedded_rows(
    model: Model, source: Source, settings: ReplaySettings, rows: Sequence[ManifestRow]
) -> Iterator[EmbeddedWindow]:
    """Each row's span by itself, so that no window holds a moment of another label."""
    for row in rows:
        try:
            for window in embedded(model, source, replace(settings, start=row.start, end=row.end)):
                yield window._replace(listed=row)
        except InputError as error:
            raise InputError(f"Row {row.row}: {error}") from error


def columns_of(model: Model) -> dict[str, str]:
    """By space. They are the same for every source, so that a folder reads as one table."""
    has = {"yamnet": model.sound_classes, "shared": model.spaces.shared}
    spaces = [*(space for own in SPACES.values() for space in own), "shared"]
    return {space: _COLUMN_NAMES.get(space, space) for space in spaces if has.get(space, True)}


def write_parquet(
    path: Path, model: Model, name: str, rows: Iterator[EmbeddedWindow], stamp: str, *, listed: bool
) -> None:
    """With `listed`, it has the manifest's columns too."""
    import pyarrow as pa
    from pyarrow import parquet

    columns, name = columns_of(model), name.encode(errors="replace").decode()
    fields = [("source", pa.string()), ("start", pa.float64()), ("end", pa.float64())]
    kept = _MANIFEST_COLUMNS if listed else ()
    fields += [(column, pa.int64() if column == "row" else pa.string()) for column in kept]
    fields += [(column, pa.list_(pa.float32())) for column in columns.values()]
    schema = pa.schema(fields, metadata={STAMP_KEY: stamp})
    with (
        path.open("wb") as file,
        parquet.ParquetWriter(file, schema, use_dictionary=["source"]) as writer,
    ):
        while group := list(islice(rows, ROWS_A_GROUP)):
            starts, ends, windows, origins = zip(*group, strict=True)
            labels = ([getattr(row, column, None) or None for row in origins] for column in kept)
            vectors = ([window.get(space) for window in windows] for space in columns)
            writer.write_table(
                pa.table([[name] * len(group), starts, ends, *labels, *vectors], schema=schema)
            )


def parquet_stamp(path: Path) -> str | None:
    from pyarrow import ArrowException, parquet

    try:
        with path.open("rb") as file:
            return (parquet.read_schema(file).metadata or {})[STAMP_KEY].decode()
    except (OSError, ValueError, KeyError, ArrowException):
        return None
