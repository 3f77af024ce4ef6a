"""ONNX Runtime's CUDA provider, for a GPU that has no TensorRT."""

import io
import logging
from contextlib import redirect_stdout
from pathlib import Path

import onnxruntime

from egosense.runtime.backends.files import derived_file, verify_files
from egosense.runtime.backends.onnx_runtime import FATAL_ONLY, SessionGraph, session_options
from egosense.runtime.backends.reference import Form, first_that_agrees
from egosense.runtime.backends.shapes import gpu_cases
from egosense.runtime.backends.spec import GPU_BATCH, BackendError, Graph, GraphSpec

log = logging.getLogger(__name__)

PROVIDER = "CUDAExecutionProvider"
# Raise this when `to_half` changes what it writes.
_HALF_VERSION = 1


def has_cuda_provider() -> bool:
    return PROVIDER in onnxruntime.get_available_providers()


class CudaProviderBackend:
    concurrency, batch = 1, GPU_BATCH

    def __init__(self) -> None:
        if not has_cuda_provider():
            raise BackendError("onnxruntime-gpu is not installed")
        _load_cuda_libraries()
        # Or every session warns that the provider is not a plug-in.
        onnxruntime.set_default_logger_severity(FATAL_ONLY)

    def load(self, folder: Path, spec: GraphSpec) -> Graph:
        verify_files(folder, spec)
        path, options = folder / spec.file, session_options(threads=1)
        forms = [
            Form(
                "onnxruntime cuda fp16",
                "fp16",
                lambda name: SessionGraph(half_file(folder, spec), options, name, PROVIDER),
            ),
            Form(
                "onnxruntime cuda fp32",
                "fp32",
                lambda description: SessionGraph(path, options, description, PROVIDER),
            ),
        ]
        return first_that_agrees(forms, folder, spec, gpu_cases(folder, spec))

    def close(self) -> None:
        """A session frees its GPU memory when its graph is dropped."""


def half_file(folder: Path, spec: GraphSpec) -> Path:
    """It is kept, since converting takes longer than a short video does."""

    def convert_into(file: Path) -> None:
        from egosense.runtime.backends.half import to_half

        file.write_bytes(to_half(folder / spec.file))

    return derived_file(spec, "fp16", _HALF_VERSION, convert_into)


def _load_cuda_libraries() -> None:
    """The provider does not look for the CUDA and cuDNN that pip installed. New in 1.21."""
    if hasattr(onnxruntime, "preload_dlls"):
        # It prints what it misses, and standard output is for results.
        with redirect_stdout(io.StringIO()) as printed:
            onnxruntime.preload_dlls()
        for line in printed.getvalue().splitlines():
            log.info("ONNX Runtime: %s", line)
