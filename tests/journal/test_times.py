import time
from datetime import date, datetime, timedelta

import pytest

from egosense.errors import InputError
from egosense.journal.settings import parse_bytes
from egosense.journal.times import parse_when, period_between, zone_of


@pytest.fixture(autouse=True)
def in_berlin(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("the zone cannot be set")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def unix(text):
    return datetime.fromisoformat(text + "+00:00").timestamp()


@pytest.mark.parametrize(
    "text",
    [
        *("2027-01-05 14:00", " 2027-01-05T14:00:00 ", "2027/01/05 2pm", "5 Jan 2027 14:00"),
        *("January 5, 2027 at 2:00 PM", "2027-01-05T13:00Z", "2027-01-05 15:00+02:00"),
        *("2027-01-05 15:00 UTC+2", "Tuesday 5 January 2027 14:00", "２０２７-01-05 14:00"),
        *("20270105T130000Z", "2027-01-05 14h", "2027-01-05 14:00 CET"),
        *("1799154000", "2027-01-05T13:00:00.000+00:00", datetime(2027, 1, 5, 14)),
    ],
)
def test_one_time_in_many_spellings(text):
    assert parse_when(text) == (unix("2027-01-05 13:00"),) * 2


@pytest.mark.parametrize(
    ("text", "first", "hours"),
    [
        ("2027-01-05", "2027-01-04 23:00", 24),
        (date(2027, 1, 5), "2027-01-04 23:00", 24),
        ("13.01.2027", "2027-01-12 23:00", 24),
        ("2027-03-28", "2027-03-27 23:00", 23),
        ("2027-10-31", "2027-10-30 22:00", 25),
        ("February 2027", "2027-01-31 23:00", 28 * 24),
    ],
)
def test_a_day_runs_from_midnight_to_midnight(text, first, hours):
    assert period_between(text, text) == (unix(first), unix(first) + 3600 * hours)


def test_words_count_back_from_today():
    noon = datetime.combine(date.today(), datetime.min.time()) + timedelta(hours=12)
    yesterday = noon - timedelta(1)
    for text in ("Yesterday 12:00", "yesterday at noon", f"12pm {yesterday:%A}"):
        assert parse_when(text).since == yesterday.timestamp()
    assert parse_when("12:00").since == noon.timestamp()
    assert parse_when("yesterday").until == parse_when("today").since
    assert parse_when("last week").until == parse_when("this week").since
    assert parse_when("2 hours ago").since == pytest.approx(time.time() - 7200, abs=60)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-10-31 02:30", "came twice.*02:30\\+02:00"),
        ("2027-03-28 02:30", "was skipped"),
        ("01/02/2027", "January 02 or February 01"),
        ("14:00 CST", "several zones"),
        *((text, "not a date") for text in ("yesterday 25:00", "yesterday 14", "this morning")),
        *(
            (text, "not a date")
            for text in ("yesterday 14h", "3 days", "monday 9:75", "2027-01-05 25:00")
        ),
        ("1066-10-14", "1970"),
        *((text, "not a date") for text in ("", "5", "soon", "2027-02-30", "2027-13-01")),
        *((text, "not a date") for text in ("14:00 XYZ", "9" * 5000, "3 parsecs ago")),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_when(text)


def test_an_end_before_the_start_is_refused():
    with pytest.raises(InputError, match="must come after"):
        period_between("today", "yesterday")


@pytest.mark.parametrize(
    ("since", "until"),
    [
        ("2027-01-05 13:00", "14:00"),
        ("13:00", "2027-01-05 14:00"),
        ("5 Jan 2027 1pm", "2 PM"),
        ("at 13:00:00", "January 5, 2027 14:00"),
        ("2027-01-05T12:00Z", "13:00 UTC"),
        (datetime(2027, 1, 5, 13), "14:00:00"),
    ],
)
def test_a_time_of_day_is_on_the_other_ends_day(since, until):
    assert period_between(since, until) == (unix("2027-01-05 12:00"), unix("2027-01-05 13:00"))


def test_a_time_of_day_beside_a_day_or_a_week():
    since, until = period_between("yesterday 13:00", "14:00")
    assert until - since == 3600
    assert period_between("yesterday", "noon").until == parse_when("yesterday 12:00").since
    assert period_between("yesterday 23:00", "today 1:00").until == parse_when("1:00").since
    assert period_between("2020-01-05 9:00", "5 Jan 2021").until == unix("2021-01-05 23:00")
    assert period_between("2027-01", "2027-02-01 0:00") == parse_when("January 2027")
    with pytest.raises(InputError, match="any day of last week"):
        period_between("last week", "14:00")
    with pytest.raises(InputError, match="must come after"):
        period_between("yesterday 23:00", "1:00")


def test_a_day_with_no_year_or_week_is_the_latest_such():
    today, tomorrow = date.today(), date.today() + timedelta(1)
    assert parse_when(f"{today:%A}") == parse_when(f"{today:%d %B}") == parse_when("today")
    assert parse_when(f"last {today:%A}") == parse_when(today - timedelta(7))
    assert parse_when(f"{tomorrow:%A}") == parse_when(today - timedelta(6))
    assert parse_when(f"{tomorrow:%d %b}").until <= parse_when("today").since
    assert parse_when("tomorrow") == parse_when(tomorrow)


def test_a_zone_moves_days_and_times_but_not_an_offset():
    tokyo = zone_of("Asia/Tokyo")
    assert parse_when("2027-01-05", tokyo) == (unix("2027-01-04 15:00"), unix("2027-01-05 15:00"))
    assert parse_when("2027-01-05T13:00Z", tokyo).since == unix("2027-01-05 13:00")
    for name in ("Mars/Olympus", "../../etc/passwd", "", "Asia", "a\0b"):
        with pytest.raises(InputError, match="not a time zone"):
            zone_of(name)


def test_a_size_needs_its_unit():
    assert [parse_bytes(t) for t in ("500MB", "2,5 gb", "1GiB")] == [5e8, 2.5e9, 2**30]
    with pytest.raises(InputError, match="unit"):
        parse_bytes("500")
