"""The scorer on made-up vectors, with the calibration that ships."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.runtime.embedding.calibration import packaged
from egosense.runtime.scoring.activity import (
    ANY_DOING,
    UNLABELLED_WEIGHT,
    Activity,
    Sample,
    track_scope,
)
from egosense.runtime.scoring.background import CAPACITY, RunBackground, Viewpoint
from egosense.runtime.scoring.scorer import Scorer, to_scores
from egosense.runtime.scoring.vectors import unit

WIDTH = 256
AXES = np.eye(WIDTH, dtype=np.float32)
# The first axes are left for the tests' own things.
VOCABULARY = AXES[100:200]


def near(*axes, seed=0, noise=0.3):
    jitter = unit(np.random.default_rng([seed, *axes]).normal(size=WIDTH))
    return unit(unit(AXES[list(axes)].sum(axis=0)) + noise * jitter)


def example(vectors, name, fold="take", track="task", **fields):
    return Sample(vectors, fold, name, frozenset([track_scope(track)]), **fields)


def denial(vectors, name, **fields):
    """With no name, it is background."""
    return Sample(vectors, f"not {name}", None, frozenset([name or ANY_DOING]), **fields)


def windows_like(count, **axes):
    return [{s: near(*own, seed=n) for s, own in axes.items()} for n in range(1, count + 1)]


def takes(name, count=3, track="task", **axes):
    own = enumerate(windows_like(count, **axes))
    return [example(vectors, name, f"{name} {n}", track) for n, vectors in own]


def scorer_of(activities, samples):
    own = [Activity(id=a, name=a) if isinstance(a, str) else a for a in activities]
    return Scorer(
        own, {None: samples}, scales=packaged()[0].scales, vocabularies={"word_bank": VOCABULARY}
    )


def scores(scorer, **axes):
    return scorer.judge({space: near(*own) for space, own in axes.items()}).scores


def worded(name, axis, **fields):
    return Activity(id=name, name=name, words=lambda: AXES[[axis]], **fields)


def picture(*axes):
    """SigLIP's cosine between a picture and its description is about 0.15."""
    seen = unit(0.15 * AXES[list(axes)].sum(axis=0) + AXES[99])
    return {"picture": seen, "video": near(*axes)}


@pytest.mark.parametrize("space", ["video", "audio", "motion"])
def test_one_activity_alone_is_named_on_its_like_and_not_otherwise(space):
    scorer = scorer_of(["a"], takes("a", **{space: [0]}))
    assert scores(scorer, **{space: [0]}) > 0.5 > 0.1 > scores(scorer, **{space: [1]})


@given(st.integers(0, 5), st.integers(0, 5))
def test_no_score_depends_on_which_activities_are_enabled(one, other):
    samples = [*takes("a", audio=[0, 1]), *takes("b", audio=[1, 2]), *takes("c", audio=[3])]
    alone, among = (scorer_of(names, samples) for names in (["b"], ["a", "b", "c"]))
    assert scores(alone, audio=[one, other])[0] == pytest.approx(
        scores(among, audio=[one, other])[1], abs=1e-4
    )


def test_a_sensor_that_was_not_taught_cannot_judge():
    assert np.isnan(scores(scorer_of(["a"], takes("a", audio=[0])), motion=[0]))


def test_an_example_that_lacks_a_space_still_counts():
    scorer = scorer_of(
        ["old", "new"], [*takes("old", video=[0]), *takes("new", video=[1], movement=[2])]
    )
    old, new = scores(scorer, video=[0], movement=[2])
    assert old > 0.5 > new


def test_in_one_scene_the_sensor_that_tells_activities_apart_decides():
    samples = [*takes("a", video=[0], audio=[1]), *takes("b", video=[0], audio=[2])]
    judgement = scorer_of(["a", "b"], samples).judge({"video": near(0), "audio": near(2)})
    assert judgement.scores[1] > 0.5 > judgement.scores[0]
    assert judgement.evidence[1].argmax() == 1


@pytest.mark.parametrize("name", ["a", None])
def test_a_negative_silences_its_like_and_spares_the_activity(name):
    examples = takes("a", audio=[0, 1])
    assert scores(scorer_of(["a"], examples), audio=[0, 2]) > 0.5
    scorer = scorer_of(["a"], [*examples, denial(*windows_like(1, audio=[0, 2]), name)])
    assert scores(scorer, audio=[0, 1]) > 0.5 > scores(scorer, audio=[0, 2])


