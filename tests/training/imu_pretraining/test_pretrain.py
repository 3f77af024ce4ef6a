import math

import msgspec
import numpy as np
import pytest
import torch

from egosense.errors import InputError
from egosense.runtime.backends.choose import open_backend
from egosense.runtime.recognition.motion import INDEX_NAME, MotionWeights
from egosense.training.imu_pretraining.__main__ import pretrain
from egosense.training.imu_pretraining.learning import broad_label_loss

# Hertz, and m/s².
BOUNCES = {"walking": (1.8, 2), "running": (2.8, 9), "stairs": (1.3, 4), "reading": (0.3, 0.05)}
HEADER = "time,accel_x,accel_y,accel_z,gyro_x (rad/s),gyro_y (rad/s),gyro_z (rad/s)"


def bounce(label, seconds, *, rate, seed):
    hertz, size = BOUNCES[label]
    time = np.arange(seconds * rate) / rate
    readings = np.random.default_rng(seed).normal(0, 0.02, (len(time), 6))
    readings[:, 2] += 9.81 + size * np.sin(2 * np.pi * hertz * time)
    return time, readings


def write_manifest(folder, *more, labels=BOUNCES):
    rows = ["path,label,group,split", *more]
    for seed, label in enumerate(labels):
        log = np.column_stack(bounce(label, 20, rate=100, seed=seed))
        np.savetxt(folder / f"{label}.csv", log, delimiter=",", header=HEADER, comments="")
        rows.append(f"{label}.csv,{label},first,train")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


def test_the_graph_that_it_writes_knows_the_motions_and_test_rows_stay_shut(tmp_path):
    (tmp_path / "secret.csv").write_text("unreadable")
    pretrain(write_manifest(tmp_path, "secret.csv,walking,second,test"), tmp_path / "out", steps=20)

    weights = msgspec.json.decode((tmp_path / "out" / INDEX_NAME).read_bytes(), type=MotionWeights)
    graph = open_backend("onnxruntime", threads=1).load(tmp_path / "out", weights.graph)
    directions = np.array([activity.prototypes["motion"] for activity in weights.activities])
    named = []
    for label in ("walking", "running", "stairs"):
        _, readings = bounce(label, 4, rate=200, seed=9)
        patches = np.column_stack([readings, np.ones(len(readings))]).reshape(1, -1, 350)
        motion = graph.run({"patches": np.float32(patches)})["motion"][0]
        named.append(weights.activities[(directions @ motion).argmax()].name)
    assert named == ["walking", "running", "climbing stairs"]


def test_a_wearer_on_both_sides_is_refused_by_row(tmp_path):
    manifest = write_manifest(tmp_path, "walking.csv,walking,first,test")
    with pytest.raises(InputError, match="Row 3: 'first' is also a test wearer"):
        pretrain(manifest, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_manifest_without_the_built_in_motions_is_refused(tmp_path):
    with pytest.raises(InputError, match="running, stairs"):
        pretrain(write_manifest(tmp_path, labels=["walking"]), tmp_path / "out")


def test_a_broad_label_is_right_for_any_of_its_classes():
    shares = [0.5, 0.3, 0.2]
    loss = broad_label_loss(torch.tensor([shares]).log(), torch.tensor([[True, True, False]]))
    smoothing = -sum(map(math.log, shares)) / 3
    assert loss == pytest.approx(0.95 * -math.log(0.8) + 0.05 * smoothing)
