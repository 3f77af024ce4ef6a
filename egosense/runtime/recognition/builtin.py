"""The activities that a bundle with no trained classes offers."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from egosense.runtime.bundle import BundledActivity
from egosense.runtime.recognition.motion import builtin_motions
from egosense.runtime.recognition.prompts import describe_name


@cache
def builtin_activities() -> tuple[BundledActivity, ...]:
    text = Path(__file__).with_name("builtin.toml").read_bytes()
    motions = {motion.name: motion for motion in builtin_motions()}
    return tuple(
        replace(
            motions.get(name, BundledActivity(name=name)),
            descriptions=(describe_name(name), *views),
        )
        for name, views in msgspec.toml.decode(text, type=dict[str, list[str]]).items()
    )
