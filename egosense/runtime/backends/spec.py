"""A graph as the manifest lists it, and the small interface that runs it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from msgspec import Struct

from egosense.errors import InputError

Arrays = Mapping[str, np.ndarray]
Precision = Literal["int8", "fp16", "fp32"]

# The name of a first axis whose rows are independent, in every input and output.
BATCH = "batch"
GPU_BATCH = 16


class Axis(Struct, frozen=True):
    """An input's axis whose length varies. Axes of one name have one length."""

    name: str
    least: int
    usual: int
    most: int


# Input name, then axis number.
DynamicAxes = dict[str, dict[int, Axis]]


class GraphSpec(Struct, frozen=True, kw_only=True):
    # Standard operators in FP32, which any backend can run or convert.
    file: str
    # The same network with ONNX Runtime's own int8 operators, for CPUs.
    int8_file: str | None = None
    # Inputs, and what the source network made of them.
    reference: str
    dynamic: DynamicAxes = {}
    # For a graph that needs FP32 and is too small to gain from a GPU.
    cpu_only: bool = False
    # Every file that belongs to the graph, and its SHA-256.
    digests: dict[str, str]

    @property
    def name(self) -> str:
        return Path(self.file).stem

    @property
    def batch(self) -> Axis | None:
        firsts = (axes[0] for axes in self.dynamic.values() if 0 in axes)
        return next((axis for axis in firsts if axis.name == BATCH), None)


def gpu_number() -> int:
    """Launchers such as Accelerate's start a process for each GPU, and say which is whose."""
    return int(os.environ.get("LOCAL_RANK", 0))


class BackendError(InputError):
    """This backend cannot run this graph here, though another might."""


class Unsuited(BackendError):
    """It is not meant for this graph or this machine, so there is nothing to warn of."""


class Graph(Protocol):
    # Such as "onnxruntime int8": what really runs it.
    description: str

    def run(self, inputs: Arrays) -> dict[str, np.ndarray]: ...


class Backend(Protocol):
    # How many frames are best encoded at the same time, each from a thread of its own.
    concurrency: int
    # How many frames are best encoded in one call.
    batch: int

    def load(self, folder: Path, spec: GraphSpec) -> Graph:
        """The fastest form of the graph that agrees with its reference outputs."""

    def close(self) -> None: ...


class RowGraph:
    """Runs a batch a row at a time, so that no row's int8 scales depend on its neighbours."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.description = graph.description

    def run(self, inputs: Arrays) -> dict[str, np.ndarray]:
        return join_rows([self._graph.run(row) for row in split_rows(inputs, 1)])


def split_rows(inputs: Arrays, most: int) -> list[Arrays]:
    count = len(next(iter(inputs.values())))
    return [
        {name: array[start : start + most] for name, array in inputs.items()}
        for start in range(0, count, most)
    ]


def join_rows(parts: Sequence[Arrays]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
