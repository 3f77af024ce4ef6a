import pytest

from egosense.journal.records import Event
from egosense.service.outputs.summary import joined


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("cook 0 60, cook 60 120, cook 140 200", "cook 0 200"),
        ("knock 0 1, knock 9 10", "knock 0 1, knock 9 10"),
        ("cook 0 3600, cook 3700 7200", "cook 0 3600, cook 3700 7200"),
        ("walk 0 60, stairs 60 75, walk 75 135", "walk 0 60, stairs 60 75, walk 75 135"),
        ("cook 0 60, knock 62 63, cook 75 135", "cook 0 135, knock 62 63"),
    ],
)
def test_a_short_pause_is_bridged_unless_something_else_filled_it(given, told):
    rows = [part.split() for part in given.split(", ")]
    events = [Event("r", "e", name, name, 0, int(start), int(end), 1) for name, start, end in rows]
    assert ", ".join(f"{e.activity} {e.start} {e.end}" for e in joined(events)) == told