def test_a_counter_example_is_silenced_however_many_examples_are_like_it():
    examples = takes("a", 8, audio=[0])
    counter = denial(examples[0].vectors, "a")
    assert scorer_of(["a"], [*examples, counter]).judge(counter.vectors).scores < 0.5


def prototype(name, space, axis, concentration):
    return example({space: AXES[axis]}, name, name, concentration={space: concentration})


def at_cosine(cosine, axis):
    return cosine * AXES[axis] + (1 - cosine**2) ** 0.5 * AXES[50]


@pytest.mark.parametrize("space", ["video", "audio", "motion"])
@pytest.mark.parametrize("concentration", [0.7, 0.95])
def test_a_trained_class_names_what_is_as_near_as_its_own_windows(space, concentration):
    samples = [prototype("a", space, 0, concentration), prototype("b", space, 1, concentration)]
    scorer = scorer_of(["a", "b"], samples)
    assert scorer.judge({space: at_cosine(concentration, 0)}).scores[0] > 0.5
    assert scorer.judge({space: at_cosine(concentration / 4, 0)}).scores.max() < 0.5


def test_a_class_with_nothing_in_common_does_not_name_everything():
    scorer = scorer_of(["a"], [prototype("a", "video", 0, 0.0)])
    assert scorer.judge({"video": at_cosine(0.15, 0)}).scores < 0.5


def test_the_shared_space_cannot_name_what_the_sensor_finds_nothing_like():
    vectors = {"audio": AXES[0], "shared": AXES[1]}
    mean = example(vectors, "a", concentration={"audio": 0.8, "shared": 0.9})
    scorer = scorer_of(["a"], [mean])
    assert scores(scorer, audio=[0], shared=[1]) > 0.5 > scores(scorer, audio=[2], shared=[1])


def test_a_trained_class_is_not_named_by_its_words_where_it_has_a_prototype():
    trained = [worded("a", 0, origin="trained")]
    assert scorer_of(trained, []).judge(picture(0)).scores > 0.5
    assert scorer_of(trained, [prototype("a", "video", 1, 0.8)]).judge(picture(0)).scores < 0.5


def test_words_must_beat_the_vocabulary():
    scorer = scorer_of([worded("a", 0)], [])
    assert scorer.judge(picture(0)).scores > 0.5
    rival = unit(0.05 * AXES[0] + 0.25 * AXES[100] + AXES[99])
    assert scorer.judge(picture(0) | {"picture": rival}).scores < 0.2


def test_a_counter_example_corrects_words():
    wrong = denial(picture(0, 1), "a")
    assert scorer_of([worded("a", 0)], []).judge(picture(0, 1)).scores > 0.5
    assert scorer_of([worded("a", 0)], [wrong]).judge(picture(0, 1)).scores < 0.2


def test_what_was_taught_wins_over_a_built_in_name_that_fits():
    activities = [worded("built in", 0, origin="built-in"), "mine"]
    judgement = scorer_of(activities, [example(picture(0), "mine")]).judge(picture(0))
    assert judgement.scores[1] > 0.5 > judgement.scores[0]


def test_a_sensor_that_cannot_tell_says_nothing_against_the_camera():
    scorer = scorer_of([worded("walking", 0, classes={"motion_classes": (0,)})], [])
    unsure = {"motion": near(5), "motion_classes": np.array([-9.0])}
    assert scorer.judge(picture(0) | unsure).scores >= scorer.judge(picture(0)).scores > 0.5


def test_extreme_scores_can_still_be_ranked():
    assert np.all(np.diff(to_scores(np.array([-90.0, -40, 0, 40, 90])).round(9)) > 0)


def follow(library, windows, seconds_apart=2.5):
    background, found = RunBackground(), []
    for number, window in enumerate(windows):
        scorer, end = background.scorer(library), 5 + number * seconds_apart
        judgement = scorer.judge(window)
        background.offer((end - 5, end), window, {})
        found.append(judgement.scores[0])
    return background.scorer(library), np.array(found)


def test_an_hour_of_one_activity_is_not_learnt_away():
    library = scorer_of(["a"], takes("a", motion=[0]))
    hour = ({"motion": near(0, seed=n, noise=0.6)} for n in range(10, 1450))
    scorer, found = follow(library, hour)
    assert found.min() > 0.5
    assert scorer.sample_count + len(scorer.judges[None]._background) <= 3 + CAPACITY


