from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from egosense.runtime.backends.choose import open_backend
from egosense.runtime.bundle import ImuSpec
from egosense.runtime.recognition.evidence import stretch
from egosense.runtime.recognition.motion import WEIGHTS_FOLDER, MotionSpaces, builtin_motions
from egosense.runtime.windows.imu import ImuBuffer
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.files.manifest import read_manifest
from egosense.sensors.files.source import open_source


@pytest.fixture(scope="module")
def embed():
    manifest = SimpleNamespace(graphs={}, imu=ImuSpec())
    backend = open_backend("onnxruntime", threads=1)
    spaces = MotionSpaces(SimpleNamespace(manifest=manifest), backend)

    def embed(samples):
        values = np.float32(samples).reshape(-1, 350)
        return spaces.embed(Tokens(np.arange(len(values), dtype=np.float32) / 4, values))

    yield embed
    backend.close()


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


def built_in_name(motion):
    margins = {
        activity.name: stretch(np.dot(activity.prototypes["motion"], motion))
        - activity.lines["motion"].midpoint
        for activity in builtin_motions()
    }
    best = max(margins, key=margins.get)
    return best if margins[best] > 0.15 else None


@given(seed=st.integers(0, 10_000), size=st.sampled_from([0.02, 1, 8]))
def test_motion_is_the_same_however_the_sensor_is_turned(embed, seed, size):
    samples = waves(seed=seed, size=size)
    other = turned(samples, Rotation.random(None, seed))
    assert embed(samples)["motion"] @ embed(other)["motion"] > 0.999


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


@pytest.mark.parametrize("change", [np.asarray, without_gyroscope])
@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("walking", "walking"),
        ("running", "running"),
        ("stairs", "climbing stairs"),
        ("typing", None),
        ("sit to stand", None),
        ("seated moving chair", None),
    ],
)
def test_most_windows_of_new_wearers_get_the_right_built_in_motion(
    embed, data, label, name, change
):
    rows = read_manifest(data / "glasses" / "manifest.csv")
    names = [
        built_in_name(embed(change(window))["motion"])
        for row in rows
        if (row.split, row.label) == ("test", label)
        for window in recorded(row.path, 0, 20).reshape(4, -1, 7)
    ]
    assert names.count(name) / len(names) > (0.5 if name else 0.9)
