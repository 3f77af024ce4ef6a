"""The stage that needs no labels: what the sensors record at one time is drawn together."""

from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from egosense.models.encoders.imu import mean_token
from egosense.models.network import Network
from egosense.sensors.names import Sensor
from egosense.training.data.samples import Samples
from egosense.training.stages.bench import Bench
from egosense.training.stages.feeding import Draw, presence
from egosense.training.stages.loop import Stage
from egosense.training.stages.losses import aligned_pairs, alignment_loss, likeness_loss


def train_alignment(bench: Bench, network: Network) -> None:
    samples = bench.data.fit.only(network.sensors).paired().without_labels()
    schedule = bench.config.stages.alignment
    frozen_video = "video" in network.sensors and "video" not in bench.backbones

    def draw(rng: np.random.Generator) -> Draw:
        chosen = samples.draw(rng, schedule.batch_size)
        nothing_fused = np.zeros((len(chosen), len(network.sensors)), bool)
        return bench.feeder.load(chosen, network.sensors, rng, nothing_fused)

    def loss(model: nn.Module, drawn: Draw) -> Tensor:
        embeddings = bench.feeder.run(model, drawn).embeddings
        total = alignment_term(bench, embeddings, drawn.samples, network.sensors)
        if frozen_video:
            total = total + bench.config.losses.likeness * _likeness(bench, embeddings[:, 1], drawn)
        return total

    bench.trainer.run(
        Stage(
            name="alignment",
            module=network,
            schedule=schedule,
            sample_count=len(samples),
            draw=draw,
            loss=loss,
            error=alignment_error(bench, network),
        )
    )


def alignment_term(
    bench: Bench, embeddings: Tensor, samples: Samples, sensors: tuple[Sensor, ...]
) -> Tensor:
    return alignment_loss(
        {sensor: embeddings[:, 1 + index] for index, sensor in enumerate(sensors)},
        presence(samples, sensors, embeddings.device),
        temperature=bench.config.losses.temperature,
        symmetric=bench.config.losses.symmetric,
    )


def alignment_error(bench: Bench, network: Network) -> Callable[[nn.Module], float] | None:
    """How often another window lies closer than the right one. Guessing gives 1.

    The loss itself would not do: it rises as a sensor that has nothing to learn grows sure of its
    guesses, and that would stop the training of the others.
    """
    samples = bench.data.held_out.only(network.sensors).paired()
    pairs = [
        pair for pair in aligned_pairs(presence(samples, network.sensors)) if pair[2].sum() > 1
    ]

    def error(model: nn.Module) -> float:
        views = bench.feeder.infer(model, samples).embeddings[:, 1:].unbind(1)
        alone = dict(zip(network.sensors, views, strict=True))
        cosines = [alone[other][rows] @ alone[anchor][rows].T for anchor, other, rows in pairs]
        closer = [(one > one.diagonal()[:, None]).float().mean() for one in cosines]
        return 2 * float(sum(closer)) / len(closer)

    return error if pairs else None


def _likeness(bench: Bench, embeddings: Tensor, drawn: Draw) -> Tensor:
    video = drawn.batch["video"]
    share = mean_token(video.values, video.mask).to(embeddings.device)
    seen = presence(drawn.samples, ("video",), embeddings.device)["video"]
    pictures = bench.feeder.gather(share)[: len(seen)][seen]
    return likeness_loss(embeddings[seen], pictures - pictures.mean(0))
