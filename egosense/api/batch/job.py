"""The unit of work: one source to one file, which appears whole or not at all.

A file holds a stamp of all that it was made from, so a job resumes and a source may be retried.
"""

import hashlib
import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from egosense.api import embedding
from egosense.api.library import Library
from egosense.api.recognition import ReplaySettings
from egosense.errors import InputError
from egosense.folders import cache_folder
from egosense.journal.store import JournalStore
from egosense.overwriting import check_replaceable, keep_receipt, was_edited
from egosense.runtime.replay import watched
from egosense.runtime.results import Record
from egosense.sensors.files.manifest import ManifestRow, iter_manifest
from egosense.sensors.files.tracks import Source

_FIRST_LINE = rb'\{"type": "source", "stamp": "(\w+)"'


class Written(Record, tag="written", frozen=True, omit_defaults=True):
    source: str
    outcome: Literal["written", "already there", "failed"]
    file: str | None = None
    # Why it failed, or what was assumed.
    note: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    out: Path
    # Vectors, or a replay's lines.
    suffix: Literal[".parquet", ".jsonl"]
    force: bool = False
    settings: ReplaySettings = field(default_factory=ReplaySettings)
    # The vectors of these manifests' recordings keep their labels.
    manifests: tuple[Path, ...] = ()

    def listed(self) -> dict[Path, list[ManifestRow]]:
        """The manifests' rows, by recording."""
        rows = defaultdict(list)
        for manifest in self.manifests:
            for row in iter_manifest(manifest, labelled=False):
                rows[row.path.resolve()].append(row)
        return dict(rows)

    def writes(self, argument: str) -> bool:
        """Whether this is the job's own output, which may lie among the sources."""
        path, out = Path(argument).resolve(), self.out.resolve()
        is_own_file = path.suffix == self.suffix and path.parent == out
        return is_own_file or (path == out and path.is_dir() and not any(path.iterdir()))

    def file_for(self, argument: str) -> Path:
        """The name has a hash of the source's path, since cameras reuse their file names.

        It never begins with "_" or ".", since Parquet readers skip such files.
        """
        source = Path(argument)
        if self.settings.reading.ego4d and argument == source.name and not source.exists():
            return self.out / f"{argument}{self.suffix}"
        stem = re.sub(r"[*?]", "", source.resolve().stem).lstrip("_.")[:50] or "source"
        return self.out / f"{stem}-{_digest(source.resolve())[:8]}{self.suffix}"

    def drafts_for(self, argument: str) -> Path:
        """A folder, so that a killed worker's draft is found and goes with the next one's."""
        return self.out / f".{self.file_for(argument).name}"


class Worker:
    """One process's models. `identity` is a digest of all that its results depend on."""

    def __init__(self, job: Job, library: Library, threads: int | None = None) -> None:
        self._job, self._catalog, self._listed = job, None, job.listed()
        self.model = library.load_model(threads)
        # Set from any thread, it breaks off the sources that are being written.
        self.is_stopped = False
        made_from: list[object] = [version("egosense"), self.model.spaces.identity]
        if job.suffix == ".jsonl":
            store = library.store
            self._catalog = job.settings.catalog(self.model, library)
            made_from += [store.activities(), [example.id for example in store.examples()]]
            made_from += [
                self._catalog.only,
                store.folder and JournalStore(store.folder).revision(),
            ]
        self.identity = _digest(made_from, job.settings.options, *job.settings.toggles)

    def write(self, argument: str, *, with_progress: bool = False) -> Written:
        """If another command is making the same file, this waits, and finds it there."""
        (locks := cache_folder() / "locks").mkdir(exist_ok=True)
        with FileLock(locks / _digest(self._job.file_for(argument).resolve())):
            return self._write(argument, with_progress)

    def _write(self, argument: str, with_progress: bool) -> Written:
        settings = self._job.settings
        try:
            source = settings.open(argument, warn=False)
            path = self._job.file_for(argument)
            span = map(float, source.span(settings.start, settings.end))
            if not set(source.sensors) & set(settings.options.sensors):
                raise InputError(f"--sensors leaves out all that {argument} has.")
            rows = self._listed.get(Path(argument).resolve(), [])
            labels = [rows] if self._job.manifests else []
            stamp = _digest(self.identity, argument, source.fingerprint, *span, *labels)
            earlier = self._stamp_in(path)
            if earlier == stamp and not (self._job.force and was_edited(path)):
                return Written(argument, "already there", str(path))
            # Another command, which made the folder and wrote nothing, may have removed it.
            self._job.out.mkdir(exist_ok=True)
            check_replaceable(path, force=self._job.force or bool(earlier and not was_edited(path)))
            (scratch := self._job.drafts_for(argument)).mkdir(parents=True, exist_ok=True)
            draft = scratch / f"{os.urandom(8).hex()}.draft"
            try:
                self._fill(draft, source, rows, stamp, with_progress)
                draft.replace(path)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
            keep_receipt(path)
            return Written(argument, "written", str(path), "; ".join(source.warnings))
        except (InputError, OSError) as error:
            return Written(argument, "failed", note=str(error))

    def _fill(
        self, draft: Path, source: Source, rows: list[ManifestRow], stamp: str, with_progress: bool
    ) -> None:
        def shown(items: Iterator[Any]) -> Iterator[Any]:
            for item in watched(items, source.name, source.duration) if with_progress else items:
                if self.is_stopped:
                    raise CancelledError
                yield item

        if self._catalog is None:
            model, settings, listed = self.model, self._job.settings, bool(self._job.manifests)
            windows = (
                embedding.embedded_rows(model, source, settings, rows)
                if rows
                else embedding.embedded(model, source, settings)
            )
            embedding.write_parquet(draft, model, source.name, shown(windows), stamp, listed=listed)
            return
        results = self._job.settings.replay(self._catalog, source)
        with draft.open("w", encoding="ascii") as file:
            print(json.dumps({"type": "source", "stamp": stamp, "source": source.name}), file=file)
            file.writelines(f"{json.dumps(result.to_dict())}\n" for result in shown(results))

    def _stamp_in(self, path: Path) -> str | None:
        if self._catalog is None:
            return embedding.parquet_stamp(path)
        with suppress(OSError), path.open("rb") as file:
            if found := re.match(_FIRST_LINE, file.readline(200)):
                return found[1].decode()
        return None


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
