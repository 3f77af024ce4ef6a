"""Finding moments, by words or by their similarity to another."""

import logging
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo

import numpy as np
from msgspec import Struct

from egosense.errors import InputError
from egosense.journal import spans
from egosense.journal.answers import take_at
from egosense.journal.context import JournalContext
from egosense.journal.diary import diary, narrowed
from egosense.journal.moments import TokenReader, WindowIndex, score_windows
from egosense.journal.questions import Question, question_in
from egosense.journal.records import ALWAYS, Moment, Period, place_of, utc_text
from egosense.journal.store import Block, VectorBatch
from egosense.library.activities import list_activities
from egosense.library.catalog import Catalog
from egosense.library.records import Place, Take
from egosense.library.takes import take_from_source
from egosense.runtime.embedding.model import Model
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.scoring.scorer import to_scores
from egosense.runtime.scoring.vectors import SPACES, mean_vectors, sensors_in, unit
from egosense.runtime.sounds.names import stem
from egosense.runtime.threads import single_threaded
from egosense.sensors.chunks import Floats
from egosense.sensors.files.tracks import Source
from egosense.sensors.names import SENSORS, Sensor
from egosense.text import counted, name_key
from egosense.wording import duration

log = logging.getLogger(__name__)

# In a long journal, only this many of the best blocks by each cheap match are scored in full.
SHORTLIST_BLOCKS = 150
# Two windows show the same thing above this cosine.
LEAST_SIMILARITY = 0.6
# A match in words alone. It is under an event's threshold, since the user looks at each.
LEAST_WORDS_SCORE = 0.4
MOST_NAMED = 3
_DETERMINERS = {"a", "an", "the", "my", "our", "some"}


class Tally(Struct, tag="tally", frozen=True):
    """What the diary says of one activity."""

    activity: str
    times: int
    seconds: float
    # When its last entry began.
    last: str
    message: str


@single_threaded()
def search(
    journal: JournalContext,
    words: str,
    *,
    top: int = 10,
    period: Period = ALWAYS,
    zone: tzinfo | None = None,
) -> list[Moment]:
    """The diary's entries of that name, whole, and then the nearest other moments.

    The words are scored as an activity of that name is, with its examples if it has any.
    """
    question = question_in(words, period, zone)
    period, index = question.period, WindowIndex.of(journal, question.period)
    name = _name_in(journal, question) if index.blocks else question.phrase
    entries = narrowed(diary(journal, period), None, [name])
    found = [Moment(e.id, e.source, e.start, e.end, e.score, e.utc) for e in reversed(entries)]
    if index.blocks:
        model, own = journal.model, journal.library.find(name)
        is_taught = own and any(each.activity_id == own.id for each in journal.library.examples())
        catalog = journal.catalog(name) if is_taught else Catalog(model, journal.library, [name])
        activity = catalog.scorer.activities[0]
        judging = catalog.judging_sensors().get(activity.name, ())
        # With no example, only YAMNet can judge a sound.
        unheard = [] if is_taught else journal.store.without_sound_names(model, period)
        _warn_of_unsearched(index, judging, {block.id for block in unheard})
        index = index if is_taught else _shortlisted(index, activity, model, top)
        log_odds = score_windows(index, catalog, most_rescored=2 * top)
        log_odds[~index.within(period) | index.touching([place_of(e.id) for e in entries])] = np.nan
        least = activity.rules.threshold if is_taught else LEAST_WORDS_SCORE
        found += [
            index.moment(r, to_scores(log_odds[r]), least) for r in index.peaks(log_odds, top)
        ]
    return sorted(found, key=lambda moment: (not moment.match, -moment.score))[:top]


def tally(journal: JournalContext, words: str, period: Period, zone: tzinfo | None) -> Tally | None:
    """None unless the words name an activity that the diary has in that period."""
    question = question_in(words, period, zone)
    if not (every := diary(journal, question.period)):
        return None
    if not (entries := narrowed(every, None, [_name_in(journal, question)])):
        return None
    # What runs on from one recording into the next is one time.
    bouts, name = spans.union(entry.period for entry in entries), entries[0].activity
    seconds, last = spans.seconds_in(bouts), datetime.fromtimestamp(bouts[-1][0], zone)
    message = (
        f"{name}: {counted(len(bouts), 'time')}, {duration(seconds)} in all, "
        f"last on {last:%A %Y-%m-%d at %H:%M}."
    )
    return Tally(name, len(bouts), seconds, utc_text(bouts[-1][0]), message)


def _name_in(journal: JournalContext, question: Question) -> str:
    phrase = question.phrase
    return activity_asked_for(journal, phrase) if question.is_sentence else phrase


def _warn_of_unsearched(index: WindowIndex, judging: Sequence[Sensor], unheard: set[int]) -> None:
    def can_judge(block: Block) -> bool:
        return any(
            s in block.sensors and (s != "audio" or block.id not in unheard) for s in judging
        )

    if not (left_out := [block for block in index.blocks if not can_judge(block)]):
        return
    keys = list(dict.fromkeys(block.recording for block in left_out))
    names = [index.journal.store.recording(key).source for key in keys[:MOST_NAMED]]
    names += [f"{len(keys) - MOST_NAMED} more"] * (len(keys) > MOST_NAMED)
    advice = " For sounds by name, run `egosense models add yamnet`, and add them again."
    if index.journal.model.sound_classes:
        advice = " Add them again, since YAMNet came after them." * ("audio" in judging)
    log.warning(
        "%s could not be searched, since its sensors cannot judge those words: %s.%s",
        duration(spans.seconds_in(block.period for block in left_out)),
        ", ".join(names),
        advice * any(block.id in unheard for block in left_out),
    )


