import math
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from scipy.spatial.transform import Rotation

from egosense.runtime.backends.choose import open_backend
from egosense.runtime.backends.files import digest_of
from egosense.runtime.backends.reference import Case, save_cases
from egosense.runtime.backends.spec import GraphSpec
from egosense.runtime.bundle import ImuSpec
from egosense.runtime.embedding.motion import WEIGHTS_FOLDER, MotionSpaces, motion_class_names
from egosense.runtime.windows.imu import ImuBuffer
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.files.manifest import read_manifest
from egosense.sensors.opening import open_source


@pytest.fixture(scope="module")
def backend():
    with closing(open_backend("onnxruntime", threads=1)) as backend:
        yield backend


@pytest.fixture(scope="module")
def embed(backend):
    return embedder(backend, {})


def embedder(backend, graphs, folder=None):
    manifest = SimpleNamespace(graphs=graphs, imu=ImuSpec())
    spaces = MotionSpaces(SimpleNamespace(manifest=manifest, folder=folder), backend)

    def embed(samples):
        values = np.float32(samples).reshape(-1, 350)
        return spaces.embed(Tokens(np.arange(len(values), dtype=np.float32) / 4, values))

    return embed


def waves(seconds=5, *, seed=0, size=1.0):
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * 200))[:, None, None] / 200
    hertz, phase = random.uniform(0.3, 6, (6, 4)), random.uniform(0, 7, (6, 4))
    moving = size * np.sin(2 * np.pi * hertz * time + phase).mean(-1) * [3, 3, 3, 1, 1, 1]
    return np.column_stack([moving + np.array([0, 0, 9.81, 0, 0, 0]), np.ones(len(time))])


def turned(samples, rotation):
    matrix = rotation.as_matrix()
    return np.column_stack([samples[:, :3] @ matrix, samples[:, 3:6] @ matrix, samples[:, 6]])


def without_gyroscope(samples):
    return samples * [1, 1, 1, 0, 0, 0, 0]


def recorded(path: Path, start, end):
    buffer = ImuBuffer(ImuSpec())
    for chunk in open_source(str(path)).chunks(sensors=("imu",), start=start, end=end):
        buffer.push(chunk)
    return buffer.cut(start, end).values.reshape(-1, 7)


def built_in_name(vectors):
    odds = vectors["motion_classes"]
    return motion_class_names()[odds.argmax()] if odds.max() > 0 else None


@given(seed=st.integers(0, 10_000), size=st.sampled_from([0.02, 1, 8]))
def test_motion_is_the_same_however_the_sensor_is_turned(embed, seed, size):
    samples = waves(seed=seed, size=size)
    other = turned(samples, Rotation.random(None, seed))
    before, after = embed(samples), embed(other)
    assert before["motion"] @ after["motion"] > 0.999
    assert before["motion_classes"] == pytest.approx(after["motion_classes"], abs=0.02)


def test_posture_falls_with_the_angle_between_two_postures(embed):
    still = waves(size=0.01)
    leaning = [turned(still, Rotation.from_euler("x", a, degrees=True)) for a in (3, 20, 90, 180)]
    same, seated, lying, upside_down = (
        embed(samples)["posture"] @ embed(still)["posture"] for samples in leaning
    )
    assert same > 0.99 > 0.92 > seated > 0.7
    assert max(abs(lying), abs(upside_down)) < 0.1


def test_posture_tells_a_gesture_from_its_mirror_image(embed):
    left = waves(2, seed=1)
    right = left * [-1, 1, 1, 1, -1, -1, 1]
    assert embed(left)["motion"] @ embed(right)["motion"] > 0.999
    assert embed(left)["posture"] @ embed(right)["posture"] < 0.9


@pytest.mark.parametrize("seconds", [0.25, 1, 5, 5.25, 60])
@pytest.mark.parametrize("scale", [0, 1e-9, 1, 1e30])
def test_any_window_gives_unit_vectors(embed, seconds, scale):
    vectors = embed(waves(seconds) * ([scale] * 6 + [1]))
    assert [np.linalg.norm(vectors[space]) for space in ("motion", "posture")] == pytest.approx(
        [1, 1], abs=1e-4
    )
    assert np.isfinite(vectors["motion_classes"]).sum() == len(motion_class_names())


def test_a_long_window_is_like_its_parts(embed):
    assert embed(waves(30))["motion"] @ embed(waves(5))["motion"] > 0.9


