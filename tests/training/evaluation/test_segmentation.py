"""Expected values are worked out from the definitions. A letter is a frame of one second."""

from itertools import groupby

import pytest

from egosense.training.evaluation.segmentation import Action, Timeline, segmentation_scores


def actions(frames):
    found, time = [], 0
    for label, run in groupby(frames):
        start, time = time, time + len(list(run))
        found += [Action(start, time, label)] * (label != ".")
    return found


def timeline(true, predicted):
    return Timeline(len(true), actions(true), actions(predicted))


def test_frames_are_pooled_and_background_counts():
    scores = segmentation_scores([timeline("aaaa..bb", "aaa...ab"), timeline("..", "a.")])
    assert scores.frame_accuracy == pytest.approx(7 / 10)


def test_the_edit_score_is_levenshteins_distance_averaged_over_recordings():
    # Three edits turn "kitten" into "sitting". Background only parts the repeated letters.
    kitten = timeline("kit.ten.", "sit.ting")
    assert segmentation_scores([kitten]).edit_score == pytest.approx(1 - 3 / 7)
    others = [timeline("aab", "abb"), timeline("ab", ".."), timeline("..", "..")]
    assert segmentation_scores([kitten, *others]).edit_score == pytest.approx((4 / 7 + 1 + 0) / 3)


def test_f1_punishes_a_span_in_pieces_and_takes_an_overlap_at_its_threshold():
    # The tIoUs are 0.2 and 0.5 with the one "a", 0.25 with "b", and 0 for "c".
    scores = segmentation_scores([timeline("aaaaaaaaaabbbbdd", "aa...aaaaab...cc")])
    assert scores.f1 == pytest.approx({"10": 4 / 7, "25": 4 / 7, "50": 2 / 7})


def test_touching_spans_of_one_label_are_one_segment_but_two_instances():
    true = [Action(0, 2, "a"), Action(2, 4, "a")]
    scores = segmentation_scores([Timeline(4, true, [Action(0, 4, "a")])])
    assert (scores.edit_score, scores.f1["50"]) == (1, 1)
    assert scores.mean_average_precision["0.5"] == 0.5


def test_average_precision_is_interpolated_and_ranked_across_recordings():
    first = Timeline(
        60,
        [Action(0, 10, "a"), Action(20, 30, "a"), Action(40, 50, "b")],
        [Action(0, 10, "a", 0.9), Action(1, 9, "a", 0.8), Action(20, 23, "a", 0.6)],
    )
    second = Timeline(10, [Action(0, 10, "a")], [Action(0, 6, "a", 0.7), Action(0, 9, "c", 1.0)])
    # "a" is ranked hit, repeat, hit, and a hit up to 0.3. "b" is missed, and "c" never happened.
    loose, strict = (1 + 3 / 4 + 3 / 4) / 3 / 2, (1 + 2 / 3) / 3 / 2
    assert segmentation_scores([first, second]).mean_average_precision == pytest.approx(
        dict.fromkeys(["0.1", "0.2", "0.3"], loose)
        | {"0.4": strict, "0.5": strict, "average": (3 * loose + 2 * strict) / 5}
    )


def test_a_moment_with_two_labels_needs_both():
    true = [Action(0, 10, "walk"), Action(4, 8, "talk")]
    predicted = [Action(0, 10, "walk"), Action(6, 8, "talk")]
    assert segmentation_scores([Timeline(10, true, predicted)]).frame_accuracy == pytest.approx(0.8)


def test_ignoring_time_is_cutting_its_frames_out():
    whole = timeline("..aaa...bbbb..aa", "caaaacccabb..c.a")
    assert whole.within(whole.true) == timeline("aaabbbbaa", "aaaabb..a")._replace(
        predicted=[Action(0, 3, "a"), Action(3, 4, "a"), Action(4, 6, "b"), Action(8, 9, "a")]
    )
    assert segmentation_scores([whole.within([])]).frame_accuracy is None
