"""Other tools' label files, read as they are."""

import json

import pytest
from pympi.Elan import Eaf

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


@pytest.mark.parametrize(
    ("name", "recording", "label", "span", "count"),
    [
        ("elan/call.txt", "call.ogg", "n", (33.058, 38.286), 3),
        ("textgrid/word.TextGrid", "word.ogg", "a", (0, 0.051), 7),
        ("raven/site1.Table.1.selections.txt", "site1.ogg", "EATO", (154.388, 154.912), 6),
        ("raven/site2.Table.1.selections.txt", "site2.ogg", "WOTH", (1.898, 4.111), 9),
        ("label_studio/project-1.csv", "0d93a737-yard.ogg", "dog", (0.5, 4.5), 2),
    ],
)
def test_an_annotation_tools_export_is_read_as_saved(data, name, recording, label, span, count):
    first, *others = read_manifest(data / "saved_files" / name)
    assert (first.path.name, first.label, 1 + len(others)) == (recording, label, count)
    assert (first.start, first.end) == pytest.approx(span, abs=1e-3)


def test_a_recording_with_no_event_teaches_nothing(data):
    rows = read_manifest(data / "saved_files/dcase_no_event_rows/validation.tsv")
    assert [row.split for row in rows] == ["train", "train", "unlabelled"]


def test_a_length_in_seconds_is_the_spans(tmp_path):
    text = "file,label,Start,Length (s)\na.mp4,walk,10,20"
    assert spans(tmp_path, text) == [("a.mp4", "walk", 10, 30)]


@pytest.mark.parametrize("name", ["Length", "Dauer", "size", "count"])
def test_beside_half_a_span_no_number_is_passed_over(tmp_path, name):
    with pytest.raises(InputError, match=f"under '{name}' was not understood"):
        spans(tmp_path, f"start,file,label,{name}\n10,a.mp4,walk,20")


def test_json_is_never_taught_as_a_name(tmp_path):
    with pytest.raises(InputError, match="label is JSON"):
        spans(tmp_path, 'path,label\na.mp4,"[{""start"":1,""labels"":[""dog""]}]"')


def test_a_name_with_a_stray_byte_is_refused(tmp_path):
    (tmp_path / "m.csv").write_bytes("path,label\na.mp4,料理\nb.mp4,wa".encode() + b"\xfflk")
    with pytest.raises(InputError, match=r"row 3: .*not UTF-8"):
        read_manifest(tmp_path / "m.csv")


@pytest.mark.parametrize(
    "times", ["1.5\t9.0", "00:00:01.500\t00:00:09.000\t00:00:07.500", "1.5\t1500\t9.0\t9000"]
)
def test_elans_export_is_read_whichever_times_were_ticked(tmp_path, times):
    found = spans(tmp_path, f"task\tAnn\t{times}\t2\n", name="a.txt")
    assert found == [("a.mp4", "2", 1.5, 9)]


def test_elans_export_is_read_after_a_spreadsheet_saved_it(tmp_path):
    text = 'Tuesday;;;;\n"task 1.";"";"1.5";"9.0";"walk";\n'
    assert spans(tmp_path, text, name="a.txt") == [("a.mp4", "walk", 1.5, 9)]


def test_a_raven_selection_counts_once_and_on_its_own_files_clock(tmp_path):
    text = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tCall\n"
    text += "".join(f"1\t{view} 1\t61.5\t69\ta.mp4\t1.5\tbark\n" for view in ("Wave", "Spec"))
    assert spans(tmp_path, text) == [("a.mp4", "bark", 1.5, 9)]


def test_an_elan_document_gives_every_tiers_spans_on_its_medias_clock(tmp_path):
    document = Eaf()
    document.add_linked_file("file:///C:/Users/ann/my%20walk.mp4", time_origin=1000)
    document.add_tier("body")
    document.add_annotation("default", 500, 8000, "café")
    document.add_annotation("body", 1000, 4000, "walk")
    document.add_annotation("body", 5000, 6000, "")
    document.to_file(str(saved := tmp_path / "saved.eaf"))
    found = spans(tmp_path, saved.read_text(), "my walk.mp4", name="corrected.eaf")
    assert found == [("my walk.mp4", "café", 1.5, 9), ("my walk.mp4", "walk", 2, 5)]


def test_label_studios_corrections_outrank_its_predictions(tmp_path):
    def made(label):
        return [{"result": [{"value": {"start": 1.5, "end": 9, "labels": [label]}}]}]

    tasks = [
        {"data": {"audio": "/data/upload/1/0d93a737-a.mp4"}, "annotations": made("dog")},
        {"data": {"audio": f"/data/local-files/?d={tmp_path}/b%20c.mp4"}, "annotations": []},
    ]
    text = json.dumps([task | {"predictions": made("cat")} for task in tasks])
    found = spans(tmp_path, text, "a.mp4", "b c.mp4", name="export.json")
    assert found == [("a.mp4", "dog", 1.5, 9), ("b c.mp4", "cat", 1.5, 9)]


@pytest.mark.parametrize("name", ["a.eaf", "a.TextGrid", "a.json"])
def test_a_damaged_document_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"not a whole export|no labelled spans"):
        spans(tmp_path, "<ANNOTATION", name=name)
