from dataclasses import replace

import numpy as np
import pytest
import torch

from egosense.sensors.names import SENSORS
from egosense.training.data.samples import NO_LABEL
from egosense.training.stages import pipelines
from tests.training.made_up import bench_for, made_up_samples, small_config

PAIR = ("video", "audio")


def accuracy(bench, network, samples, sensors):
    cosines = bench.feeder.infer(network, samples.only(sensors)).cosines[:, 0]
    return (cosines.argmax(-1).numpy() == samples.labels).mean()


@pytest.fixture(scope="module")
def redundant():
    return made_up_samples(redundant=True, test_groups=2).only(PAIR)


@pytest.fixture(scope="module")
def aligned(redundant, tmp_path_factory):
    bench = bench_for(redundant.without_labels(), small_config(), tmp_path_factory.mktemp("align"))
    return pipelines.without_labels(bench, PAIR).state_dict()


@pytest.mark.parametrize("goes_on", [1.0, 0.0], ids=["alignment goes on", "only the head learns"])
def test_labels_on_video_reach_audio_through_alignment(redundant, aligned, tmp_path, goes_on):
    bench = bench_for(redundant, small_config(losses={"transfer_alignment": goes_on}), tmp_path)
    network = pipelines.from_aligned(bench, PAIR, aligned, labelled=("video",))
    assert accuracy(bench, network, redundant.split("test"), ["audio"]) > 0.85


def test_without_alignment_they_do_not(redundant, tmp_path):
    bench = bench_for(redundant, small_config(losses={"transfer_alignment": 0.0}), tmp_path)
    unaligned = bench.new_network(PAIR).state_dict()
    network = pipelines.from_aligned(bench, PAIR, unaligned, labelled=("video",))
    assert accuracy(bench, network, redundant.split("test"), ["video"]) > 0.85
    assert accuracy(bench, network, redundant.split("test"), ["audio"]) < 0.4


def test_samples_may_lack_sensors_and_labels(tmp_path):
    samples = made_up_samples(redundant=True, test_groups=2, takes=4)
    rng, table = np.random.default_rng(0), samples.table.copy()
    learned = table["split"] == 0
    table["present"][learned, rng.integers(3, size=learned.sum())] = False
    table["label"][learned & (rng.random(len(table)) < 0.2)] = NO_LABEL
    bench = bench_for(replace(samples, table=table), small_config(), tmp_path)
    network = pipelines.from_labels(bench, SENSORS)
    for sensors in (SENSORS, ["video"], ["audio"]):
        assert accuracy(bench, network, samples.split("test"), sensors) > 0.85


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_on_a_gpu_training_uses_mixed_precision_and_learns(tmp_path):
    samples = made_up_samples(test_groups=2)
    bench = bench_for(samples, small_config(), tmp_path)
    seen = set()

    def note(module, _inputs, output):
        if isinstance(module, torch.nn.Linear) and module.training:
            seen.add((output.device.type, output.dtype))

    with torch.nn.modules.module.register_module_forward_hook(note):
        network = pipelines.from_labels(bench, SENSORS)
    assert seen in ({("cuda", torch.bfloat16)}, {("cuda", torch.float16)})
    assert {parameter.dtype for parameter in network.parameters()} == {torch.float32}
    assert accuracy(bench, network, samples.split("test"), SENSORS) > 0.9
