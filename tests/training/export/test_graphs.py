import numpy as np
import pytest
import torch

from egosense.runtime.backends.onnx_runtime import CpuBackend
from egosense.runtime.backends.spec import BATCH, Axis
from egosense.training.export.graphs import export_graph


class SumAndPeak(torch.nn.Module):
    def forward(self, x, mask):
        kept = x * mask
        return kept.sum(dim=1), kept.amax(dim=1)


def test_a_module_becomes_a_graph_that_takes_other_lengths(tmp_path):
    axes = {0: Axis(BATCH, 1, 1, 8), 1: Axis("steps", 1, 3, 8)}
    spec = export_graph(
        SumAndPeak(),
        tmp_path,
        "pool",
        inputs={"x": torch.ones(1, 3), "mask": torch.ones(1, 3, dtype=torch.bool)},
        outputs=["sum", "peak"],
        dynamic={"x": axes, "mask": axes},
    )
    inputs = {"x": np.float32([[1, 2], [4, 8]]), "mask": np.array([[True, True], [True, False]])}
    outputs = CpuBackend().load(tmp_path, spec).run(inputs)
    assert (outputs["sum"].tolist(), outputs["peak"].tolist()) == ([3, 4], [2, 4])
    assert b"test_graphs.py" not in (tmp_path / spec.file).read_bytes()


class DiffersWhenTraced(torch.nn.Module):
    def forward(self, x):
        return x.abs() if torch.compiler.is_exporting() else x + 0


def test_a_graph_that_differs_from_its_module_on_any_check_is_refused(tmp_path):
    with pytest.raises(RuntimeError, match="away from PyTorch"):
        export_graph(
            DiffersWhenTraced(),
            tmp_path,
            "odd",
            inputs={"x": torch.ones(2)},
            outputs=["y"],
            checks=[{"x": -torch.ones(2)}],
        )
