"""A run's encoded windows, in order, to scores and events."""

from collections.abc import Mapping, Sequence

import numpy as np

from egosense.library.catalog import Catalog
from egosense.runtime.embedding.spaces import Spaces
from egosense.runtime.events import EventTracker, ScoredSpan
from egosense.runtime.results import EventEnd, EventStart, WindowResult
from egosense.runtime.scoring.background import RunBackground
from egosense.runtime.scoring.scorer import Judgement, Scorer, to_scores
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.tracks import BUILT_IN_TRACKS
from egosense.runtime.windows.stretches import levels, stretches_of
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import SENSORS, Sensor

SCORE_DIGITS = 9
LEADING = 3


class Interpreter:
    def __init__(self, catalog: Catalog, source: str, run_id: str = "") -> None:
        self.background = RunBackground()
        self.events = EventTracker(source, run_id)
        self._catalog = catalog
        self._source = source
        self._last_end = -np.inf

    def interpret(
        self, window: EncodedWindow, *, held_look: Tokens | None = None
    ) -> tuple[Vectors, WindowResult, list[EventStart | EventEnd]]:
        """`held_look` is what an on-demand camera last saw. It stands in while the camera rests."""
        tokens = dict(window.tokens)
        if held_look is not None and tokens:
            tokens.setdefault("video", held_look)
        if "video" not in tokens:
            self.background.lose_camera(self.events.ongoing)
        spaces, scorer = self._catalog.model.spaces, self.background.scorer(self._catalog.scorer)
        vectors = spaces.embed(tokens)
        parts, stretches = _stretches(window, scorer, spaces)
        judgement = scorer.judge(vectors, stretches)
        if tokens.keys() == window.tokens.keys():
            span = window.start, window.end
            self.background.offer(span, vectors, stretches, scorer=scorer, judgement=judgement)
        result = window_result(self._source, window, scorer, judgement)
        moments = self._newest_moments(parts, scorer, judgement)
        self._last_end = window.end
        activities = {activity.id: activity for activity in scorer.activities}
        return vectors, result, self.events.update(result, activities, moments)

    def _newest_moments(
        self, parts: Mapping[float, Sequence[EncodedWindow]], scorer: Scorer, judgement: Judgement
    ) -> dict[str, ScoredSpan]:
        """For each momentary activity, the best stretch that no earlier window had."""
        moments = {}
        for row, log_odds in judgement.by_stretch.items():
            activity = scorer.activities[row]
            own = zip(log_odds.tolist(), parts[activity.stretch_seconds or 0], strict=False)
            if new := [(odds, p.start, p.end) for odds, p in own if p.end > self._last_end + 1e-3]:
                best, start, end = max(new)
                moments[activity.id] = ScoredSpan(float(to_scores(np.array(best))), start, end)
        return moments


def judge_window(catalog: Catalog, window: EncodedWindow) -> Judgement:
    """As the first window of a run would be."""
    scorer, spaces = catalog.scorer, catalog.model.spaces
    _, stretches = _stretches(window, scorer, spaces)
    return scorer.judge(spaces.embed(window.tokens), stretches)


def window_result(
    source: str, window: EncodedWindow, scorer: Scorer, judgement: Judgement
) -> WindowResult:
    scores = judgement.scores.round(SCORE_DIGITS).tolist()
    judged = np.flatnonzero(~np.isnan(judgement.log_odds))
    rows = judged[np.argsort(-judgement.log_odds[judged], kind="stable")].tolist()
    activities = scorer.activities
    named = [row for row in rows if scores[row] >= activities[row].rules.threshold][:1]

    def evidence(row: int) -> dict[Sensor, float]:
        parts = judgement.evidence[row].round(3).tolist()
        return {sensor: part for sensor, part in zip(SENSORS, parts, strict=True) if part}

    measured = {sensor: levels(sensor, tokens) for sensor, tokens in window.tokens.items()}
    return WindowResult(
        source,
        window.start,
        window.end,
        tuple(window.tokens),
        activities[named[0]].name if named else None,
        {activities[row].name: scores[row] for row in rows},
        evidence((named or rows)[0]) if rows else {},
        tracks=dict.fromkeys(BUILT_IN_TRACKS)
        | {activities[row].track: activities[row].name for row in named},
        leading={activities[row].name: evidence(row) for row in rows[:LEADING] + named},
        levels={s: round(float(own.max()), 3) for s, own in measured.items() if own is not None},
    )


def _stretches(
    window: EncodedWindow, scorer: Scorer, spaces: Spaces
) -> tuple[dict[float, list[EncodedWindow]], dict[float, list[Vectors]]]:
    """For each length that a momentary activity asks for, the window's parts and their vectors."""
    parts = {length: stretches_of(window, length) for length in scorer.stretch_lengths}
    return parts, {n: [spaces.embed(part.tokens) for part in own] for n, own in parts.items()}
