"""The day as a calendar. Times are minutes after nine."""

import time

import pytest

from egosense import InputError, Library
from egosense.journal import tables
from egosense.journal.records import Event
from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.teaching import teach
from egosense.runtime.windows.stream import encode_span
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.opening import open_source
from tests.journal.test_day import NINE, SIT, TABLE, journal, keep, minutes, wear  # noqa: F401


@pytest.fixture(scope="module")
def desk_walk_desk(model, data):
    """Four minutes of each, from a watch. The desk's are the same twice."""
    desk, walk = (
        list(encode_span(model.encoders, source, start=300, end=540, hop_seconds=5))
        for name in ("2_desk_work", "4_walking")
        for source in [open_source(str(data / "free_living" / f"{name}.csv.gz"), warn=False)]
    )
    return [EncodedWindow(5 * n, 5 * n + 5, w.tokens) for n, w in enumerate(desk + walk + desk)]


@pytest.fixture
def morning(journal, desk_walk_desk):  # noqa: F811
    journal.activities = ["still", "walking"]
    keep(journal, "a", NINE, desk_walk_desk)
    journal.recognise_again(activities=journal.activities)
    return journal


def at(minute):
    return NINE + 60 * minute


def told(day):
    found = day.episodes()
    return [
        (round(start), round(start + length), each.title)
        for (start, length), each in zip(minutes(found), found, strict=True)
    ]


def spent(day, track="task"):
    return {name: round(seconds / 60) for name, seconds in day.totals()[0].totals[track].items()}


AS_RECOGNISED = [(0, 4, "still"), (4, 8, "walking"), (8, 12, "still")]


def test_naming_an_episode_names_its_like_and_undo_leaves_no_trace(morning):
    before = morning.diary()
    edited = morning.edit("knitting", episode=morning.episodes()[0].id)

    assert told(morning) == [(0, 4, "knitting"), (4, 8, "walking"), (8, 12, "knitting")]
    assert [each.name for each in morning.episodes()] == ["knitting", None, None]
    assert edited.changes["knitting"] == pytest.approx(480, abs=15)
    assert "knitting +" in edited.message
    assert [(c.change, c.summary) for c in morning.corrections()] == [(1, "named 'knitting'")]
    assert morning.undo(edited).changes["knitting"] == -edited.changes["knitting"]
    assert morning.diary() == before
    assert morning.corrections() == Library().examples() == morning.core.library.activities() == []


def test_what_an_episode_gives_up_goes_to_its_neighbour_and_is_no_longer_taught(morning):
    morning.edit(episode=at(5), until="9:06")
    assert told(morning)[1][:2] == (4, 6) and told(morning)[2][:2] == (6, 12)
    assert spent(morning, "body")["walking"] == 2

    longer = morning.edit(episode=at(5), since=at(2))
    assert told(morning)[0][:2] == (0, 2) and told(morning)[1] == (2, 6, "walking")
    assert [round(each.seconds / 60) for each in Library().examples()] == [4]
    morning.undo(longer)
    assert [round(each.seconds / 60) for each in Library().examples()] == [2]


def test_splits_and_joins_teach_nothing_and_are_taken_back_in_any_order(morning):
    joined = morning.edit(None, at(0), at(8))
    split = morning.split(at(6))
    morning.recognise_again(activities=morning.activities)
    assert [each[:2] for each in told(morning)] == [(0, 6), (6, 8), (8, 12)]
    assert Library().examples() == []

    morning.undo(joined)
    assert [each[:2] for each in told(morning)] == [(0, 6), (6, 8), (8, 12)]
    morning.undo(split)
    assert told(morning) == AS_RECOGNISED


def test_a_new_name_replaces_the_old_one_and_a_place_goes_beside_it(morning):
    for name, track in (("knitting", None), ("sewing", None), ("attic", "place")):
        morning.edit(name, episode=at(1), track=track)

    assert told(morning)[0] == (0, 4, "sewing, attic")
    assert [each.activity for each in Library().examples()] == ["sewing", "attic"]
    assert "knitting" not in spent(morning)


def test_the_later_of_an_edit_and_an_answer_has_the_last_word(morning):
    morning.answer("walking", no=morning.diary(activities="walking"))
    morning.edit("walking", at(4), at(8))
    (walk,) = morning.diary(activities="walking")
    assert walk.confirmed and walk.end - walk.start >= 240

    assert morning.answer("walking", no=walk).changes["walking"] <= -240
    assert morning.diary(activities="walking") == []


