"""MMG-Ego4D's training stages, and the orders in which its Table 2 runs them.

Each pipeline returns a trained network. `train_fusion` trains with modality drop, by cross-entropy
and the alignment loss. `train_episodes` is meta-training, by the prototypical loss on episodes
whose examples and queries come from different sensors.
"""

import itertools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from egosense.models.network import Network
from egosense.sensors.names import Subset
from egosense.training.config import StageConfig
from egosense.training.data.episodes import EpisodeSampler
from egosense.training.data.loader import Minibatch, drop_modalities
from egosense.training.data.samples import NO_LABEL, Samples
from egosense.training.stages.cca import initialise_by_cca
from egosense.training.stages.loop import Stage, Weights, run_stage
from egosense.training.stages.losses import (
    aligned_pairs,
    alignment_loss,
    info_nce,
    prototypical_loss,
)
from egosense.training.stages.trainer import Trainer

# The validation error is a softmax of cosines times this, so that a near miss counts in part.
SHARPNESS = 40.0

CHECKED_EPISODES = 50


def from_labels(trainer: Trainer, sensors: Subset, labelled: Subset) -> Network:
    network, stages = trainer.new_network(sensors), trainer.config.stages
    weight = trainer.config.losses.alignment
    samples = trainer.data.fit.only(sensors if weight else labelled)
    initialise_by_cca(trainer, network, samples, align=bool(weight))
    # An encoder that is being trained first learns alone, under a fusion module of its own.
    for sensor in (sensor for sensor in labelled if not trainer.is_frozen(sensor)):
        alone = trainer.new_network((sensor,))
        name = f"{sensor} alone"
        train_fusion(trainer, alone, name, stages.unimodal, labelled=(sensor,), alignment=0)
        network.backbones.update(dict(alone.backbones.items()))
        network.branches.update(dict(alone.branches.items()))
    train_fusion(trainer, network, "fusion", stages.multimodal, labelled=labelled, alignment=weight)
    return network


def without_labels(trainer: Trainer, sensors: Subset) -> Network:
    network, schedule = trainer.new_network(sensors), trainer.config.stages.alignment
    initialise_by_cca(trainer, network, trainer.data.fit.paired().without_labels(), align=True)
    train_fusion(trainer, network, "alignment", schedule, labelled=(), alignment=1)
    return network


def from_aligned(trainer: Trainer, sensors: Subset, labelled: Subset, weights: Weights) -> Network:
    """Cross-entropy on the `labelled` sensors of a network whose sensors already agree."""
    network, config = trainer.new_network(sensors), trainer.config
    network.load_state_dict({k: v for k, v in weights.items() if k != "head.weight"}, strict=False)
    weight = config.losses.alignment if labelled == sensors else config.losses.transfer_alignment
    if labelled != sensors and not (weight and trainer.data.fit.paired().sensors == sensors):
        # Moving some sensors' embeddings would leave the others behind, so only the head learns.
        weight = 0.0
        network.requires_grad_(False).head.requires_grad_(True)
    schedule = config.stages.multimodal
    train_fusion(trainer, network, "transfer", schedule, labelled=labelled, alignment=weight)
    return network.requires_grad_(True)


def with_episodes(trainer: Trainer, network: Network) -> Network:
    train_episodes(trainer, network)
    if trainer.steps.get("episodes"):
        # The prototypical loss has moved the embeddings, and not the head.
        trainer.point_head_at_means(network, trainer.data.fit.labelled())
    return network


