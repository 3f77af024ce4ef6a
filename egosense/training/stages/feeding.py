"""Runs a network on samples, each process on its share, as if one had run them all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from egosense.models.inputs import Batch, SensorBatch
from egosense.models.network import Views
from egosense.sensors.names import Sensor
from egosense.training.config import AugmentationConfig
from egosense.training.data.batches import collate, crop
from egosense.training.data.samples import Samples

INFERENCE_BATCH = 32


@dataclass(frozen=True, slots=True)
class Draw:
    """One step's samples, and this process's share of them as tensors."""

    samples: Samples
    batch: Batch
    # For modality drop: (share, sensors).
    keep: Tensor | None = None


@dataclass(frozen=True, slots=True)
class Feeder:
    accelerator: Accelerator
    # Of each sensor's tokens as they are read.
    widths: Mapping[Sensor, int]
    augmentation: AugmentationConfig

    def load(
        self,
        samples: Samples,
        sensors: tuple[Sensor, ...],
        rng: np.random.Generator | None = None,
        keep: np.ndarray | None = None,
    ) -> Draw:
        """With `rng`, some windows are cropped: the same ones however many processes there are."""
        count = self.accelerator.num_processes
        shares = np.resize(np.arange(len(samples)), (count, -(-len(samples) // count)))
        share = shares[self.accelerator.process_index]
        windows = list(samples[share].windows())
        if rng is not None:
            cropping = rng.random(len(samples)) < self.augmentation.crop
            seeds = rng.integers(2**32, size=len(samples))
            windows = [
                crop(window, np.random.default_rng(seeds[index])) if cropping[index] else window
                for index, window in zip(share, windows, strict=True)
            ]
        batch = collate(windows, {sensor: self.widths[sensor] for sensor in sensors})
        return Draw(samples, batch, None if keep is None else torch.from_numpy(keep[share]))

    def run(self, network: nn.Module, draw: Draw) -> Views:
        """The views of all the draw's samples. Gradients flow into this process's share."""
        batch = draw.batch
        if network.training and "imu" in batch:
            imu = batch["imu"]
            batch = batch | {
                "imu": imu._replace(values=self.augmentation.imu(imu.values, imu.mask))
            }
        device = self.accelerator.device
        moved = {name: SensorBatch(*(x.to(device) for x in part)) for name, part in batch.items()}
        views = network(moved, None if draw.keep is None else draw.keep.to(device))
        return Views(*(self.gather(tensor.float())[: len(draw.samples)] for tensor in views))

    def gather(self, share: Tensor) -> Tensor:
        count = self.accelerator.num_processes
        if count == 1:
            return share
        parts = list(self.accelerator.gather(share.detach().contiguous()).chunk(count))
        # The processes' gradients are averaged, but each holds a different part of the sum.
        parts[self.accelerator.process_index] = share.detach() + count * (share - share.detach())
        return torch.cat(parts)

    def stream(self, network: nn.Module, samples: Samples) -> Iterator[tuple[Samples, Views]]:
        """A chunk at a time, in full precision, without augmentation or gradients."""
        network.eval().to(self.accelerator.device)
        sensors: tuple[Sensor, ...] = network.sensors  # type: ignore[assignment]
        for chunk in samples.chunks(INFERENCE_BATCH * self.accelerator.num_processes):
            with torch.no_grad():
                views = self.run(network, self.load(chunk, sensors))
            yield chunk, Views(*(tensor.cpu() for tensor in views))

    def infer(self, network: nn.Module, samples: Samples) -> Views:
        chunks = [views for _, views in self.stream(network, samples)]
        return Views(*(torch.cat(tensors) for tensors in zip(*chunks, strict=True)))


def presence(
    samples: Samples, sensors: tuple[Sensor, ...], device: torch.device | None = None
) -> dict[Sensor, Tensor]:
    """For each sensor, which of the samples have it."""
    return {sensor: torch.tensor(samples.has(sensor).copy(), device=device) for sensor in sensors}
