from hypothesis import given
from hypothesis import strategies as st

from egosense.journal.spans import seconds_in, union, within, without

SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8)).map(lambda s: (s[0], sum(s))))


def seconds(spans):
    return [second for start, end in spans for second in range(start, end)]


@given(SPANS, SPANS)
def test_spans_behave_as_the_sets_of_their_seconds(spans, others):
    own, other = set(seconds(spans)), set(seconds(others))
    assert seconds(union(spans)) == sorted(own) and seconds_in(spans) == len(own)
    assert seconds(without(spans, others)) == sorted(own - other)
    assert seconds(within(spans, others)) == sorted(own & other)


def test_a_photo_is_inside_or_outside():
    assert without([(5, 5)], [(0, 4), (6, 9)]) == within([(5, 5)], [(5, 9)]) == [(5, 5)]
    assert without([(5, 5)], [(0, 9)]) == within([(5, 5)], [(6, 9)]) == []