def train_fusion(
    trainer: Trainer,
    network: Network,
    name: str,
    schedule: StageConfig,
    *,
    labelled: Subset,
    alignment: float,
) -> None:
    """The `labelled` sensors see the labels. `alignment` weighs the loss that needs none."""
    sensors, config = network.sensors, trainer.config
    usable = trainer.data.fit.only(sensors if alignment else labelled)
    sees_label = usable.presence(labelled).any(axis=1) & (usable.labels != NO_LABEL)
    samples, extra = usable[sees_label], usable[~sees_label].paired().without_labels()
    if labelled:
        trainer.point_head_at_means(network, samples.only(labelled))
    else:
        samples, extra = extra, extra[:0]

    def draw(rng: np.random.Generator) -> Minibatch:
        extra_count = min(schedule.batch_size, schedule.batch_size * len(extra) // len(samples))
        chosen = samples.draw(rng, schedule.batch_size) + extra.draw(rng, extra_count)
        visible = chosen.presence(sensors) & np.isin(sensors, labelled or sensors)
        keep = drop_modalities(visible, config.augmentation.modality_drop, rng)
        return trainer.minibatch(network, chosen, rng, keep)

    def loss(model: nn.Module, batch: Minibatch) -> Tensor:
        views, cosines = trainer.loader.run(model, batch)
        present = torch.from_numpy(batch.samples.presence(sensors)).to(views.device)
        total = alignment * alignment_loss(
            dict(zip(sensors, views[:, 1:].unbind(1), strict=True)),
            dict(zip(sensors, present.T, strict=True)),
            temperature=config.losses.temperature,
            symmetric=config.losses.symmetric,
        )
        if labelled:
            rows = batch.samples.labels != NO_LABEL
            logits = config.losses.cosine_scale * cosines[rows, 0]
            targets = trainer.targets(batch.samples[rows]).to(views.device)
            return total + functional.cross_entropy(logits, targets)
        # With no labels, the fused view is aligned with the sensors that were dropped from it, or
        # with all of them if none was.
        dropped = present & ~torch.from_numpy(batch.keep).to(views.device)
        teachers = torch.where(dropped.any(1, keepdim=True), dropped, present)
        wanted = (views[:, 1:] * teachers.unsqueeze(-1)).sum(1).detach()
        return total + info_nce(views[:, 0], wanted, config.losses.temperature) / len(views)

    classified = trainer.data.held_out.labelled().only(labelled)
    paired = trainer.data.held_out.only(sensors if alignment else ()).paired()

    def error(model: Network) -> float:
        total = _classification_error(trainer, model, classified) if len(classified) else 0.0
        return total + (_retrieval_error(trainer, model, paired) if len(paired) > 1 else 0.0)

    can_check = len(classified) if labelled else len(paired) > 1
    stage = Stage(name, network, schedule, len(samples), draw, loss, error if can_check else None)
    run_stage(trainer, stage)


def _classification_error(trainer: Trainer, network: Network, samples: Samples) -> float:
    """A smooth error rate. The cross-entropy can rise while a network is still getting better."""
    probabilities = (SHARPNESS * trainer.infer(network, samples).cosines).softmax(-1)
    right = probabilities[torch.arange(len(samples)), :, trainer.targets(samples)]
    alone = right[:, 1:][torch.from_numpy(samples.presence(network.sensors))]
    return 1 - float(right[:, 0].mean() + alone.mean()) / 2


def _retrieval_error(trainer: Trainer, network: Network, samples: Samples) -> float:
    """How often another window lies closer than the right one. Guessing gives 1.

    The loss would not do: it rises as a sensor with nothing to learn grows sure of its guesses.
    """
    views = trainer.infer(network, samples).embeddings[:, 1:].unbind(1)
    alone = dict(zip(network.sensors, views, strict=True))
    present = {sensor: torch.tensor(samples.has(sensor).copy()) for sensor in network.sensors}
    cosines = [alone[b][rows] @ alone[a][rows].T for a, b, rows in aligned_pairs(present)]
    closer = [(one > one.diagonal()[:, None]).float().mean() for one in cosines if len(one)]
    return 2 * float(sum(closer)) / len(closer)


def train_episodes(trainer: Trainer, network: Network) -> None:
    """Skipped unless two classes have enough examples for an episode."""
    config, shape, data = trainer.config, trainer.config.episodes, trainer.data
    samples = data.fit.labelled().only(network.sensors)
    unseen = data.other_classes
    checked = (unseen if len(unseen.classes) > 1 else data.held_out).only(network.sensors)
    sampler, checker = (training_sampler(s, shape.shots, shape.queries) for s in (samples, checked))

    def episode(source: EpisodeSampler, rng: np.random.Generator) -> np.ndarray:
        return np.hstack(source.draw(rng, min(shape.ways, len(source.classes)))[1:])

    def draw(rng: np.random.Generator) -> Minibatch:
        return trainer.minibatch(network, samples[episode(sampler, rng).ravel()], rng)

    def loss(model: nn.Module, batch: Minibatch) -> Tensor:
        """The mean over every view of the support and of the queries."""
        views = filled_views(trainer.loader.run(model, batch).embeddings, batch.samples, network)
        by_class = config.losses.cosine_scale * views.unflatten(
            0, (-1, shape.shots + shape.queries)
        )
        support, queries = by_class.tensor_split([shape.shots], dim=1)
        pairs = itertools.product(support.unbind(2), queries.unbind(2))
        return torch.stack([prototypical_loss(*pair) for pair in pairs]).mean()

    def error(model: Network) -> float:
        rng = np.random.default_rng(0)
        rows = np.array([episode(checker, rng) for _ in range(CHECKED_EPISODES)])
        views = filled_views(trainer.infer(model, checked).embeddings, checked, network)
        support, queries = views[torch.from_numpy(rows)].tensor_split([shape.shots], dim=2)
        prototypes = functional.normalize(support.mean(2), dim=-1)
        answers = torch.einsum("ecqvd,ekwd->eqvwck", queries, prototypes).argmax(-1)
        return float((answers != torch.arange(rows.shape[1])).float().mean())

    if len(sampler.classes) < 2:
        # The refit must skip it too. It may have enough examples, but has none to validate on.
        trainer.steps["episodes"] = 0
    else:
        check = error if len(checker.classes) > 1 else None
        schedule = config.stages.meta
        run_stage(trainer, Stage("episodes", network, schedule, len(samples), draw, loss, check))


def training_sampler(samples: Samples, shots: int, queries: int) -> EpisodeSampler:
    """Training has few groups to spare, so here only the windows of one row stay together."""
    by_row = EpisodeSampler(samples.labels, samples.rows, shots=shots, queries=queries)
    if len(by_row.classes) >= len(samples.classes):
        return by_row
    return EpisodeSampler(samples.labels, np.arange(len(samples)), shots=shots, queries=queries)


def filled_views(embeddings: Tensor, samples: Samples, network: Network) -> Tensor:
    """A sample's fused view stands in for each sensor that it lacks."""
    present = torch.from_numpy(samples.presence(network.sensors)).to(embeddings.device)
    fused = embeddings[:, :1]
    return torch.cat([fused, torch.where(present.unsqueeze(-1), embeddings[:, 1:], fused)], dim=1)
