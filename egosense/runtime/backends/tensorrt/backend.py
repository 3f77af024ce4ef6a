"""The TensorRT backend: engines built on first use, cached, and checked before they run."""

import atexit
import hashlib
import logging
import platform
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from egosense.folders import cache_folder
from egosense.runtime.backends.files import read_whole, verify_files, write_whole
from egosense.runtime.backends.reference import Form, first_that_agrees
from egosense.runtime.backends.shapes import gpu_cases
from egosense.runtime.backends.spec import GPU_BATCH, Arrays, Graph, GraphSpec, Precision
from egosense.runtime.backends.tensorrt.build import BUILD_VERSION, build_engine
from egosense.runtime.backends.tensorrt.cuda import Gpu
from egosense.runtime.backends.tensorrt.execution import Execution, KernelCache
from egosense.runtime.backends.tensorrt.library import TensorRt

log = logging.getLogger(__name__)

PRECISIONS: tuple[Precision, ...] = ("fp16", "fp32")


class EngineGraph:
    """Any thread may call it: the work is handed to the GPU's."""

    def __init__(self, gpu: Gpu, execution: Execution, description: str) -> None:
        self.description = description
        self.execution = execution
        self._gpu = gpu

    def run(self, inputs: Arrays) -> dict[str, np.ndarray]:
        return self._gpu.call(partial(self.execution.run, inputs))


class TensorRtBackend:
    concurrency, batch = 1, GPU_BATCH

    def __init__(self) -> None:
        # The GPU first: importing TensorRT is slow, and pointless without one.
        self._gpu = Gpu()
        self._executions: list[Execution] = []
        self._runtime: Any = None
        try:
            self._library = TensorRt.find(self._gpu.cuda, self._gpu.capability)
        except BaseException:
            self._gpu.close()
            raise
        atexit.register(self.close)
        self.description = f"{self._library.name} on {self._gpu.name}"
        machine = f"{self.description} {platform.system()} {platform.machine()}"
        self._folder = cache_folder() / "engines" / _short_hash(machine.encode())

    def load(self, folder: Path, spec: GraphSpec) -> Graph:
        verify_files(folder, spec)
        tried: list[Execution] = []

        def open_engine(precision: Precision, description: str) -> Graph:
            # A refused engine makes room before the next is built.
            self._free(tried)
            tried.append(self._gpu.call(partial(self._open, folder, spec, precision)))
            self._gpu.call(tried[0].allocate)
            return EngineGraph(self._gpu, tried[0], description)

        forms = [Form(f"tensorrt {each}", each, partial(open_engine, each)) for each in PRECISIONS]
        try:
            graph = first_that_agrees(forms, folder, spec, gpu_cases(folder, spec))
            self._gpu.call(tried[0].save_kernels)
        except BaseException:
            self._free(tried)
            raise
        self._executions += tried
        return graph

    def close(self) -> None:
        if self._library.cancelled.is_set():
            return
        self._library.cancelled.set()
        atexit.unregister(self.close)
        try:
            self._free(self._executions)
            self._gpu.call(partial(setattr, self, "_runtime", None))
        finally:
            self._gpu.close()

    def _free(self, executions: list[Execution]) -> None:
        while executions:
            self._gpu.call(executions.pop().free)

    def _open(self, folder: Path, spec: GraphSpec, precision: Precision) -> Execution:
        library = self._library
        if self._runtime is None:
            self._runtime = library.create(library.trt.Runtime)
        key = _short_hash(msgspec.json.encode([spec, BUILD_VERSION]))
        path = self._folder / f"{spec.name}-{precision}-{key}.engine"
        plan = read_whole(path)
        engine = plan and self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            log.info(
                "Building the %s model's %s engine with %s. It is kept, and can take minutes.",
                spec.name,
                precision,
                self.description,
            )
            plan = build_engine(library, folder, spec, precision, self._folder / "timings")
            write_whole(path, plan)
            engine = self._runtime.deserialize_cuda_engine(plan)
        library.require(engine, "load the engine")
        kernels = path.with_suffix(".kernels")
        cache = KernelCache(library, engine, kernels) if library.is_rtx else None
        return Execution(library, self._gpu, engine, spec, cache)


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
