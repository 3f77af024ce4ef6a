import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.training.data.episodes import EpisodeSampler, TooFewExamplesError


@given(st.integers(0, 10**6), st.integers(3, 30), st.integers(1, 5))
def test_support_and_queries_never_share_a_group(seed, group_count, shots):
    rng = np.random.default_rng(seed)
    labels, groups = np.arange(240) % 8, rng.integers(group_count, size=240)
    episode = EpisodeSampler(labels, groups, shots=shots, queries=3).draw(rng, 5)
    assert not set(groups[episode.support].flat) & set(groups[episode.queries].flat)
    assert len(set(episode.support.flat)) == 5 * shots
    assert len(set(episode.classes)) == 5
    for rows in (episode.support, episode.queries):
        assert (labels[rows] == episode.classes[:, None]).all()


def test_each_side_has_the_sensors_that_it_needs():
    odd = np.arange(60) % 2 == 1
    sampler = EpisodeSampler(
        np.arange(60) // 20, np.arange(60), shots=4, queries=2, can_support=odd, can_query=~odd
    )
    episode = sampler.draw(np.random.default_rng(0), 3)
    assert odd[episode.support].all()
    assert not odd[episode.queries].any()


def test_a_class_from_one_group_cannot_make_an_episode():
    labels, groups = np.repeat([0, 1], 6), np.array([0] * 6 + [1, 1, 1, 2, 2, 2])
    sampler = EpisodeSampler(labels, groups, shots=2, queries=1)
    assert sampler.classes.tolist() == [1]
    with pytest.raises(TooFewExamplesError):
        sampler.draw(np.random.default_rng(0), 2)
