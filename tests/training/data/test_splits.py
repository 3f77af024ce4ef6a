from dataclasses import replace

import numpy as np
import pytest

from egosense.training.data.splits import divide
from tests.training.made_up import made_up_samples


def changed(samples, split_names=None, **columns):
    table = samples.table.copy()
    for name, values in columns.items():
        table[name] = values
    return replace(samples, table=table, split_names=split_names or samples.split_names)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("own_groups", [False, True], ids=["wearers", "a class a recording"])
def test_whole_groups_of_every_class_are_set_aside(seed, own_groups):
    samples = made_up_samples(groups=10, test_groups=2)
    if own_groups:
        samples = changed(samples, group=samples.groups + 100 * samples.labels)
    data = divide(samples, held_out=0.25, seed=seed)
    assert not set(data.fit.groups) & set(data.held_out.groups)
    assert np.bincount(data.held_out.labels).tolist() == [6] * 8
    assert not len(data.whole.split("test"))
    assert len(data.whole) == len(data.fit) + len(data.held_out)


def test_a_class_keeps_its_only_group():
    samples = made_up_samples()
    samples = changed(samples, group=np.where(samples.labels == 0, 99, samples.groups))
    for seed in range(8):
        assert np.count_nonzero(divide(samples, held_out=0.5, seed=seed).fit.labels == 0) == 18


def test_with_one_group_rows_are_set_aside_with_a_warning(caplog):
    data = divide(changed(made_up_samples(), group=0), held_out=0.25, seed=0)
    assert len(data.held_out.classes) == 8
    assert not set(data.fit.table["row"]) & set(data.held_out.table["row"])
    assert "too few groups" in caplog.text


def test_the_users_val_split_is_used_as_it_is():
    samples = changed(made_up_samples(test_groups=1), ("train", "val"))
    data = divide(samples, held_out=0.25, seed=0)
    assert set(data.held_out.groups) == {5}
    assert len(data.fit) == len(data.whole)


def test_a_val_split_of_other_classes_is_kept_for_episodes():
    samples = made_up_samples()
    data = divide(
        changed(samples, ("train", "val"), split=samples.labels >= 6), held_out=0.2, seed=0
    )
    assert data.other_classes.classes.tolist() == [6, 7]
    assert data.held_out.classes.tolist() == data.classes.tolist() == [0, 1, 2, 3, 4, 5]
