"""What every stage works with: the settings, the data, new networks, and inference."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from egosense.models.encoders.imu import ImuTransformer
from egosense.models.fusion import build_fusion
from egosense.models.network import Adapter, Network, Views
from egosense.runtime.embedding.summaries import INPUT_SENSORS, SUMMARIES
from egosense.sensors.names import Sensor, Subset
from egosense.training.config import Config
from egosense.training.data.loader import CROPS, Loader, Minibatch
from egosense.training.data.samples import Flags, Samples
from egosense.training.data.splits import TrainingData

# Enough to place a class's mean, and no slower for a larger data set.
PROTOTYPE_EXAMPLES = 128
STANDARDISING_WINDOWS = 512


@dataclass(frozen=True, slots=True)
class Trainer:
    config: Config
    loader: Loader
    data: TrainingData
    # For checkpoints.
    folder: Path
    # The width of each input as it is loaded. For a fine-tuned encoder, that is its raw input.
    widths: Mapping[str, int]
    # The encoders to fine-tune, as they are before it.
    backbones: Mapping[str, nn.Module] = field(default_factory=dict)
    # What progress messages begin with.
    title: str = ""
    # The steps that each stage kept. A stage that is listed beforehand takes exactly so many.
    steps: dict[str, int] = field(default_factory=dict)

    def on_all_groups(self) -> "Trainer":
        """For repeating the stages that have run, with the groups that they set aside."""
        data = replace(self.data, fit=self.data.whole, held_out=self.data.whole[:0])
        return replace(self, data=data, folder=self.folder / "refit", steps=dict(self.steps))

    def new_network(self, sensors: Subset) -> Network:
        config = self.config
        torch.manual_seed(config.seed)
        names = [name for name in self.widths if INPUT_SENSORS[name] in sensors]
        network = Network(
            backbones={n: copy.deepcopy(self.backbones[n]) for n in names if n in self.backbones},
            branches={name: self._branch(name) for name in names},
            fusion=build_fusion(config.fusion, sensors),
            head=nn.Linear(config.fusion.width, max(len(self.data.classes), 1), bias=False),
        )
        for name in (name for name in names if self.is_frozen(INPUT_SENSORS[name])):
            if name not in SUMMARIES:
                # Tokens beside summaries start silent, so that CCA's solution is the first model.
                nn.init.zeros_(network.adapter(name).project.weight)
            typical = self.data.fit.only([INPUT_SENSORS[name]]).at_most(STANDARDISING_WINDOWS)
            rows = [tokens[name].values for tokens in self.loader.tokens(typical) if name in tokens]
            if len(rows) > 1:
                # An audio encoder's channels differ widely in size. The rest have one unit each.
                values = torch.from_numpy(np.concatenate(rows))
                network.adapter(name).standardise_like(values, by_channel=name == "sound")
        return network

    def is_frozen(self, sensor: Sensor) -> bool:
        """Whether it has summaries, as an encoder that is not trained here has."""
        return any(SUMMARIES.get(name) == sensor for name in self.widths)

    def token_width(self, name: str) -> int:
        """The width of an input as the fusion graph takes it, after any fine-tuned encoder."""
        return getattr(self.backbones.get(name), "width", self.widths[name])

    def minibatch(
        self,
        network: Network,
        samples: Samples,
        rng: np.random.Generator,
        keep: Flags | None = None,
    ) -> Minibatch:
        """For a training step, so some windows are cropped."""
        is_cropped = rng.random(len(samples)) < self.config.augmentation.crop
        crops = is_cropped * rng.integers(1, CROPS + 1, len(samples))
        keep = samples.presence(network.sensors) if keep is None else keep
        return self.loader.load(samples, keep, self._widths_for(network), crops)

    @torch.no_grad()
    def infer(self, network: Network, samples: Samples) -> Views:
        network.eval().to(self.loader.accelerator.device)
        widths, results = self._widths_for(network), []
        for chunk in self.loader.chunks(samples):
            batch = self.loader.load(chunk, chunk.presence(network.sensors), widths)
            results.append([tensor.cpu() for tensor in self.loader.run(network, batch)])
        return Views(*(torch.cat(tensors) for tensors in zip(*results, strict=True)))

    def class_means(self, network: Network, samples: Samples) -> Tensor:
        """A unit row for each of `data.classes`, zero where it has no sample."""
        chosen = samples.only(network.sensors).of_each_class(PROTOTYPE_EXAMPLES)
        views = self.infer(network, chosen).embeddings
        present = torch.from_numpy(chosen.presence(network.sensors)).unsqueeze(-1)
        totals = views[:, 0] + (views[:, 1:] * present).sum(1)
        sums = torch.zeros(len(self.data.classes), views.shape[-1])
        return functional.normalize(sums.index_add_(0, self.targets(chosen), totals), dim=-1)

    def point_head_at_means(self, network: Network, samples: Samples) -> None:
        means, weight = self.class_means(network, samples), network.head.weight.data
        weight[means.any(dim=1)] = means[means.any(dim=1)].to(weight.device)

    def targets(self, samples: Samples) -> Tensor:
        """Each sample's row of the head."""
        return torch.from_numpy(np.searchsorted(self.data.classes, samples.labels))

    def _widths_for(self, network: Network) -> dict[str, int]:
        return {name: self.widths[name] for name in network.branches}

    def _branch(self, name: str) -> nn.Module:
        config = self.config
        if name == "imu":
            adapter = Adapter(config.imu.width, config.fusion.width)
            return nn.Sequential(ImuTransformer(config.imu), adapter)
        return Adapter(self.token_width(name), config.fusion.width)
