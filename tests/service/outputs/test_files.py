import csv
import json
import re

import pytest

from egosense.errors import InputError
from egosense.sensors.files.tracks import Source
from egosense.service.outputs import files
from egosense.service.outputs.files import SUFFIXES, EventFile
from egosense.service.outputs.output import Outputs
from tests.service.outputs.results import end, outing, recording, start, window


def write(path, results, **options):
    file = EventFile(path, **options)
    for result in results:
        file.write(result)
    file.close()


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_jsonl_holds_the_starts_and_ends(tmp_path):
    write(tmp_path / "out.jsonl", recording())
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(line["type"], line["time"]) for line in lines] == [("start", 1.0), ("end", 8.5)]


def test_csv_has_a_row_for_each_event_of_each_source(tmp_path):
    write(tmp_path / "OUT.CSV", recording() + recording("cooking, fast", source="b.mp4"))
    assert [(r["source"], r["activity"], r["duration"]) for r in rows(tmp_path / "OUT.CSV")] == [
        ("walk.mp4", "walking", "7.5"),
        ("b.mp4", "cooking, fast", "7.5"),
    ]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1"])
def test_a_name_is_never_a_formula(tmp_path, name):
    write(tmp_path / "out.csv", recording(name))
    assert rows(tmp_path / "out.csv")[0]["activity"] == f"'{name}"


def test_a_live_run_adds_to_the_last_one_and_a_replay_replaces_it(tmp_path):
    path = tmp_path / "out.csv"
    write(path, recording("one"), is_live=True)
    write(path, recording("two"), is_live=True)
    assert [row["activity"] for row in rows(path)] == ["one", "two"]
    write(path, recording("three"))
    assert [row["activity"] for row in rows(path)] == ["three"]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_live_run_begins_a_new_line_where_an_editor_left_the_last_one_open(tmp_path, suffix):
    whole, edited = tmp_path / f"whole{suffix}", tmp_path / f"edited{suffix}"
    write(whole, recording("one"))
    edited.write_text(whole.read_text().rstrip())
    for path in (whole, edited):
        write(path, recording("two"), is_live=True)
    assert edited.read_text() == whole.read_text()


def test_a_live_run_outlasts_a_file_that_cannot_be_written(tmp_path, caplog):
    path = tmp_path / "out.jsonl"
    live, replay = EventFile(path, is_live=True), EventFile(path)
    path.mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        replay.write(start(1.0, "lost"))
    live.write(start(1.0, "lost"))
    path.rmdir()
    live.write(start(2.0, "kept"))
    assert "Events are missing" in caplog.text
    assert json.loads(path.read_text())["activity"] == "kept"


def test_subtitles_are_in_order_of_onset_and_names_stay_text(tmp_path):
    results = [
        start(3601.0, "<b>a --> b\n\nc", id="late"),
        start(2.0, "R&D", id="early"),
        end(3602.25, "<b>a --> b\n\nc", id="late"),
        end(4.0, "R&D", id="early"),
    ]
    write(tmp_path / "out.vtt", results)
    assert (tmp_path / "out.vtt").read_text() == (
        "WEBVTT\n\ntask 1\n00:00:02.000 --> 00:00:04.000\nR&amp;D\n\n"
        "task 2\n01:00:01.000 --> 01:00:02.250\n&lt;b&gt;a --&gt; b  c\n"
    )


def test_each_source_gets_its_own_subtitles_even_when_given_twice(tmp_path):
    write(tmp_path / "out.vtt", recording() * 2 + recording(source="x/run.mp4"), many=True)
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["out.1-walk.vtt", "out.2-walk.vtt", "out.3-run.vtt"]


