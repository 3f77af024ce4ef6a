"""Search, and the curve over answers. The data sets' labels answer in the wearer's place."""

import csv
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.recognition.context import BenchmarkContext, Clip, labels_of, replay
from benchmarks.recognition.events import WAYS, in_a_hissing_room
from egosense.journal import search as searching
from egosense.journal.adding import add_recordings
from egosense.journal.answers import answer
from egosense.journal.context import JournalContext
from egosense.journal.records import Recording
from egosense.journal.review import review
from egosense.journal.writer import JournalWriter
from egosense.library.catalog import Catalog
from egosense.library.records import Lesson, Take
from egosense.library.store import LibraryStore
from egosense.runtime.interpreter import Interpreter
from egosense.runtime.results import EventStart, WindowResult
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.files.tracks import Annotation
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from egosense.training.evaluation.events import EventTally
from tools.calibration.recordings import is_for_fitting

# For each activity. With none, the journal has no effect on recognition.
ANSWERS = (0, 10, 20)
SOUND_SHOTS = 2
# On training rows, each part of the unlabelled sounds is the test in turn.
FOLDS = 3
# A moment gets a yes if the activity fills this much of it.
HEARD_SECONDS = 1.5
TAKE_SECONDS, LONGEST_HALF = 10.0, 45.0
WEARERS = 5


@dataclass(frozen=True, slots=True)
class Labelled:
    windows: Sequence[EncodedWindow]
    spans: Sequence[Annotation]

    def labels_at(self, start: float, end: float) -> set[str]:
        return {
            s.label for s in self.spans if min(end, s.end) - max(start, s.start) >= HEARD_SECONDS
        }


def search(context: BenchmarkContext) -> None:
    """All the clips are added, and each is searched for by its description."""
    folder, journal = context.data / "first_person", _new_journal(context)
    rows = list(csv.DictReader((folder / "manifest.csv").read_text("utf-8").splitlines()))
    paths = [str(folder / row["path"]) for row in rows]
    list(add_recordings(journal, paths, reading=SourceOptions()))
    found = [[m.source for m in searching.search(journal, row["shows"], top=5)] for row in rows]
    first, five = (np.mean([p in f[:n] for p, f in zip(paths, found, strict=True)]) for n in (1, 5))
    print(f"first_person, {len(rows)} clips: first {first:.1%}, in the first five {five:.1%}")


def kitchen(context: BenchmarkContext) -> None:
    """Examples, the unlabelled recordings and the test share no source recording."""
    pool = [row for row in context.rows("kitchen") if is_for_fitting(row.group)]
    labels = list(map(str, np.random.default_rng(0).permutation(labels_of(pool))))
    shown = [row for name in labels for row in _of_other_groups(pool, name)[:SOUND_SHOTS]]
    groups = sorted({row.group for row in pool} - {row.group for row in shown})
    parts = [[row for row in pool if row.group in groups[n::FOLDS]] for n in range(FOLDS)]
    worn = [Labelled(*in_a_hissing_room(context, rows)) for rows in parts]
    if context.on_training_rows:
        trials = [([each for each in worn if each is not later], later) for later in worn]
    else:
        trials = [(worn, Labelled(*in_a_hissing_room(context, context.measured_rows("kitchen"))))]
    tallies: dict[int, EventTally] = defaultdict(EventTally)
    turns, sounds = range(0, len(labels), WAYS), sum(len(later.spans) for _, later in trials)
    for first, (journal, later) in itertools.product(turns, trials):
        names = (labels + labels)[first : first + WAYS]
        examples = context.clips([row for row in shown if row.label in names])
        for count, catalog in _as_answers_come(context, examples, journal):
            own = [span for span in later.spans if span.label in names]
            tallies[count].add(replay(catalog, later.windows), own, later.windows[-1].end)
    print(
        f"kitchen: {sum(len(e.spans) for e in trials[0][0])} sounds in the journal, {sounds} after"
    )
    for count, tally in tallies.items():
        scores = tally.scores()
        false = 100 * scores.false_events / len(turns) / sounds
        print(f"  {count:2} answers: recall {scores.recall:.1%}, {false:.2f} false in 100 sounds")


