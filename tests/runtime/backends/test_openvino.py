import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import skimage.data
from PIL import Image

from egosense.runtime.backends.choose import open_backend
from egosense.runtime.backends.onnx_runtime import open_plain
from egosense.runtime.backends.openvino import check_openvino
from egosense.runtime.backends.spec import Unsuited
from egosense.runtime.embedding.model import Model
from tests.runtime.backends.graphs import WEIGHT, expected, rows, write_graph


@pytest.fixture
def suited():
    try:
        check_openvino()
    except Unsuited as reason:
        pytest.skip(str(reason))
    with closing(open_backend("auto")) as backend:
        if not backend.for_long_videos:
            pytest.skip("a GPU goes first")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EGOSENSE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def load(folder, spec):
    with closing(open_backend("auto", threads=2)) as backend:
        return backend.for_long_videos.load(folder, spec)


def test_files_are_encoded_to_a_cosine_of_099_alike_on_every_thread(suited, default_bundle):
    photos = [skimage.data.coins(), skimage.data.page() // 6, skimage.data.brick()]
    frames = np.stack([Image.fromarray(x).convert("RGB").resize((224, 224)) for x in photos])
    folder, spec = default_bundle.locate("video")
    graph = load(folder, spec)
    assert graph.description == "openvino int8"
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: graph.run({"frames": frames})["tokens"], "ab")
    exact = open_plain(folder / spec.file).run({"frames": frames})["tokens"]
    assert (first * exact).sum(axis=1).min() > 0.99
    np.testing.assert_array_equal(first, second)


def test_only_a_long_videos_frames_leave_onnx_runtime(suited, default_bundle, caplog):
    def runs_on(model, seconds):
        model.encoders.load(["video"], seconds)
        return model.encoders.descriptions["video"]

    with Model(default_bundle) as model, Model(default_bundle, low_latency=True) as live:
        assert runs_on(model, 600) == "openvino int8"
        assert runs_on(model, 10) == runs_on(live, 600) == "onnxruntime int8"
    assert load(*default_bundle.locate("audio")).description == "onnxruntime int8"
    assert not caplog.text


def test_a_damaged_compiled_model_is_made_again(suited, tmp_path, cache):
    spec = write_graph(tmp_path, int8_weight=WEIGHT)
    load(tmp_path, spec)
    (compiled,) = (cache / "converted").glob("*.openvino")
    compiled.write_bytes(b"not a model")
    graph = load(tmp_path, spec)
    assert graph.description == "openvino int8"
    np.testing.assert_allclose(graph.run({"x": rows(3)})["y"], expected(rows(3)), atol=0.02)


def test_a_cache_that_cannot_be_written_leaves_onnx_runtime(suited, tmp_path, cache, caplog):
    cache.mkdir()
    (cache / "converted").touch()
    graph = load(tmp_path, write_graph(tmp_path, int8_weight=WEIGHT))
    assert graph.description == "onnxruntime int8"
    assert "cannot write to" in caplog.text


def test_its_telemetry_is_never_loaded(suited):
    script = (
        "import sys; from egosense.runtime.backends.openvino import check_openvino;"
        "check_openvino(); print([m for m in sys.modules if m.startswith('openvino_telemetry')])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[]\n"
