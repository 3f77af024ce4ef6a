"""The int8 picture model on OpenVINO's kernels, for an x86 processor with bfloat16."""

import importlib
import io
import sys
import threading
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from egosense.runtime.backends.files import derived_file, verify_files
from egosense.runtime.backends.onnx_runtime import default_threads
from egosense.runtime.backends.reference import Form, first_that_agrees
from egosense.runtime.backends.spec import (
    Arrays,
    BackendError,
    Graph,
    GraphSpec,
    RowGraph,
    Unsuited,
)

# Raise this when the same int8 graph would compile to something else.
_VERSION = 1


class OpenVinoBackend:
    """With `low_latency`, the threads share each frame. Otherwise each takes its own."""

    batch = 1

    def __init__(self, *, threads: int | None = None, low_latency: bool = False) -> None:
        self._threads = threads or default_threads()
        self.concurrency = 1 if low_latency else self._threads

    def load(self, folder: Path, spec: GraphSpec) -> Graph:
        if not suits_openvino(spec):
            raise Unsuited("it runs only the int8 picture model")
        check_openvino()
        verify_files(folder, spec)
        opener = partial(self._open, folder / str(spec.int8_file), spec)
        form = Form("openvino int8", "int8", opener, _library().__version__)
        return first_that_agrees([form], folder, spec)

    def close(self) -> None:
        """A model is freed when its graph is dropped."""

    def _open(self, path: Path, spec: GraphSpec, description: str) -> Graph:
        openvino, core = _library(), _core()
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16",
            "INFERENCE_NUM_THREADS": self._threads,
            "NUM_STREAMS": self.concurrency,
            # The decoder needs the cores too, and so do other programs.
            "ENABLE_CPU_PINNING": False,
        }

        def compile_into(file: Path) -> None:
            from egosense.runtime.backends.qdq import to_qdq

            exported = io.BytesIO()
            core.compile_model(core.read_model(to_qdq(path)), "CPU", settings).export_model(
                exported
            )
            file.write_bytes(exported.getbuffer())

        made_by = _VERSION, openvino.__version__, core.get_property("CPU", "FULL_DEVICE_NAME")
        try:
            compiled = np.memmap(derived_file(spec, "openvino", made_by, compile_into), mode="c")
            model = core.import_model(openvino.Tensor(compiled, True), "CPU", settings)
        except RuntimeError as error:
            raise BackendError(str(error).strip().rpartition("\n")[2]) from error
        return RowGraph(_CompiledGraph(model, compiled, description))


class _CompiledGraph:
    def __init__(self, model: Any, weights: np.ndarray, description: str) -> None:
        self.description = description
        # The model reads its weights from this mapping, which must outlive it.
        self._model, self._weights = model, weights
        self._own = threading.local()

    def run(self, inputs: Arrays) -> dict[str, np.ndarray]:
        if not hasattr(self._own, "request"):
            self._own.request = self._model.create_infer_request()
        outputs = self._own.request.infer(dict(inputs))
        return {name: array for port, array in outputs.items() for name in port.names}


def suits_openvino(spec: GraphSpec) -> bool:
    """Sound's length varies, and then these kernels are no faster."""
    return bool(spec.batch and spec.int8_file)


def check_openvino() -> None:
    # Processors with bfloat16 also have VNNI. Without that, its int8 sums overflow, to a cosine
    # of 0.97.
    if "BF16" not in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        raise Unsuited("this processor has no bfloat16")


@cache
def _core() -> Any:
    return _library().Core()


@cache
def _library() -> Any:
    # Importing it reports to its maker, unless the module that does so cannot be found.
    hidden = sys.modules.setdefault("openvino_telemetry", None) is None  # type: ignore[arg-type]
    try:
        return importlib.import_module("openvino")
    except ImportError:
        raise Unsuited("openvino is not installed") from None
    finally:
        if hidden:
            sys.modules.pop("openvino_telemetry", None)
