"""Samples as padded batches. Each process loads its share, and all of them see every result."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from egosense.models.layers import TokenBatch
from egosense.models.network import Batch, Views
from egosense.runtime.embedding.summaries import input_tokens
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import SENSORS
from egosense.training.data.samples import Flags, Reader, Samples

INFERENCE_BATCH = 32
# Each window has this many fixed crops, so that their summaries can be cached too.
CROPS = 2
CROP_SHARES = (0.4, 0.9)
# About 100 MB of summaries.
CACHED_WINDOWS = 4096


@dataclass(frozen=True, slots=True)
class Minibatch:
    samples: Samples
    # (samples, sensors): what modality drop leaves of each.
    keep: Flags
    # This process's share of the samples.
    tokens: Batch


class Loader:
    """`inputs` names the fusion model's inputs. `embed_imu` is the frozen IMU network."""

    def __init__(
        self,
        accelerator: Accelerator,
        inputs: Collection[str],
        embed_imu: Callable[[Tokens], Vectors],
    ) -> None:
        self.accelerator = accelerator
        self._inputs, self._embed_imu = inputs, embed_imu
        is_raw = ("video" in inputs and "scene" not in inputs) or "audio" in inputs
        self._read = lru_cache(0 if is_raw else CACHED_WINDOWS)(self._read_anew)

    def tokens(self, samples: Samples, crops: np.ndarray | int = 0) -> list[dict[str, Tokens]]:
        """Crop 0 is the whole window."""
        table = samples.table
        names = "key", "window", "row", "present"
        columns = *(table[name] for name in names), np.resize(crops, len(table))
        return [
            self._read(samples.reader, key, window, row, tuple(present), crop)
            for key, window, row, present, crop in zip(*(c.tolist() for c in columns), strict=True)
        ]

    def load(
        self, samples: Samples, keep: Flags, widths: Mapping[str, int], crops: np.ndarray | int = 0
    ) -> Minibatch:
        share = self._share(len(samples))
        tokens = self.tokens(samples[share], np.resize(crops, len(samples))[share])
        return Minibatch(samples, keep, collate(tokens, widths))

    def run(self, network: nn.Module, batch: Minibatch) -> Views:
        """The views of all the batch's samples. Gradients flow into this process's share."""
        device, count = self.accelerator.device, len(batch.samples)
        moved = {k: TokenBatch(*(x.to(device) for x in part)) for k, part in batch.tokens.items()}
        views = network(moved, torch.from_numpy(batch.keep[self._share(count)]).to(device))
        return Views(*(self._gather(tensor.float())[:count] for tensor in views))

    def chunks(self, samples: Samples) -> Iterator[Samples]:
        size = INFERENCE_BATCH * self.accelerator.num_processes
        return (samples[start : start + size] for start in range(0, len(samples), size))

    def _share(self, count: int) -> np.ndarray:
        processes = self.accelerator.num_processes
        shares = np.resize(np.arange(count), (processes, -(-count // processes)))
        return shares[self.accelerator.process_index]

    def _gather(self, share: Tensor) -> Tensor:
        count = self.accelerator.num_processes
        if count == 1:
            return share
        parts = list(self.accelerator.gather(share.detach().contiguous()).chunk(count))
        # The processes' gradients are averaged, but each holds a different part of the sum.
        parts[self.accelerator.process_index] = share.detach() + count * (share - share.detach())
        return torch.cat(parts)

    def _read_anew(
        self,
        reader: Reader,
        key: bytes,
        index: int,
        row: int,
        present: tuple[bool, ...],
        number: int,
    ) -> dict[str, Tokens]:
        window = reader(key, index).only(list(compress(SENSORS, present)))
        if number:
            # Not seeded by the key, which changes when a file is copied or touched.
            window = crop(window, np.random.default_rng([row, round(window.start * 1000), number]))
        imu = window.tokens.get("imu") if "motion" in self._inputs else None
        return input_tokens(window.tokens, self._embed_imu(imu) if imu else {}, self._inputs)


def crop(window: EncodedWindow, rng: np.random.Generator) -> EncodedWindow:
    """A part of the window, or all of it if the part would lose a sensor."""
    seconds = window.end - window.start
    kept = seconds * rng.uniform(*CROP_SHARES)
    start = window.start + rng.uniform(0, seconds - kept)
    part = window.clipped(start, start + kept)
    return part if len(part.tokens) == len(window.tokens) else window


def drop_modalities(present: Flags, share: float, rng: np.random.Generator) -> Flags:
    """What is left of (samples, sensors) when `share` of the samples lose some, but not all."""
    counts = present.sum(axis=1)
    dropping = (rng.random(len(present)) < share) & (counts > 1)
    kept = np.where(dropping, rng.integers(1, np.maximum(counts, 2)), counts)
    order = np.where(present, rng.random(present.shape), 2).argsort(axis=1).argsort(axis=1)
    return order < kept[:, None]


def collate(samples: Sequence[Mapping[str, Tokens]], widths: Mapping[str, int]) -> Batch:
    batch = {}
    for name, width in widths.items():
        found = {row: sample[name] for row, sample in enumerate(samples) if name in sample}
        shape = len(samples), max((len(part.times) for part in found.values()), default=1)
        dtype = next((part.values.dtype for part in found.values()), np.float32)
        values, times = np.zeros((*shape, width), dtype), np.zeros(shape, np.float32)
        mask = np.zeros(shape, bool)
        for row, part in found.items():
            filled = row, slice(len(part.times))
            values[filled], times[filled], mask[filled] = part.values, part.times, True
        batch[name] = TokenBatch(*map(torch.from_numpy, (values, times, mask)))
    return batch
