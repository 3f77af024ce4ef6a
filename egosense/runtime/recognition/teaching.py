"""Adding takes to the library, and telling the user how each one fits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egosense.errors import InputError
from egosense.runtime.library.records import Example, Kind, Lesson, Take, clean_text, name_key
from egosense.runtime.recognition.activity import mean_vectors
from egosense.runtime.recognition.catalog import Catalog
from egosense.runtime.recognition.prompts import prompts_for
from egosense.runtime.words.embed import embed_words


@dataclass(frozen=True, slots=True)
class Feedback:
    """What the activities as they were made of a take."""

    name: str | None
    example: Example
    # The activity's examples, this one included.
    count: int
    # Whether earlier examples recognise it. None if there are none to ask.
    agrees: bool | None
    confusable_with: str | None

    def __str__(self) -> str:
        take = f"{self.example.seconds:g} s of {', '.join(self.example.sensors)}"
        if self.example.kind == "background":
            return f"Kept {take} as background."
        if self.example.kind == "counter":
            return f"Kept {take} as not {self.name!r}."
        sentences = [f"Taught {self.name!r}: example {self.count}, {take}."]
        if self.agrees:
            sentences.append("It agrees with the others.")
        elif self.agrees is not None:
            sentences.append("It is unlike the others; `egosense teach --undo` takes it back.")
        if self.confusable_with:
            sentences.append(f"It could be confused with {self.confusable_with!r}.")
        return " ".join(sentences)


def teach(
    catalog: Catalog,
    name: str | None,
    take: Take,
    *,
    kind: Kind = "example",
    use_words: bool = True,
) -> Feedback:
    """Teach one take. `name` is None for background."""
    return teach_all(catalog, [Lesson(name, take, kind)], use_words=use_words)[0]


def teach_all(
    catalog: Catalog, lessons: Sequence[Lesson], *, use_words: bool = True, review: bool = True
) -> list[Feedback]:
    """All the lessons or none, in force when this returns."""
    catalog.refresh()
    for lesson in lessons:
        _check(catalog, lesson)
    if use_words:
        # Before the commit, so that a running service finds the words cached.
        names = {clean_text(lesson.name) for lesson in lessons if lesson.name is not None}
        new = [name for name in names if not catalog.find(name)]
        embed_words(catalog.model.bundle, [text for name in new for text in prompts_for(name)])
    verdicts = [_review(catalog, lesson) if review else (None, None) for lesson in lessons]
    counts = {activity.id: activity.example_count for activity in catalog.activities}
    encoders = catalog.model.bundle.encoder_identities()
    examples = catalog.library.store(lessons, encoders, use_words=use_words)
    catalog.refresh()
    names_by_id = {activity.id: activity.name for activity in catalog.library.activities()}
    feedback = []
    for example, verdict in zip(examples, verdicts, strict=True):
        key = example.activity_id or ""
        counts[key] = counts.get(key, 0) + (example.kind == "example")
        feedback.append(Feedback(names_by_id.get(key), example, counts[key], *verdict))
    return feedback


def _check(catalog: Catalog, lesson: Lesson) -> None:
    if not lesson.take.windows:
        origin = lesson.take.origin
        raise InputError(
            f"No sensor is usable in {origin.path if origin else 'that span'}, so nothing was "
            "taught. A blank picture, digital silence and a frozen IMU count as missing; so does a "
            "sensor that is off or left out by --sensors."
        )
    if lesson.kind == "counter" and not catalog.find(lesson.name or ""):
        raise InputError(
            f"There is no activity {lesson.name!r} for this to be a counter-example of. "
            "`egosense activities list` shows them."
        )


def _review(catalog: Catalog, lesson: Lesson) -> tuple[bool | None, str | None]:
    if lesson.kind != "example" or lesson.name is None:
        return None, None
    scorer = catalog.scorer
    windows = [catalog.model.spaces.embed(window.tokens) for window in lesson.take.windows]
    scores = np.median([scorer.judge(vectors).scores for vectors in windows], axis=0)
    spaces = mean_vectors(windows).keys()
    agrees, rivals = None, []
    for activity, score in zip(scorer.activities, scores, strict=True):
        passes = bool(score >= activity.rules.threshold)
        if name_key(activity.name) != name_key(lesson.name):
            rivals += [(score, activity.name)] if passes else []
        elif activity.example_count and spaces & activity.prototypes.keys():
            agrees = passes
    return agrees, max(rivals)[1] if rivals else None
