"""Training the transformer to tell the recordings' activities apart."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from egosense.training.imu_pretraining.levelling import unit
from egosense.training.imu_pretraining.network import EMBEDDING_WIDTH, MotionNetwork
from egosense.training.imu_pretraining.other_sensors import varied_level_windows
from egosense.training.imu_pretraining.recordings import WINDOW_PATCHES, Recording, random_windows
from egosense.training.imu_pretraining.standard import StandardStatistics
from egosense.training.progress import with_progress

log = logging.getLogger(__name__)

# ClassyGlass's second study has labels that cover several of its first study's.
BROAD_LABELS = {
    "using computer": ("typing", "browsing"),
    "timed up and go": ("walking", "sit to stand"),
}

_STATISTICS_PASSES = 10
_BATCH = 128
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.1
_COSINE_SCALE = 10.0
_LABEL_SMOOTHING = 0.05
_SHORT_BATCH_SHARE = 0.15
_NO_GYROSCOPE_SHARE = 0.15
# The second study has more wearers but few activities, which would crowd out the rest.
_EXTRA_WEIGHT = 0.4


def fit_statistics(recordings: Sequence[Recording]) -> StandardStatistics:
    windows = (random_windows(recordings, WINDOW_PATCHES) for _ in range(_STATISTICS_PASSES))
    statistics = StandardStatistics()
    statistics.fit(torch.cat([varied_level_windows(part, drop_gyroscope=0) for part in windows]))
    return statistics


def train_network(
    recordings: Sequence[Recording], statistics: StandardStatistics, steps: int
) -> MotionNetwork:
    targets = _allowed_classes([recording.label for recording in recordings])
    weights = torch.tensor(
        [len(r.samples) * (1 if r.split == "train" else _EXTRA_WEIGHT) for r in recordings]
    ).float()
    network = MotionNetwork(statistics.width)
    centres = nn.Parameter(0.1 * torch.randn(targets.shape[1], EMBEDDING_WIDTH))
    optimiser = torch.optim.AdamW(
        [*network.parameters(), centres], weight_decay=_WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, steps, pct_start=0.1)
    losses = []
    for _ in with_progress(range(steps), "Training", steps):
        chosen = torch.multinomial(weights, _BATCH, replacement=True)
        windows = random_windows([recordings[row] for row in chosen.tolist()], _random_length())
        level = varied_level_windows(windows, drop_gyroscope=_NO_GYROSCOPE_SHARE)
        cosines = network(level, statistics(level)) @ unit(centres).T
        loss = broad_label_loss(_COSINE_SCALE * cosines, targets[chosen])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    log.info("Loss over the last 100 steps: %.3f", torch.tensor(losses[-100:]).mean())
    return network.eval()


def broad_label_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Cross-entropy where any of a row's allowed classes is right."""
    log_shares = logits.log_softmax(1)
    right = log_shares.masked_fill(~allowed, -torch.inf).logsumexp(1).mean()
    return -(1 - _LABEL_SMOOTHING) * right - _LABEL_SMOOTHING * log_shares.mean()


def _allowed_classes(labels: Sequence[str]) -> Tensor:
    meanings = [BROAD_LABELS.get(label, (label,)) for label in labels]
    classes = sorted({name for names in meanings for name in names})
    return torch.tensor([[name in names for name in classes] for names in meanings])


def _random_length() -> int:
    """A recording's first windows are short."""
    is_short = torch.rand(()) < _SHORT_BATCH_SHARE
    return int(torch.randint(3, WINDOW_PATCHES, ())) if is_short else WINDOW_PATCHES
