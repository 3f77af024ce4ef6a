"""What the scorer and the decoder are given: activities, and samples that show them or do not."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from egosense.errors import InputError
from egosense.runtime.bundle import BundledActivity
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.tracks import PLACE, TASK
from egosense.sensors.chunks import Floats

# A sample's weight, by who says what it is: the wearer, nobody, or a public data set.
LABELLED_WEIGHT, UNLABELLED_WEIGHT, SHIPPED_WEIGHT = 10.0, 4.0, 0.25
# The scopes of all activities, and of all that the wearer does rather than is in.
EVERYTHING, ANY_DOING = "everything", "any doing"


class Rules(Struct, frozen=True, kw_only=True):
    """When an activity is named, and when that becomes an event."""

    threshold: float = 0.5
    min_seconds: float = 1.0
    cooldown_seconds: float = 0.0
    enabled: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise InputError(f"A threshold lies between 0 and 1, not at {self.threshold:g}.")
        if not (0 <= self.min_seconds < math.inf and 0 <= self.cooldown_seconds < math.inf):
            raise InputError("A minimum duration or a cooldown is 0 or more seconds.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Activity:
    """`library/activities.py` makes it from the user's settings and the bundle, with no model.

    `library/catalog.py` then adds what its examples and the models say.
    """

    id: str
    name: str
    origin: Literal["library", "built-in", "trained", "named"] = "library"
    rules: Rules = field(default_factory=Rules)
    track: str = TASK
    # Context, such as a place, is in each window and in the diary, and gives no events.
    is_context: bool = False
    # Like "still", it is said only while no other name on its track is.
    is_fallback: bool = False
    # How long it goes on, as a rule. The longer, the more the decoder asks for a change.
    usual_seconds: float = 10.0
    # For a brief activity, the length of the segments of a window on which it is judged.
    brief_seconds: float | None = None
    descriptions: tuple[str, ...] = ()
    # What the bundle has under this name.
    bundled: BundledActivity | None = None
    # The prompts of each description that counts, and the names of the sound classes and the
    # motion class that mean it. `words` and `classes` are these in the models' terms.
    wordings: tuple[tuple[str, ...], ...] = ()
    sounds: tuple[str, ...] = ()
    motion: str | None = None
    example_count: int = 0
    longest_example_seconds: float = 0.0
    # Taught by a short movement before a camera at rest, which a few frames do not show.
    is_gesture: bool = False
    # A gesture whose takes had every frame encoded. It is then looked for in the same way.
    is_seen_closely: bool = False
    # The label files that it was taught from. The names in one exclude each other.
    label_sets: frozenset[str] = frozenset()
    # Gives a unit row for each description. It is called only once a picture has to be judged,
    # since it may have to download the text model.
    words: Callable[[], Floats] | None = None
    # How many of the last of those rows describe the user as a camera that faces them sees it.
    facing_rows: int = 0
    # Unit means by space: a trained class's, or any other activity's in the shared space.
    prototypes: Vectors = field(default_factory=dict)
    # By classifier, such as "sound_classes": which of its outputs mean it.
    classes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def is_doing(self) -> bool:
        """As against where the wearer is, or what is left when they do nothing."""
        return not (self.is_fallback or self.track == PLACE)

    @property
    def scopes(self) -> set[str]:
        """A sample that is against any of these counts against the activity."""
        scopes = {EVERYTHING, self.id, *self.label_sets, track_scope(self.track)}
        if self.brief_seconds:
            scopes.add(track_scope(self.track, brief=True))
        return {ANY_DOING, *scopes} if self.is_doing else scopes


def track_scope(track: str, *, brief: bool = False) -> str:
    """A brief happening does not rule out what lasts: there can be a knock while one cooks."""
    return f"{'brief' if brief else 'any'} activity on {track}"


@dataclass(frozen=True, slots=True)
class Sample:
    """A window with target 1 for the activity that it `shows`, and 0 for those it is `against`.

    It has no part in any other activity's fit.
    """

    vectors: Vectors
    # Samples of one take are alike, so cross-validation holds them out together.
    fold: str
    shows: str | None = None
    against: frozenset[str] = frozenset([EVERYTHING])
    weight: float = LABELLED_WEIGHT
    # Only for a prototype, which is the mean of a trained class's windows. By space, the cosine
    # that a new window of that class is expected to have with it.
    concentration: Mapping[str, float] | None = None
