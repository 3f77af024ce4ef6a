import json

import pytest
from rich.console import Console

from egosense.service.outputs.destinations import Destinations
from egosense.service.outputs.lines import plain_line
from egosense.service.outputs.live_view import draw
from egosense.service.outputs.status import Status
from egosense.wording import clock, duration
from tests.service.outputs.results import outing, recording, window


def test_a_window_with_no_sensor_keeps_its_empty_fields(capsys):
    with Destinations(json=True).open_for_replay() as outputs:
        outputs.write(window(1.0, sensors=()))
    assert json.loads(capsys.readouterr().out) == {
        "type": "window",
        "source": "walk.mp4",
        "start": 0.0,
        "end": 1.0,
        "sensors": [],
        "activity": None,
        "scores": {},
    }


def test_plain_lines_tell_nothing_known_from_no_sensors():
    assert "nothing I know" in plain_line(window(1.0))
    assert "no sensors" in plain_line(window(1.0, sensors=()))


def test_a_name_cannot_steer_the_terminal():
    assert plain_line(window(1.0, "a\x1b[2J\nb")).isprintable()


def test_several_sources_are_each_named_once(capsys):
    with Destinations(many=True).open_for_replay() as outputs:
        outputs.write(*recording(), *recording(source="b.mp4"))
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if line.endswith("4:")] == ["walk.mp4:", "b.mp4:"]


@pytest.mark.parametrize(
    ("seconds", "as_clock", "as_duration"),
    [(7.5, "0:07.5", "7.5 s"), (59.97, "1:00.0", "1 min 0 s"), (3727, "1:02:07.0", "1 h 2 min")],
)
def test_times_carry_over_when_rounded(seconds, as_clock, as_duration):
    assert (clock(seconds), duration(seconds)) == (as_clock, as_duration)


def test_a_replay_prints_in_order_of_time_and_ends_with_a_summary(capsys):
    with Destinations().open_for_replay() as outputs:
        outputs.write(*recording())
    lines, summary = capsys.readouterr().out.split("\n\n")
    times = [line.split()[0] for line in lines.splitlines()]
    assert times == ["0:01.0", "0:01.0", "0:02.0", "0:08.5", "0:10.0"]
    assert summary.splitlines()[1].split() == ["0:01.0", "walking", "7.5", "s", "task"]


def test_the_lines_name_every_track_and_the_summary_adds_each_up(capsys):
    with Destinations().open_for_replay() as outputs:
        outputs.write(*outing())
    lines, summary = capsys.readouterr().out.split("\n\n")
    assert lines.splitlines()[0].endswith("cooking 0.10  [body: still]  [place: kitchen]")
    assert "START  talking (0.80)  sound" in lines
    assert [" ".join(line.split()) for line in summary.split("In all:\n")[1].splitlines()] == [
        "1 × walking 22 s body",
        "1 × still 8 s body",
        "1 × street 18 s place",
        "1 × kitchen 12 s place",
        "1 × talking 5 s sound",
    ]


def test_the_live_view_has_the_other_tracks_on_one_line_and_keeps_its_height():
    def rows(result):
        console = Console(width=60)
        with console.capture() as captured:
            console.print(draw(Status("run", "live", 1.0, {}), result, keys="", width=60))
        return [row.strip("│ ") for row in captured.get().splitlines()]

    shown = rows(window(1.0, "cooking", task="cooking", body="still", place="kitchen"))
    assert shown[1:3] == ["cooking", "body: still · place: kitchen"]
    assert len(shown) == len(rows(window(1.0))) == len(rows(window(1.0, place="hall " * 30)))
