"""A job's sources, shared among threads, processes on this machine, or a Ray cluster."""

import os
import re
import shutil
import socket
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Future,
    ThreadPoolExecutor,
    as_completed,
    wait,
)
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egosense.api.batch.job import Job, Worker, Written
from egosense.api.library import Library
from egosense.errors import InputError
from egosense.runtime.child import end_with_parent

# A source is tried this often, since it may be what kills its worker.
TRIES = 3

# A process keeps its models from one source to the next.
_loaded: dict[str, Worker] = {}


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerSettings:
    """All that another process needs. Paths mean the same there."""

    job: Job
    identity: str
    working_folder: Path
    library: Path
    bundle: Path | None
    backend: str
    threads: int


def write_in_worker(shared: WorkerSettings, argument: str) -> Written:
    try:
        os.chdir(shared.working_folder)
        if repr(shared) not in _loaded:
            library = Library(shared.library, bundle=shared.bundle, backend=shared.backend)
            _loaded[repr(shared)] = Worker(shared.job, library, shared.threads)
        if (worker := _loaded[repr(shared)]).identity != shared.identity:
            raise InputError(
                "Its egosense, models or library differ from those that the command began with. "
                "Make them the same on every node, and run it again."
            )
    except (InputError, OSError) as error:
        return Written(argument, "failed", note=f"On {socket.gethostname()}: {error}")
    return worker.write(argument)


def in_threads(worker: Worker, arguments: Sequence[str]) -> Iterator[Written]:
    """They share one model, and their frames share its batches."""
    pool = ThreadPoolExecutor(worker.model.encoders.recordings_at_once, "source")
    try:
        futures = [pool.submit(worker.write, argument) for argument in arguments]
        yield from (future.result() for future in as_completed(futures))
    finally:
        worker.is_stopped = True
        pool.shutdown(cancel_futures=True)


def in_processes(shared: WorkerSettings, arguments: Sequence[str], jobs: int) -> Iterator[Written]:
    """Each process is a pool of its own, since one that dies fails all the work of its pool."""
    from loky import ProcessPoolExecutor

    def start() -> ProcessPoolExecutor:
        quiet = {"OPENBLAS_NUM_THREADS": "1"}
        return ProcessPoolExecutor(1, initializer=end_with_parent, env=quiet)

    waiting, idle = deque((argument, 1) for argument in arguments), [start() for _ in range(jobs)]
    busy: dict[Future, tuple[Any, str, int]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                pool, (argument, tries) = idle.pop(), waiting.popleft()
                try:
                    busy[pool.submit(write_in_worker, shared, argument)] = pool, argument, tries
                except BrokenExecutor:
                    idle.append(start())
                    waiting.appendleft((argument, tries))
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                pool, argument, tries = busy.pop(future)
                idle.append(pool)
                if not isinstance(future.exception(), BrokenExecutor):
                    yield future.result()
                elif tries < TRIES:
                    waiting.append((argument, tries + 1))
                else:
                    yield _lost(shared.job, argument)
    finally:
        for pool in [*idle, *(pool for pool, *_ in busy.values())]:
            pool.shutdown(kill_workers=True)


def on_cluster(
    shared: WorkerSettings, arguments: Sequence[str], jobs: int, address: str
) -> Iterator[Written]:
    """If the cluster has GPUs, `jobs` sources share each. Otherwise each has a core."""
    ray = _join(address)
    try:
        gpus = 1 / jobs if ray.cluster_resources().get("GPU") else 0
        task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=TRIES - 1)(write_in_worker)
        # Ray drops a result that nothing refers to.
        references = {argument: task.remote(shared, argument) for argument in arguments}
        futures = {reference.future(): argument for argument, reference in references.items()}
        for future in as_completed(futures):
            if isinstance(error := future.exception(), ray.exceptions.RayTaskError):
                yield Written(futures[future], "failed", note=f"On the cluster: {error.cause!r}")
            else:
                yield _lost(shared.job, futures[future]) if error else future.result()
    finally:
        ray.shutdown()


def _join(address: str) -> Any:
    """Only ever joins. A cluster that Ray starts asks the cloud's metadata service where it is."""
    if not (parts := re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address.strip())):
        raise InputError(f"--cluster is a Ray head's HOST:PORT, not {address!r}.")
    # Otherwise Ray opens a socket towards a public address, to learn one that a driver never uses.
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        # Ray itself would go on trying for minutes.
        socket.create_connection((parts[1], int(parts[2])), timeout=10).close()
        import ray

        ray.init(parts[0], log_to_driver=False, logging_level="ERROR")
    except ImportError:
        raise InputError('--cluster needs Ray. Run `pip install -e ".[cluster]"`.') from None
    # Ray has an error of its own for a wrong token, and uses several for a wrong version or node.
    except Exception as error:
        raise InputError(
            f"Cannot join a Ray cluster at {address}: {str(error).rstrip('.')}. Check the address, "
            "and run this on one of the cluster's nodes."
        ) from error
    return ray


def _lost(job: Job, argument: str) -> Written:
    shutil.rmtree(job.drafts_for(argument), ignore_errors=True)
    note = f"Its worker died {TRIES} times. Check the file, and that there is enough memory."
    return Written(argument, "failed", note=note)
