"""The likeliest path through a whole recording. The diary and a backtest are both this."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from egosense.runtime.decoding.hmm import Chain, chains_of
from egosense.runtime.scoring.activity import Activity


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


def decode(activities: Sequence[Activity], windows: Steps, segments: Steps) -> list[Bout]:
    """A brief activity is read from `segments`, of which only the ends count."""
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
    passing = [
        1 / (1 + math.exp(-peak)) > a.rules.threshold
        for peak, a in zip(peaks, activities, strict=True)
    ]
    for chain in chains_of(activities, np.flatnonzero(passing).tolist()):
        steps = segments if chain.kind == "brief" else windows
        margins = steps.log_odds[:, chain.rows] - chain.thresholds
        if chain.kind == "fallback":
            middles = (steps.starts + steps.ends) / 2
            for bout in bouts:
                if (
                    activities[bout.row].track == chain.track
                    and not activities[bout.row].brief_seconds
                ):
                    margins[slice(*np.searchsorted(middles, [bout.start, bout.end]))] = np.nan
        bouts += _obeying_rules(_bouts(chain, steps, margins), activities)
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


def _obeying_rules(bouts: Iterator[Bout], activities: Sequence[Activity]) -> Iterator[Bout]:
    """As live, where an event starts only once its minimum duration and cooldown are over."""
    ended: dict[int, float] = {}
    for bout in bouts:
        rules, last = activities[bout.row].rules, ended.get(bout.row, -math.inf)
        start = max(bout.start, last)
        if (
            round(bout.end - start, 3) >= rules.min_seconds
            and bout.end - last >= rules.cooldown_seconds
        ):
            ended[bout.row] = bout.end
            yield bout._replace(start=start)
