"""A run's encoded windows, in order, to scores and events."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from egosense.runtime.attention import attention_after
from egosense.runtime.decoding.hmm import MOTION_EDGE_SECONDS
from egosense.runtime.decoding.live import LiveDecoder, Step
from egosense.runtime.embedding.model import Model
from egosense.runtime.embedding.spaces import Spaces
from egosense.runtime.results import EventEnd, EventStart, WindowResult
from egosense.runtime.scoring.background import RunBackground, Viewpoint
from egosense.runtime.scoring.scorer import Judgement, Scorer
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.windows.pictures import Attention
from egosense.runtime.windows.segments import STEP_SECONDS, extent, levels, segments_of
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import SENSORS, Sensor

SCORE_DIGITS = 9
LEADING = 3
# A photo has no length, and counts as a whole window.
PHOTO_SECONDS = 5.0
# The log-odds of a brief activity on a segment that is empty, such as digital silence.
ABSENT_LOG_ODDS = -20.0


class Judging(Protocol):
    """A model, and the activities in force. The scorer may be swapped whole at any time."""

    model: Model
    scorer: Scorer


class Interpreter:
    def __init__(self, judging: Judging, source: str, run_id: str = "") -> None:
        self.background = RunBackground()
        self.events = LiveDecoder(source, run_id)
        # How closely the camera's next frames should be looked at.
        self.attention = Attention.DOUBTFUL
        self._viewpoint = Viewpoint()
        self._judging = judging
        self._source = source
        self._last = EncodedWindow(-np.inf, -np.inf, {})

    def interpret(
        self, window: EncodedWindow, *, held_look: Tokens | None = None
    ) -> tuple[Vectors, WindowResult, list[EventStart | EventEnd]]:
        """`held_look` is what an on-demand camera last saw. It stands in while the camera rests."""
        tokens = dict(window.tokens)
        if held_look is not None and tokens:
            tokens.setdefault("video", held_look)
        spaces, scorer = self._judging.model.spaces, self.background.scorer(self._judging.scorer)
        seconds = window.end - max(self._last.end, window.start) or PHOTO_SECONDS
        is_whole = tokens.keys() == window.tokens.keys()
        vectors = dict(window.vectors) if is_whole and window.vectors else spaces.embed(tokens)
        vectors = self._viewpoint.marked(vectors, seconds)
        parts, segments = _segments(window, scorer, spaces)
        judgement = scorer.judge(vectors, segments)
        if is_whole:
            self.background.offer((window.start, window.end), vectors, segments)
        steps = self._steps(window, seconds, parts, scorer, judgement)
        events = self.events.update(scorer.activities, steps[0], steps[1:])
        self.attention = attention_after(judgement, self.events.states)
        self._last = window
        return (
            vectors,
            window_result(self._source, window, scorer, judgement, self.events.tracks),
            events,
        )

    def _steps(
        self,
        window: EncodedWindow,
        seconds: float,
        parts: Mapping[float, Sequence[EncodedWindow]],
        scorer: Scorer,
        judgement: Judgement,
    ) -> list[Step]:
        """The window, and then each half second of it that no earlier window had."""
        # No event begins before its sensors gave anything.
        first = max((extent([window.only([s])])[0] for s in window.tokens), default=window.start)
        # A window names an activity once that fills about half of it, so its middle is the onset.
        middle, count = max((window.start + window.end) / 2, first), len(scorer.activities)
        is_new = window.start >= self._last.end or window.tokens.keys() - self._last.tokens.keys()
        is_from_imu = np.abs(judgement.evidence).argmax(axis=1) == SENSORS.index("imu")
        reach = is_from_imu * min(MOTION_EDGE_SECONDS, window.end - middle)
        onsets = np.full(count, first) if is_new else np.maximum(middle - reach, first)
        evidence, now = judgement.evidence, window.end
        steps = [Step(judgement.log_odds, evidence, onsets, middle + reach, seconds, now)]
        for back in range(max(round(seconds / STEP_SECONDS), 1) * bool(parts))[::-1]:
            end, onsets = window.end - back * STEP_SECONDS, np.zeros(count)
            log_odds = np.where(np.isnan(judgement.log_odds), np.nan, ABSENT_LOG_ODDS)
            for length, own in parts.items():
                for index in (i for i, part in enumerate(own) if abs(part.end - end) < 1e-3):
                    rows = scorer.rows[length]
                    found = [judgement.by_segment[row][index] for row in rows]
                    log_odds[rows] = np.fmax(log_odds[rows], found)
                    onsets[rows] = max(own[index].start, min(first, end - STEP_SECONDS))
            steps.append(Step(log_odds, evidence, onsets, np.full(count, end), STEP_SECONDS, now))
        return steps


def judge_window(judging: Judging, window: EncodedWindow) -> Judgement:
    """As the first window of a run would be."""
    scorer, spaces = judging.scorer, judging.model.spaces
    return scorer.judge(spaces.embed(window.tokens), _segments(window, scorer, spaces)[1])


def window_result(
    source: str,
    window: EncodedWindow,
    scorer: Scorer,
    judgement: Judgement,
    tracks: dict[str, str | None],
) -> WindowResult:
    """Context is in `tracks` alone."""
    activities, scores = scorer.activities, judgement.scores.round(SCORE_DIGITS).tolist()
    judged = np.flatnonzero(~np.isnan(judgement.log_odds))
    rows = judged[np.argsort(-judgement.log_odds[judged], kind="stable")].tolist()
    rows = [row for row in rows if not activities[row].is_context]
    passing = [row for row in rows if scores[row] >= activities[row].rules.threshold]
    named = [row for row in passing if activities[row].is_doing][:1]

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
        leading={activities[row].name: evidence(row) for row in rows[:LEADING] + named},
        levels={s: round(float(own.max()), 3) for s, own in measured.items() if own is not None},
        tracks=tracks,
    )


def _segments(
    window: EncodedWindow, scorer: Scorer, spaces: Spaces
) -> tuple[dict[float, list[EncodedWindow]], dict[float, list[Vectors]]]:
    """For each length that a brief activity asks for, the window's parts and their vectors."""
    parts = {length: segments_of(window, length) for length in scorer.segment_lengths}
    return parts, {n: spaces.embed_all([p.tokens for p in own]) for n, own in parts.items()}
