from dataclasses import replace

import pytest
import torch
from torch import nn

from egosense.errors import InputError
from egosense.sensors.names import SENSORS
from egosense.training.stages import loop, supervised
from egosense.training.stages.loop import Stage
from egosense.training.stages.supervised import train_multimodal
from tests.training.made_up import bench_for, made_up_samples, small_config

BRIEF = {"multimodal": {"steps": 8, "batch_size": 8, "checks": 2}}


def fused(folder, samples=None, *, workers=0, seed=0):
    config = small_config(stages=BRIEF, seed=seed)
    bench = bench_for(
        samples or made_up_samples(groups=4, takes=1), config, folder, workers=workers
    )
    network = bench.new_network(SENSORS, standardise=False)
    train_multimodal(bench, network, labelled=SENSORS, alignment_weight=1)
    return network.cpu().state_dict()


def same(one, other):
    return all(one[name].equal(other[name]) for name in one)


def counting_reads(limit):
    samples, reads = made_up_samples(groups=4, takes=1), []

    def read(key, window):
        reads.append(key)
        if len(reads) > limit:
            raise KeyboardInterrupt
        return samples.reader(key, window)

    return replace(samples, reader=read), reads


@pytest.fixture
def only_steps_read(monkeypatch):
    """Placing the head reads samples before a stage begins, whether or not it resumes."""
    monkeypatch.setattr(supervised, "point_head_at_means", lambda *_: None)


@pytest.mark.usefixtures("only_steps_read")
def test_an_interrupted_stage_resumes_to_exactly_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    samples, whole_run = counting_reads(10**6)
    expected = fused(tmp_path / "unbroken", samples)
    with pytest.raises(KeyboardInterrupt):
        fused(tmp_path / "broken", counting_reads(len(whole_run) * 2 // 3)[0])
    samples, rest = counting_reads(10**6)
    assert same(fused(tmp_path / "broken", samples), expected)
    assert 0 < len(rest) < len(whole_run) / 2


@pytest.mark.usefixtures("only_steps_read")
def test_a_finished_stage_is_not_trained_again(tmp_path):
    expected = fused(tmp_path)
    assert same(fused(tmp_path, counting_reads(0)[0]), expected)


def test_a_damaged_checkpoint_means_a_fresh_start(tmp_path):
    expected = fused(tmp_path)
    (tmp_path / "fusion.safetensors").write_bytes(b"half a file")
    assert same(fused(tmp_path), expected)


def test_the_seed_decides_the_weights_and_reading_ahead_does_not(tmp_path):
    expected = fused(tmp_path / "a")
    assert same(fused(tmp_path / "b", workers=2), expected)
    assert not same(fused(tmp_path / "c", seed=1), expected)


def climbing(errors, loss=lambda model, _: -model.weight.sum()):
    """One weight that rises at every step, and that weight at each check."""
    module, seen = nn.Linear(1, 1, bias=False), []

    def error(model):
        seen.append(model.weight.item())
        return errors[len(seen) - 1]

    schedule = small_config(
        stages={"words": {"steps": 20, "checks": 10, "patience": 2}}
    ).stages.words
    stage = Stage(
        name="climb",
        module=module,
        schedule=schedule,
        sample_count=1,
        draw=id,
        loss=loss,
        error=error,
    )
    return stage, seen


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    stage, seen = climbing([0.9, 0.5, 0.4, 0.6, 0.7, 0.1])
    trainer = bench_for(made_up_samples(), small_config(), tmp_path).trainer
    trainer.run(stage)
    assert len(seen) == 5
    assert stage.module.weight.item() == seen[2]
    assert trainer.steps == {"climb": 4}


def test_the_second_pass_takes_as_many_steps_as_the_first_kept(tmp_path):
    trainer = bench_for(made_up_samples(), small_config(), tmp_path).trainer
    trainer.run(climbing([0.9, 0.5, 0.4, 0.6, 0.7])[0])
    steps = []
    stage, seen = climbing([], lambda model, _: steps.append(1) or -model.weight.sum())
    trainer.again().run(stage)
    assert (len(steps), seen) == (4, [])


def test_divergence_is_reported_with_its_cure(tmp_path):
    stage, _ = climbing([1], lambda model, _: model.weight.sum() * torch.nan)
    with pytest.raises(InputError, match=r"diverged in climb.*learning_rate"):
        bench_for(made_up_samples(), small_config(), tmp_path).trainer.run(stage)
