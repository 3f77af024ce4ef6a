"""Accuracies with their 95% intervals, and the tables that hold them."""

import math

import numpy as np
from msgspec import Struct

Z_95 = 1.96


class Figure(Struct, frozen=True):
    """In per cent."""

    accuracy: float
    low: float
    high: float
    # Of windows, or of episodes.
    count: int

    @classmethod
    def of_windows(cls, right: np.ndarray, rows: np.ndarray) -> "Figure":
        """Wilson's interval. The windows of one manifest row count as one observation."""
        share, count = float(right.mean()), len(np.unique(rows))
        shrink = 1 + Z_95**2 / count
        middle = (share + Z_95**2 / (2 * count)) / shrink
        reach = Z_95 * math.sqrt(share * (1 - share) / count + (Z_95 / (2 * count)) ** 2) / shrink
        return cls._in_per_cent(share, middle - reach, middle + reach, len(right))

    @classmethod
    def of_episodes(cls, shares: np.ndarray) -> "Figure":
        """As the papers give it: the uncertainty from drawing episodes, not recordings."""
        mean, reach = float(shares.mean()), Z_95 * shares.std(ddof=1) / math.sqrt(len(shares))
        return cls._in_per_cent(mean, mean - reach, mean + reach, len(shares))

    @classmethod
    def _in_per_cent(cls, share: float, low: float, high: float, count: int) -> "Figure":
        accuracy, low, high = (round(100 * float(np.clip(x, 0, 1)), 2) for x in (share, low, high))
        return cls(accuracy, low, high, count)

    def __str__(self) -> str:
        return f"{self.accuracy:.1f} [{self.low:.1f}, {self.high:.1f}]"


class Row(Struct, frozen=True, omit_defaults=True):
    # What sets the row apart, such as its setting and sensors.
    setting: dict[str, str]
    # By method.
    figures: dict[str, Figure]
    published: dict[str, float] = {}


class Table(Struct, frozen=True):
    name: str
    title: str
    rows: list[Row]

    def cells(self) -> list[list[str]]:
        """The heading, then each row. A published value stands beside the measured one."""
        settings = _keys([row.setting for row in self.rows])
        published = _keys([row.published for row in self.rows])
        methods = _keys([row.figures | dict.fromkeys(published) for row in self.rows])
        lines = [list(settings)]
        for method in methods:
            lines[0] += [method, "published"] if method in published else [method]
        for row in self.rows:
            line = [row.setting.get(key, "") for key in settings]
            for method in methods:
                line.append(str(row.figures.get(method, "-")))
                if method in published:
                    line.append(f"{row.published[method]:.2f}" if method in row.published else "-")
            lines.append(line)
        return lines


class Confusion(Struct, frozen=True):
    names: list[str]
    # A row for each true class, a column for each answer.
    counts: list[list[int]]


class Report(Struct, frozen=True):
    title: str
    tables: list[Table]
    # What was left out or assumed, and why.
    notes: list[str]
    # Of the product's own scorer, with every sensor.
    confusion: Confusion | None = None


def _keys(mappings: list[dict]) -> list[str]:
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))
