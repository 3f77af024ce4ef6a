"""How closely to look: a frame costs more than all else, and changes little where all is plain."""

from collections.abc import Sequence

import numpy as np

from egosense.runtime.bundle import Bundle
from egosense.runtime.decoding.hmm import Chain
from egosense.runtime.scoring.scorer import Judgement, Scorer
from egosense.runtime.windows.pictures import Attention
from egosense.sensors.names import SENSORS

# A track is sure while the window puts its state ahead of every other by these log-odds.
SURE_LOG_ODDS = 2.0
# A gesture's first second shows little of it, so it is looked into from further below.
GESTURE_LOG_ODDS = -7.0
# A longer take is of something that lasts, and has frames enough.
LONGEST_GESTURE_TAKE = 15.0
# Attention also goes to the frames that raised it.
LOOK_BACK_SECONDS = {Attention.DOUBTFUL: 3.0, Attention.CLOSE: 1.0}


def attention_after(judgement: Judgement, states: Sequence[tuple[Chain, int]]) -> Attention:
    """Only what the picture has a say in counts. Context gives no events, so it can wait."""
    attention = Attention.STEADY
    is_seen = judgement.evidence[:, SENSORS.index("video")] != 0
    for chain, state in states:
        counts = is_seen[chain.rows] & [not each.is_context for each in chain.activities]
        if not counts.any():
            continue
        margins = judgement.log_odds[chain.rows] - chain.thresholds
        is_gesture = counts & [each.is_seen_closely for each in chain.activities]
        if (margins[is_gesture] > GESTURE_LOG_ODDS).any():
            return Attention.CLOSE
        # State 0 is "nothing". A contest matters if the picture has a say in either side.
        margins, counts = np.append(0, margins), np.append(False, counts)
        rivals = (counts | counts[state]) & (np.arange(len(margins)) != state)
        if (margins[rivals] > margins[state] - SURE_LOG_ODDS).any():
            attention = Attention.DOUBTFUL
    return attention


def attention_for_take(seconds: float) -> Attention:
    return Attention.CLOSE if seconds <= LONGEST_GESTURE_TAKE else Attention.DOUBTFUL


def needs_every_frame(bundle: Bundle, scorer: Scorer) -> bool:
    """Whether the flow between key frames would miss what was learned from finer movement."""
    if bundle.manifest.shared or not bundle.manifest.video.skips_frames:
        return True
    return any(activity.is_gesture for activity in scorer.activities)
