import json
from dataclasses import replace
from pathlib import Path

import pytest
from pympi import Eaf

from egosense.sensors.files.manifest import read_manifest
from egosense.sensors.opening import open_source
from egosense.service.outputs.files import EventFile
from egosense.service.outputs.output import Outputs
from tests.service.outputs.results import end, outing, start
from tests.signals import write_imu_log, write_wav

NAME = "<thé> & 茶"


def export(path, sound):
    """The outing, with a brief sound during its talk and an event on the user's own track."""
    source = open_source(str(sound))
    extra = [
        start(16.0004, "knock", id="e3", track="sound"),
        end(16.5, "knock", id="e3", track="sound"),
        start(2, NAME, id="e4", track="mood"),
        end(2, NAME, id="e4", track="mood"),
    ]
    with Outputs([EventFile(path)]) as outputs:
        outputs.note(replace(source, name="walk.mp4"))
        outputs.write(*outing(), *extra)


def test_another_reader_finds_a_tier_for_each_track_and_the_media(tmp_path):
    (tmp_path / "out").mkdir()
    export(tmp_path / "out" / "a.eaf", write_wav(tmp_path / "my walk.wav", "hiss", 1))
    read = Eaf(tmp_path / "out" / "a.eaf")
    assert {tier: read.get_annotation_data_for_tier(tier) for tier in read.get_tier_names()} == {
        "task": [],
        "body": [(8000, 30000, "walking")],
        "place": [],
        "sound": [(15000, 20000, "talking")],
        "sound #2": [(16000, 16500, "knock")],
        "mood": [(2000, 2001, NAME)],
    }
    (media,) = read.get_linked_files()
    assert media["MEDIA_URL"] == (tmp_path / "my walk.wav").as_uri()
    assert media["RELATIVE_MEDIA_URL"] == "./../my%20walk.wav"


def test_label_studio_gets_a_task_with_each_event_as_a_region(tmp_path):
    export(tmp_path / "a.json", write_wav(tmp_path / "my walk.wav", "hiss", 1))
    (task,) = json.loads((tmp_path / "a.json").read_text())
    assert task["data"]["audio"] == f"/data/local-files/?d={str(tmp_path)[1:]}/my%20walk.wav"
    assert {each["value"] for each in task["data"]["labels"]} == {
        NAME,
        "knock",
        "talking",
        "walking",
    }
    regions = task["predictions"][0]["result"]
    assert [(*each["value"].values(), each["meta"]["text"]) for each in regions] == [
        (2, 2.001, [NAME], ["mood"]),
        (8, 30, ["walking"], ["body"]),
        (15, 20, ["talking"], ["sound"]),
        (16, 16.5, ["knock"], ["sound"]),
    ]


@pytest.mark.parametrize("name", ["a.eaf", "a.json"])
@pytest.mark.parametrize("is_log", [False, True])
def test_what_is_written_is_read_back_with_its_recording(tmp_path, name, is_log):
    path = tmp_path / ("my walk.csv" if is_log else "my walk.wav")
    recording = write_imu_log(path) if is_log else write_wav(path, "hiss", 1)
    source = open_source(str(recording))
    with Outputs([EventFile(tmp_path / name)]) as outputs:
        outputs.note(source)
        outputs.write(start(0.25, NAME, source=source.name), end(0.875, NAME, source=source.name))
    (row,) = read_manifest(tmp_path / name)
    assert (Path(row.path), row.label, row.start, row.end) == (path, NAME, 0.25, 0.875)
