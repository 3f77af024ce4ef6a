"""Finding moments, by words or by their similarity to another."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from egosense.errors import InputError
from egosense.journal.answers import take_at
from egosense.journal.context import JournalContext
from egosense.journal.moments import TokenReader, WindowIndex, score_windows
from egosense.journal.records import ALWAYS, Moment, Period, place_of
from egosense.journal.store import VectorBatch
from egosense.library.activities import list_activities
from egosense.library.catalog import Catalog
from egosense.library.records import Place, Take, clean_text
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
from egosense.text import name_key

# In a long journal, only this many of the best blocks by each cheap match are scored in full.
SHORTLIST_BLOCKS = 150
_QUESTION = re.compile(
    r"^(when|where|what time) (did|was|were|have|had|do) (i|we)( last)? (been )?|\s*\?+$", re.I
)
_DETERMINERS = {"a", "an", "the", "my", "our", "some"}


@single_threaded()
def search(
    journal: JournalContext, words: str, *, top: int = 10, period: Period = ALWAYS
) -> list[Moment]:
    """The words are scored as an activity of that name is, with its examples if it has any."""
    words = clean_text(words, "The search")
    name = clean_text(_QUESTION.sub("", words), "The search")
    index = WindowIndex.of(journal, period)
    if not index.blocks:
        return []
    if name != words:
        name = activity_asked_for(journal, name)
    model, own = journal.model, journal.library.find(name)
    if own and any(example.activity_id == own.id for example in journal.library.examples()):
        catalog = journal.catalog(name)
    else:
        catalog = Catalog(model, journal.library, [name])
        index = _shortlisted(index, catalog.scorer.activities[0], model, top)
    log_odds = score_windows(index, catalog, most_rescored=2 * top)
    rows = index.peaks(np.where(index.within(period), log_odds, np.nan), top)
    return [index.moment(row, to_scores(log_odds[row])) for row in rows]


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
    return [index.moment(row, scores[row].clip(0, 1)) for row in index.peaks(scores, top)]


def space_weights(model: Model, vectors: Mapping[str, Floats]) -> dict[str, float]:
    """The scorer's weights for these spaces, scaled so that each sensor has an equal share."""
    scales, weights = model.calibration.scales.spaces, dict[str, float]()
    for sensor in (sensors := sensors_in(dict(vectors))):
        own = {s: scales[s].weight for s in SPACES[sensor] if s in vectors and scales[s].weight}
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
