"""Which backend runs the graphs."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from egosense.errors import InputError
from egosense.runtime.backends.onnx_cuda import CudaProviderBackend, has_cuda_provider
from egosense.runtime.backends.onnx_runtime import CpuBackend
from egosense.runtime.backends.openvino import OpenVinoBackend, check_openvino
from egosense.runtime.backends.spec import Backend, BackendError, Graph, GraphSpec, Unsuited
from egosense.runtime.backends.tensorrt.backend import TensorRtBackend
from egosense.runtime.backends.tensorrt.cuda import NoGpuError

log = logging.getLogger(__name__)

CPU, OPENVINO = "onnxruntime", "openvino"
TENSORRT_FIX = "TensorRT needs an NVIDIA GPU, its driver and an extra: see docs/gpu.md."


def open_backend(
    name: str = "auto", *, threads: int | None = None, low_latency: bool = False
) -> "FirstThatLoads":
    """`auto` falls back and says why. A named backend fails instead."""
    if name not in {"auto", "tensorrt", "openvino", "onnxruntime"}:
        raise InputError(f"Unknown backend {name!r}. Use auto, tensorrt, openvino or onnxruntime.")
    backends: list[Backend] = []
    if name in {"auto", "tensorrt"}:
        try:
            backends.append(TensorRtBackend())
        except BackendError as error:
            if name == "tensorrt":
                raise BackendError(
                    f"Cannot use TensorRT: {error}. {TENSORRT_FIX} Or use --backend onnxruntime."
                ) from error
            # Most machines have no such GPU, and their users nothing to fix.
            level = logging.DEBUG if isinstance(error, NoGpuError) else logging.INFO
            log.log(level, "Using ONNX Runtime, not TensorRT: %s.", error)
    cpu = CpuBackend(threads=threads, low_latency=low_latency)
    if name in {"auto", "onnxruntime"} and has_cuda_provider():
        backends.append(CudaProviderBackend())
    if name == "openvino":
        try:
            backends.append(_checked_openvino(threads, low_latency))
        except BackendError as error:
            raise BackendError(f"Cannot use OpenVINO: {error}. Leave out --backend.") from error
    if name != "tensorrt":
        backends.append(cpu)
    chosen = FirstThatLoads(backends, cpu, low_latency=low_latency)
    # Live, frames are too few for its kernels to be worth their memory.
    if name == "auto" and backends == [cpu] and not low_latency:
        faster: list[Backend] = [OpenVinoBackend(threads=threads), cpu]
        chosen.for_long_videos = FirstThatLoads(faster, cpu, low_latency=False)
    return chosen


def every_backend(*, threads: int | None = None) -> dict[str, Callable[[], Backend]]:
    """By name, a way to open each one alone. One that this machine lacks raises BackendError."""
    return {
        "tensorrt": TensorRtBackend,
        "onnxruntime cuda": CudaProviderBackend,
        OPENVINO: partial(_checked_openvino, threads, True),
        CPU: partial(CpuBackend, threads=threads, low_latency=True),
    }


def _checked_openvino(threads: int | None, low_latency: bool) -> Backend:
    check_openvino()
    return OpenVinoBackend(threads=threads, low_latency=low_latency)


class FirstThatLoads:
    """Chooses for each graph, so that one which a GPU refuses does not cost the others theirs."""

    def __init__(self, backends: Sequence[Backend], cpu: Backend, *, low_latency: bool) -> None:
        self._backends = backends
        self._cpu = cpu
        # One that is slower to start and faster to run, if there is one.
        self.for_long_videos: Backend | None = None
        self.concurrency = backends[0].concurrency
        self.batch = 1 if low_latency else backends[0].batch

    def load(self, folder: Path, spec: GraphSpec) -> Graph:
        *preferred, last = [self._cpu] if spec.cpu_only else self._backends
        for backend in preferred:
            try:
                return backend.load(folder, spec)
            except Unsuited:
                continue
            except BackendError as error:
                log.warning("%s Falling back to the next backend.", error)
        try:
            return last.load(folder, spec)
        except BackendError as error:
            raise BackendError(
                f"{error} Try another --backend, or make the bundle again; `egosense doctor` "
                "checks both."
            ) from error

    def close(self) -> None:
        for backend in {*self._backends, self._cpu}:
            backend.close()
