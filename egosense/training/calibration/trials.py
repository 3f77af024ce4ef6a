"""Few-shot episodes, reduced to the numbers that the scorer's formulas take."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from egosense.runtime.recognition.activity import mean_vectors, own_prototypes
from egosense.runtime.recognition.spaces import SENSOR_OF, Vectors
from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor

WAYS = 6
EPISODES = 250
QUERIES_PER_CLASS = 1


@dataclass(frozen=True, slots=True)
class EmbeddedClip:
    label: str
    group: str
    windows: Sequence[Vectors]

    def only(self, sensor: Sensor) -> "EmbeddedClip":
        own = [{s: v for s, v in w.items() if SENSOR_OF[s] == sensor} for w in self.windows]
        return replace(self, windows=own)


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
    one_wearer: bool = False,
    weight: float = 1.0,
    can_reject: bool = True,
    words: Mapping[str, Floats] | None = None,
) -> Trials:
    """Examples and queries come from different groups or, for `one_wearer`, all from one."""
    random = np.random.default_rng(shots)
    spaces = {space for clip in clips for space in clip.windows[0]}
    clips = [clip for clip in clips if all(window.keys() == spaces for window in clip.windows)]
    takes = {id(clip): mean_vectors(clip.windows) for clip in clips}
    pools = _pools(clips, one_wearer)
    columns: dict[str, list[tuple[np.ndarray, ...]]] = defaultdict(list)
    matches, aptness = [], []
    for _ in range(EPISODES):
        pool = pools[random.integers(len(pools))]
        labels = [str(label) for label in random.choice(list(pool), WAYS, replace=False)]
        drawn = [_draw(pool[label], shots, one_wearer, random) for label in labels]
        prototypes = [own_prototypes([takes[id(c)] for c in support]) for support, _ in drawn]
        queries = [query for _, own in drawn for query in own]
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
        f"{name}, {shots}-shot" + ", one wearer" * one_wearer + ", words" * bool(words),
        weight,
        can_reject,
        {
            space: Closeness(*map(np.array, zip(*rows, strict=True)))
            for space, rows in columns.items()
        },
        (np.array(matches), np.array(aptness)) if words else None,
        np.repeat(np.eye(WAYS, dtype=bool), QUERIES_PER_CLASS, axis=0),
    )


def _pools(clips: Sequence[EmbeddedClip], one_wearer: bool) -> list[dict[str, list[EmbeddedClip]]]:
    """Sets of classes that an episode can be drawn from."""
    pools: dict[str, dict[str, list[EmbeddedClip]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        pools[clip.group if one_wearer else ""][clip.label].append(clip)
    enough = [
        {
            label: own
            for label, own in pool.items()
            if (len(own) > 1 if one_wearer else len({clip.group for clip in own}) > 1)
        }
        for pool in pools.values()
    ]
    return [pool for pool in enough if len(pool) >= WAYS]


def _draw(
    clips: Sequence[EmbeddedClip], shots: int, one_wearer: bool, random: np.random.Generator
) -> tuple[list[EmbeddedClip], list[Vectors]]:
    asked, *others = (clips[index] for index in random.permutation(len(clips)))
    support = [clip for clip in others if one_wearer or clip.group != asked.group][:shots]
    windows = random.integers(len(asked.windows), size=QUERIES_PER_CLASS)
    return support, [asked.windows[index] for index in windows]
