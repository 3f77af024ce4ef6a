"""How often an IMU log's units are inferred right once its header no longer states them."""

import argparse
import logging
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.sensors.chunks import GRAVITY
from egosense.sensors.files.manifest import read_manifest
from egosense.sensors.opening import open_source

SETS = ("glasses", "hapt", "utd")
LOGS_A_SET = 40
ACCEL_SCALES = {"m/s²": 1.0, "g": GRAVITY}
GYRO_SCALES = {"rad/s": 1.0, "deg/s": np.pi / 180}


def readings(path: Path, start: float, end: float) -> np.ndarray:
    track = open_source(str(path)).imu
    assert track
    blocks = track.blocks(start, end)
    return np.vstack([np.c_[b.times, b.accel, b.gyro] for b in blocks if b.gyro is not None])


def outcome(truth: np.ndarray, accel_scale: float, gyro_scale: float, path: Path) -> str:
    stored = truth / [1e-3, *[accel_scale] * 3, *[gyro_scale] * 3]
    np.savetxt(path, stored, "%.7g", ",", header="t,ax,ay,az,gx,gy,gz", comments="")
    try:
        read = readings(path, 0, np.inf)
    except InputError:
        return "asked"
    same = read.shape == truth.shape and np.allclose(
        read, truth - [truth[0, 0], *[0] * 6], atol=0.01
    )
    return "right" if same else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    counts: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in SETS:
            rows = read_manifest(arguments.data / name / "manifest.csv")
            rows = [row for row in rows if row.split == arguments.split]
            for index in np.random.default_rng(0).permutation(len(rows))[:LOGS_A_SET]:
                row = rows[index]
                truth = readings(row.path, row.start, min(row.end or np.inf, row.start + 20))
                for accel, gyro in product(ACCEL_SCALES, GYRO_SCALES):
                    path = Path(folder, f"{sum(map(Counter.total, counts.values()))}.csv")
                    result = outcome(truth, ACCEL_SCALES[accel], GYRO_SCALES[gyro], path)
                    counts.setdefault(f"{accel} and {gyro}", Counter())[result] += 1
    for units, count in counts.items():
        print(
            f"{units:<16}" + ", ".join(f"{count[one]} {one}" for one in ("right", "asked", "wrong"))
        )


if __name__ == "__main__":
    main()
