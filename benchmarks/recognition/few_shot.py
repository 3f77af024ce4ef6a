"""Activities taught by a few examples. Examples and queries never share a group."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.recognition.bench import Bench, Clip, labels_of, top_1, truth_of, with_interval

EPISODES = 200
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


def accuracy(bench: Bench, episode: Episode, *, words: bool) -> float:
    names, support, others = episode
    queries = [clip for clip in others if clip.row.label in names][:QUERIES]
    with bench.taught(support, names, words=words) as catalog:
        return top_1(bench.scores(catalog, queries), truth_of(queries, names))


def sight_and_sound(bench: Bench) -> None:
    pools = bench.clips(bench.rows("ucf7")), bench.clips(bench.measured_rows("ucf7"))
    pictures = [[clip.only(["video"]) for clip in pool] for pool in pools]
    for shots, words in ((1, True), (5, True), (1, False), (5, False)):
        both, video = (
            [accuracy(bench, e, words=words) for e in episodes(*clips, ways=7, shots=shots)]
            for clips in (pools, pictures)
        )
        print(
            f"ucf7 7-way {shots}-shot{', words' * words}: "
            f"video + audio {with_interval(both)}, video {with_interval(video)}"
        )


def sounds(bench: Bench) -> None:
    rows = bench.rows("esc10")
    clips, names = bench.clips(bench.measured_rows("esc10")), labels_of(rows)
    with bench.taught(bench.clips(rows), names) as catalog:
        scores, truth = bench.scores(catalog, clips), truth_of(clips, names)
    named = top_1(scores * (scores >= 0.5), truth)
    print(f"esc10, taught its train split: top-1 {top_1(scores, truth):.1f}%, named {named:.1f}%")
    clips = bench.clips(bench.measured_rows("kitchen"))
    for shots in (1, 5):
        drawn = episodes(clips, clips, ways=5, shots=shots)
        found = [accuracy(bench, episode, words=True) for episode in drawn]
        print(f"kitchen 5-way {shots}-shot: {with_interval(found)}")
    areas = [_open_set_area(bench, episode) for episode in episodes(clips, clips, ways=3, shots=5)]
    print(f"kitchen, 3 taught 5 times against the other 11: AUROC {np.mean(areas):.3f}")


def one_room(bench: Bench) -> None:
    """One person teaches five gestures to a fixed camera, and repeats them."""
    people: dict[str, list[Clip]] = {}
    rows = bench.measured_rows("utd")
    for clip in bench.clips(rows):
        people.setdefault(clip.row.group, []).append(clip)
    random = np.random.default_rng(0)
    drawn = [list(map(str, random.choice(labels_of(rows), 5, replace=False))) for _ in range(30)]
    cases = {
        "5 gestures": drawn,
        "swipe left or right": [["swipe left", "swipe right"]],
        "sit down or stand up": [["sit to stand", "stand to sit"]],
    }
    for case, sets in cases.items():
        for shots in (1, 3):
            for sensors in (["video"], ["imu"], ["video", "imu"]):
                found = [
                    _repeat(bench, [clip.only(sensors) for clip in own], names, shots)  # type: ignore[arg-type]
                    for own in people.values()
                    for names in sets
                ]
                right, others = np.mean(found, axis=0)
                print(
                    f"utd, one person, {case}, {shots}-shot, {' + '.join(sensors)}: "
                    f"top-1 {right:.1f}%, untaught gestures named {others:.1f}%"
                )


def _repeat(
    bench: Bench, clips: Sequence[Clip], names: list[str], shots: int
) -> tuple[float, float]:
    takes = [[clip for clip in clips if clip.row.label == name] for name in names]
    queries = [clip for own in takes for clip in own[shots:]]
    untaught = [clip for clip in clips if clip.row.label not in names][::8]
    with bench.taught([c for own in takes for c in own[:shots]], names, words=False) as catalog:
        named = bench.scores(catalog, untaught).max(axis=1) >= 0.5
        return top_1(bench.scores(catalog, queries), truth_of(queries, names)), 100 * named.mean()


def _open_set_area(bench: Bench, episode: Episode) -> float:
    names, support, queries = episode
    with bench.taught(support, names) as catalog:
        best = bench.scores(catalog, queries).max(axis=1)
    known = truth_of(queries, names).any(axis=1)
    return mannwhitneyu(best[known], best[~known]).statistic / known.sum() / (~known).sum()
