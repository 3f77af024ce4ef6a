"""Counter-examples for a fixed camera, on made-up flow: (phase, row, column, direction)."""

import numpy as np

from egosense.library.gestures import other_gestures
from egosense.runtime.scoring.activity import Sample
from egosense.runtime.scoring.vectors import unit

RIGHT, LEFT = 0, 4


def takes(flows, camera=0.0):
    movements = (unit(np.append(np.sqrt(flow), [0.1, camera])) for flow in flows)
    return [
        Sample({"video": np.ones(1), "movement": movement}, f"take {number}", "gesture")
        for number, movement in enumerate(movements)
    ]


def swipe(*directions):
    flow = np.zeros((3, 6, 6, 8))
    for phase in range(3):
        flow[phase, 2, 2 + phase * (len(directions) == 1), list(directions)] = 1
    return flow


def test_a_swipe_is_taught_against_aimless_movement_and_against_the_swipe_back():
    made = other_gestures(takes([swipe(RIGHT)] * 2))
    assert {(sample.shows, *sample.against) for sample in made} == {(None, "gesture")}
    back = np.zeros((3, 6, 6, 8))
    back[[0, 1, 2], 2, [4, 3, 2], LEFT] = 1
    assert len(made) == 4
    assert np.allclose(made[-1].vectors["movement"], takes([back])[0].vectors["movement"])


def test_a_wave_is_not_taught_against_itself_backwards():
    assert len(other_gestures(takes([swipe(RIGHT, LEFT)] * 2))) == 2


def test_incidental_movement_a_moving_camera_and_a_lone_take_give_none():
    fidgets = np.random.default_rng(0).random((3, 3, 6, 6, 8)) ** 4
    assert other_gestures(takes(fidgets)) == []
    assert other_gestures(takes([swipe(RIGHT)] * 2, camera=9.0)) == []
    assert other_gestures(takes([swipe(RIGHT)])) == []
