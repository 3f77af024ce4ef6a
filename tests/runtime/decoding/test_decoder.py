"""Made-up scores, a second apart, through the live decoder and through hindsight."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from egosense.runtime.decoding.hindsight import Steps, decode, viterbi
from egosense.runtime.decoding.hmm import chains_of
from egosense.runtime.decoding.live import LiveDecoder, Step
from egosense.runtime.results import EventStart
from egosense.runtime.scoring.activity import Activity, Rules


def activity(name, **fields):
    return Activity(id=name, name=name, **{"usual_seconds": 5} | fields)


def log_odds(scores):
    return logit(np.array(scores, float).clip(1e-9, 1 - 1e-9))


def step(end, scores, seconds=1.0):
    """A window of 5 s, which tells of its middle."""
    middle, count = (max(end - 5, 0) + end) / 2, len(scores)
    onsets = np.full(count, middle if end > 1 else 0)
    return Step(log_odds(scores), np.ones((count, 3)), onsets, np.full(count, middle), seconds, end)


def follow(activities, *columns):
    decoder, events, tracks = LiveDecoder("s"), [], []
    for end, scores in enumerate(zip(*columns, strict=True), start=1):
        events += decoder.update(activities, step(end, scores))
        tracks.append(decoder.tracks)
    return events + decoder.close(at=len(columns[0]), reason="source ended"), tracks


def live(*columns, **rules):
    return follow([activity(n, rules=Rules(**rules)) for n in "ab"[: len(columns)]], *columns)[0]


def hindsight(activities, *columns):
    ends = np.arange(len(columns[0])) + 1.0
    steps = Steps(ends - 1, ends, log_odds(columns).T)
    return [(activities[b.row].name, b.start, b.end) for b in decode(activities, steps, steps)]


def test_an_event_has_an_onset_before_its_decision_and_one_id():
    start, end = live([0.1] * 9 + [0.9] * 6 + [0.1] * 5)
    assert (start.time, start.decided) == (7.5, 10)
    assert (end.time, end.reason, end.id) == (12.5, "stopped", start.id)
    assert 18 <= end.decided <= 19


def test_one_window_is_an_event_only_if_it_is_very_sure():
    assert live([0.1, 0.1, 0.85, 0.1, 0.1]) == []
    assert live([0.1, 0.1, 0.99, 0.1, 0.1])[0].decided == 3


def test_a_few_windows_that_barely_pass_are_not_an_event():
    assert live([0.55] * 5) == []


def test_a_glance_away_or_a_slight_dip_does_not_end_it():
    assert len(live([0.9] * 4 + [0.01] * 2 + [0.9] * 2 + [0.45] * 9 + [0.9])) == 2


def test_another_activity_on_the_track_takes_over():
    events = live([0.9] * 16, [0.1] * 6 + [0.999] * 10)
    assert [(type(e).__name__, e.activity) for e in events] == [
        ("EventStart", "a"),
        ("EventEnd", "a"),
        ("EventStart", "b"),
        ("EventEnd", "b"),
    ]
    assert events[1].time <= events[2].time


def test_activities_on_two_tracks_go_on_together():
    both = [activity("walking", track="body"), activity("talking", track="sound")]
    events, tracks = follow(both, [0.9] * 9, [0.999] * 9)
    assert sorted((e.track, e.time) for e in events) == [
        ("body", 0), ("body", 9), ("sound", 0), ("sound", 9),
    ]  # fmt: skip
    assert tracks[-1] == {"task": None, "body": "walking", "place": None, "sound": "talking"}
    assert hindsight(both, [0.9] * 9, [0.999] * 9) == [("walking", 0, 9), ("talking", 0, 9)]


@pytest.mark.parametrize(
    ("quiet_seconds", "order"), [((0, 5), ["walking", "talking"]), ((5, 0), ["talking", "walking"])]
)
def test_events_that_are_open_at_the_close_end_in_the_order_they_started(quiet_seconds, order):
    both = [activity("walking", track="body"), activity("talking", track="sound")]
    events, _ = follow(both, *([0.1] * quiet + [0.999] * (12 - quiet) for quiet in quiet_seconds))
    assert [event.activity for event in events] == 2 * order


def test_context_is_in_the_tracks_and_gives_no_event():
    events, tracks = follow([activity("kitchen", track="place", is_context=True)], [0.9] * 5)
    assert (events, tracks[-1]["place"]) == ([], "kitchen")


def test_a_fallback_fills_its_track_and_never_holds_back_a_fainter_name():
    body = [
        activity("moving about", track="body", is_fallback=True, usual_seconds=30),
        activity("walking", track="body"),
    ]
    columns = [0.999] * 30, [0.1] * 10 + [0.7] * 10 + [0.1] * 10
    said = [own["body"] for own in follow(body, *columns)[1]]
    assert [name for name, _ in itertools.groupby(said)] == [
        "moving about",
        "walking",
        "moving about",
    ]
    assert hindsight(body, *columns) == [
        ("moving about", 0, 10), ("walking", 10, 20), ("moving about", 20, 30),
    ]  # fmt: skip


def test_what_usually_lasts_bridges_longer_lulls_and_needs_more_to_begin():
    door, drive = activity("a"), activity("a", usual_seconds=300)
    stop_and_go = [0.01] * 60 + ([0.95] * 60 + [0.01] * 30) * 4 + [0.01] * 300
    assert len(hindsight([door], stop_and_go)) == 4
    assert hindsight([drive], stop_and_go) == [("a", 60, 390)]
    blip = [0.01] * 300 + [0.95] * 10 + [0.01] * 300
    assert (hindsight([door], blip), hindsight([drive], blip)) == ([("a", 300, 310)], [])


def test_a_clip_shorter_than_the_usual_duration_is_still_named():
    assert hindsight([activity("a", usual_seconds=300)], [0.9] * 6) == [("a", 0, 6)]


def test_what_is_felt_reaches_into_the_unnamed_windows_beside_it_and_overlaps_nothing():
    body = [activity("a"), activity("b"), activity("still", is_fallback=True)]
    columns = (
        [0.01, 0.99, 0.01, 0.01, 0.01, None],
        [0.01, 0.01, 0.99, 0.99, 0.99, None],
        [0.9] * 5 + [None],
    )
    steps = Steps(np.arange(6) * 5.0, np.arange(1, 7) * 5.0, log_odds(columns).T)
    bouts = decode(body, steps, steps, np.ones((6, 3), bool))
    assert [(bout.row, bout.start, bout.end) for bout in bouts] == [
        (2, 0, 3.75), (0, 3.75, 10), (1, 10, 25),
    ]  # fmt: skip


def test_a_glimpse_at_the_very_end_of_a_recording_is_no_entry():
    assert hindsight([activity("a", usual_seconds=30)], [0.01] * 120 + [0.9] * 3) == []


def test_live_the_end_of_a_long_activity_is_known_within_half_a_minute():
    events, _ = follow([activity("a", usual_seconds=300)], [0.95] * 200 + [0.01] * 100)
    assert (events[1].time, events[1].decided) == (197.5, 231)


def test_a_minimum_duration_holds_back_short_ones():
    assert live([0.9] * 7 + [0.1], min_seconds=8) == []
    assert live([0.9] * 8, min_seconds=8)[0].decided == 8
    patient = [activity("a", rules=Rules(min_seconds=8))]
    assert (hindsight(patient, [0.9] * 7 + [0.1]), len(hindsight(patient, [0.9] * 8))) == ([], 1)


def test_no_event_is_shorter_than_its_minimum_duration():
    start, end = live([0.1] * 9 + [0.99] + [0.1] * 5)
    assert end.time - start.time >= 1


def test_a_cooldown_holds_back_the_next():
    scores = [0.9] * 4 + [0.1] * 6 + [0.9] * 4
    assert (len(live(scores)), len(live(scores, cooldown_seconds=30))) == (4, 2)
    cooling = [activity("a", rules=Rules(cooldown_seconds=30))]
    assert (len(hindsight([activity("a")], scores)), len(hindsight(cooling, scores))) == (2, 1)


def test_no_event_begins_within_the_cooldown_of_the_last():
    scores, rules = [0.01] * 20 + [0.9] * 10 + [0.01] * 20 + [0.9] * 100, Rules(cooldown_seconds=60)
    _, end, start, _ = live(scores, cooldown_seconds=60)
    assert start.time - end.time == 60
    assert hindsight([activity("a", rules=rules)], scores) == [("a", 20, 30), ("a", 90, 150)]


def test_no_event_starts_under_a_threshold_that_is_near_one():
    # These log-odds, 7.2, are a score of 0.9989.
    assert live([0.99925] * 60, threshold=0.999) == []
    assert live([0.99999] * 60, threshold=0.999)[0].score >= 0.999


@pytest.mark.parametrize(("threshold", "count"), [(0.3, 1), (0.5, 0)])
def test_a_steady_score_is_an_event_if_it_is_over_the_threshold(threshold, count):
    assert len(live([0.45] * 60, threshold=threshold)) == 2 * count
    assert len(hindsight([activity("a", rules=Rules(threshold=threshold))], [0.45] * 60)) == count


def test_each_brief_happening_is_an_event_and_interrupts_nothing():
    activities, decoder, events = (
        [activity("a"), activity("b", brief_seconds=1)],
        LiveDecoder("s"),
        [],
    )
    for end in range(1, 12):
        window = step(end, [0.9, 0.999 if end in (4, 7) else 0.01])
        newest = replace(window, onsets=np.full(2, end - 1), untils=np.full(2, end))
        events += decoder.update(activities, window, [newest])
    assert [(event.activity, event.time) for event in events] == [
        ("a", 0), ("b", 3), ("b", 4), ("b", 6), ("b", 7),
    ]  # fmt: skip
    knocks = [0.999 if end in (4, 7) else 0.01 for end in range(1, 12)]
    assert hindsight(activities, [0.9] * 11, knocks) == [("a", 0, 11), ("b", 3, 4), ("b", 6, 7)]


def test_losing_the_sensor_ends_it_with_that_reason():
    assert live([0.9] * 4 + [None])[-1].reason == "sensor lost"
    lasting = [activity("a", usual_seconds=300)]
    assert hindsight(lasting, [0.9] * 4 + [None] * 2 + [0.9] * 4) == [("a", 0, 4), ("a", 6, 10)]


def test_removing_the_activity_ends_it_and_renaming_does_not():
    decoder = LiveDecoder("s")
    before, after = ([Activity(id="x", name=name)] for name in ("a", "b"))
    for end in (1, 2):
        decoder.update(before, step(end, [0.9]))
    assert decoder.update(after, step(3, [0.9])) == []
    (end,) = decoder.update([], step(4, []))
    assert (end.reason, end.activity, end.activity_id) == ("activity removed", "b", "x")


score = st.sampled_from([None, 0.0, 0.3, 0.6, 0.9, 1.0])


@given(st.lists(st.tuples(score, score), min_size=1, max_size=60))
def test_every_start_has_one_later_end_and_a_track_says_one_thing_at_a_time(rows):
    ongoing, seen, reached = None, set(), 0
    for event in live(*zip(*rows, strict=True)):
        assert reached <= event.time <= event.decided
        if isinstance(event, EventStart):
            assert event.id not in seen and not ongoing
            seen.add(ongoing := event.id)
        else:
            assert event.id == ongoing
            ongoing = None
        reached = event.time
    assert not ongoing


@given(st.lists(st.tuples(*[st.floats(-6, 6)] * 2), min_size=1, max_size=6))
def test_viterbi_finds_a_path_that_no_other_beats(margins):
    (chain,) = chains_of([activity("a"), activity("b", usual_seconds=20)])
    emissions = chain.emissions(np.array(margins), 2.0)

    def total(states):
        changes = [(a, b) for a, b in itertools.pairwise(states) if a != b]
        costs = sum(chain.exit_costs[a] + chain.entry_costs[b] for a, b in changes)
        ends = 2 * bool(states[0]) + min(chain.exit_costs[states[-1]], len(margins) / 2)
        return emissions[range(len(states)), states].sum() - costs - ends

    best = max(map(total, map(list, itertools.product(range(3), repeat=len(margins)))))
    assert total(viterbi(chain, emissions, 2.0 * len(margins)).tolist()) == pytest.approx(best)
