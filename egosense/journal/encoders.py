"""Which encoders made a block's features. Each sensor's stay readable while its own one stays."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

from egosense.runtime.bundle import Bundle
from egosense.sensors.names import SENSORS, Sensor

# The default encoders of the time when the journal had format 1.
_FORMAT_1_DEFAULTS = (
    "google/siglip2-base-patch16-224@75de2d55ec2d/picture/rgb224",
    "openai/whisper-base@e37978b90ca9/layer3/mel80/0.5s",
    "imu/200Hz/50x7",
)


def encoders_of(bundle: Bundle) -> str:
    """A word for each sensor."""
    return _words(bundle.encoder_identities().values())


def by_sensor(stored: str, bundle: Bundle) -> str:
    """Format 1 had one hash for all three, which is recognised from the encoders that we know."""
    return _format_1_hashes(tuple(bundle.encoder_identities().values())).get(stored, stored)


def readable_sensors(stored: str | None, bundle: Bundle) -> tuple[Sensor, ...]:
    return _agreeing(stored or "", tuple(bundle.encoder_identities().values()))


@lru_cache
def _agreeing(stored: str, identities: tuple[str, ...]) -> tuple[Sensor, ...]:
    words = _format_1_hashes(identities).get(stored, stored).split()
    pairs = zip(SENSORS, words, _words(identities).split(), strict=False)
    return tuple(sensor for sensor, then, now in pairs if then == now)


@lru_cache
def _format_1_hashes(identities: tuple[str, ...]) -> dict[str, str]:
    mixes = product(*zip(identities, _FORMAT_1_DEFAULTS, strict=True))
    return {_hash(repr(dict(zip(SENSORS, mix, strict=True))))[:12]: _words(mix) for mix in mixes}


def _words(identities: Iterable[str]) -> str:
    return " ".join(_hash(identity)[:8] for identity in identities)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
