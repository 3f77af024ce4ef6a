import time

import pytest

from egosense.sensors.switches import Switches


@pytest.mark.parametrize(
    ("first", "delay", "is_on"),
    [
        (False, -1, False),
        (False, 0, False),
        (False, 1, True),
        (True, -1, True),
        (True, 0, False),
        (True, 1, False),
    ],
)
def test_the_later_choice_wins_and_off_wins_a_tie(first, delay, is_on):
    at, switches = round(time.time()) - 10, Switches()
    switches.switch("video", first, at=at)
    switches.switch("video", not first, at=at + delay)
    assert Switches().is_on("video") == is_on


def test_an_off_from_another_process_outranks_an_earlier_on():
    Switches().switch("video", False)
    Switches().switch("video", True, at=time.time() - 5)
    assert Switches().off == {"video"}
