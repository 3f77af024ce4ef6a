"""The product's build code against the real TensorRT-RTX, which builds without a GPU."""

import shutil
import sys
from contextlib import closing

import pytest
from msgspec import structs

from egosense.api.diagnostics.models import window_graphs
from egosense.errors import InputError
from egosense.runtime.backends.choose import open_backend
from egosense.runtime.backends.tensorrt.build import build_engine
from tests.runtime.backends.graphs import write_graph
from tests.runtime.backends.tensorrt.real_rtx import check_builds, real_product


@pytest.fixture
def product():
    return real_product()


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_every_shipped_graph_that_a_gpu_runs_builds(default_bundle, tmp_path, precision):
    specs = window_graphs(default_bundle, "tensorrt")
    assert {spec.name for spec in specs} >= {"video", "audio"}
    for spec in specs:
        check_builds(default_bundle, spec, precision, tmp_path)


def test_a_failed_build_gives_tensorrts_own_reason(product, default_bundle, tmp_path):
    spec = default_bundle.manifest.graphs["audio"]
    int8 = structs.replace(spec, file=spec.int8_file)
    with pytest.raises(InputError, match=r"could not read audio\.int8\.onnx: \S"):
        build_engine(product, default_bundle.folder, int8, "fp32", tmp_path / "timings")


@pytest.mark.parametrize("capability", [75, 89, 130])
def test_an_engine_is_built_for_turing_and_for_gpus_yet_to_come(tmp_path, capability):
    library = real_product(capability)
    assert (library.rtx_target and int(library.rtx_target)) == {130: None}.get(
        capability, capability
    )
    assert build_engine(library, tmp_path, write_graph(tmp_path), "fp16", tmp_path / "timings")


def test_a_gpu_that_rtx_lacks_is_refused_before_any_build(product, cuda, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    cuda.capability = (9, 0)
    with pytest.raises(InputError, match=r"compute capability, 9\.0; install TensorRT"):
        open_backend("tensorrt")


def test_a_cancelled_build_stops(product, tmp_path):
    product.cancelled.set()
    with pytest.raises(InputError, match="could not build"):
        build_engine(product, tmp_path, write_graph(tmp_path), "fp16", tmp_path / "timings")


def test_an_engine_that_builds_but_cannot_load_gives_way_to_the_cpu(
    product, cuda, tmp_path, monkeypatch, caplog
):
    if shutil.which("nvidia-smi"):
        pytest.skip("here the engine might load")
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with closing(open_backend("auto")) as backend:
        assert backend.load(tmp_path, write_graph(tmp_path)).description == "onnxruntime fp32"
    assert len(list(tmp_path.glob("cache/engines/*/*.engine"))) == 2
    assert "could not load the engine" in caplog.text
    assert "Falling back to the next backend" in caplog.text
