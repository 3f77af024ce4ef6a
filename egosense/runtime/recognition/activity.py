"""An activity as the scorer sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from egosense.runtime.bundle import Line
from egosense.runtime.library.records import Rules
from egosense.runtime.recognition.vectors import SENSOR_OF, Vectors, unit
from egosense.sensors.chunks import Floats


@dataclass(frozen=True, slots=True)
class Prototype:
    """An activity's examples in one space."""

    direction: Floats
    count: int
    # The mean cosine between two of its takes, where there are two.
    agreement: float | None = None
    # A shipped prototype's own calibration, on stretched cosines.
    line: Line | None = None

    @classmethod
    def of(cls, takes: Sequence[Floats]) -> "Prototype":
        """Each take is the mean of its windows' unit vectors."""
        # The same take taught twice says no more than it did once.
        rows = np.array(list({take.tobytes(): take for take in takes}.values()))
        total, count = rows.sum(axis=0), len(rows)
        if count == 1:
            return cls(unit(total), 1)
        pairs = total @ total - (rows**2).sum()
        return cls(unit(total), count, float(pairs / (count * (count - 1))))

    def joined(self, other: "Prototype") -> "Prototype":
        total = self.direction * self.count + other.direction * other.count
        return Prototype(unit(total), self.count + other.count, self.agreement)


@dataclass(frozen=True, slots=True, kw_only=True)
class Activity:
    id: str
    name: str
    origin: Literal["library", "built-in", "trained", "named"] = "library"
    rules: Rules = field(default_factory=Rules)
    descriptions: tuple[str, ...] = ()
    example_count: int = 0
    # A unit row for each description.
    words: Floats | None = None
    prototypes: dict[str, Prototype] = field(default_factory=dict)
    # Windows that are not this activity.
    counters: Sequence[Vectors] = ()

    @property
    def aptness(self) -> float:
        """How well the words describe the examples' pictures. NaN without either."""
        if self.words is None or "picture" not in self.prototypes:
            return np.nan
        return float((self.words @ self.prototypes["picture"].direction).max())


def own_prototypes(takes: Sequence[Vectors]) -> dict[str, Prototype]:
    """A prototype in each sensor's own space that the takes have."""
    found = {space: [take[space] for take in takes if space in take] for space in SENSOR_OF}
    return {space: Prototype.of(rows) for space, rows in found.items() if rows}


def mean_vectors(windows: Sequence[Vectors]) -> Vectors:
    """Windows of one take as one example. Not unit: a take that wanders comes out shorter."""
    spaces = {space for window in windows for space in window}
    return {
        space: np.mean([window[space] for window in windows if space in window], axis=0)
        for space in spaces
    }
