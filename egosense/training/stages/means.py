"""Where each class lies in the shared space."""

import torch
from torch import Tensor
from torch.nn import functional

from egosense.models.network import Network
from egosense.training.data.samples import Samples
from egosense.training.stages.bench import Bench

# Enough to place a class's mean, and no slower for a larger data set.
PROTOTYPE_EXAMPLES = 128


def class_means(bench: Bench, network: Network, samples: Samples) -> Tensor:
    """A unit row for each label, zero where it has no sample. Every view counts alike."""
    chosen = samples.only(network.sensors).of_each_class(PROTOTYPE_EXAMPLES)
    sums = torch.zeros_like(network.head.weight, device="cpu")
    for chunk, views in bench.feeder.stream(network, chosen):
        present = [chunk.labels >= 0, *(chunk.has(sensor) for sensor in network.sensors)]
        for view, rows in enumerate(torch.tensor(flags.copy()) for flags in present):
            sums.index_add_(0, torch.from_numpy(chunk.labels)[rows], views.embeddings[rows, view])
    return functional.normalize(sums, dim=-1)


@torch.no_grad()
def point_head_at_means(bench: Bench, network: Network, samples: Samples) -> None:
    means = class_means(bench, network, samples)
    found = means.any(dim=1)
    network.head.weight[found] = means[found].to(network.head.weight.device)
