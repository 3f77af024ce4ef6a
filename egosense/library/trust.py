"""How far an activity can be trusted, by cross-validation on what the library holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import Struct

from egosense.library.catalog import Catalog
from egosense.library.copies import COPIES
from egosense.library.records import Example
from egosense.library.samples import spread
from egosense.library.teaching import take_scores
from egosense.runtime.interpreter import judge_window
from egosense.runtime.windows.tokens import EncodedWindow

# Each fold is a new fit, and each example of something else is judged window by window.
MOST_FOLDS, MOST_OTHERS = 10, 40
CLEAN, OTHER = "as taught", "something else"
WORDING = {
    "quieter": "18 dB quieter",
    "background": "over background",
    "crowd": "over a crowd",
    "speech": "over speech",
}


class Trial(Struct, frozen=True):
    condition: str
    named: int
    tried: int


def held_out_trials(catalog: Catalog) -> list[Trial]:
    """For the catalog's first activity. Each example is judged by a fit that has not seen it."""
    activity, every = catalog.scorer.activities[0], catalog.library.examples()
    own = [e for e in every if (e.kind, e.activity_id) == ("example", activity.id)]
    others = [e for e in every if e.kind != "example" and e.activity_id in (None, activity.id)]
    if len(own) < 2:
        return []
    # Only the first examples of a long list have copies.
    own, others = own[:MOST_FOLDS], spread(others, MOST_OTHERS)
    library, encoders = catalog.library, catalog.model.bundle.encoder_identities()
    threshold, named = activity.rules.threshold, defaultdict(list)
    for fold, example in enumerate(own):
        held = [example, *others[fold :: len(own)]]
        unseen = {e.id for e in every if any(_overlap(e, each) for each in held)}
        fit = Catalog(catalog.model, library, [activity.name], without=unseen)
        if windows := library.windows(example.id, encoders):
            named[CLEAN].append(take_scores(fit, windows)[0] >= threshold)
            for copy, window in zip(COPIES, library.copies(example.id, encoders), strict=False):
                score = _highest(fit, [_with_other_sensors(window, windows)])
                named[WORDING[copy.condition]].append(score >= threshold)
        for other in held[1:]:
            if not np.isnan(score := _highest(fit, library.windows(other.id, encoders))):
                named[OTHER].append(score >= threshold)
    order = CLEAN, *WORDING.values(), OTHER
    return [Trial(c, int(sum(named[c])), len(named[c])) for c in order if c in named]


def _highest(catalog: Catalog, windows: Sequence[EncodedWindow]) -> float:
    """NaN if none can be judged."""
    scores = [judge_window(catalog, window).scores[0] for window in windows]
    return float(np.fmax.reduce(scores, initial=np.nan))


def _with_other_sensors(copy: EncodedWindow, windows: Sequence[EncodedWindow]) -> EncodedWindow:
    whole = min(windows, key=lambda window: abs(window.start - copy.start))
    return replace(copy, tokens={**whole.tokens, **copy.tokens})


def _overlap(one: Example, other: Example) -> bool:
    """Whether they share a moment of one recording."""
    if one.id == other.id or (one.digest and one.digest == other.digest):
        return True
    if one.place and other.place:
        return one.place.shared_seconds(other.place) > 0
    if (a := one.origin) and (b := other.origin) and (a.path, a.size) == (b.path, b.size):
        return max(a.start or 0, b.start or 0) < min(a.end or np.inf, b.end or np.inf)
    return False
