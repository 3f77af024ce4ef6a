"""ONNX Runtime: int8 on the CPU, or FP16 through its CUDA provider."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from egosense.runtime.backends.files import verify_files
from egosense.runtime.backends.reference import Form, Precision, first_that_agrees
from egosense.runtime.backends.spec import Arrays, BackendError, Graph, GraphSpec

onnxruntime.disable_telemetry_events()


class OnnxGraph:
    def __init__(
        self, session: onnxruntime.InferenceSession, description: str, by_row: bool
    ) -> None:
        self.description = description
        self._session = session
        self._by_row = by_row
        self._outputs = [output.name for output in session.get_outputs()]

    def run(self, inputs: Arrays) -> dict[str, np.ndarray]:
        rows = len(next(iter(inputs.values()))) if self._by_row else 1
        if rows == 1:
            return dict(zip(self._outputs, self._session.run(None, dict(inputs)), strict=True))
        parts = [self.run({k: v[row : row + 1] for k, v in inputs.items()}) for row in range(rows)]
        return {name: np.concatenate([part[name] for part in parts]) for name in self._outputs}


def open_plain(path: Path) -> Graph:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_prepacking", "1")
    return OnnxGraph(
        onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]),
        "onnxruntime fp32",
        False,
    )


class CpuBackend:
    def __init__(self, *, threads: int | None = None) -> None:
        self._threads = threads or min(4, os.cpu_count() or 1)

    def load(self, folder: Path, spec: GraphSpec) -> Graph:
        verify_files(folder, spec)
        forms = [
            Form(
                "onnxruntime fp32",
                "fp32",
                partial(self._open, folder / spec.file, "onnxruntime fp32", False),
            )
        ]
        if spec.int8_file:
            forms.insert(
                0,
                Form(
                    "onnxruntime int8",
                    "int8",
                    partial(
                        self._open,
                        folder / spec.int8_file,
                        "onnxruntime int8",
                        spec.batch is not None,
                    ),
                ),
            )
        return first_that_agrees(forms, folder, spec)

    def _open(self, path: Path, description: str, by_row: bool) -> Graph:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(
            path, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
        return OnnxGraph(session, description, by_row)

    def close(self) -> None:
        pass
