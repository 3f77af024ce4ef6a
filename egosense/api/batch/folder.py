"""`embed`, and `replay` into a folder. From Python they are `embed_all` and `recognise_all`."""

import importlib.util
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from egosense.api.arguments import AnyPath, converted
from egosense.api.batch.job import Job, Worker, Written
from egosense.api.batch.workers import WorkerSettings, in_processes, in_threads, on_cluster
from egosense.api.library import Library, library_of
from egosense.api.recognition import ReplaySettings
from egosense.errors import InputError
from egosense.library.database import IN_MEMORY
from egosense.progress import with_progress
from egosense.runtime.backends.onnx_runtime import MOST_THREADS
from egosense.sensors.listing import is_manifest, recordings_under

Sources = AnyPath | Iterable[AnyPath]

MOST_JOBS = 256


def embed_all(sources: Sources, out: AnyPath, **options: Any) -> list[Written]:
    """A Parquet file for each. It takes `jobs`, `cluster`, `force`, and the options of `embed`."""
    return _write_all(sources, out, suffix=".parquet", library=IN_MEMORY, **options)


def recognise_all(sources: Sources, out: AnyPath, **options: Any) -> list[Written]:
    """JSON lines for each. It takes `jobs`, `cluster`, `force`, and the options of `recognise`."""
    return _write_all(sources, out, suffix=".jsonl", **options)


def _write_all(
    sources: Sources,
    out: AnyPath,
    *,
    jobs: int = 1,
    cluster: str | None = None,
    library: Library | AnyPath | None = None,
    bundle: AnyPath | None = None,
    backend: str | None = None,
    suffix: Literal[".parquet", ".jsonl"],
    force: bool = False,
    **options: Any,
) -> list[Written]:
    settings = ReplaySettings.parse(**options)
    job = Job(out=Path(out).expanduser(), suffix=suffix, force=force, settings=settings)
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    chosen = library_of(library, bundle, backend, must_exist=True)
    return list(
        write_folder(
            job, map(str, given), chosen, jobs=converted(jobs, int, "jobs"), cluster=cluster
        )
    )


def write_folder(
    job: Job, sources: Iterable[str], library: Library, *, jobs: int = 1, cluster: str | None = None
) -> Iterator[Written]:
    """In the order in which they finish. A bad source stops no other."""
    if not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"--jobs is from 1 to {MOST_JOBS}, not {jobs}.")
    if job.suffix == ".parquet" and not importlib.util.find_spec("pyarrow"):
        raise InputError("This install cannot write Parquet. Run `pip install pyarrow`.")
    if job.suffix == ".jsonl" and (jobs > 1 or cluster) and not library.store.folder:
        raise InputError("Other processes cannot see a library in memory. Export it to a file.")
    if job.suffix == ".parquet":
        job, sources = _with_manifests(job, list(sources))
    found = (each for given in sources for each in recordings_under(given, job.settings.reading))
    # A source that is named twice, however it is spelt, is done once.
    arguments = list({job.file_for(each): each for each in found if not job.writes(each)}.values())
    if not arguments:
        raise InputError("There is no source to read. Check the paths.")
    is_new = not job.out.exists()
    try:
        job.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {job.out}: {error.strerror}.") from error
    try:
        outcomes = _outcomes(
            job, arguments, library, jobs if cluster else min(jobs, len(arguments)), cluster
        )
        with closing(outcomes):
            yield from (
                with_progress(outcomes, "Sources", len(arguments)) if arguments[1:] else outcomes
            )
    finally:
        if is_new:
            with suppress(OSError):
                job.out.rmdir()


def _with_manifests(job: Job, sources: list[str]) -> tuple[Job, list[str]]:
    """A manifest among the sources stands for its recordings."""
    manifests = [each for each in sources if is_manifest(Path(each), job.settings.reading)]
    if manifests and (job.settings.start or job.settings.end):
        raise InputError(f"The rows of {manifests[0]} give the spans. Leave out --start and --end.")
    job = replace(job, manifests=tuple(dict.fromkeys(Path(each).resolve() for each in manifests)))
    return job, [*(each for each in sources if each not in manifests), *map(str, job.listed())]


def _outcomes(
    job: Job, arguments: list[str], library: Library, jobs: int, cluster: str | None
) -> Generator[Written, None, None]:
    # Made here in any case, so that a bad option is refused once, and new words are embedded once.
    worker = Worker(job, library_of(library, None, "onnxruntime" if cluster else None))
    with worker.model:
        if jobs <= 1 and not cluster:
            if min(worker.model.encoders.recordings_at_once, len(arguments)) > 1:
                yield from in_threads(worker, arguments)
            else:
                yield from (
                    worker.write(each, with_progress=not arguments[1:]) for each in arguments
                )
            return
    bundle = worker.model.bundle
    shared = WorkerSettings(
        job=job,
        identity=worker.identity,
        working_folder=Path.cwd(),
        library=library.store.database.path,
        bundle=bundle.folder if bundle.manifest.shared else library.bundle,
        backend=library.backend,
        threads=1 if cluster else min(max((os.cpu_count() or 1) // jobs, 1), MOST_THREADS),
    )
    yield from (
        on_cluster(shared, arguments, jobs, cluster)
        if cluster
        else in_processes(shared, arguments, jobs)
    )
