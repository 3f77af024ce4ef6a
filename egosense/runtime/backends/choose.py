"""Which backend runs the graphs."""

from egosense.runtime.backends.spec import Backend, BackendError


def open_backend(name: str = "auto", *, threads: int | None = None) -> Backend:
    from egosense.runtime.backends.onnx_runtime import CpuBackend

    if name == "tensorrt":
        raise BackendError("TensorRT is not available.")
    return CpuBackend(threads=threads)
