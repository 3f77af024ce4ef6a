"""What every stage works with, and new networks to work on."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import nn

from egosense.models.backbones import Backbone
from egosense.models.branches import Adapter, ImuBranch
from egosense.models.fusion import build_fusion
from egosense.models.network import CosineHead, Network
from egosense.sensors.names import Sensor
from egosense.training.config import Config
from egosense.training.data.samples import Samples
from egosense.training.data.splits import TrainingData
from egosense.training.stages.feeding import Feeder
from egosense.training.stages.loop import Trainer

STANDARDISING_WINDOWS = 512


@dataclass(frozen=True, slots=True)
class Bench:
    config: Config
    trainer: Trainer
    feeder: Feeder
    data: TrainingData
    # The width of each encoder's tokens.
    features: Mapping[Sensor, int]
    # The encoders to fine-tune, as they are before it.
    backbones: Mapping[Sensor, Backbone] = field(default_factory=dict)

    def on_all_groups(self) -> "Bench":
        """For repeating the stages that have run, with the groups that they set aside."""
        whole = self.data.whole
        data = replace(self.data, fit=whole, held_out=whole[:0])
        return replace(self, trainer=self.trainer.again(), data=data)

    def new_network(self, sensors: tuple[Sensor, ...], *, standardise: bool = True) -> Network:
        torch.manual_seed(self.config.seed)
        network = Network(
            backbones={s: copy.deepcopy(self.backbones[s]) for s in sensors if s in self.backbones},
            branches={sensor: self._branch(sensor) for sensor in sensors},
            fusion=build_fusion(self.config.fusion, sensors),
            head=self.new_head(),
        )
        for sensor in sensors if standardise else ():
            branch, typical = network.branches[sensor], self.data.fit.only([sensor])
            if isinstance(branch, Adapter) and sensor not in self.backbones and len(typical):
                branch.standardise_like(_some_tokens(typical, sensor))
        return network

    def new_head(self) -> CosineHead:
        """A row for every label of the manifest. Those that training lacks are never the answer."""
        labels = np.arange(max(len(self.data.fit.label_names), 1))
        known = torch.from_numpy(np.isin(labels, self.data.classes))
        return CosineHead(self.config.fusion.width, known)

    def _branch(self, sensor: Sensor) -> nn.Module:
        width = self.config.fusion.width
        if sensor == "imu":
            return ImuBranch(self.config.imu, width=width)
        adapter = self.config.encoders[sensor].adapter
        return Adapter(adapter, features=self.features[sensor], width=width)


def _some_tokens(samples: Samples, sensor: Sensor) -> torch.Tensor:
    windows = samples.at_most(STANDARDISING_WINDOWS).windows()
    return torch.from_numpy(np.concatenate([window.tokens[sensor].values for window in windows]))
