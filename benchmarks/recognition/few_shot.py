"""Activities taught by a few examples. Examples and queries never share a group."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.recognition.context import (
    BenchmarkContext,
    Clip,
    labels_of,
    top_1,
    truth_of,
    with_interval,
)
from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.teaching import teach
from egosense.runtime.results import WindowResult
from egosense.sensors.names import Sensor

EPISODES = 100
QUERIES = 60

Episode = tuple[list[str], list[Clip], list[Clip]]


def episodes(
    taught_from: Sequence[Clip], asked_from: Sequence[Clip], *, ways: int, shots: int
) -> Iterator[Episode]:
    """Names, examples and the clips of every class that may be asked."""
    random = np.random.default_rng(0)
    labels = labels_of([clip.row for clip in taught_from])
    for _ in range(EPISODES):
        names = sorted(map(str, random.choice(labels, ways, replace=False)))
        support = []
        for name in names:
            own = [clip for clip in taught_from if clip.row.label == name]
            support += [own[index] for index in random.permutation(len(own))[:shots]]
        used = {clip.row.group for clip in support}
        others = [clip for clip in asked_from if clip.row.group not in used]
        yield names, support, [others[index] for index in random.permutation(len(others))]


def accuracy(context: BenchmarkContext, episode: Episode, *, words: bool) -> float:
    names, support, others = episode
    queries = [clip for clip in others if clip.row.label in names][:QUERIES]
    with context.taught(support, names, words=words) as catalog:
        return top_1(context.scores(catalog, queries), truth_of(queries, names))


def sight_and_sound(context: BenchmarkContext) -> None:
    pools = context.clips(context.rows("ucf7")), context.clips(context.measured_rows("ucf7"))
    pictures = [[clip.only(["video"]) for clip in pool] for pool in pools]
    for shots, words in ((1, True), (5, True), (1, False), (5, False)):
        both, video = (
            [accuracy(context, e, words=words) for e in episodes(*clips, ways=7, shots=shots)]
            for clips in (pools, pictures)
        )
        print(
            f"ucf7 7-way {shots}-shot{', words' * words}: "
            f"video + audio {with_interval(both)}, video {with_interval(video)}"
        )


def sounds(context: BenchmarkContext) -> None:
    rows = context.rows("esc10")
    clips, names = context.clips(context.measured_rows("esc10")), labels_of(rows)
    with context.taught(context.clips(rows), names, label_set="esc10") as catalog:
        scores, truth = context.scores(catalog, clips), truth_of(clips, names)
    named = top_1(scores * (scores >= 0.5), truth)
    print(f"esc10, taught its train split: top-1 {top_1(scores, truth):.1f}%, named {named:.1f}%")
    clips = context.clips(context.measured_rows("kitchen"))
    for shots in (1, 5):
        drawn = episodes(clips, clips, ways=5, shots=shots)
        found = [accuracy(context, episode, words=True) for episode in drawn]
        print(f"kitchen 5-way {shots}-shot: {with_interval(found)}")
    areas = [
        _open_set_area(context, episode) for episode in episodes(clips, clips, ways=3, shots=5)
    ]
    print(f"kitchen, 3 taught 5 times against the other 11: AUROC {np.mean(areas):.3f}")


def one_room(context: BenchmarkContext) -> None:
    """One person teaches five gestures to a fixed camera, and repeats them."""
    people: dict[str, list[Clip]] = {}
    rows = context.measured_rows("utd")
    for clip in context.clips(rows):
        people.setdefault(clip.row.group, []).append(clip)
    random = np.random.default_rng(0)
    drawn = [list(map(str, random.choice(labels_of(rows), 5, replace=False))) for _ in range(10)]
    setups: list[tuple[str, list[list[str]], list[Sensor], bool]] = [
        ("5 gestures", drawn, ["video"], False),
        ("5 gestures, with background", drawn, ["video"], True),
        ("5 gestures", drawn, ["video", "imu"], False),
        ("swipe left or right", [["swipe left", "swipe right"]], ["video"], False),
        ("swipe left or right", [["swipe left", "swipe right"]], ["video", "imu"], False),
        ("sit down or stand up", [["sit to stand", "stand to sit"]], ["video"], False),
        ("sit down or stand up", [["sit to stand", "stand to sit"]], ["video", "imu"], False),
    ]
    for case, sets, sensors, background in setups:
        for shots in (1, 3):
            found = [
                _repeat(context, [clip.only(sensors) for clip in own], names, shots, background)
                for own in people.values()
                for names in sets
            ]
            right, named, others = np.mean(found, axis=0)
            print(
                f"utd, one person, {case}, {shots}-shot, {' + '.join(sensors)}: "
                f"top-1 {right:.1f}%, named {named:.1f}%, untaught gestures named {others:.1f}%"
            )


def _repeat(
    context: BenchmarkContext, clips: Sequence[Clip], names: list[str], shots: int, background: bool
) -> tuple[float, float, float]:
    takes = [[clip for clip in clips if clip.row.label == name] for name in names]
    queries = [clip for own in takes for clip in own[shots:]]
    # One clip of each untaught gesture: half are asked about, and half may be the background.
    untaught = list({c.row.label: c for c in clips if c.row.label not in names}.values())
    with context.taught([c for own in takes for c in own[:shots]], names, words=False) as catalog:
        if background:
            idle = Take([window for clip in untaught[1::2] for window in context.take_of(clip)])
            teach(catalog, None, idle, kind="background")
        others = _last_scores(context, catalog, untaught[::2]).max(axis=1) >= 0.5
        scores, truth = _last_scores(context, catalog, queries), truth_of(queries, names)
    return top_1(scores, truth), top_1(scores * (scores >= 0.5), truth), 100 * others.mean()


def _last_scores(context: BenchmarkContext, catalog: Catalog, clips: Sequence[Clip]) -> np.ndarray:
    """(clip, activity), from the last window of each one's replay."""
    rows = []
    for clip in clips:
        results = context.replayed(catalog, clip.row.path, list(clip.windows[-1].tokens))
        last = [result for result in results if isinstance(result, WindowResult)][-1]
        rows.append([last.scores.get(each.name, 0) for each in catalog.scorer.activities])
    return np.array(rows)


def _open_set_area(context: BenchmarkContext, episode: Episode) -> float:
    names, support, queries = episode
    with context.taught(support, names) as catalog:
        best = context.scores(catalog, queries).max(axis=1)
    known = truth_of(queries, names).any(axis=1)
    return mannwhitneyu(best[known], best[~known]).statistic / known.sum() / (~known).sum()
