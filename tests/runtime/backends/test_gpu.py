"""`pytest -m gpu`. With EGOSENSE_NEED=tensorrt (or "onnxruntime cuda"), its absence fails."""

import os
from contextlib import closing

import numpy as np
import pytest

from egosense.api.diagnostics.models import window_graphs
from egosense.runtime.backends.choose import every_backend
from egosense.runtime.backends.reference import load_cases, relative_error, worst_error
from egosense.runtime.backends.spec import BackendError
from egosense.runtime.backends.tensorrt.cuda import Buffer, Gpu
from tests.runtime.backends.graphs import expected, rows, write_graph

pytestmark = pytest.mark.gpu


@pytest.fixture(params=["tensorrt", "onnxruntime cuda"])
def backend(request):
    try:
        opened = every_backend()[request.param]()
    except BackendError as error:
        if os.environ.get("EGOSENSE_NEED") == request.param:
            raise
        pytest.skip(str(error))
    with closing(opened):
        yield opened


def test_a_buffer_brings_back_what_went_to_the_gpu():
    try:
        gpu = Gpu()
    except BackendError as error:
        pytest.skip(str(error))

    def round_trip():
        stream, buffer = gpu.driver.Stream(), Buffer(gpu, rows(9).size, np.float32)
        buffer.upload(rows(5), stream)
        stream.synchronize()
        # Clear the host's side, so that the values can only come from the GPU.
        buffer._host[:] = 0
        returned = buffer.download(rows(5).shape, stream)
        stream.synchronize()
        values = returned.copy()
        buffer.free()
        return values

    with closing(gpu):
        np.testing.assert_array_equal(gpu.call(round_trip), rows(5))


def test_any_number_of_rows_comes_back_right(backend, tmp_path):
    graph = backend.load(tmp_path, write_graph(tmp_path))
    for count in (1, 4, 14, 1, 5):
        x = rows(count, seed=count)
        np.testing.assert_allclose(graph.run({"x": x})["y"], expected(x), atol=3e-3)


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_graph_that_overflows_fp16_runs_in_fp32(backend, tmp_path):
    assert backend.load(tmp_path, write_graph(tmp_path, gain=1e5)).description.endswith("fp32")


def test_every_shipped_graph_matches_its_source_in_fp16(backend, default_bundle):
    for spec in window_graphs(default_bundle, on_gpu=True):
        graph = backend.load(default_bundle.folder, spec)
        assert graph.description.endswith("fp16")
        assert worst_error(graph, load_cases(default_bundle.folder / spec.reference)) < 0.02


def test_a_long_batch_of_frames_matches_the_frames_one_by_one(backend, default_bundle):
    graph = backend.load(default_bundle.folder, default_bundle.manifest.graphs["video"])
    frames = np.random.default_rng(0).integers(0, 256, (35, 7, 7, 3), np.uint8)
    frames = frames.repeat(32, axis=1).repeat(32, axis=2)
    for frame, token in zip(frames, graph.run({"frames": frames})["tokens"], strict=True):
        assert relative_error(graph.run({"frames": frame[None]})["tokens"][0], token) < 0.02


def test_sound_of_every_length_runs(backend, default_bundle):
    graph = backend.load(default_bundle.folder, default_bundle.manifest.graphs["audio"])
    for frames in (2, 500, 3000, 98):
        tokens = graph.run({"mel": np.zeros((1, 80, frames), np.float32)})["tokens"]
        assert tokens.shape == (frames // 2, 512)
        assert np.isfinite(tokens).all()
