"""The networks behind MMG-Ego4D's tables. Each is trained when first asked for, and only once."""

from dataclasses import replace
from typing import Any, NamedTuple

from torch import nn

from egosense.models.network import CosineHead, Network, UnimodalNetwork
from egosense.sensors.names import Sensor, subset_name
from egosense.training.bundling.weighing import Subset
from egosense.training.data.samples import Samples
from egosense.training.evaluation.embedded import Embedded, embed_by_network
from egosense.training.evaluation.published import FULL, MLP, NO_ALIGNMENT
from egosense.training.evaluation.supervised import Head
from egosense.training.stages import pipelines
from egosense.training.stages.bench import Bench
from egosense.training.stages.supervised import train_multimodal, train_unimodal

CLS, UNMARKED = "CLS token", "no modality embedding"

CHANGES: dict[str, dict[str, Any]] = {
    FULL: {},
    NO_ALIGNMENT: {"losses": {"alignment": 0.0}},
    MLP: {"fusion": {"kind": "mlp"}},
    CLS: {"fusion": {"pooling": "cls"}},
    UNMARKED: {"fusion": {"modality_embeddings": False}},
}


class Tested(NamedTuple):
    """What is kept of a network: a few vectors, not its weights."""

    head: Head
    embedded: Embedded


class Variants:
    """A stage that has finished is read from its checkpoint, so asking again trains nothing."""

    def __init__(self, bench: Bench, sensors: Subset, *, test: Samples, novel: Samples) -> None:
        self._bench, self._sensors, self._test, self._novel = bench, sensors, test, novel
        self._tested: dict[tuple[str, Subset], Tested] = {}
        self._pools: dict[tuple[str, bool], Embedded] = {}

    def alone(self, sensor: Sensor) -> tuple[Tested, Embedded]:
        bench = self.bench_for("alone")
        network = train_unimodal(bench, bench.new_network(self._sensors), sensor)
        return self._on_test(network), self.embed(network, self._novel)

    def supervised(self, variant: str, labelled: Subset) -> Tested:
        if (variant, labelled) not in self._tested:
            everything = labelled == self._sensors
            network = self._fused(variant) if everything else self._transferred(variant, labelled)
            self._tested[variant, labelled] = self._on_test(network)
        return self._tested[variant, labelled]

    def few_shot(self, variant: str, *, episodes: bool) -> Embedded:
        if (variant, episodes) not in self._pools:
            network = self.meta_trained(variant) if episodes else self._fused(variant)
            self._pools[variant, episodes] = self.embed(network, self._novel)
        return self._pools[variant, episodes]

    def meta_trained(self, variant: str) -> Network:
        network = self._fused(variant)
        pipelines.add_episodes(self.bench_for(variant, CHANGES[variant]), network)
        return network

    def bench_for(self, name: str, changes: dict[str, Any] | None = None) -> Bench:
        trainer = replace(self._bench.trainer, folder=self._bench.trainer.folder / name, steps={})
        return replace(
            self._bench, trainer=trainer, config=self._bench.config.changed(changes or {})
        )

    def embed(self, network: nn.Module, samples: Samples) -> Embedded:
        return embed_by_network(
            self._bench.feeder, network, samples, self._bench.config.fusion.width
        )

    def _fused(self, variant: str) -> Network:
        bench = self.bench_for(variant, CHANGES[variant])
        network = bench.new_network(self._sensors)
        for sensor in self._sensors:
            train_unimodal(self.bench_for("alone"), network, sensor)
        weight = bench.config.losses.alignment
        train_multimodal(bench, network, labelled=self._sensors, alignment_weight=weight)
        return network

    def _transferred(self, variant: str, labelled: Subset) -> Network:
        bench = self.bench_for(f"{variant}/{subset_name(labelled)}", CHANGES[variant])
        if variant == NO_ALIGNMENT:
            network = bench.new_network(self._sensors)
            train_multimodal(bench, network, labelled=labelled, alignment_weight=0.0)
            return network
        aligned = pipelines.without_labels(self.bench_for(variant, CHANGES[variant]), self._sensors)
        return pipelines.from_aligned(bench, self._sensors, aligned.state_dict(), labelled=labelled)

    def _on_test(self, network: Network | UnimodalNetwork) -> Tested:
        classes = self._bench.data.classes
        head: CosineHead = network.head
        directions = head.weight.detach().cpu().numpy()[classes]
        return Tested(Head.of_cosines(classes, directions), self.embed(network, self._test))
