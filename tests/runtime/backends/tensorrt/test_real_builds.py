"""The product's build code against the real TensorRT-RTX, which builds without a GPU."""

import importlib.util
import platform
import shutil
import sys
from contextlib import closing

import pytest
from msgspec import structs

from egosense.errors import InputError
from egosense.runtime.backends.choose import open_backend
from egosense.runtime.backends.tensorrt.build import build_engine
from egosense.runtime.backends.tensorrt.product import Product
from tests.needs import need
from tests.runtime.backends.graphs import write_graph


@pytest.fixture
def product():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the dev extra has TensorRT-RTX on x86-64 Linux only")
    need(importlib.util.find_spec("tensorrt_rtx"), "tensorrt-rtx is not installed")
    return Product(importlib.import_module("tensorrt_rtx"))


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_every_shipped_graph_builds(product, default_bundle, tmp_path, precision):
    folder = default_bundle.folder
    for spec in default_bundle.manifest.graphs.values():
        plan = build_engine(product, folder, spec, precision, tmp_path / "timings")
        weights = sum(path.stat().st_size for path in folder.glob(f"{spec.file}*"))
        assert len(plan) > weights / 3, spec.name


def test_a_failed_build_gives_tensorrts_own_reason(product, default_bundle, tmp_path):
    spec = default_bundle.manifest.graphs["audio"]
    int8 = structs.replace(spec, file=spec.int8_file)
    with pytest.raises(InputError, match=r"could not read audio\.int8\.onnx: \S"):
        build_engine(product, default_bundle.folder, int8, "fp32", tmp_path / "timings")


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
    assert "Falling back to ONNX Runtime" in caplog.text