def test_the_report_adds_up_time_over_sources_and_escapes_names(tmp_path):
    name = "<script>x</script>"
    write(tmp_path / "out.html", recording(name) + recording(name, source="b.mp4"))
    page = (tmp_path / "out.html").read_text()
    assert "<span>&lt;script&gt;x&lt;/script&gt;</span>" in page
    assert "15 s <small>· 2×" in page
    assert "<script" not in page


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_earlier_file_is_replaced_only_once_there_is_a_result(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write(path, recording("earlier"))
    write(path, [])
    assert "earlier" in path.read_text()
    write(path, [window(0.0)])
    assert "earlier" not in path.read_text()


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_other_file_needs_force_and_keeps_its_link_and_mode(tmp_path, suffix, is_live):
    (real := tmp_path / "real").write_text("WEBVTT\n\nmine")
    real.chmod(0o640)
    (path := tmp_path / f"out{suffix}").symlink_to(real)
    with pytest.raises(InputError, match="--force"):
        EventFile(path, is_live=is_live)
    write(path, recording(), is_live=is_live, force=True)
    assert "mine" not in real.read_text() and "walking" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_corrected_file_is_added_to_but_not_replaced(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write(path, recording())
    path.write_text(path.read_text().replace("walking", "limping"))
    write(path, recording("resting"), is_live=True)
    with pytest.raises(InputError, match="has been changed"):
        EventFile(path)
    assert "limping" in path.read_text() and "resting" in path.read_text()


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".html"])
def test_events_with_no_receipt_are_known_by_how_they_begin(tmp_path, suffix):
    write(tmp_path / f"out{suffix}", recording("earlier"))
    path = (tmp_path / f"out{suffix}").rename(tmp_path / f"moved{suffix}")
    write(path, recording())
    assert "earlier" not in path.read_text()


@pytest.mark.parametrize("source", ["walk.csv", "walk.mp4", "."])
def test_an_imu_log_that_is_being_read_is_not_overwritten(tmp_path, source):
    (tmp_path / "walk.csv").write_text("time,ax,ay,az\n")
    with pytest.raises(InputError, match="other data"):
        EventFile(tmp_path / "walk.csv", inputs=[str(tmp_path / source)], force=True)


@pytest.mark.parametrize(
    ("name", "cause"), [("out.txt", "no known format"), ("no/out.csv", "no folder"), ("", "folder")]
)
def test_a_bad_place_is_refused_before_any_work(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        EventFile(tmp_path / name)


def test_the_track_is_the_last_column_and_a_file_without_it_keeps_its_columns(tmp_path):
    header = "source,id,activity,start,end,duration,score,reason,utc"
    (old := tmp_path / "old.csv").write_text(f"{header}\r\nlive,e0,tea,1,2,1,0.9,stopped,\r\n")
    for path in (old, tmp_path / "new.csv"):
        write(path, outing(), is_live=True)
    assert [list(row) for row in rows(old)] == [header.split(",")] * 3
    assert (tmp_path / "new.csv").read_text().startswith(f"{header},track\n")
    assert [row["track"] for row in rows(tmp_path / "new.csv")] == ["sound", "body"]


def test_the_report_has_a_lane_and_totals_for_each_track(tmp_path):
    write(tmp_path / "out.html", outing())
    page = (tmp_path / "out.html").read_text()
    lanes = re.findall(r'<span>(\w+)</span>\s*<div class="lane named">', page)
    assert lanes == ["body", "place", "sound"]
    totals = re.findall(r"<h3>(\w+) <small>· (.*?)<", page)
    assert totals == [("body", "30 s"), ("place", "30 s"), ("sound", "5 s")]
    assert "2 events" in page and "incomplete" not in page


def test_the_report_says_which_recording_has_no_events_and_which_is_cut_short(tmp_path):
    with Outputs([EventFile(tmp_path / "out.html")]) as outputs:
        outputs.note(Source("b.mp4", tmp_path, 2.0, warnings=("it is cut short",)))
        outputs.write(*recording(), window(2.0, source="b.mp4"))
    first, second = (tmp_path / "out.html").read_text().split("<h2>b.mp4</h2>")
    for words in ("No events", "cut short"):
        assert words in second and words not in first


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupted_replay_leaves_the_earlier_file_whole(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(files, "SAVE_EVERY_SECONDS", 0)
    path, part = tmp_path / f"out{suffix}", tmp_path / f"out.partial{suffix}"
    write(path, recording("earlier"))
    whole = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), Outputs([EventFile(path)]) as outputs:
        outputs.write(*recording("later"))
        assert path.read_bytes() == whole
        raise KeyboardInterrupt
    assert path.read_bytes() == whole and "later" in part.read_text()
    write(path, recording("last"))
    assert "last" in path.read_text() and not part.exists()


@pytest.mark.parametrize(("is_live", "is_marked"), [(False, True), (True, False)])
def test_an_interrupted_replay_says_so_in_its_report(tmp_path, is_live, is_marked):
    with Outputs([EventFile(tmp_path / "out.html", is_live=is_live)]) as outputs:
        outputs.write(*recording())
        outputs.interrupt()
    assert ("ends at 0:10.0 of walk.mp4" in (tmp_path / "out.html").read_text()) == is_marked
