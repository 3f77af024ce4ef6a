"""The orders in which MMG-Ego4D's Table 2 runs the stages."""

from egosense.models.network import Network
from egosense.sensors.names import Sensor
from egosense.training.stages.alignment import train_alignment
from egosense.training.stages.bench import Bench
from egosense.training.stages.checkpoints import Weights
from egosense.training.stages.means import point_head_at_means
from egosense.training.stages.meta import train_meta
from egosense.training.stages.supervised import train_multimodal, train_unimodal


def from_labels(bench: Bench, sensors: tuple[Sensor, ...]) -> Network:
    """Each sensor alone, then fused and aligned, then in episodes."""
    network = bench.new_network(sensors)
    labelled = bench.data.fit.labelled().only(sensors).sensors
    for sensor in labelled:
        train_unimodal(bench, network, sensor)
    weight = bench.config.losses.alignment
    train_multimodal(bench, network, labelled=labelled, alignment_weight=weight)
    add_episodes(bench, network)
    return network


def add_episodes(bench: Bench, network: Network) -> None:
    train_meta(bench, network)
    if bench.trainer.steps.get("episodes"):
        # The prototypical loss moves the space from under the head.
        point_head_at_means(bench, network, bench.data.fit)


def without_labels(bench: Bench, sensors: tuple[Sensor, ...]) -> Network:
    network = bench.new_network(sensors)
    train_alignment(bench, network)
    return network


def from_aligned(
    bench: Bench, sensors: tuple[Sensor, ...], weights: Weights, *, labelled: tuple[Sensor, ...]
) -> Network:
    """Cross-entropy on the `labelled` sensors of a network whose sensors already agree.

    Where alignment cannot go on meanwhile, only the head learns: moving some sensors' embeddings
    would leave the others behind.
    """
    network = bench.new_network(sensors)
    own = {name: tensor for name, tensor in weights.items() if not name.startswith("head.")}
    network.load_state_dict(own, strict=False)
    losses = bench.config.losses
    weight = losses.alignment if labelled == sensors else losses.transfer_alignment
    if labelled != sensors and not (weight and bench.data.fit.paired().sensors == sensors):
        weight = 0.0
        network.requires_grad_(False).head.requires_grad_(True)
    train_multimodal(bench, network, labelled=labelled, alignment_weight=weight, name="transfer")
    network.requires_grad_(True)
    if labelled == sensors:
        add_episodes(bench, network)
    return network
