"""Meta-training: episodes whose examples and queries come from different sensors."""

import itertools
import logging
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from egosense.models.network import Network
from egosense.training.config import EpisodeShape
from egosense.training.data.episodes import EpisodeSampler
from egosense.training.data.samples import Samples
from egosense.training.stages.bench import Bench
from egosense.training.stages.feeding import Draw, presence
from egosense.training.stages.loop import Stage
from egosense.training.stages.losses import prototypical_loss

log = logging.getLogger(__name__)

CHECKED_EPISODES = 50


def train_meta(bench: Bench, network: Network) -> None:
    samples = bench.data.fit.labelled().only(network.sensors)
    shape = bench.config.episodes
    sampler = training_sampler(samples, shots=shape.shots, queries=shape.queries)
    if len(sampler.classes) < 2:
        log.info("Meta-training is skipped: it needs two classes of over %d examples.", shape.shots)
        return

    def draw(rng: np.random.Generator) -> Draw:
        episode = sampler.draw(rng, min(shape.ways, len(sampler.classes)))
        rows = np.concatenate([episode.support, episode.queries], axis=1)
        return bench.feeder.load(samples[rows.ravel()], network.sensors, rng)

    def loss(model: nn.Module, drawn: Draw) -> Tensor:
        views = filled_views(bench.feeder.run(model, drawn).embeddings, drawn.samples, network)
        by_class = views.unflatten(0, (-1, shape.shots + shape.queries))
        return _episode_loss(bench.config.losses.cosine_scale * by_class, shape.shots)

    bench.trainer.run(
        Stage(
            name="episodes",
            module=network,
            schedule=bench.config.stages.meta,
            sample_count=len(samples),
            draw=draw,
            loss=loss,
            error=_episode_error(bench, network, shape),
        )
    )


def training_sampler(samples: Samples, *, shots: int, queries: int) -> EpisodeSampler:
    """Training has few groups to spare, so here only the windows of one row stay together."""
    by_row = EpisodeSampler(samples.labels, samples.table["row"], shots=shots, queries=queries)
    if len(by_row.classes) >= len(samples.classes):
        return by_row
    return EpisodeSampler(samples.labels, np.arange(len(samples)), shots=shots, queries=queries)


def filled_views(embeddings: Tensor, samples: Samples, network: Network) -> Tensor:
    """A sample's fused view stands in for each sensor that it lacks."""
    present = presence(samples, network.sensors, embeddings.device)
    alone = torch.stack(list(present.values()), dim=1).unsqueeze(-1)
    fused = embeddings[:, :1]
    return torch.cat([fused, torch.where(alone, embeddings[:, 1:], fused)], dim=1)


def _episode_loss(views: Tensor, shots: int) -> Tensor:
    """For (class, example, view, width): the mean over every view of support and of query."""
    support, queries = views.tensor_split([shots], dim=1)
    pairs = itertools.product(support.unbind(2), queries.unbind(2))
    return torch.stack([prototypical_loss(*pair) for pair in pairs]).mean()


def _episode_error(
    bench: Bench, network: Network, shape: EpisodeShape
) -> Callable[[nn.Module], float] | None:
    unseen = bench.data.other_classes
    samples = (unseen if len(unseen.classes) > 1 else bench.data.held_out).only(network.sensors)
    sampler = training_sampler(samples, shots=shape.shots, queries=shape.queries)
    ways = min(shape.ways, len(sampler.classes))
    if ways < 2:
        return None
    rng = np.random.default_rng(0)
    episodes = [sampler.draw(rng, ways) for _ in range(CHECKED_EPISODES)]
    rows = torch.from_numpy(np.array([np.hstack([one.support, one.queries]) for one in episodes]))

    def error(model: nn.Module) -> float:
        views = filled_views(bench.feeder.infer(model, samples).embeddings, samples, network)
        support, queries = views[rows].tensor_split([shape.shots], dim=2)
        prototypes = functional.normalize(support.mean(2), dim=-1)
        answers = torch.einsum("ecqvd,ekwd->eqvwck", queries, prototypes).argmax(-1)
        return float((answers != torch.arange(ways)).float().mean())

    return error
