import pytest

from egosense.runtime.results import EventEnd, EventStart, WindowResult
from egosense.sensors.files.tracks import Annotation
from egosense.training.evaluation.events import EventTally


def event(name, start, decided, end):
    key = f"{name}{start}"
    return [
        EventStart("s", key, name, start, name, decided, 0.9, {}),
        EventEnd("s", key, name, end, "stopped", name, end + 3, 0.9),
    ]


def test_a_recording_worked_out_by_hand():
    spans = [Annotation(10, 30, "Walk"), Annotation(40, 60, "sit"), Annotation(70, 90, "walk")]
    results = [
        WindowResult("s", 8, 13, ("imu",), "sit", {"sit": 0.9}),
        WindowResult("s", 10, 15, ("imu",), "walk", {"walk": 0.9}),
        WindowResult("s", 40, 45, ("imu",), None, {"sit": 0.3, "walk": 0.1}),
        *event("walk", 11, 13, 29),
        *event("walk", 45, 47, 50),
        *event("walk", 72, 75, 88),
    ]
    tally = EventTally()
    tally.add(results, spans, seconds=1800)
    scores = tally.scores()
    assert (scores.windows, scores.windows_named, scores.windows_ranked_first) == (2, 0.5, 1)
    assert scores.recall == pytest.approx(2 / 3)
    assert (scores.median_onset_delay, scores.false_events_per_hour) == (4, 2)
    assert [(m.activity, m.start) for m in scores.missed + scores.false] == [
        ("sit", 40),
        ("walk", 45),
    ]
    assert {name.lower(): own.recall for name, own in scores.activities.items()} == {
        "sit": 0,
        "walk": 1,
    }


def test_none_in_three_minutes_allows_sixty_an_hour():
    tally = EventTally()
    tally.add([], [], seconds=180)
    assert tally.scores().false_events_per_hour_at_most == pytest.approx(60, abs=0.1)


def test_ignored_time_has_no_false_events_and_no_hours():
    walk, nothing = Annotation(0, 900, "Walk"), Annotation(2700, 3600, "nothing")
    results = [*event("walk", 0, 2, 950), *event("walk", 1000, 1002, 1100)]
    results += event("walk", 2600, 2602, 2880)
    tally = EventTally()
    tally.add(results, [walk], seconds=3600, only_within=[walk, nothing])
    scores = tally.scores()
    assert (scores.hours, scores.false_events_per_hour) == (0.5, 2)
    assert scores.segmentation.frame_accuracy == pytest.approx(0.9)
