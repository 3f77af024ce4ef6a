from hypothesis import given
from hypothesis import strategies as st

from egosense.runtime.events import EventTracker, ScoredSpan
from egosense.runtime.results import EventStart, WindowResult
from egosense.runtime.scoring.activity import Activity, Rules


def window(end, **scores):
    scores = {name: score for name, score in scores.items() if score is not None}
    best = max(scores, key=scores.get, default=None)
    named = best if best and scores[best] >= 0.5 else None
    return WindowResult("s", max(end - 5, 0), end, ("video",), named, scores)


def track(*columns, **rules):
    names = ["a", "b"][: len(columns)]
    activities = {name: Activity(id=name, name=name, rules=Rules(**rules)) for name in names}
    tracker, events = EventTracker("s"), []
    for end, scores in enumerate(zip(*columns, strict=True), start=1):
        events += tracker.update(window(end, **dict(zip(names, scores, strict=True))), activities)
    return events + tracker.close(at=len(columns[0]), reason="source ended")


def test_an_event_has_an_onset_before_its_decision_and_one_id():
    start, end = track([0.1] * 9 + [0.9] * 6 + [0.1] * 5)
    assert (start.time, start.decided) == (7.5, 10)
    assert (end.time, end.decided, end.reason, end.id) == (12.5, 18, "stopped", start.id)


def test_one_window_is_an_event_only_if_it_is_very_sure():
    assert track([0.1, 0.1, 0.85, 0.1, 0.1]) == []
    assert track([0.1, 0.1, 0.99, 0.1, 0.1])[0].decided == 3


def test_a_few_windows_that_barely_pass_are_not_an_event():
    assert track([0.55] * 5) == []


def test_a_glance_away_or_a_slight_dip_does_not_end_it():
    assert len(track([0.9] * 4 + [0.01] * 2 + [0.9] * 2 + [0.4] * 9 + [0.9])) == 2


def test_another_activity_takes_over():
    events = track([0.9] * 16, [0.1] * 6 + [0.999] * 10)
    assert [(type(e).__name__, e.activity) for e in events] == [
        ("EventStart", "a"),
        ("EventStart", "b"),
        ("EventEnd", "a"),
        ("EventEnd", "b"),
    ]


def test_a_minimum_duration_holds_back_short_ones():
    assert track([0.9] * 7 + [0.1], min_seconds=8) == []
    assert track([0.9] * 8, min_seconds=8)[0].decided == 8


def test_no_event_is_shorter_than_its_minimum_duration():
    start, end = track([0.1] * 9 + [0.99] + [0.1] * 5)
    assert end.time - start.time >= 1


def test_each_moment_is_an_event_and_interrupts_nothing():
    knock = Activity(id="b", name="b", stretch_seconds=1)
    activities, tracker, events = (
        {"a": Activity(id="a", name="a"), "b": knock},
        EventTracker("s"),
        [],
    )
    for end in range(1, 12):
        newest = ScoredSpan(0.999 if end in (4, 7) else 0.01, end - 1, end)
        events += tracker.update(window(end, a=0.9, b=0.999), activities, {"b": newest})
    assert [(event.activity, event.time) for event in events] == [
        ("a", 0), ("b", 3), ("b", 4), ("b", 6), ("b", 7),
    ]  # fmt: skip


def test_a_cooldown_holds_back_the_next():
    scores = [0.9] * 4 + [0.1] * 4 + [0.9] * 4
    assert len(track(scores)) == 4
    assert len(track(scores, cooldown_seconds=30)) == 2


def test_losing_the_sensor_ends_it_with_that_reason():
    assert track([0.9] * 4 + [None])[-1].reason == "sensor lost"


def test_removing_the_activity_ends_it_and_renaming_does_not():
    tracker = EventTracker("s")
    before, after = ({"x": Activity(id="x", name=name)} for name in ("a", "b"))
    for end in (1, 2):
        tracker.update(window(end, a=0.9), before)
    assert tracker.update(window(3, b=0.9), after) == []
    (end,) = tracker.update(window(4), {})
    assert (end.reason, end.activity, end.activity_id) == ("activity removed", "b", "x")


score = st.sampled_from([None, 0.0, 0.3, 0.6, 0.9, 1.0])


@given(st.lists(st.tuples(score, score), min_size=1, max_size=60))
def test_every_start_has_one_later_end(rows):
    started, seen = {}, set()
    for event in track(*zip(*rows, strict=True)):
        assert event.time <= event.decided
        if isinstance(event, EventStart):
            assert event.id not in seen
            started[event.id] = event
            seen.add(event.id)
        else:
            assert event.time >= started.pop(event.id).time
    assert not started
