"""What a large library costs: scoring a window, and teaching a take."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.recognition.context import BenchmarkContext
from egosense.library.catalog import Catalog
from egosense.library.records import Lesson, Take
from egosense.library.store import LibraryStore
from egosense.library.takes import take_from_source
from egosense.library.teaching import teach
from egosense.runtime.interpreter import window_result
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.opening import open_source

EXAMPLES_EACH = 10


def large_library(context: BenchmarkContext) -> None:
    source = open_source(str(context.data / "gopro" / "max.mp4"))
    (window,) = take_from_source(context.model, source, end=5).windows
    vectors = context.model.spaces.embed(window.tokens)
    library, random = LibraryStore(context.scratch / "large.sqlite"), np.random.default_rng(0)
    for first, count in ((0, 100), (100, 1000)):
        for number in range(first, count):
            lessons = [Lesson(f"a{number}", _like(window, random)) for _ in range(EXAMPLES_EACH)]
            library.store(lessons, context.model.bundle.encoder_identities(), use_words=False)
        catalog = Catalog(context.model, library)

        def score(catalog: Catalog = catalog) -> None:
            window_result("", window, catalog.scorer, catalog.scorer.judge(vectors), {})

        def teach_one(catalog: Catalog = catalog) -> None:
            teach(catalog, "a0", take_from_source(context.model, source, end=5), use_words=False)

        print(
            f"{count} activities with {EXAMPLES_EACH} examples of three sensors each: "
            f"{1000 * _median_seconds(score, 200):.2f} ms a window; "
            f"{_median_seconds(teach_one, 5):.2f} s to read, encode and teach a 5 s take"
        )


def _like(window: EncodedWindow, random: np.random.Generator) -> Take:
    """Two tokens keep the library small. Their number makes no difference once they are in it."""
    ends = {sensor: part[np.array([0, -1])] for sensor, part in window.tokens.items()}
    tokens = {
        sensor: replace(part, values=part.values * (0.5 + random.random(part.values.shape, "f4")))
        for sensor, part in ends.items()
    }
    return Take([EncodedWindow(0, 5, tokens)])


def _median_seconds(work: Callable[[], None], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds))
