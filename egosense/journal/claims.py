"""What the user's edits come to, when each is laid over those before it."""

from collections import defaultdict
from collections.abc import Sequence

from egosense.journal import spans
from egosense.journal.answers import Answers
from egosense.journal.context import JournalContext
from egosense.journal.records import Period
from egosense.library.records import Claim, Place
from egosense.runtime.windows.schedule import Span

# What stands for the recording where nothing was recorded. The rest of its id is its zero.
UNRECORDED = "ed"
# A change point this near a claim is the one that the user has replaced.
NEAR_SECONDS = 60.0


def claims_in(journal: JournalContext, period: Period) -> list[Claim]:
    """Oldest first."""
    return [c for c in journal.library.claims() if c.since < period[1] and c.until > period[0]]


def unrecorded_place(span: Span) -> tuple[Place, float]:
    """A place for time that no recording has, and its zero."""
    zero = int(span[0])
    return Place(f"{UNRECORDED}{zero:09x}", *(round(at - zero, 3) for at in span)), zero


def unrecorded_zero(place: Place) -> float | None:
    """A real recording's id is shorter."""
    digits = place.recording.removeprefix(UNRECORDED)
    return int(digits, 16) if len(digits) == 9 and digits != place.recording else None


class ClaimedNames:
    """By activity, the spans that the user said it was, and those that they took from it."""

    def __init__(self, journal: JournalContext, answers: Answers, period: Period) -> None:
        self.said: dict[str, list[Span]] = defaultdict(list)
        self._withdrawn: dict[str, list[Span]] = defaultdict(list)
        self._track_of = answers.tracks.of
        for claim in claims_in(journal, period):
            if not (key := claim.activity_id):
                continue
            own = spans.without([(claim.since, claim.until)], _overruled(claim, answers, journal))
            for other in [key] if claim.withdraws else self._on_track(self._track_of(key)):
                self.said[other] = spans.without(self.said[other], own)
            if claim.withdraws:
                self._withdrawn[key] += own
            else:
                self.said[key] = spans.union([*self.said[key], *own])

    def withdrawn(self, key: str) -> list[Span]:
        return self._withdrawn.get(key, [])

    def taken(self, track: str) -> list[Span]:
        return [span for key in self._on_track(track) for span in self.said[key]]

    def _on_track(self, track: str) -> list[str]:
        return [key for key in self.said if self._track_of(key) == track]


def _overruled(claim: Claim, answers: Answers, journal: JournalContext) -> list[Span]:
    """Where a later answer says otherwise."""
    key, found = claim.activity_id or "", list[Span]()
    blocks = journal.store.blocks(Period(claim.since, claim.until))
    for recording, zero in {(block.recording, block.zero) for block in blocks}:
        for place, example in answers.about(key, recording):
            is_yes = example.kind == "example" and example.activity_id == key
            if example.place and example.change > claim.change and is_yes == claim.withdraws:
                found.append((zero + place.start, zero + place.end))
    return found


def claimed_episodes(claims: Sequence[Claim]) -> list[Span]:
    """The spans that are each one episode.

    older  | [-------]   [----] |
    newer  |    [--]   [----]   |
    result | [-][--][] [----][] |
    """
    parts: list[Span] = []
    for claim in claims:
        span = claim.since, claim.until
        parts = [rest for part in parts for rest in spans.without([part], [span])]
        parts += [] if claim.withdraws else [span]
    return parts


def is_replaced(boundary: float, claims: Sequence[Claim]) -> bool:
    """Whether an episode was claimed over it, or had an end there that was moved."""
    for claim in claims:
        if not claim.withdraws:
            if claim.since - NEAR_SECONDS < boundary < claim.until + NEAR_SECONDS:
                return True
        elif min(abs(boundary - claim.since), abs(boundary - claim.until)) < NEAR_SECONDS:
            new = (each for each in claims if each.change == claim.change and not each.withdraws)
            # One that went elsewhere altogether leaves its neighbours apart.
            if any(each.since < claim.until and each.until > claim.since for each in new):
                return True
    return False