def test_something_is_added_moved_and_forgotten_where_nothing_was_recorded(journal):  # noqa: F811
    journal.edit("the dentist", at(60), at(120))
    journal.edit(episode=journal.episodes()[0], until=at(90))
    assert told(journal) == [(60, 90, "the dentist")]
    (day,) = journal.totals()
    assert (day.recorded, day.added, day.totals) == (1800, 1800, {"task": {"the dentist": 1800}})
    assert "the dentist" not in [each.name for each in Library().activities()]

    assert journal.loss(at(70), at(80)).seconds == 600
    journal.forget(at(70), at(80))
    assert told(journal) == [(60, 70, "the dentist"), (80, 90, "the dentist")]
    journal.forget()
    assert journal.episodes() == Library().changes() == []
    assert b"dentist" not in journal.core.library.database.path.read_bytes()


def test_a_name_over_two_devices_and_a_gap_is_one_episode_that_counts_once(morning):
    wear(morning, "b", at(10), (SIT, 4))
    morning.edit("a meeting", at(8), at(20))

    assert told(morning)[-1] == (8, 20, "a meeting")
    entries = morning.diary(at(8), activities="a meeting")
    assert sum(each.end - each.start for each in entries) == pytest.approx(720)
    assert morning.totals()[0].added == 360


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"name": "tea", "since": NINE}, "both ends"),
        ({"name": "tea", "since": at(0), "until": at(5000)}, "48 hours"),
        ({"name": "tea", "since": "now", "until": round(time.time()) + 86_400}, "future"),
        ({"since": at(60), "until": at(70)}, "Nothing was recorded"),
        ({"name": "tea", "episode": at(60)}, "no episode at"),
        ({"name": "tea", "episode": "2026-03-02"}, "no time of day"),
        ({"name": "tea", "episode": "a-5000-20000"}, "has changed"),
        ({"episode": at(0.5), "until": "8:00"}, "its start and its end"),
        ({"episode": at(0.5)}, "Give the episode a name"),
        ({"name": " ", "episode": at(0.5)}, "empty"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused_with_its_cause(journal, arguments, cause):  # noqa: F811
    wear(journal, "a", NINE, (TABLE, 1))
    with pytest.raises(InputError, match=cause):
        journal.edit(**arguments)
    assert Library().changes() == []


def test_review_asks_first_about_long_episodes_that_recur_with_no_name(morning):
    first, *_ = morning.recurring()
    assert (first.episodes, first.times, round(first.seconds / 60)) == (True, 2, 8)
    assert {each.id for each in first.moments} == {each.id for each in morning.episodes()[::2]}

    morning.answer("knitting", yes=first.moments)
    assert [title for _, _, title in told(morning)] == ["knitting", "walking", "knitting"]
    assert not any(each.episodes for each in morning.recurring())


def test_a_lesson_from_the_journal_is_tried_on_the_rest_of_it(morning):
    (feedback,) = morning.teach("marching", at(4), at(8), use_words=False)
    assert "4 min 0 s of imu" in str(feedback) and "Tried on 120 s" in str(feedback)


def test_only_a_name_on_the_same_track_could_be_confused(morning):
    def rival(name, track):
        return morning.teach(name, at(4), at(5), use_words=False, track=track)[0].confusable_with

    assert [rival("marching", None), rival("grumpy", "mood")] == [None, None]
    assert rival("cheerful", "mood") == "grumpy"


def test_episodes_of_several_recordings_do_not_spread_their_names_over_a_walk(journal, data):  # noqa: F811
    names = "0_driving", "1_driving", "2_desk_work", "6_walking"
    journal.activities = ["walking"]
    journal.add(*(data / "free_living" / f"{name}.csv.gz" for name in names), at=at(0))
    journal.edit("driving", since=at(0), until=at(25))
    journal.edit("desk work", since=at(26), until=at(82))

    on_the_walk = [e for e in journal.diary(track="task") if names[-1] in e.source]
    assert sum(entry.end - entry.start for entry in on_the_walk) < 180


def test_brief_events_are_redone_only_for_a_lesson_about_them(morning, desk_walk_desk):
    catalog = Catalog(morning.core.model, morning.core.library, ["tap"])
    teach(catalog, "tap", Take([desk_walk_desk[60].clipped(300, 301)]), track="gesture")
    (tap,), morning.activities = catalog.scorer.activities, None
    with morning.core.store.database.writing() as db:
        tables.save_events(db, [Event("a", "e", tap.id, "tap", NINE, 30, 31, 0.9, "gesture")])

    def taps():
        return [(entry.start, entry.end) for entry in morning.diary(track="gesture")]

    morning.edit("knitting", at(9), at(11))
    assert taps() == [(30, 31)]
    morning.edit("tap", at(5.5), at(5.5) + 1)
    assert (30, 31) not in taps()
