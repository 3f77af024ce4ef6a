import csv
import json

import pytest

from egosense.errors import InputError
from egosense.service.outputs.files import EventFile
from tests.service.outputs.results import end, recording, start, window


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
        "WEBVTT\n\n00:00:02.000 --> 00:00:04.000\nR&amp;D\n\n"
        "01:00:01.000 --> 01:00:02.250\n&lt;b&gt;a --&gt; b  c\n"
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


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".vtt", ".html"])
def test_an_earlier_file_is_replaced_only_once_there_is_a_result(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write(path, recording("earlier"))
    write(path, [])
    assert "earlier" in path.read_text()
    write(path, [window(0.0)])
    assert "earlier" not in path.read_text()


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".vtt", ".html"])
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
