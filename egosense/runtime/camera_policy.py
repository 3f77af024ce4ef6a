"""On demand: the camera takes a short look, and rests until sound or motion calls for another."""

import math

from egosense.runtime.scoring.vectors import Vectors, without
from egosense.runtime.windows.tokens import EncodedWindow, Tokens

LOOK_SECONDS = 1.0
# Opening a camera takes a moment, so it is not worth closing for less.
MIN_REST_SECONDS = 2.0
# With no answer from the last look, and with one.
UNSURE_REST_SECONDS = 6.0
MAX_REST_SECONDS = 30.0
# Over this, two windows have the same sound, motion or posture.
UNCHANGED_COSINE = 0.6


class OnDemandCamera:
    def __init__(self) -> None:
        self.wanted = True
        # What the last look saw. It stands until the next one.
        self.held: Tokens | None = None
        self._rest_began = -math.inf
        self._open_until = -math.inf
        self._at_last_look: Vectors = {}

    def update(self, window: EncodedWindow, vectors: Vectors, *, is_sure: bool) -> None:
        blind = without(vectors, "video")
        if not blind or window.end < self._open_until:
            self.forget()
        elif not self.wanted:
            rested = window.end - self._rest_began
            limit = MAX_REST_SECONDS if is_sure else UNSURE_REST_SECONDS
            has_changed = not _is_unchanged(self._at_last_look, blind)
            self.wanted = rested >= limit or (rested >= MIN_REST_SECONDS and has_changed)
        elif (look := window.tokens.get("video")) is not None and _is_enough(look):
            self.wanted, self.held = False, look
            self._rest_began, self._at_last_look = window.end, blind

    def hold_open(self, until: float) -> None:
        self._open_until = until
        self.forget()

    def forget(self) -> None:
        self.wanted, self.held = True, None


def _is_unchanged(before: Vectors, after: Vectors) -> bool:
    spaces = [s for s in ("audio", "motion", "posture") if s in before or s in after]
    return all(
        s in before and s in after and before[s] @ after[s] >= UNCHANGED_COSINE for s in spaces
    )


def _is_enough(look: Tokens) -> bool:
    return bool(look.times[-1] - look.times[0] >= LOOK_SECONDS / 2)
