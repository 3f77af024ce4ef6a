"""ONNX Runtime on the CPU: int8 where the bundle has it and this processor gets it right."""

import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from egosense.runtime.backends.files import verify_files
from egosense.runtime.backends.reference import Form, first_that_agrees, load_cases
from egosense.runtime.backends.spec import (
    Arrays,
    BackendError,
    Graph,
    GraphSpec,
    Precision,
    RowGraph,
    gpu_number,
    split_rows,
)

# Beyond this, threads sharing one frame mostly wait for each other.
MOST_THREADS = 4
# On a smaller graph, waking a second thread costs more battery than it saves time.
THREADED_ABOVE_BYTES = 50_000_000
# A frame that takes longer may not be done by the end of its window, a quarter of a second on.
LONGEST_FRAME_SECONDS = 0.15
FATAL_ONLY = 4
CPU_PROVIDER = "CPUExecutionProvider"


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


def session_options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Errors arrive as exceptions, and would otherwise be printed twice.
    options.log_severity_level = FATAL_ONLY
    # A spinning thread costs battery, and takes the core that the decoder needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A planned block of memory would come on top of what the first run has left for reuse.
    options.enable_mem_pattern = False
    return options


class SessionGraph:
    def __init__(
        self,
        model: Path | bytes,
        options: onnxruntime.SessionOptions,
        description: str,
        provider: str = CPU_PROVIDER,
    ) -> None:
        self.description = description
        gpu = [] if provider == CPU_PROVIDER else [(provider, {"device_id": gpu_number()})]
        try:
            self._session = onnxruntime.InferenceSession(
                model,
                options,
                [*gpu, CPU_PROVIDER],
                # The fused operator is slower than its two parts.
                disabled_optimizers=["SkipLayerNormFusion"],
                enable_fallback=False,
            )
        # ONNX Runtime's errors have no common base.
        except Exception as error:
            raise BackendError(str(error).strip().partition("\n")[0]) from error
        if provider not in self._session.get_providers():
            raise BackendError(f"{provider} did not start")
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Arrays) -> dict[str, np.ndarray]:
        return dict(zip(self._outputs, self._session.run(None, dict(inputs)), strict=True))


class CpuBackend:
    """Each thread takes frames of its own, which is less work in all than sharing one, since none
    waits for the others after every operator. With `low_latency` they share it if one is too slow.
    """

    batch = 1

    def __init__(self, *, threads: int | None = None, low_latency: bool = False) -> None:
        self._threads = threads or default_threads()
        self._low_latency = low_latency
        self.concurrency = 1 if low_latency else self._threads

    def load(self, folder: Path, spec: GraphSpec) -> Graph:
        verify_files(folder, spec)
        files: dict[Precision, str | None] = {"int8": spec.int8_file, "fp32": spec.file}
        version = onnxruntime.__version__
        forms = [
            Form(f"onnxruntime {each}", each, partial(self._open, spec, folder / name), version)
            for each, name in files.items()
            if name
        ]
        return first_that_agrees(forms, folder, spec)

    def close(self) -> None:
        """A session is freed when its graph is dropped."""

    def _open(self, spec: GraphSpec, path: Path, description: str) -> Graph:
        by_rows = bool(spec.batch and spec.int8_file)
        size = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
        is_large = size > THREADED_ABOVE_BYTES and self._threads > 1
        graph = SessionGraph(
            path, session_options(1 if by_rows or not is_large else self._threads), description
        )
        if is_large and by_rows and self._low_latency and _is_slow(graph, path.parent, spec):
            del graph
            graph = SessionGraph(path, session_options(self._threads), description)
        return RowGraph(graph) if by_rows else graph


def _is_slow(graph: Graph, folder: Path, spec: GraphSpec) -> bool:
    frame = split_rows(load_cases(folder / spec.reference)[0].inputs, 1)[0]
    began = time.thread_time()
    graph.run(frame)
    return time.thread_time() - began > LONGEST_FRAME_SECONDS


def open_plain(path: Path, description: str = "onnxruntime fp32") -> Graph:
    """For a few runs only: the weights stay in their file, so it opens at once."""
    options = session_options(default_threads())
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    # In the file's own order, each narrow weight is widened when needed and its memory reused.
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    return SessionGraph(path, options, description)
