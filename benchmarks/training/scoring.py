"""What `teach` and `replay` would answer, from cached features so that it takes seconds."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from egosense.library.catalog import Catalog
from egosense.library.records import Lesson, Take
from egosense.library.samples import spread
from egosense.library.store import LibraryStore
from egosense.library.teaching import teach_all
from egosense.runtime.bundle import Bundle
from egosense.runtime.embedding.model import Model
from egosense.runtime.embedding.summaries import input_tokens
from egosense.runtime.scoring.scorer import Scorer
from egosense.runtime.scoring.vectors import Vectors, unit
from egosense.runtime.windows.cache import TokenCache
from egosense.runtime.words.prompts import embed_wordings, prompts_for
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.names import Sensor, Subset
from egosense.sensors.opening import open_source
from egosense.training.data.episodes import EpisodeSampler
from egosense.training.evaluation.figures import Figure

WINDOWS_A_ROW = 4
PENALTIES = (0.03, 0.1, 0.3, 1, 3, 10)


def named_windows(
    bundle: Bundle, rows: Sequence[ManifestRow], sensors: Subset
) -> list[tuple[str, str]]:
    """Each window's label, and the class that it scores over 0.5 for, or "". Nothing is taught."""
    with Model(bundle, "onnxruntime", threads=1) as model, tempfile.TemporaryDirectory() as home:
        scorer = Catalog(model, LibraryStore(Path(home) / "library")).scorer
        cache, found = TokenCache(model.encoders), []
        for row in rows:
            windows = cache.windows(open_source(str(row.path), warn=False), row.start, row.end)
            for window in spread(windows, WINDOWS_A_ROW):
                if window.tokens.keys() >= set(sensors):
                    vectors = model.spaces.embed(window.only(sensors).tokens)
                    found.append((row.label, _best(scorer, vectors, above=0.5)))
    return found


class Clips:
    """Each clip's last window, which for these sets is the whole clip."""

    def __init__(self, bundle: Bundle, rows: Sequence[ManifestRow]) -> None:
        self._model = Model(bundle, "onnxruntime", threads=1)
        cache = TokenCache(self._model.encoders)
        self._windows = [cache.windows(open_source(str(row.path), warn=False))[-1] for row in rows]
        self._labels = np.array([row.label for row in rows])
        self._groups = np.array([row.group for row in rows])

    def top_1(self, asked: Subset) -> Figure:
        """Among the clips' names, with nothing taught. A silent clip counts as wrong."""
        with tempfile.TemporaryDirectory() as home:
            names = sorted(set(self._labels))
            scorer = Catalog(self._model, LibraryStore(Path(home) / "library"), only=names).scorer
        answers = [_best(scorer, vectors) for vectors in self._embedded(asked)]
        return Figure.of_windows(self._labels == answers, np.arange(len(answers)))

    def by_ridge_map(self, taught: "Clips") -> Figure:
        """The baseline for `align`: standardised sound is regressed on the picture, with the
        penalty that does best when each window is left out, and compared with the names."""
        paired = [w.tokens for w in taught._windows if w.tokens.keys() >= {"video", "audio"}]
        heard = [i for i, window in enumerate(self._windows) if "audio" in window.tokens]
        sounds, asked = (
            np.array([input_tokens(one, {}, ["sound"])["sound"].values[0] for one in each])
            for each in (paired, [self._windows[i].tokens for i in heard])
        )
        sounds, asked = (unit((x - sounds.mean(0)) / sounds.std(0)) for x in (sounds, asked))
        pictures = unit(np.array([one["video"].values.mean(axis=0) for one in paired]))
        pictures -= pictures.mean(axis=0)
        inverse = min(
            (np.linalg.inv(sounds @ sounds.T + x * np.eye(len(sounds))) for x in PENALTIES),
            key=lambda inverse: np.square(inverse @ pictures / inverse.diagonal()[:, None]).sum(),
        )
        names = np.unique(self._labels)
        words = embed_wordings(self._model.bundle, [tuple(prompts_for(name)) for name in names])
        closeness = asked @ sounds.T @ inverse @ pictures @ unit(words - words.mean(axis=0)).T
        right = np.zeros(len(self._labels), bool)
        right[heard] = names[closeness.argmax(axis=1)] == self._labels[heard]
        return Figure.of_windows(right, np.arange(len(right)))

    def few_shot(self, taught: Sensor, asked: Sensor, *, shots: int, episodes: int = 100) -> Figure:
        """5-way episodes, each taught into a new library."""
        labels, groups = (
            np.unique(x, return_inverse=True)[1] for x in (self._labels, self._groups)
        )
        sampler = EpisodeSampler(labels, groups, shots=shots, queries=4)
        vectors, rng, shares = self._embedded((asked,)), np.random.default_rng(0), []
        for _ in range(episodes):
            _, support, queries = sampler.draw(rng, 5)
            lessons = [
                Lesson(str(self._labels[i]), Take([self._windows[i].only([taught])]))
                for i in support.flat
            ]
            with tempfile.TemporaryDirectory() as home:
                library, names = LibraryStore(Path(home) / "library"), self._labels[support[:, 0]]
                catalog = Catalog(self._model, library, only=names.tolist())
                teach_all(catalog, lessons, review=False)
            shares.append(
                np.mean(
                    [_best(catalog.scorer, vectors[i]) == self._labels[i] for i in queries.flat]
                )
            )
        return Figure.of_episodes(np.array(shares))

    def _embedded(self, sensors: Subset) -> list[Vectors]:
        return [self._model.spaces.embed(one.only(sensors).tokens) for one in self._windows]


def _best(scorer: Scorer, vectors: Vectors, above: float = 0.0) -> str:
    judgement = scorer.judge(vectors)
    row = judgement.best
    return "" if row is None or judgement.scores[row] <= above else scorer.activities[row].name
