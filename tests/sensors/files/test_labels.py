"""Other tools' label files, read as they are."""

import pytest

from egosense.errors import InputError
from egosense.sensors.files.manifest import read_manifest
from egosense.service.outputs.files import COLUMNS

BORIS_TABULAR_7 = """Observation id,walk,,,,,
Media file(s),,,,,,
Player #1,C:/Users/ann/a.mp4,,,,,
Time offset (s),10.0,,,,,
Time,Media file path,Total length,FPS,Subject,Behavior,Status
11.500,C:/Users/ann/a.mp4,60,25,,walk,START
12.000,C:/Users/ann/a.mp4,60,25,,talk,START
13.000,C:/Users/ann/a.mp4,60,25,,cough,POINT
15.000,C:/Users/ann/a.mp4,60,25,,talk,STOP
19.000,C:/Users/ann/a.mp4,60,25,,walk,STOP
"""
BORIS_8 = "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Behavior type"
PLAYLIST = "o,player #1:/v/first.mp4;/v/a.mp4,0.0,100.000;60.000,ann"


def spans(folder, text, *files, name="labels.csv"):
    for file in files or ["a.mp4"]:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    (folder / name).write_text(text)
    rows = read_manifest(folder / name)
    return sorted((r.path.relative_to(folder).as_posix(), r.label, r.start, r.end) for r in rows)


@pytest.mark.parametrize(
    ("name", "recording"),
    [
        ("boris/aggregated.tsv", "session.csv"),
        ("boris/renamed.tsv", "session.csv"),
        ("epic/annotations.csv", "P00_01.csv"),
        ("epic/renamed.csv", "P00_01.csv"),
    ],
)
def test_a_real_export_gives_its_spans(data, name, recording):
    path = data / "saved_files" / name
    rows = read_manifest(path)

    assert {row.path for row in rows} == {path.with_name(recording)}
    assert [row.label for row in rows] == ["hopping", "hopping", "swaying", "swaying"]
    assert [row.end - row.start for row in rows] == pytest.approx([7.3, 9.1, 8.7, 13], abs=0.03)
    assert rows[0].start == 1.8


@pytest.mark.parametrize(
    "text",
    [
        BORIS_TABULAR_7,
        f"{BORIS_8},Time,Media file name\n"
        + "".join(
            f"{PLAYLIST},{event},/v/a.mp4\n"
            for event in (
                *("walk,START,101.5", "talk,START,102", "cough,POINT,103"),
                *("talk,STOP,105", "walk,STOP,109"),
            )
        ),
        f"{BORIS_8},Start (s),Stop (s),Duration (s),Media file name\n"
        f"{PLAYLIST},walk,STATE,101.500,109.000,7.500,/v/a.mp4\n"
        f"{PLAYLIST},cough,POINT,103.000,103.000,NA,/v/a.mp4\n"
        f"{PLAYLIST},talk,STATE,102.000,105.000,3.000,/v/a.mp4\n",
    ],
    ids=["tabular 7", "tabular 8", "aggregated 8"],
)
def test_boris_events_become_spans_on_their_own_files_clock(tmp_path, text, caplog):
    assert spans(tmp_path, text) == [("a.mp4", "talk", 2, 5), ("a.mp4", "walk", 1.5, 9)]
    assert "left out 1 point" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BORIS_TABULAR_7.replace("walk,STOP", "run,STOP"), "row 10: .*START and then a STOP"),
        (BORIS_TABULAR_7.replace("a.mp4,60,25,,talk", "b.mp4,60,25,,talk"), "several files"),
    ],
    ids=["unpaired", "a playlist without lengths"],
)
def test_boris_events_that_cannot_be_placed_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        spans(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "1.500000\t9.000000\twalk\n\\\t100.0\t900.0\n3.000000\t3.000000\tcough\n",
        "Begin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec\tdefault\n1.5\t9\t7.5\twalk",
    ],
    ids=["Audacity", "ELAN"],
)
def test_labels_that_name_no_file_belong_to_their_namesake(tmp_path, text):
    found = spans(tmp_path, text, "a.wav", "a.csv", "a.eaf", "b.wav", name="a.txt")
    assert found == [("a.wav", "walk", 1.5, 9)]


def test_a_videos_id_is_found_below_the_manifest_unless_two_files_have_it(tmp_path):
    text = "video_id,start_timestamp,stop_timestamp,narration\nP01_01,00:00:01.5,00:00:09,walk"
    video = "P01/videos/P01_01.MP4"
    assert spans(tmp_path, text, video) == [(video, "walk", 1.5, 9)]
    with pytest.raises(InputError, match="P01_01 could be"):
        spans(tmp_path, text, "small/P01_01.MP4")


def test_our_own_events_are_read_once_corrected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = {"source": "a.mp4", "activity": "'+1 rep", "start": "1.5", "end": "9", "duration": "4"}
    text = ",".join(COLUMNS) + "\n" + ",".join(cells.get(name, "") for name in COLUMNS)
    found = spans(tmp_path, text, "a.mp4", "out/notes", name="out/events.csv")
    assert found == [("a.mp4", "+1 rep", 1.5, 9)]