def activity_asked_for(journal: JournalContext, phrase: str) -> str:
    """A question changes the verb: "(when did I) climb the stairs" means "climbing stairs".

    Only an activity with examples, or a known motion or sound, has more to go by than the phrase.
    """
    model, library = journal.model, journal.library
    taught = {example.activity_id for example in library.examples() if example.kind == "example"}
    activities = list_activities(model.bundle, library, sound_classes=model.sound_classes)
    if any(name_key(each.name) == name_key(phrase) for each in activities):
        return phrase
    wanted = _stems(phrase)
    for activity in activities:
        is_learned = activity.id in taught or activity.origin == "trained"
        if (is_learned or activity.motion or activity.sounds) and _stems(activity.name) == wanted:
            return activity.name
    return phrase


def _stems(text: str) -> list[str]:
    words = [word for word in name_key(text).split() if word not in _DETERMINERS]
    # "Lie" is spelled with a y in "lying".
    return [stem(re.sub(r"ie$", "y", word)) for word in words]


@single_threaded()
def search_like(
    journal: JournalContext,
    like: Source | str,
    *,
    start: float | None = None,
    end: float | None = None,
    sensors: Sequence[Sensor] = SENSORS,
    top: int = 10,
    period: Period = ALWAYS,
) -> list[Moment]:
    """`like` is a source, or the id of a moment, which is then not among the results."""
    model = journal.model
    take: Take = (
        take_at(journal, place_of(like), TokenReader(journal.store, journal.model.bundle))
        if isinstance(like, str)
        else take_from_source(model, like, start=start, end=end, sensors=sensors)
    )
    query = mean_vectors([model.spaces.embed(w.only(sensors).tokens) for w in take.windows])
    if not sensors_in(query):
        raise InputError(f"That moment has nothing usable from {' or '.join(sensors)} to go by.")
    queries = {space: vector[None] for space, vector in query.items()}
    index, weights = WindowIndex.of(journal, period), space_weights(model, queries)
    scores = index.gather(lambda batch: similarity(batch, queries, weights)[:, 0], list(weights))
    places: list[Place] = [take.place] if take.place else []
    scores[~index.within(period) | index.touching(places) | (scores == 0)] = np.nan
    rows = index.peaks(scores, top)
    return [index.moment(row, scores[row].clip(0, 1), LEAST_SIMILARITY) for row in rows]


def space_weights(model: Model, vectors: Mapping[str, Floats]) -> dict[str, float]:
    """The scorer's weights for these spaces, scaled so that each sensor has an equal share."""
    scales, weights = model.calibration.scales.spaces, dict[str, float]()
    for sensor in (sensors := sensors_in(dict(vectors))):
        own = {s: scales[s].weight for s in SPACES[sensor] if s in vectors and scales[s].weight}
        # Older moments have no spectrum, and would seem less alike than they are.
        own.pop("spectrum", None)
        weights |= {space: each / sum(own.values()) / len(sensors) for space, each in own.items()}
    return weights


def similarity(
    batch: VectorBatch, queries: Mapping[str, Floats], weights: Mapping[str, float]
) -> np.ndarray:
    """(window, query): a weighted cosine, to which a missing sensor adds nothing."""
    total = np.zeros((batch.count, len(next(iter(queries.values())))), np.float32)
    for space in weights.keys() & batch.vectors.keys():
        total += weights[space] * (batch.vectors[space] @ queries[space].T)
    return total


def _shortlisted(index: WindowIndex, activity: Activity, model: Model, top: int) -> WindowIndex:
    """The blocks that best match the activity's words, prototypes or pretrained classes."""
    if len(index.blocks) <= (count := SHORTLIST_BLOCKS + top):
        return index
    probes: dict[str, Floats | list[int]] = {s: list(own) for s, own in activity.classes.items()}
    probes |= {space: vector[None] for space, vector in activity.prototypes.items()}
    if activity.words and any("video" in block.sensors for block in index.blocks):
        centre = unit(model.calibration.arrays["word_bank"]).mean(axis=0)
        probes["picture"] = activity.words() - centre

    def closeness(batch: VectorBatch) -> np.ndarray:
        for space, rows in batch.vectors.items():
            probe = probes[space]
            matches = rows[:, probe] if isinstance(probe, list) else rows @ probe.T
            return np.where(rows[:, :8].any(axis=1), matches.max(axis=1), -np.inf)
        return np.full(batch.count, -np.inf)

    firsts = np.searchsorted(index.windows["block"], range(len(index.blocks)))
    best = [np.maximum.reduceat(index.gather(closeness, [space]), firsts) for space in probes]
    chosen = {int(block) for own in best for block in np.argsort(-own)[:count]}
    return WindowIndex(index.journal, [index.blocks[block] for block in sorted(chosen)])
