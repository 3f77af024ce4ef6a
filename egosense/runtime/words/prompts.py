"""The sentences that the text encoder is given for an activity."""

from collections.abc import Sequence

import numpy as np

from egosense.runtime.bundle import Bundle
from egosense.runtime.scoring.vectors import unit
from egosense.runtime.words.embed import embed_words
from egosense.sensors.chunks import Floats

# Prompts whose vectors are averaged.
Wording = tuple[str, ...]


def prompts_for(name: str, descriptions: Sequence[str] = ()) -> list[str]:
    """Descriptions take the name's place, which may then be any label."""
    # A head-worn camera sees no person, and a webcam does, so a name is put both ways.
    name = name.replace("_", " ")
    texts = descriptions or [f"a person {name}", name]
    return [f"a photo of {text.rstrip('.')}.".lower() for text in texts]


def wordings_for(name: str, descriptions: Sequence[str], *, with_name: bool) -> list[Wording]:
    """One for each description, or else one for the name. The scorer uses the best match."""
    named = tuple(prompts_for(name))
    if not descriptions:
        return [named]
    # Twice, so that a description weighs as much as the name's two prompts.
    return [(*named, p, p) if with_name else (p,) for p in prompts_for(name, descriptions)]


def embed_wordings(bundle: Bundle, wordings: Sequence[Wording]) -> Floats:
    """A unit vector for each."""
    prompts = list(dict.fromkeys(prompt for wording in wordings for prompt in wording))
    rows = dict(zip(prompts, embed_words(bundle, prompts), strict=True))
    means = [np.mean([rows[prompt] for prompt in wording], axis=0) for wording in wordings]
    return unit(np.reshape(means, (len(wordings), bundle.manifest.words.width)))
