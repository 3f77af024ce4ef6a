"""What the scorer is given: activities, and the samples that it is fitted on."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from egosense.errors import InputError
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.tracks import TASK
from egosense.sensors.chunks import Floats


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
    id: str
    name: str
    origin: Literal["library", "built-in", "trained", "named"] = "library"
    rules: Rules = field(default_factory=Rules)
    track: str = TASK
    # Context, such as a place, is in each window and in the diary, and gives no events.
    is_context: bool = False
    descriptions: tuple[str, ...] = ()
    example_count: int = 0
    # For a momentary activity, the length of the stretches on which it is judged.
    stretch_seconds: float | None = None
    # Gives a unit row for each description. It is called only once a picture has to be judged,
    # since it may have to download the text model.
    words: Callable[[], Floats] | None = None
    # Unit means by space: a trained class's, or any other activity's in the shared space.
    prototypes: Vectors = field(default_factory=dict)
    # For "sound_classes" and "motion_classes": which of that classifier's outputs mean it.
    classes: dict[str, tuple[int, ...]] = field(default_factory=dict)


# How a sample counts in the fit of the activity that it belongs to, and in the other activities'.
# "Light" means that it has a larger ridge penalty, and so less weight.
#
#   role         what it is                        its own activity   the others
#   example      part of a take, or a prototype    positive           negative
#   counter      "this is not the activity"        negative           left out
#   background   taught as no activity at all      -                  negative
#   general      other people's lives, as shipped  -                  light negative
#   unlabelled   from this run, or the journal     left out           light negative, unless alike
#   nearby       just before or after a take       light negative     as unlabelled
#   seen         named by the camera in this run   light positive     as unlabelled
Role = Literal["example", "counter", "background", "general", "unlabelled", "nearby", "seen"]
LABELLED: tuple[Role, ...] = ("example", "counter", "background")


@dataclass(frozen=True, slots=True)
class Sample:
    vectors: Vectors
    role: Role
    # Samples of one take are alike, so cross-validation holds them out together.
    take: str
    activity_id: str | None = None
    # Only for a prototype, which is the mean of a trained class's windows. By space, the cosine
    # that a new window of that class is expected to have with it.
    concentration: Mapping[str, float] | None = None
