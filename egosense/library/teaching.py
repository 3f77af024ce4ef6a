"""The one way to teach: labelled takes enter the library, and the user hears how each one fits.

A take is a span's features. `takes.py` cuts them from a file or from a run's history, and
`journal/answers.py` from the journal.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.library.changes import Verb
from egosense.library.records import Claim, Example, Kind, Lesson, Take, clean_text
from egosense.runtime.interpreter import judge_window
from egosense.runtime.threads import single_threaded
from egosense.runtime.tracks import TASK
from egosense.runtime.windows.segments import active_spans
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.runtime.words.embed import embed_words
from egosense.runtime.words.prompts import prompts_for
from egosense.text import counted, name_key
from egosense.wording import duration

log = logging.getLogger(__name__)

MOST_BACKGROUND_WINDOWS = 60


@dataclass(frozen=True, slots=True)
class TakeCheck:
    """After teaching: whether the take is recognised, and how much background is, wrongly."""

    names_the_take: bool
    seconds: float
    named_seconds: float

    def sentences(self, name: str) -> list[str]:
        if not self.names_the_take:
            return [
                "It cannot be told from the background or from another activity, so it will seldom "
                "be named. Teach more examples, or a span in which it stands out."
            ]
        if not self.seconds:
            return [
                "There is no background to try it on, so it may be named too often at first. "
                "`egosense teach --background` records some."
            ]
        tried = f"Tried on {self.seconds:.0f} s of background, it was"
        if not self.named_seconds:
            return [f"{tried} never named."]
        return [
            f"{tried} named for {self.named_seconds:.0f} s. If that was not {name!r}, teach such "
            "a moment with --not, or as --background."
        ]


@dataclass(frozen=True, slots=True)
class Feedback:
    """What teaching one take did. As text, it is the message for the user."""

    name: str | None
    example: Example
    # The activity's examples, this one included.
    count: int
    # Whether earlier examples recognise it. None if there are none to ask.
    agrees: bool | None
    confusable_with: str | None
    backtest: TakeCheck | None = None
    # Set if the activity is now brief.
    brief_seconds: float | None = None
    # The kind of the label that the span had for this activity, if it had one.
    replaced: Kind | None = None
    is_enabled: bool = True

    def __str__(self) -> str:
        return " ".join([self._verdict(), *_notes([self])])

    def _verdict(self) -> str:
        take = f"{duration(self.example.seconds)} of {', '.join(self.example.sensors)}"
        if self.example.kind == "background":
            return f"Kept {take} as background."
        if self.example.kind == "counter":
            return f"Kept {take} as not {self.name!r}."
        sentences = [f"Taught {self.name!r}: example {self.count}, {take}."]
        if self.replaced == "example":
            sentences = [f"{self.name!r} still has {counted(self.count, 'example')}."]
        if self.brief_seconds:
            sentences.append(
                f"It is over within {self.brief_seconds:g} s, so each time will be one event. "
                "(If it lasts longer, set its minimum duration to 4 s or more.)"
            )
        if self.agrees:
            sentences.append("It agrees with the others.")
        elif self.agrees is not None:
            # Not `teach --undo`, which would also take back the rest of the same command.
            removal = f"egosense activities examples --remove {self.example.id}"
            sentences.append(f"It is unlike the others. If it is a mistake, run `{removal}`.")
        if self.confusable_with:
            sentences.append(f"It could be confused with {self.confusable_with!r}.")
        if self.backtest:
            sentences += self.backtest.sentences(self.name or "")
        return " ".join(sentences)


def in_brief(feedback: Sequence[Feedback]) -> list[str]:
    """For many takes at once: a line for each activity and kind."""
    groups = defaultdict(list)
    for each in feedback:
        groups[each.name, each.example.kind].append(each)
    lines = []
    for (name, kind), own in groups.items():
        what = counted(len(own), "counter-example" if kind == "counter" else "example")
        subject = "the background" if name is None else repr(name)
        lines.append(" ".join([f"Taught {subject}: {what}.", *_notes(own)]))
    return lines


def _notes(alike: Sequence[Feedback]) -> list[str]:
    """What the user may not expect, of takes with one activity and kind."""
    notes, first = [], alike[0]
    for kind in dict.fromkeys(each.replaced for each in alike if each.replaced):
        count = sum(each.replaced == kind for each in alike)
        spans = f"{count} of those spans" if alike[1:] else "that span"
        if kind == first.example.kind:
            notes.append(f"You had taught {spans} already, and a span counts once.")
        else:
            earlier = "as an example" if kind == "example" else 'as "not this"'
            notes.append(f"You had taught {spans} {earlier}. This replaces that, until undone.")
    if not first.is_enabled:
        notes.append("It is disabled, and is not recognised until `egosense activities enable`.")
    return notes


def teach(
    catalog: Catalog,
    name: str | None,
    take: Take,
    *,
    kind: Kind = "example",
    use_words: bool = True,
    track: str | None = None,
) -> Feedback:
    """Teach one take. `name` is None for background."""
    return teach_all(catalog, [Lesson(name, take, kind)], use_words=use_words, track=track)[0]


@single_threaded()
def teach_all(
    catalog: Catalog,
    lessons: Sequence[Lesson],
    *,
    use_words: bool = True,
    track: str | None = None,
    review: bool = True,
    background: Sequence[EncodedWindow] = (),
    verb: Verb = "taught",
    claims: Sequence[Claim] = (),
) -> list[Feedback]:
    """Stores all the lessons or none, in one change with the claims.

    `review` also scores each take, which takes longer, and tries its name on `background`.
    """
    catalog.refresh()
    for lesson in lessons:
        _refuse_unusable(catalog, lesson)
    if use_words and catalog.model.has_text_model:
        # Before the commit, so that a running service finds the words cached.
        names = {clean_text(lesson.name) for lesson in lessons if lesson.name is not None}
        new = [name for name in names if not catalog.find(name)]
        embed_words(catalog.model.bundle, [text for name in new for text in prompts_for(name)])
    verdicts = [_compare(catalog, each, track) if review else (None, None) for each in lessons]
    library = catalog.library
    labels = {example.subject: example for example in library.examples()}
    counts = Counter(each.activity_id for each in labels.values() if each.kind == "example")
    encoders = catalog.model.bundle.encoder_identities()
    examples = library.store(
        lessons, encoders, use_words=use_words, track=track, verb=verb, claims=claims
    )
    stored = {activity.id: activity for activity in library.activities()}
    if catalog.only is not None:
        # What is taught joins the activities that were named.
        taught = (stored[e.activity_id].name for e in examples if e.activity_id)
        new = [name for name in dict.fromkeys(taught) if not catalog.find(name)]
        catalog.only = [*catalog.only, *new]
    catalog.refresh()
    in_force = {activity.id: activity for activity in catalog.activities}
    feedback = []
    for lesson, example, (agrees, rival) in zip(lessons, examples, verdicts, strict=True):
        key = example.activity_id
        earlier, labels[example.subject] = labels.get(example.subject), example
        replaced = earlier.kind if earlier else None
        counts[key] += (example.kind == "example") - (replaced == "example")
        activity = in_force.get(key or "")
        feedback.append(
            Feedback(
                name=stored[key].name if key else None,
                example=example,
                count=counts[key],
                agrees=None if replaced else agrees,
                confusable_with=rival,
                backtest=_check(catalog, lesson, key, background) if review else None,
                brief_seconds=activity.brief_seconds if activity else None,
                replaced=replaced,
                is_enabled=not key or stored[key].rules.enabled,
            )
        )
    if caution := catalog.model.calibration.caution([s for e in examples for s in e.sensors]):
        log.warning("%s", caution)
    return feedback


def _refuse_unusable(catalog: Catalog, lesson: Lesson) -> None:
    if not lesson.take.windows:
        origin = lesson.take.origin
        raise InputError(
            f"No sensor is usable in {origin.path if origin else 'that span'}, so nothing was "
            "taught. A blank picture, digital silence and a frozen IMU count as missing; so does a "
            "sensor that is off or left out by --sensors, a forgotten span, and one under a "
            "quarter of a second."
        )
    if lesson.kind == "counter" and not catalog.find(lesson.name or ""):
        raise InputError(
            f"There is no activity {lesson.name!r} for this to be a counter-example of. "
            "`egosense activities list` shows them."
        )


def _compare(catalog: Catalog, lesson: Lesson, track: str | None) -> tuple[bool | None, str | None]:
    """Before it is taught: whether its own activity recognises it, and which other one does."""
    if lesson.kind != "example" or lesson.name is None:
        return None, None
    activities, windows = catalog.scorer.activities, list(lesson.take.windows)
    taught = {e.activity_id for e in catalog.library.examples() if _shares_a_sensor(e, windows)}
    own = catalog.find(lesson.name)
    agrees, rivals, track = None, [], name_key(track or (own.track if own else TASK))
    for activity, score in zip(activities, take_scores(catalog, windows), strict=True):
        passes = bool(score >= activity.rules.threshold)
        if name_key(activity.name) != name_key(lesson.name):
            # What is taught wins over words, so only another taught activity is a rival.
            excludes = name_key(activity.track) == track or lesson.label_set in activity.label_sets
            rivals += [(score, activity.name)] * (passes and excludes and activity.id in taught)
        elif activity.id in taught:
            agrees = passes
    return agrees, max(rivals)[1] if rivals else None


def _check(
    catalog: Catalog, lesson: Lesson, activity_id: str | None, given: Sequence[EncodedWindow]
) -> TakeCheck | None:
    rows = [row for row, item in enumerate(catalog.scorer.activities) if item.id == activity_id]
    if lesson.kind != "example" or not rows:
        return None
    (row,), windows = rows, list(lesson.take.windows)
    library, encoders = catalog.library, catalog.model.bundle.encoder_identities()
    background = [*lesson.take.nearby, *given]
    for example in library.examples()[::-1]:
        if example.kind == "background" and len(background) < MOST_BACKGROUND_WINDOWS:
            # Every other one, since they overlap by half.
            background += library.windows(example.id, encoders)[::2]
    threshold = catalog.scorer.activities[row].rules.threshold
    scores = np.array([judge_window(catalog, window).scores[row] for window in background])
    seconds = np.array([window.end - window.start for window in background])
    return TakeCheck(
        names_the_take=bool(take_scores(catalog, windows)[row] >= threshold),
        seconds=float(seconds[~np.isnan(scores)].sum()),
        named_seconds=float(seconds[scores >= threshold].sum()),
    )


def take_scores(catalog: Catalog, windows: Sequence[EncodedWindow]) -> np.ndarray:
    """For each activity: its usual score, or its best if it may fill only a part of the take."""
    scores = np.array([judge_window(catalog, window).scores for window in windows])
    scores = np.nan_to_num(scores)
    return scores.max(axis=0) if active_spans(windows) else np.median(scores, axis=0)


def _shares_a_sensor(example: Example, windows: Sequence[EncodedWindow]) -> bool:
    return example.kind == "example" and any(
        s in w.tokens for w in windows for s in example.sensors
    )
