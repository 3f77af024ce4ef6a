"""The likeliest path through a whole recording. The diary and a backtest are both this."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from egosense.runtime.decoding.hmm import MOTION_EDGE_SECONDS, Chain, chains_of
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.scoring.scorer import to_scores


class Steps(NamedTuple):
    """Scores in order of time: of windows that tile a recording, or of segments of those."""

    starts: np.ndarray
    ends: np.ndarray
    # (step, activity), NaN where it is not judged.
    log_odds: np.ndarray


class Bout(NamedTuple):
    """One activity, from its first step that passes to its last."""

    row: int
    start: float
    end: float
    peak_log_odds: float


def decode(
    activities: Sequence[Activity],
    windows: Steps,
    segments: Steps,
    is_from_imu: np.ndarray | None = None,
) -> list[Bout]:
    """A brief activity is read from `segments`.

    `is_from_imu` is (window, activity): whether the IMU has the most to say of it.
    """
    bouts: list[Bout] = []
    # A name that never passes is on no best path, and most never do.
    peaks = np.array(
        [
            np.fmax.reduce(
                (segments if item.brief_seconds else windows).log_odds[:, row], initial=-99
            )
            for row, item in enumerate(activities)
        ]
    )
    passing = to_scores(peaks) > [activity.rules.threshold for activity in activities]
    for chain in chains_of(activities, np.flatnonzero(passing).tolist()):
        steps = segments if chain.kind == "brief" else windows
        margins = steps.log_odds[:, chain.rows] - chain.thresholds
        lasting = [
            bout
            for bout in bouts
            if activities[bout.row].track == chain.track and not activities[bout.row].brief_seconds
        ]
        if chain.kind == "fallback":
            middles = (steps.starts + steps.ends) / 2
            for bout in lasting:
                margins[slice(*np.searchsorted(middles, [bout.start, bout.end]))] = np.nan
        found = list(_bouts(chain, steps, margins))
        if chain.kind == "fallback":
            found = _between(found, lasting)
        elif chain.kind == "lasting" and is_from_imu is not None:
            found = _widened(found, windows, is_from_imu)
        bouts += _obeying_rules(found, activities)
    return sorted(bouts, key=lambda bout: (bout.start, bout.row))


def viterbi(chain: Chain, emissions: np.ndarray, seconds: float) -> np.ndarray:
    """The likeliest state at each step. `emissions` is (step, state), and covers `seconds`."""
    # Nothing begins or ends amid steps at which no name passes, so those go by as one.
    is_quiet, is_judged = emissions.max(axis=1) <= 0, np.isfinite(emissions)
    goes_on = is_quiet[1:] & is_quiet[:-1] & (is_judged[1:] == is_judged[:-1]).all(axis=1)
    firsts = np.flatnonzero(np.append(True, ~goes_on))
    totals, trail = chain.first_totals(), []
    for emission in np.add.reduceat(emissions, firsts):
        totals, before = chain.step(totals, emission)
        trail.append(before)
    # The last activity is left too, but a short clip cannot be asked for more than it could show.
    states = [(totals - chain.exit_costs.clip(max=seconds / 4)).argmax()]
    for before in trail[:0:-1]:
        states.append(before[states[-1]])
    return np.repeat(states[::-1], np.diff(firsts, append=len(emissions)))


def _bouts(chain: Chain, steps: Steps, margins: np.ndarray) -> Iterator[Bout]:
    seconds = steps.ends - steps.starts
    states = viterbi(chain, chain.emissions(margins, seconds[:, None]), seconds.sum())
    for run in np.split(np.arange(len(states)), np.flatnonzero(np.diff(states)) + 1):
        column = states[run[0]] - 1
        if column < 0 or not len(passing := run[margins[run, column] > 0]):
            continue
        # A fallback fills its track. Any other name is cut to what was seen of it.
        first, last = (run if chain.kind == "fallback" else passing)[[0, -1]]
        length, row = chain.activities[column].brief_seconds, chain.rows[column]
        start = max(steps.ends[first] - length, steps.starts[0]) if length else steps.starts[first]
        yield Bout(
            row, float(start), float(steps.ends[last]), float(steps.log_odds[run, row].max())
        )


def _widened(bouts: Sequence[Bout], windows: Steps, is_from_imu: np.ndarray) -> list[Bout]:
    """What the IMU tells of reaches into the window on either side, if that has no other name."""
    widened = []
    for number, bout in enumerate(bouts):
        first, last = np.searchsorted(windows.ends, [bout.start + 1e-3, bout.end])
        start, end, own = bout.start, bout.end, windows.log_odds[:, bout.row]
        is_first, is_last = number == 0, number == len(bouts) - 1
        if is_from_imu[first, bout.row] and first and not np.isnan(own[first - 1]):
            before = windows.starts[0] if is_first else (bouts[number - 1].end + start) / 2
            start = max(start - MOTION_EDGE_SECONDS, before)
        if is_from_imu[last, bout.row] and last + 1 < len(own) and not np.isnan(own[last + 1]):
            after = windows.ends[-1] if is_last else (bouts[number + 1].start + end) / 2
            end = min(end + MOTION_EDGE_SECONDS, after)
        widened.append(bout._replace(start=float(start), end=float(end)))
    return widened


def _between(fallbacks: Sequence[Bout], others: Sequence[Bout]) -> list[Bout]:
    """Each fallback, less the edges that the other bouts on its track reach into."""
    ends, starts = [-math.inf, *(b.end for b in others)], [*(b.start for b in others), math.inf]
    gaps = ((bout, bisect(starts, (bout.start + bout.end) / 2)) for bout in fallbacks)
    return [b._replace(start=max(b.start, ends[n]), end=min(b.end, starts[n])) for b, n in gaps]


def _obeying_rules(bouts: Sequence[Bout], activities: Sequence[Activity]) -> Iterator[Bout]:
    """As live: none begins within its cooldown, or lasts less than its minimum duration."""
    ended: dict[int, float] = {}
    for bout in bouts:
        rules, last = activities[bout.row].rules, ended.get(bout.row, -math.inf)
        start = max(bout.start, last + rules.cooldown_seconds)
        if bout.end > start and round(bout.end - start, 3) >= rules.min_seconds:
            ended[bout.row] = bout.end
            yield bout._replace(start=start)
