"""The graph that ships: a window's patches to its "motion" and "posture" vectors."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from egosense.models.encoders.imu import CHANNELS
from egosense.training.imu_pretraining.levelling import level_samples, mirrored, turned_about, unit
from egosense.training.imu_pretraining.network import EMBEDDING_WIDTH, MotionNetwork
from egosense.training.imu_pretraining.other_sensors import varied_level_windows
from egosense.training.imu_pretraining.posture import Posture
from egosense.training.imu_pretraining.recordings import (
    WINDOW_PATCHES,
    WINDOW_SAMPLES,
    Recording,
    random_windows,
)
from egosense.training.imu_pretraining.standard import StandardStatistics

_STATISTICS_WIDTH = 96
_SHRINKAGE = 1.0
# The one measure that tells sitting from standing at the waist, which a head hardly shows.
_GROUP_WEIGHTS = {"gyro_balance": 2.0}
_NETWORK_WEIGHT = 0.7


class MotionGraph(nn.Module):
    """The network knows everyday head motion well. The statistics know any motion a little."""

    projection: Tensor
    centre: Tensor

    def __init__(self, statistics: StandardStatistics, network: MotionNetwork) -> None:
        super().__init__()
        self.statistics = statistics
        self.network = network
        self.posture = Posture()
        self.register_buffer("projection", torch.zeros(statistics.width, _STATISTICS_WIDTH))
        self.register_buffer("centre", torch.zeros(_STATISTICS_WIDTH + EMBEDDING_WIDTH))

    @torch.no_grad()
    def fit(self, recordings: Sequence[Recording]) -> None:
        """Centres the motion space, and plays down whatever varies within one recording."""
        rows, embeddings = [], []
        for recording in recordings:
            count = 2 * len(recording.samples) // WINDOW_SAMPLES
            windows = random_windows([recording] * count, WINDOW_PATCHES)
            level = varied_level_windows(windows, drop_gyroscope=0)
            rows.append(self.statistics(level))
            embeddings.append(self.network(level, rows[-1]))
        groups = self.statistics.group_widths.items()
        weights = torch.cat(
            [torch.full((n,), _GROUP_WEIGHTS.get(k, 1) / n**0.5) for k, n in groups]
        )
        self.projection = weights[:, None] * steady_directions([row * weights for row in rows])
        self.centre = self._joined(torch.cat(rows), torch.cat(embeddings)).mean(0)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, n, 350) to unit rows."""
        samples = patches.reshape(patches.shape[0], -1, CHANNELS)
        level = level_samples(samples)
        statistics = self.statistics(level)
        # The network is only nearly indifferent to these, so it sees them all.
        views = [level, turned_about(level)]
        views += [mirrored(view) for view in views]
        embeddings = self.network(torch.cat(views), statistics.repeat(len(views), 1))
        joined = self._joined(statistics, embeddings.unflatten(0, (len(views), -1)).mean(0))
        return unit(joined - self.centre), self.posture(samples)

    def _joined(self, statistics: Tensor, embeddings: Tensor) -> Tensor:
        return torch.cat([statistics @ self.projection, _NETWORK_WEIGHT * embeddings], dim=1)


def steady_directions(recordings: Sequence[Tensor], width: int = _STATISTICS_WIDTH) -> Tensor:
    """A projection that whitens the spread within recordings, to a total variance of one."""
    within = torch.cat([rows - rows.mean(0) for rows in recordings]).double()
    variances, directions = torch.linalg.eigh(within.T.cov())
    whiten = directions / (variances + _SHRINKAGE * variances.mean()).sqrt()
    variances, directions = torch.linalg.eigh(
        (torch.cat(list(recordings)).double() @ whiten).T.cov()
    )
    return (whiten @ directions[:, -width:] / variances[-width:].sum().sqrt()).float()
