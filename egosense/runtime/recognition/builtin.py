"""The activities that a bundle with no trained classes offers."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from egosense.runtime.bundle import BundledActivity
from egosense.runtime.recognition.motion import builtin_motions
from egosense.runtime.recognition.prompts import describe_name


def builtin_activities() -> list[BundledActivity]:
    text = Path(__file__).with_name("builtin.toml").read_bytes()
    motions = {motion.name: motion for motion in builtin_motions()}
    return [
        replace(
            motions.get(name, BundledActivity(name=name)),
            descriptions=(describe_name(name), *views),
        )
        for name, views in msgspec.toml.decode(text, type=dict[str, list[str]]).items()
    ]
