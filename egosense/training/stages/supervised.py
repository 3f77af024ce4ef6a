"""The stages that learn from labels by cross-entropy: alone, fused, and on some sensors only."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from egosense.models.network import Network, UnimodalNetwork
from egosense.sensors.names import SENSORS, Sensor
from egosense.training.data.batches import drop_modalities
from egosense.training.data.samples import NO_LABEL, Samples
from egosense.training.stages.alignment import alignment_error, alignment_term
from egosense.training.stages.bench import Bench
from egosense.training.stages.feeding import Draw, presence
from egosense.training.stages.loop import Stage
from egosense.training.stages.means import point_head_at_means

# Cosines a few hundredths apart make a near miss.
SHARPNESS = 40.0


def train_unimodal(bench: Bench, network: Network, sensor: Sensor) -> UnimodalNetwork:
    """Trains one sensor's path of `network` in place, under a head of its own."""
    torch.manual_seed(bench.config.seed)
    module = UnimodalNetwork(sensor, network.path(sensor), bench.new_head())
    samples = bench.data.fit.labelled().only([sensor])
    held_out = bench.data.held_out.only([sensor])
    schedule = bench.config.stages.unimodal

    def draw(rng: np.random.Generator) -> Draw:
        return bench.feeder.load(samples.draw(rng, schedule.batch_size), (sensor,), rng)

    def loss(model: nn.Module, drawn: Draw) -> Tensor:
        return _cross_entropy(bench, bench.feeder.run(model, drawn).cosines[:, 0], drawn.samples)

    bench.trainer.run(
        Stage(
            name=f"{sensor} alone",
            module=module,
            schedule=schedule,
            sample_count=len(samples),
            draw=draw,
            loss=loss,
            error=classification_error(bench, held_out, (sensor,)),
        )
    )
    return module


def train_multimodal(
    bench: Bench,
    network: Network,
    *,
    labelled: tuple[Sensor, ...],
    alignment_weight: float,
    name: str = "fusion",
) -> None:
    """Cross-entropy on the `labelled` sensors, with modality drop, plus alignment of them all."""
    everything = bench.data.fit.only(network.sensors if alignment_weight else labelled)
    sees_label = np.any([everything.has(sensor) for sensor in labelled], axis=0)
    sees_label &= everything.labels != NO_LABEL
    samples, extra = everything[sees_label], everything[~sees_label].paired().without_labels()
    schedule = bench.config.stages.multimodal
    columns = [SENSORS.index(sensor) for sensor in network.sensors]
    classification = classification_error(bench, bench.data.held_out.only(labelled), labelled)
    alignment = alignment_error(bench, network) if alignment_weight else None

    def draw(rng: np.random.Generator) -> Draw:
        extra_count = min(schedule.batch_size, schedule.batch_size * len(extra) // len(samples))
        chosen = samples.draw(rng, schedule.batch_size) + extra.draw(rng, extra_count)
        visible = chosen.table["present"][:, columns] & np.isin(network.sensors, labelled)
        keep = drop_modalities(visible, bench.config.augmentation.modality_drop, rng)
        return bench.feeder.load(chosen, network.sensors, rng, keep)

    def loss(model: nn.Module, drawn: Draw) -> Tensor:
        views = bench.feeder.run(model, drawn)
        total = _cross_entropy(bench, views.cosines[:, 0], drawn.samples)
        aligning = alignment_term(bench, views.embeddings, drawn.samples, network.sensors)
        return total + alignment_weight * aligning

    def error(model: nn.Module) -> float:
        return sum(part(model) for part in (classification, alignment) if part)

    point_head_at_means(bench, network, samples.only(labelled))
    bench.trainer.run(
        Stage(
            name=name,
            module=network,
            schedule=schedule,
            sample_count=len(samples),
            draw=draw,
            loss=loss,
            error=error if classification else None,
        )
    )


def classification_error(
    bench: Bench, samples: Samples, sensors: tuple[Sensor, ...]
) -> Callable[[nn.Module], float] | None:
    """The error rate, fused and from each of `sensors` alone, with near misses counted in part.

    The cross-entropy would not do: it can rise while a network is still getting more right.
    """

    def error(model: nn.Module) -> float:
        probabilities = (SHARPNESS * bench.feeder.infer(model, samples).cosines).softmax(-1)
        right = probabilities[torch.arange(len(samples)), :, torch.from_numpy(samples.labels)]
        known: tuple[Sensor, ...] = model.sensors  # type: ignore[assignment]
        present = presence(samples, samples.sensors)
        alone = [right[present[s], 1 + known.index(s)].mean() for s in present if s in sensors]
        return 1 - float(right[:, 0].mean() + torch.stack(alone).mean()) / 2

    return error if len(samples) else None


def _cross_entropy(bench: Bench, cosines: Tensor, samples: Samples) -> Tensor:
    known = torch.from_numpy(bench.data.classes).to(cosines.device)
    labels = torch.from_numpy(samples.labels).to(cosines.device)
    rows = labels != NO_LABEL
    scaled = bench.config.losses.cosine_scale * cosines[rows][:, known]
    return functional.cross_entropy(scaled, torch.searchsorted(known, labels[rows]))