def wrist(context: BenchmarkContext, name: str = "wrist") -> None:
    """One take of each of three activities. Each bout is halved: the journal's, then the test's."""
    wearers = defaultdict(list)
    for row in context.measured_rows(name):
        wearers[row.group].append(row)
    found, false, hours = (
        defaultdict[int, list](list),
        defaultdict[int, int](int),
        0.0,
    )
    for seed, rows in enumerate(list(wearers.values())[:WEARERS]):
        worn, later = zip(*(_halves(context, row.path, row.label) for row in rows), strict=True)
        order = list(map(str, np.random.default_rng(seed).permutation(labels_of(rows))))
        for names in (order[:WAYS], order[WAYS : 2 * WAYS]):
            firsts = [next(row for row in rows if row.label == each) for each in names]
            takes = context.clips([replace(row, start=0, end=TAKE_SECONDS) for row in firsts])
            hours += (
                sum(len(set(names) - {e.spans[0].label}) * len(e.windows) for e in later) / 3600
            )
            for count, catalog in _as_answers_come(context, takes, worn):
                for each in later:
                    results, label = replay(catalog, each.windows), each.spans[0].label
                    named = [r.activity for r in results if isinstance(r, WindowResult)]
                    found[count] += [said == label for said in named if label in names]
                    false[count] += sum(
                        isinstance(r, EventStart) and r.activity != label for r in results
                    )
    print(f"{name}: {hours:.1f} h in which an activity could be false")
    for count, own in found.items():
        rate = f"{false[count] / hours:.1f} false events an hour for each ({false[count]})"
        print(f"  {count:2} answers: {np.mean(own):.1%} of the time found, {rate}")


def desk(context: BenchmarkContext) -> None:
    wrist(context, "desk")


def _as_answers_come(
    context: BenchmarkContext, examples: Sequence[Clip], worn: Sequence[Labelled]
) -> Iterator[tuple[int, Catalog]]:
    journal, names = _new_journal(context), labels_of([clip.row for clip in examples])
    _teach(journal, examples)
    catalog = Catalog(context.model, journal.library, names)
    _keep(journal, catalog, worn)
    for answered in range(0, 25, 5):
        if answered in ANSWERS:
            yield answered, Catalog(context.model, journal.library, names)
        for name in names * (answered < 20):
            moments = review(journal, name)
            yes = [m.id for m in moments if name in worn[int(m.source)].labels_at(m.start, m.end)]
            answer(journal, name, yes=yes, no=[m.id for m in moments if m.id not in yes])


def _teach(journal: JournalContext, examples: Sequence[Clip]) -> None:
    lessons = [Lesson(clip.row.label, Take(clip.windows)) for clip in examples]
    journal.library.store(lessons, journal.model.bundle.encoder_identities(), use_words=False)


def _keep(journal: JournalContext, catalog: Catalog, worn: Sequence[Labelled]) -> None:
    """As `journal add` does, from windows that are already encoded."""
    for number, part in enumerate(worn):
        recording = Recording(id=f"{number:x}", source=str(number), began=1e9 + 1e4 * number)
        writer = JournalWriter(journal.folder, catalog, recording)
        interpreter = Interpreter(catalog, "")
        for window in part.windows:
            writer.offer(window, interpreter.interpret(window)[2])
        writer.close(interpreter.events.close(at=window.end, reason="source ended"))


def _new_journal(context: BenchmarkContext) -> JournalContext:
    folder = Path(tempfile.mkdtemp(dir=context.scratch))
    return JournalContext(LibraryStore(folder / "library.sqlite"), lambda: context.model)


def _of_other_groups(rows: Sequence, label: str) -> list:
    return list({row.group: row for row in rows if row.label == label}.values())


def _halves(context: BenchmarkContext, path: Path, label: str) -> tuple[Labelled, Labelled]:
    source = open_source(str(path), warn=False)
    half = min((source.duration - TAKE_SECONDS) // 2, LONGEST_HALF)

    def part(start: float) -> Labelled:
        chunks = source.chunks(start=start, end=start + half)
        return Labelled(context.windows(chunks, start, start + half), [Annotation(0, 1e9, label)])

    return part(TAKE_SECONDS), part(source.duration // 1 - half)
