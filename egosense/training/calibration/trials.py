"""Few-shot episodes, reduced to the numbers that the scorer's formulas take."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal

import numpy as np

from egosense.runtime.recognition.activity import mean_vectors, own_prototypes
from egosense.runtime.recognition.vectors import SENSOR_OF, Vectors
from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor

WAYS = 6
EPISODES = 250

# Examples and queries come from many groups kept apart, from one group, or from one group each.
Wearers = Literal["many", "one", "two"]


@dataclass(frozen=True, slots=True)
class EmbeddedClip:
    label: str
    group: str
    windows: Sequence[Vectors]

    def only(self, sensor: Sensor) -> "EmbeddedClip":
        own = [{s: v for s, v in w.items() if SENSOR_OF[s] == sensor} for w in self.windows]
        return replace(self, windows=own)


# One class's clips to teach from, and to ask about.
_Candidates = tuple[list[EmbeddedClip], list[EmbeddedClip]]


@dataclass(frozen=True, slots=True)
class Closeness:
    """One space. Cosines are (episode, query, activity); the others (episode, 1, activity)."""

    cosines: np.ndarray
    counts: np.ndarray
    agreements: np.ndarray


@dataclass(frozen=True, slots=True)
class Trials:
    name: str
    weight: float
    # False where no examples could tell what lies outside them, so that only ranking is fair.
    can_reject: bool
    spaces: dict[str, Closeness]
    # Each query's cosine with each activity's words, and each activity's aptness.
    words: tuple[np.ndarray, np.ndarray] | None
    # (query, activity): which activity each query shows.
    truth: np.ndarray


def in_one_room(clips: Sequence[EmbeddedClip], room: Sequence[EmbeddedClip]) -> list[EmbeddedClip]:
    """Sounds, each with an unrelated view of one room: a camera that is on and cannot help."""
    views = np.random.default_rng(0).integers(len(room), size=len(clips))
    return [
        replace(clip, windows=[clip.windows[0] | room[view].only("video").windows[0]])
        for clip, view in zip(clips, views, strict=True)
    ]


def halves(clips: Sequence[EmbeddedClip]) -> list[EmbeddedClip]:
    """Long recordings as two takes each, so that one wearer can be both taught and asked."""
    return [
        replace(clip, windows=windows)
        for clip in clips
        if (middle := len(clip.windows) // 2) > 1
        # The window between them overlaps both.
        for windows in (clip.windows[:middle], clip.windows[middle + 1 :])
    ]


def draw_trials(
    name: str,
    clips: Sequence[EmbeddedClip],
    *,
    shots: int,
    wearers: Wearers = "many",
    weight: float = 1.0,
    can_reject: bool = True,
    words: Mapping[str, Floats] | None = None,
) -> Trials:
    random = np.random.default_rng(shots)
    spaces = {space for clip in clips for space in clip.windows[0]}
    clips = [clip for clip in clips if all(window.keys() == spaces for window in clip.windows)]
    takes = {id(clip): mean_vectors(clip.windows) for clip in clips}
    pools = _pools(clips, wearers)
    columns: dict[str, list[tuple[np.ndarray, ...]]] = defaultdict(list)
    matches, aptness = [], []
    for _ in range(EPISODES):
        pool = pools[random.integers(len(pools))]
        labels = [str(label) for label in random.choice(list(pool), WAYS, replace=False)]
        drawn = [_draw(pool[label], shots, wearers, random) for label in labels]
        prototypes = [own_prototypes([takes[id(c)] for c in support]) for support, _ in drawn]
        queries = [query for _, query in drawn]
        for space in spaces - {"picture"}:
            row = [found[space] for found in prototypes]
            directions = np.array([prototype.direction for prototype in row])
            columns[space].append(
                (
                    np.array([query[space] for query in queries]) @ directions.T,
                    np.array([[prototype.count for prototype in row]]),
                    np.array([[prototype.agreement for prototype in row]], dtype=float),
                )
            )
        if words:
            pictures = np.array([query["picture"] for query in queries])
            named = np.array([words[label] for label in labels])
            shown = np.array([found["picture"].direction for found in prototypes])
            matches.append(pictures @ named.T)
            aptness.append([(named * shown).sum(axis=1)])
    return Trials(
        f"{name}, {shots}-shot, {wearers}" + ", words" * bool(words),
        weight,
        can_reject,
        {
            space: Closeness(*map(np.array, zip(*rows, strict=True)))
            for space, rows in columns.items()
        },
        (np.array(matches), np.array(aptness)) if words else None,
        np.eye(WAYS, dtype=bool),
    )


def _pools(clips: Sequence[EmbeddedClip], wearers: Wearers) -> list[dict[str, _Candidates]]:
    """Sets of classes that an episode can be drawn from."""
    groups: dict[str, dict[str, list[EmbeddedClip]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        groups["" if wearers == "many" else clip.group][clip.label].append(clip)
    pairs = permutations(groups, 2) if wearers == "two" else zip(groups, groups, strict=True)
    pools = [
        {
            label: (taught, groups[asker][label])
            for label, taught in groups[teacher].items()
            if label in groups[asker] and (wearers == "two" or len(taught) > 1)
        }
        for teacher, asker in pairs
    ]
    return [pool for pool in pools if len(pool) >= WAYS]


def _draw(
    candidates: _Candidates, shots: int, wearers: Wearers, random: np.random.Generator
) -> tuple[list[EmbeddedClip], Vectors]:
    taught, askable = candidates
    asked = askable[random.integers(len(askable))]
    others = [
        clip
        for clip in (taught[index] for index in random.permutation(len(taught)))
        if (clip is not asked if wearers == "one" else clip.group != asked.group)
    ]
    return others[:shots], asked.windows[int(random.integers(len(asked.windows)))]
