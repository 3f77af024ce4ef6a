"""The library's examples as the scorer's samples, in one model's spaces."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from egosense.errors import InputError
from egosense.library.copies import COPY_WEIGHT
from egosense.library.gestures import other_gestures
from egosense.library.records import Example, Take
from egosense.library.samples import Part, condensed, parts_of, spread
from egosense.library.store import LibraryStore
from egosense.library.takes import take_from_source
from egosense.runtime.embedding.model import Model
from egosense.runtime.scoring.activity import ANY_DOING, LABELLED_WEIGHT, UNLABELLED_WEIGHT, Sample
from egosense.runtime.scoring.scorer import Length
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.windows.audio import rows_by_space
from egosense.runtime.windows.segments import active_spans, activity_seconds
from egosense.runtime.windows.tokens import EncodedWindow, Tokens
from egosense.sensors.names import Sensor

log = logging.getLogger(__name__)

# Examples are read this many at a time, so that a large library is never in memory whole.
BATCH = 256
OF_COPIES = "copy", "noise"


class TakeSummary(msgspec.Struct, array_like=True, frozen=True):
    # How long the activity lasts in the take, and whether the take has a rest besides.
    seconds: float
    has_rest: bool
    # Sensors whose tokens are from another encoder.
    outdated: list[Sensor]


class _Cached(msgspec.Struct, array_like=True):
    summary: TakeSummary
    # By segment length and `split`: each part's kind, and its vectors in half precision.
    views: dict[str, list[tuple[Part, dict[str, bytes]]]]


class ExampleSamples:
    """Vectors are computed once, and cached in the library beside their tokens."""

    def __init__(self, model: Model, library: LibraryStore) -> None:
        self._model = model
        self._library = library
        self._summaries: dict[str, TakeSummary] = {}
        # By activity and segment length: the arguments of the last call, and its samples.
        self._made: dict[tuple[str | None, Length], tuple[object, list[Sample]]] = {}

    def summaries(self, examples: Sequence[Example]) -> dict[str, TakeSummary]:
        new = [example for example in examples if example.id not in self._summaries]
        for start in range(0, len(new), BATCH):
            for key, cached in self._cached(new[start : start + BATCH], None, False).items():
                self._summaries[key] = cached.summary
        return self._summaries

    def of(
        self, examples: Sequence[Example], length: Length, *, scope: str, split: bool, at_most: int
    ) -> list[Sample]:
        """For the examples of one activity, or the background: `at_most` samples of each kind.

        Its examples count against the other activities in `scope`.
        """
        key = examples[0].activity_id, length
        arguments = [example.id for example in examples], scope, split, at_most
        if key not in self._made or self._made[key][0] != arguments:
            by_part: dict[Part, list[Sample]] = defaultdict(list)
            for start in range(0, len(examples), BATCH):
                batch = examples[start : start + BATCH]
                share = math.ceil(at_most * len(batch) / len(examples))
                for part, samples in self._samples(batch, length, scope, split).items():
                    # A mean of copies would be a noise that nobody hears.
                    is_copy = part in OF_COPIES
                    by_part[part] += (
                        spread(samples, share // 2) if is_copy else condensed(samples, share)
                    )
            made = [sample for own in by_part.values() for sample in own]
            self._made[key] = arguments, made + other_gestures(by_part["example"])
        return self._made[key][1]

    def _samples(
        self, examples: Sequence[Example], length: Length, scope: str, split: bool
    ) -> dict[Part, list[Sample]]:
        cached, by_part = self._cached(examples, length, split), defaultdict(list)
        seen = set()
        for example in examples:
            for part, packed in cached[example.id].views[f"{length} {split}"]:
                # The same take taught twice says no more than it did once.
                if (content := (part, *packed.values())) not in seen:
                    seen.add(content)
                    vectors = {s: np.frombuffer(v, "<f2").astype("f4") for s, v in packed.items()}
                    by_part[part].append(_sample(vectors, part, example, scope))
        return by_part

    def _cached(
        self, examples: Sequence[Example], length: Length, split: bool
    ) -> dict[str, _Cached]:
        identity, view = self._model.spaces.identity, f"{length} {split}"
        stored = self._library.cached_vectors([example.id for example in examples], identity)
        found = {key: msgspec.msgpack.decode(data, type=_Cached) for key, data in stored.items()}
        fresh = {}
        for example in examples:
            if example.id in found and view in found[example.id].views:
                continue
            windows = self._windows(example)
            cached = found.setdefault(example.id, _Cached(_summarise(example, windows), {}))
            encoders = self._model.bundle.encoder_identities()
            nearby = self._library.nearby(example.id, encoders)
            copies = self._library.copies(example.id, encoders)
            is_split = split and example.kind == "example"
            parts = parts_of(
                windows, nearby, copies, kind=example.kind, length=length, split=is_split
            )
            embedded = self._model.spaces.embed_all([window.tokens for _, window in parts])
            pairs = zip(parts, embedded, strict=True)
            cached.views[view] = [(part, _packed(vectors, part)) for (part, _), vectors in pairs]
            # Outdated examples are tried again next time, when their files may be back.
            if not cached.summary.outdated:
                fresh[example.id] = msgspec.msgpack.encode(cached)
        self._library.cache_vectors(fresh, identity)
        return found

    def _windows(self, example: Example) -> list[EncodedWindow]:
        encoders = self._model.bundle.encoder_identities()
        windows = self._library.windows(example.id, encoders)
        if _missing_sensors(example, windows):
            if not (again := self._encode_again(example, example.sensors)):
                return windows
            self._library.add_tokens(example.id, again, encoders)
        elif any("spectrum" not in rows_by_space(sound) for sound in _sounds(windows)):
            again = self._encode_again(example, ["audio"])
            if not (again and _can_replace(_sounds(again.windows), _sounds(windows))):
                return windows
            self._library.renew_sound(example.id, again, encoders)
        else:
            return windows
        return self._library.windows(example.id, encoders)

    def _encode_again(self, example: Example, sensors: Sequence[Sensor]) -> Take | None:
        # The file readers would add a tenth of a second to every live start.
        from egosense.sensors.opening import open_source

        origin = example.origin
        with suppress(OSError, InputError):
            if origin and Path(origin.path).stat().st_size == origin.size:
                log.info("Encoding %s again, for this bundle's encoders.", origin.path)
                source = open_source(origin.path)
                return take_from_source(
                    self._model,
                    source,
                    start=origin.start,
                    end=origin.end,
                    sensors=sensors,
                    with_copies=example.kind == "example",
                )
        return None


def _packed(vectors: Vectors, part: Part) -> dict[str, bytes]:
    if part in OF_COPIES:
        # It would be of the sound alone, where the take's is of all its sensors.
        vectors.pop("shared", None)
    return {space: vector.astype("<f2").tobytes() for space, vector in vectors.items()}


def _sounds(windows: Sequence[EncodedWindow]) -> list[Tokens]:
    return [window.tokens["audio"] for window in windows if "audio" in window.tokens]


def _can_replace(new: Sequence[Tokens], old: Sequence[Tokens]) -> bool:
    """Whether nothing is lost. Another recording may have taken the file's path and size."""

    def is_same(one: Tokens, other: Tokens) -> bool:
        if (
            one.descriptors is None
            or other.descriptors is None
            or len(one.times) != len(other.times)
        ):
            return False
        has_all = rows_by_space(one).keys() >= rows_by_space(other).keys()
        return has_all and np.allclose(one.descriptors[:, 0], other.descriptors[:, 0], atol=0.1)

    return len(new) == len(old) and all(map(is_same, new, old))


def _sample(vectors: Vectors, part: Part, example: Example, scope: str) -> Sample:
    weight = UNLABELLED_WEIGHT if part == "nearby" else LABELLED_WEIGHT
    weight = COPY_WEIGHT if part in OF_COPIES else weight
    if part in ("example", "copy"):
        against = frozenset([scope, *filter(None, [example.label_set])])
        return Sample(vectors, example.id, example.activity_id, against, weight)
    return Sample(vectors, example.id, None, frozenset([example.activity_id or ANY_DOING]), weight)


def _summarise(example: Example, windows: Sequence[EncodedWindow]) -> TakeSummary:
    spans = active_spans(windows)
    seconds = activity_seconds(windows, spans) if windows else math.inf
    return TakeSummary(seconds, bool(spans), _missing_sensors(example, windows))


def _missing_sensors(example: Example, windows: Sequence[EncodedWindow]) -> list[Sensor]:
    return [name for name in example.sensors if not any(name in w.tokens for w in windows)]
