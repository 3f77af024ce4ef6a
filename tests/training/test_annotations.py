"""A researcher's loop: events go to an annotation tool, are corrected there, and come back."""

import json

import numpy as np
import pytest
from pympi import Eaf
from typer.testing import CliRunner

from egosense.cli.main import app
from egosense.sensors.files.manifest import read_manifest
from egosense.sensors.opening import open_source
from egosense.service.outputs.files import EventFile
from egosense.service.outputs.output import Outputs
from tests.service.outputs.results import end, start
from tests.training.made_up import SMALL_SETTINGS

EVENTS = [
    ("slow", 0.2504, 19.9996, "body"),
    ("knock", 7.1234, 7.5678, "sound"),
    ("fast", 20.0004, 39.75, "task"),
    ("slow", 40.125, 59.5, "body"),
    ("wrong", 60.3333, 79.6667, "task"),
]


def write_day(path):
    """Four bouts of 20 s, slow and fast in turn."""
    times = np.arange(80 * 50) / 50
    pace = np.where(times // 20 % 2, 4, 1)
    motion = np.outer(pace * np.sin(2 * np.pi * pace * times), [1, 0, 0.5])
    motion += np.random.default_rng(0).normal([0, 9.81, 0], 0.05, motion.shape)
    header = "time (s),ax (m/s^2),ay (m/s^2),az (m/s^2)"
    np.savetxt(path, np.column_stack([times, motion]), "%.4f", ",", header=header, comments="")
    return open_source(str(path))


def correct_in_elan(path):
    document = Eaf(path)
    document.remove_all_annotations_from_tier("sound")
    document.remove_annotation("task", 70_000)
    document.add_annotation("task", 60_333, 79_667, "fast")
    document.to_file(path)


def correct_in_label_studio(path):
    (task,) = json.loads(path.read_text())
    regions = json.loads(json.dumps(task["predictions"][0]["result"]).replace("wrong", "fast"))
    kept = [region for region in regions if region["value"]["labels"] != ["knock"]]
    path.write_text(json.dumps([task | {"annotations": [{"result": kept}]}]))


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_events_go_out_and_are_trained_and_scored_once_corrected(synthetic, request_for, tmp_path):
    source, files = write_day(tmp_path / "day.csv"), [tmp_path / "a.eaf", tmp_path / "a.json"]
    with Outputs([EventFile(path) for path in files]) as outputs:
        outputs.note(source)
        for number, (name, first, last, track) in enumerate(EVENTS):
            fields = {"id": f"e{number}", "track": track, "source": source.name}
            outputs.write(start(first, name, **fields), end(last, name, **fields))
    for path in files:
        read = [(row.label, row.start, row.end) for row in read_manifest(path)]
        assert read == [pytest.approx(event[:3], abs=1e-3) for event in EVENTS]
    correct_in_elan(files[0])
    correct_in_label_studio(files[1])
    assert read_manifest(files[0]) == read_manifest(files[1])

    out = tmp_path / "bundle"
    options = ["--bundle", synthetic.base.folder, "--config", SMALL_SETTINGS, "--out", out]
    assert "2 classes" in run("train", files[0], *options)
    tables = json.loads(run("evaluate", files[1], "--bundle", out, "--episodes", 2, "--json"))
    assert tables["tables"][0]["rows"][0]["figures"]["egosense scorer"]["accuracy"] == 100
    scores = json.loads(run("evaluate", files[0], "--bundle", out, "--events", "--json"))
    assert (scores["spans"], scores["segmentation"]["f1"]["50"]) == (4, 1)
