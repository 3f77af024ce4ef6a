from dataclasses import replace

import pytest
import torch

from egosense.models.encoders.imu_augment import ImuAugmentation, random_rotations

NOTHING = ImuAugmentation(rotation_degrees=0, rate=0, gain=0, shift=0, warp=0)
ROWS, PATCHES = 64, 4
MASK = torch.ones(ROWS, PATCHES, dtype=torch.bool)


@pytest.fixture
def samples():
    torch.manual_seed(0)
    samples = torch.randn(ROWS, PATCHES * 50, 7)
    samples[..., 2] += 9.8
    samples[..., 6] = 1
    return samples


def changed(samples, mask=MASK, **settings):
    patches = samples.reshape(ROWS, PATCHES, 350)
    return replace(NOTHING, **settings)(patches, mask).reshape(samples.shape)


def test_with_everything_off_nothing_changes(samples):
    torch.testing.assert_close(changed(samples), samples, atol=1e-3, rtol=0)


def test_both_sensors_turn_together(samples):
    turned = changed(samples, rotation_degrees=180)
    before, after = ((x[..., :3] * x[..., 3:6]).sum(-1) for x in (samples, turned))
    torch.testing.assert_close(after, before, atol=0.01, rtol=0)
    assert turned[..., 2].mean(1).min() < -5


def test_gain_leaves_gravity_alone(samples):
    scaled = changed(samples, gain=0.5)
    torch.testing.assert_close(scaled[..., :3].mean(1), samples[..., :3].mean(1), atol=1e-3, rtol=0)
    ratios = scaled[..., 0].std(1) / samples[..., 0].std(1)
    assert 0.49 < ratios.min() < 0.7 < 1.3 < ratios.max() < 1.51


def test_retiming_never_reads_the_padding(samples):
    samples[:, 100:] = 1000
    mask = torch.arange(PATCHES).expand(ROWS, -1) < 2
    retimed = changed(samples, mask, rate=0.5, shift=0.3, warp=0.2)
    assert retimed[:, :100].abs().max() < 20
    assert not retimed[:, 100:].any()


def test_a_dropped_gyroscope_is_marked_missing(samples):
    dropped = changed(samples, drop_gyroscope=0.5)
    has_gyro = dropped[:, 0, 6] > 0.5
    assert 10 < has_gyro.sum() < 54
    assert not dropped[~has_gyro, :, 3:].any()


def test_small_rotations_stay_within_their_angle():
    torch.manual_seed(0)
    traces = random_rotations(500, 30).diagonal(dim1=1, dim2=2).sum(1)
    assert 28 < ((traces - 1) / 2).clamp(max=1).acos().rad2deg().max() <= 30.01


def test_any_rotation_favours_no_direction():
    torch.manual_seed(0)
    turns = random_rotations(4000, 180)
    torch.testing.assert_close(turns.det(), torch.ones(4000), atol=1e-4, rtol=0)
    assert turns.mean(0).abs().max() < 0.04
