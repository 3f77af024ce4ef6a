"""What the networks take: each sensor's tokens, padded to one length."""

from typing import NamedTuple

from torch import Tensor

from egosense.sensors.names import Sensor


class SensorBatch(NamedTuple):
    # (batch, n, width)
    values: Tensor
    # (batch, n): seconds from the window's start.
    times: Tensor
    # (batch, n): true for real tokens, which come first. A sample without the sensor has none.
    mask: Tensor


Batch = dict[Sensor, SensorBatch]
