"""The sentences that the text encoder is given for an activity."""

from collections.abc import Sequence

from egosense.runtime.recognition.vectors import unit
from egosense.sensors.chunks import Floats


def describe_name(name: str) -> str:
    return f"a person {name}"


def prompts_for(name: str, descriptions: Sequence[str] = ()) -> list[str]:
    """Descriptions take the name's place, which may then be any label."""
    # A head-worn camera sees no person, and a webcam does, so a name is put both ways.
    name = name.replace("_", " ")
    texts = descriptions or [describe_name(name), name]
    return [f"a photo of {text.rstrip('.')}.".lower() for text in texts]


def word_rows(embedded_prompts: Floats, *, described: bool) -> Floats:
    """A row for each description, of which the best match counts; or one row for the name."""
    return embedded_prompts if described else unit(embedded_prompts.mean(axis=0, keepdims=True))
