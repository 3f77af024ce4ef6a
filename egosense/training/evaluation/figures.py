"""What a report holds: accuracies with their 95% intervals, tables, and predictions."""

import math
from collections import defaultdict

import numpy as np
from msgspec import Struct, structs
from scipy import stats

from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Subset, subset_name
from egosense.text import name_key
from egosense.training.data.samples import Samples

Z_95 = 1.96


class Figure(Struct, frozen=True, omit_defaults=True):
    """In per cent."""

    accuracy: float
    low: float
    high: float
    # Of windows, episodes or runs.
    count: int
    # Over runs.
    deviation: float | None = None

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
    def of_runs(cls, figures: list["Figure"]) -> "Figure":
        if len(figures) == 1:
            return figures[0]
        shares = np.array([figure.accuracy for figure in figures]) / 100
        mean, reach = shares.mean(), stats.t.ppf(0.975, len(shares) - 1) * stats.sem(shares)
        figure = cls._in_per_cent(mean, mean - reach, mean + reach, len(shares))
        return structs.replace(figure, deviation=round(100 * float(shares.std(ddof=1)), 2))

    @classmethod
    def _in_per_cent(cls, share: float, low: float, high: float, count: int) -> "Figure":
        accuracy, low, high = (round(100 * float(np.clip(x, 0, 1)), 2) for x in (share, low, high))
        return cls(accuracy, low, high, count)

    def __str__(self) -> str:
        if self.deviation is not None:
            return f"{self.accuracy:.1f} ± {self.deviation:.1f}"
        return f"{self.accuracy:.1f} [{self.low:.1f}, {self.high:.1f}]"


class TableRow(Struct, frozen=True, omit_defaults=True):
    # What sets the row apart, such as its setting and sensors.
    setting: dict[str, str]
    # By method.
    figures: dict[str, Figure]
    published: dict[str, float] = {}


class Table(Struct, frozen=True):
    name: str
    title: str
    rows: list[TableRow]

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


class Prediction(Struct, frozen=True):
    """One window of a manifest's row, with one set of sensors on."""

    row: int
    path: str
    start: float
    end: float
    label: str
    sensors: str = ""
    predicted: str = ""
    score: float = 0.0
    # The seed, or the group that was left out.
    run: str = ""

    @classmethod
    def unanswered(
        cls,
        samples: Samples,
        index: int,
        window: EncodedWindow,
        paths: dict[int, str],
        run: str = "",
    ) -> "Prediction":
        row, label = samples.table[["row", "label"]][index].tolist()
        return cls(row, paths[row], window.start, window.end, samples.label_names[label], run=run)

    def answered(self, sensors: Subset, name: str, score: float) -> "Prediction":
        # In the manifest's spelling, so that a right answer equals its label.
        name = self.label if name_key(name) == name_key(self.label) else name
        rounded = round(float(score), 4)
        return structs.replace(self, sensors=subset_name(sensors), predicted=name, score=rounded)


class Confusion(Struct, frozen=True):
    names: list[str]
    # A row for each true class, a column for each answer, and a last one for any other answer.
    counts: list[list[int]]
    sensors: str


class Results(Struct, frozen=True, omit_defaults=True):
    title: str
    tables: list[Table]
    # What was left out or assumed, and why.
    notes: list[str]
    confusion: Confusion | None = None
    predictions: list[Prediction] = []

    def add(self, name: str, title: str, rows: list[TableRow]) -> bool:
        """Leaves out rows with no figure, and says whether there is a table left."""
        if measured := [row for row in rows if row.figures]:
            self.tables.append(Table(name, title, measured))
        return bool(measured)

    def cells(self, sensors: str) -> tuple[list[str], dict[tuple[int, int], list[Prediction]]]:
        """The true classes, and the predictions in each cell of their confusion matrix."""
        chosen = [each for each in self.predictions if each.sensors == sensors]
        names = sorted({each.label for each in chosen})
        places, cells = {name_key(name): i for i, name in enumerate(names)}, defaultdict(list)
        for each in chosen:
            column = places.get(name_key(each.predicted), len(names))
            cells[places[name_key(each.label)], column].append(each)
        return names, cells

    def with_confusion(self, sensors: Subset) -> "Results":
        names, cells = self.cells(subset_name(sensors))
        size = len(names)
        counts = [[len(cells[row, column]) for column in range(size + 1)] for row in range(size)]
        confusion = Confusion(names, counts, subset_name(sensors)) if names else None
        return structs.replace(self, confusion=confusion)


def _keys(mappings: list[dict]) -> list[str]:
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))
