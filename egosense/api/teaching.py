"""Teaching from files: sources, a manifest, or a folder of folders."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.library.copies import MOST_COPIED_EXAMPLES
from egosense.library.records import Kind, Lesson, clean_name
from egosense.library.spool import Spool
from egosense.library.store import LibraryStore
from egosense.library.takes import checked_span, take_from_source
from egosense.library.teaching import Feedback, teach_all
from egosense.progress import with_progress
from egosense.runtime.embedding.model import Model
from egosense.sensors.files.folders import children, recordings_in
from egosense.sensors.files.manifest import read_manifest, split_name
from egosense.sensors.listing import recordings_under
from egosense.sensors.names import Sensor
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from egosense.text import name_key

log = logging.getLogger(__name__)

# They enter the library in one transaction, which others must wait for.
MAX_SPANS = 10_000


@dataclass(frozen=True, slots=True)
class LabelledSpan:
    """A span of a source, before it is read."""

    name: str | None
    source: str
    start: float | None = None
    end: float | None = None
    # Such as "manifest.csv, row 3: ", for messages.
    where: str = ""
    label_set: str | None = None


def spans_of_set(path: Path, split: str, reading: SourceOptions) -> list[LabelledSpan]:
    spans = _folder_spans(path, reading) if path.is_dir() else _manifest_spans(path, split)
    # From the path, so that its other splits, or rows added later, join the same set.
    label_set = hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    return [replace(span, label_set=label_set) for span in spans]


def _manifest_spans(manifest: Path, split: str) -> list[LabelledSpan]:
    rows = read_manifest(manifest)
    chosen = [row for row in rows if row.split == split_name(split) and row.label]
    if not chosen:
        splits = ", ".join(sorted({row.split for row in rows}))
        raise InputError(
            f"{manifest} has no labelled rows in the split {split!r}. "
            f"Give --split, one of: {splits}."
        )
    return [
        LabelledSpan(row.label, str(row.path), row.start, row.end, f"{manifest}, row {row.row}: ")
        for row in chosen
    ]


def _folder_spans(folder: Path, reading: SourceOptions) -> list[LabelledSpan]:
    filled = [each for each in children(folder) if each.is_dir() and recordings_in(each)]
    spans = [span for each in filled for span in spans_of_sources(each.name, [str(each)], reading)]
    if not spans:
        raise InputError(f"{folder} has no subfolder with recordings. Make one for each activity.")
    return spans


def spans_of_sources(
    name: str | None,
    sources: Iterable[str],
    reading: SourceOptions,
    start: float | None = None,
    end: float | None = None,
) -> list[LabelledSpan]:
    """A folder stands for each recording in it, and each photo is an example of its own."""
    found = (
        each for given in sources for each in recordings_under(given, reading, join_photos=False)
    )
    return [LabelledSpan(name, source, start, end) for source in found]


@dataclass(frozen=True, slots=True)
class FileTeacher:
    kind: Kind
    sensors: Sequence[Sensor]
    use_words: bool
    track: str | None
    reading: SourceOptions
    # It gets each bad source's error, and the rest are taught. Without it, the first is raised.
    on_error: Callable[[InputError], None] | None

    def teach(
        self,
        spans: Sequence[LabelledSpan],
        library: LibraryStore,
        load_model: Callable[[], Model],
        *,
        in_bulk: bool,
    ) -> list[Feedback]:
        """`in_bulk` is for data sets: no take is scored, and a blank clip is only a warning."""
        if not (spans := self._readable(spans)):
            return []
        earlier = library.activities()
        with load_model() as model, Spool(library.folder) as spool:
            lessons = list(self._encode(model, spans, spool))
            names = library.new_names(earlier)
            lessons = [
                replace(each, name=names.get(name_key(each.name or ""), each.name))
                for each in lessons
            ]
            # If all are blank, `teach_all` refuses them with the message that says why.
            if usable := [lesson for lesson in lessons if lesson.take.windows]:
                for take in (lesson.take for lesson in lessons):
                    if take.origin and not take.windows:
                        message = f"{take.origin.path} has no usable sensor, so it was not taught."
                        (log.warning if in_bulk else self._report)(message)
            if not lessons:
                return []
            catalog = Catalog(model, library)
            return teach_all(
                catalog,
                usable or lessons,
                use_words=self.use_words,
                track=self.track,
                review=not in_bulk,
            )

    def _readable(self, spans: Sequence[LabelledSpan]) -> list[LabelledSpan]:
        """Those whose source opens. The others are reported before any long work."""
        if len(spans) > MAX_SPANS:
            raise InputError(
                f"{len(spans):,} examples at once is over the limit of {MAX_SPANS:,}. Teach "
                "them in parts, or use `egosense train`."
            )
        readable = []
        for span in spans:
            try:
                if span.name is not None:
                    clean_name(span.name)
                checked_span(open_source(span.source, self.reading), span.start, span.end)
                readable.append(span)
            except InputError as error:
                self._report(f"{span.where}{error}")
        return readable

    def _encode(
        self, model: Model, spans: Sequence[LabelledSpan], spool: Spool
    ) -> Iterator[Lesson]:
        seen, counts = set(), Counter[str | None]()
        for span in with_progress(spans, "Encoding", len(spans)):
            try:
                take = take_from_source(
                    model,
                    open_source(span.source, self.reading),
                    start=span.start,
                    end=span.end,
                    sensors=self.sensors,
                    # Once for each recording, however many of its spans are taught.
                    with_nearby=self.kind == "example" and span.source not in seen,
                    with_copies=self.kind == "example" and counts[span.name] < MOST_COPIED_EXAMPLES,
                )
            except InputError as error:
                self._report(f"{span.where}{error}")
            else:
                seen.add(span.source)
                counts[span.name] += 1
                yield Lesson(span.name, spool.keep(take), self.kind, span.label_set)

    def _report(self, message: str) -> None:
        if self.on_error is None:
            raise InputError(message)
        self.on_error(InputError(message))
