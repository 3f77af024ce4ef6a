import numpy as np

from egosense.runtime.scoring.vectors import unit
from egosense.training.bundling.familiar import familiar_input, fit_familiar
from tests.training.made_up import made_up_samples


def people(rng, kinds, count):
    """Each of ten windows a kind lies near its kind, moved by its person's style."""
    styles = rng.normal(0, 0.06, (count, 1, 64))
    noise = rng.normal(0, 0.03, (count, 10 * len(kinds), 64))
    vectors = unit(np.eye(64)[np.repeat(kinds, 10)] + styles + noise)
    return vectors.reshape(-1, 64), np.arange(count).repeat(10 * len(kinds))


def passed(familiar, vectors):
    return np.mean((vectors @ np.array(familiar.means).T).max(axis=1) > familiar.line.midpoint)


def test_new_people_are_familiar_and_other_kinds_are_not():
    rng = np.random.default_rng(0)
    familiar = fit_familiar("motion", *people(rng, [0, 1, 2], 5))
    assert passed(familiar, people(rng, [0, 1, 2], 30)[0]) > 0.97
    assert passed(familiar, people(rng, [3, 4], 30)[0]) == 0


def test_too_few_windows_to_pool_give_no_means():
    assert fit_familiar("motion", np.eye(6, dtype=np.float32), np.arange(6) // 2) is None


def test_an_alignments_means_stay_unless_nearly_the_same_windows_replace_them():
    def embed(tokens):
        return {"video": unit(tokens["video"].values.mean(axis=0))}

    samples = made_up_samples()
    earlier = familiar_input(samples, ["video"], embed, {})
    one_kind = samples[samples.labels % 2 == 0][1:]
    new = familiar_input(one_kind, ["video"], embed, {})["video"]
    both = familiar_input(one_kind, ["video"], embed, earlier)["video"]
    every = np.array([embed(window.tokens)["video"] for window in samples.windows()])
    assert (passed(new, every), passed(both, every)) == (0.5, 1)
    assert np.inner(both.means[len(new.means) :], new.means).max() < 0.9
