"""The sentences that the text encoder is given for an activity."""

from collections.abc import Sequence


def describe_name(name: str) -> str:
    return f"a person {name.replace('_', ' ')}"


def prompts_for(name: str, descriptions: Sequence[str] = ()) -> list[str]:
    """Descriptions take the name's place, which may then be any label."""
    # SigLIP2 was trained on lower-case captions.
    texts = descriptions or [describe_name(name)]
    return [f"a photo of {text.rstrip('.')}.".lower() for text in texts]