def test_a_gyroscope_that_drops_out_is_left_out_of_the_window(embed):
    broken = np.concatenate([waves()[:600], without_gyroscope(waves()[600:])])
    np.testing.assert_array_equal(
        embed(broken)["motion"], embed(without_gyroscope(waves()))["motion"]
    )


def test_the_shipped_weights_are_under_5_mb_and_name_no_source_file():
    files = [path.read_bytes() for path in WEIGHTS_FOLDER.iterdir()]
    assert sum(map(len, files)) < 5e6
    assert not any(b'.py", line' in content for content in files)


def test_a_bundle_with_an_older_graph_keeps_its_spaces_and_gains_the_built_in_motions(
    embed, backend, tmp_path
):
    axes = {"motion": [0, 1, 0], "posture": [1, 0]}
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.float32([axis])))
        for name, axis in axes.items()
    ]
    inputs = [helper.make_tensor_value_info("patches", TensorProto.FLOAT, [1, "n", 350])]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None]) for name in axes]
    model = helper.make_model(
        helper.make_graph(nodes, "older", inputs, outputs),
        opset_imports=[helper.make_opsetid("", 18)],
        ir_version=8,
    )
    (tmp_path / "motion.onnx").write_bytes(model.SerializeToString())
    case = Case(
        {"patches": np.ones((1, 1, 350), np.float32)},
        {name: np.float32([axis]) for name, axis in axes.items()},
    )
    save_cases(tmp_path / "motion.reference.npz", [case])
    digests = {path.name: digest_of(path) for path in tmp_path.glob("motion.*")}
    graph = GraphSpec(file="motion.onnx", reference="motion.reference.npz", digests=digests)

    vectors = embedder(backend, {"motion": graph}, tmp_path)(waves())

    assert {name: vectors[name].tolist() for name in axes} == axes
    np.testing.assert_array_equal(vectors["motion_classes"], embed(waves())["motion_classes"])


@pytest.mark.parametrize("seconds", [1, 5])
@pytest.mark.parametrize("noise", [0, 0.003, 0.03])
@pytest.mark.parametrize("change", [np.asarray, without_gyroscope])
def test_a_sensor_on_a_table_names_nothing(embed, seconds, noise, change):
    samples = waves(seconds, size=0)
    samples[:, :6] += np.random.default_rng(0).normal(0, noise, (len(samples), 6))
    assert built_in_name(embed(change(samples))) is None


@pytest.mark.parametrize(
    ("place", "label", "name"),
    [
        ("glasses", "walking", "walking"),
        ("glasses", "running", "running"),
        ("glasses", "stairs", "climbing stairs"),
        ("glasses", "typing", None),
        ("glasses", "seated moving chair", None),
        ("pocket", "walking", "walking"),
        ("pocket", "sitting", None),
        ("wrist", "jogging", "running"),
        ("wrist", "brushing teeth", "brushing teeth"),
        ("wrist", "writing", "writing"),
        ("wrist", "standing", None),
        ("hapt", "walking", "walking"),
        ("hapt", "sitting", None),
    ],
)
def test_most_windows_of_new_wearers_get_the_right_built_in_motion(embed, data, place, label, name):
    rows = read_manifest(data / place / "manifest.csv")
    windows = [
        recorded(row.path, row.start + 5, row.start + 15).reshape(2, -1, 7)
        for row in rows
        if (row.split, row.label) == ("test", label) and (row.end or math.inf) > row.start + 15
    ]
    for change in (np.asarray, without_gyroscope):
        names = [built_in_name(embed(change(window))) for window in np.concatenate(windows)]
        assert names.count(name) / len(names) >= (0.5 if name else 0.9)


def test_windows_of_any_lengths_get_the_same_vectors_together_as_alone(model):
    windows = [waves(5, seed=seed) for seed in range(40)]
    windows[3:3] = [waves(1), without_gyroscope(waves(5)), waves(12)]
    patches = [np.float32(samples).reshape(-1, 350) for samples in windows]
    tokens = [{"imu": Tokens(np.arange(len(own), dtype=np.float32) / 4, own)} for own in patches]
    for together, own in zip(model.spaces.embed_all(tokens), tokens, strict=True):
        for space, alone in model.spaces.embed(own).items():
            np.testing.assert_allclose(together[space], alone, atol=1e-4)