@pytest.mark.parametrize("space", ["video", "audio", "motion"])
def test_a_steady_score_just_under_a_half_does_not_talk_itself_down(space):
    library = scorer_of(["a"], takes("a", **{space: [0]}))
    tried = [{space: at_cosine(cosine, 0)} for cosine in np.linspace(0.1, 1, 400)]
    steady = min(tried, key=lambda window: abs(library.judge(window).scores[0] - 0.45))
    found = follow(library, [steady] * 300)[1]
    assert found[0] == pytest.approx(0.45, abs=0.02)
    assert 0.35 < found.min() <= found.max() < 0.55


def test_the_run_itself_teaches_what_is_ordinary():
    library = scorer_of(["a"], takes("a", video=[0, 1]))
    scorer, found = follow(library, ({"video": near(0, 2, seed=n)} for n in range(10, 40)))
    assert found[-1] < found[0]
    assert scores(scorer, video=[0, 1]) > 0.5


def test_an_example_on_another_track_changes_nothing_unless_one_label_file_had_both():
    walking = Activity(id="walking", name="walking", track="body", classes={"motion_classes": (0,)})
    walk = {"motion": near(0), "motion_classes": np.array([2.0])}
    housework = example(walk, "housework")
    assert scorer_of([walking], [housework]).judge(walk).log_odds == 2
    together = replace(housework, against=housework.against | {"labels.csv"})
    listed = replace(walking, label_sets=frozenset(["labels.csv"]))
    assert scorer_of([listed], [together]).judge(walk).scores < 0.1


def test_a_rival_that_the_prior_already_rejects_takes_next_to_nothing_from_it():
    walking = Activity(id="walking", name="walking", track="body", classes={"motion_classes": (0,)})
    stairs = example(
        {"motion": near(0, 1), "motion_classes": np.array([-2.0])}, "stairs", track="body"
    )
    walk = {"motion": near(0, 2), "motion_classes": np.array([1.0])}
    assert scorer_of([walking], [stairs]).judge(walk).log_odds > 0.8


def test_background_says_nothing_against_where_one_is():
    kitchen, background = worded("kitchen", 0, track="place"), [denial(picture(0), None)]
    assert scorer_of([kitchen], background).judge(picture(0)).scores > 0.5
    assert scorer_of([worded("cooking", 0)], background).judge(picture(0)).scores < 0.5


def test_one_example_in_an_unchanging_room_teaches_the_sound_and_not_the_room():
    quiet = windows_like(4, video=[0], audio=[2])
    nearby = [denial(window, "kettle", weight=UNLABELLED_WEIGHT) for window in quiet]
    scorer = scorer_of(["kettle"], [*takes("kettle", 1, video=[0], audio=[1]), *nearby])
    assert scores(scorer, video=[0], audio=[2]) < 0.5 < scores(scorer, video=[3], audio=[1])


def test_unlabelled_windows_never_lower_a_prior():
    walking = Activity(id="a", name="a", classes={"motion_classes": (0,)})
    library = scorer_of([walking], takes("a", motion=[0]))
    ordinary = [
        own | {"motion_classes": np.array([-9.0])}
        for own in windows_like(5, motion=[0, 1, 2, 3, 4, 5, 6])
    ]
    walk = {"motion": near(1, 2, 3, 4, 5, 6), "motion_classes": np.array([1.0])}
    assert library.with_background({None: ordinary}).judge(walk).log_odds > 0.5


def test_switching_on_the_light_does_not_make_a_fixed_camera_worn():
    viewpoint = Viewpoint()
    for scene in [0] * 720 + [1]:
        last = viewpoint.marked({"video": AXES[scene], "movement": AXES[-2]}, 5)
    assert "worn" not in last


def test_a_stream_of_photos_is_from_a_worn_camera():
    viewpoint, photos = (
        Viewpoint(),
        [{"video": AXES[n // 6], "movement": AXES[-2]} for n in range(18)],
    )
    assert all(["worn" in viewpoint.marked(photo, 5) for photo in photos][6:])


def test_a_description_of_the_user_in_view_counts_only_while_the_camera_is_fixed():
    scorer, viewpoint = scorer_of([worded("dancing", 0, facing_rows=1)], []), Viewpoint()

    def after(seconds, *, moving):
        window = picture(0) | {"movement": AXES[-1 if moving else 0]}
        return [scorer.judge(viewpoint.marked(window, 1)).scores[0] for _ in range(seconds)][-1]

    assert after(5, moving=False) > 0.5 > after(60, moving=True)
    # A head that keeps still for a minute is still a head.
    assert after(60, moving=False) < 0.5 < after(600, moving=False)
