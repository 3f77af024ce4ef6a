"""A graph as the manifest lists it, and the small interface that runs it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import numpy as np
from msgspec import Struct


class GraphSpec(Struct, frozen=True, kw_only=True):
    file: str


class Graph(Protocol):
    # Such as "onnxruntime int8": what really runs it.
    description: str

    def run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]: ...


class Backend(Protocol):
    def load(self, folder: Path, spec: GraphSpec) -> Graph:
        """The fastest form of the graph that agrees with its reference outputs."""

    def close(self) -> None: ...
