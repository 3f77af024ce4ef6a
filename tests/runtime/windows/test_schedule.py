from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.errors import InputError
from egosense.runtime.windows.schedule import Schedule, Windowing, covering_spans


def test_windows_end_each_second_and_at_the_end():
    assert Schedule(Windowing()).final(6.5) == [
        *[(0, end) for end in (1, 2, 3, 4, 5)],
        (1, 6),
        (1.5, 6.5),
    ]


@pytest.mark.parametrize("end", [3, 3.0002, 2.9998])
def test_an_end_on_a_whole_second_is_not_repeated(end):
    assert [stop for _, stop in Schedule(Windowing()).final(end)] == [1, 2, 3]


def test_a_photo_has_one_window():
    assert Schedule(Windowing()).final(0) == [(0, 0)]


def test_windows_never_reach_back_past_the_origin():
    assert Schedule(Windowing(2, 1), origin=60).final(63) == [(60, 61), (60, 62), (61, 63)]


def test_a_late_caller_can_skip_to_the_newest_window():
    schedule = Schedule(Windowing())
    assert schedule.skip_to_newest(9.4) == 8
    assert schedule.due(9.4) == [(4, 9)]
    assert schedule.skip_to_newest(10.1) == 0


@pytest.mark.parametrize("values", [(0, 1), (31, 1), (5, 0), (float("nan"), 1), (5, float("inf"))])
def test_impossible_windows_are_refused(values):
    with pytest.raises(InputError, match="A window lasts"):
        Windowing(*values)


@given(st.floats(0, 100), st.floats(0.1, 200))
def test_covering_spans_reach_both_ends_and_leave_no_hole(start, length):
    spans = covering_spans(start, start + length, seconds=5, hop_seconds=2.5)
    assert spans[0][0] <= start + 0.51
    assert spans[-1][1] == pytest.approx(start + length, abs=1e-3)
    assert all(later[0] <= earlier[1] for earlier, later in pairwise(spans))
