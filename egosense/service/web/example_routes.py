"""An example to look at: a trace from its stored features, and pictures if any still exist."""

from contextlib import suppress
from pathlib import Path

from fastapi import APIRouter, Response

from egosense.errors import InputError, NotFound
from egosense.journal import glimpses
from egosense.library.records import Example
from egosense.sensors.files.strips import strip_of
from egosense.sensors.opening import open_source
from egosense.service.web.routes import State
from egosense.service.web.state import AppState

example_routes = APIRouter(prefix="/api/examples", tags=["teaching"])


@example_routes.get("/{example_id}")
def read_example(state: State, example_id: str) -> glimpses.Glimpse:
    """The sound's level and the motion, over its first seconds."""
    example, catalog = _find(state, example_id), state.live_catalog.catalog
    windows = catalog.library.windows(example.id, catalog.model.bundle.encoder_identities())
    loudness: list[float] = []
    motion: list[list[float]] = [[], [], []]
    reached = windows[0].start if windows else 0.0
    for window in windows:
        if reached < window.end <= windows[0].start + glimpses.LONGEST_SECONDS:
            # Windows overlap.
            levels, axes = glimpses.traces(window.clipped(max(reached, window.start), window.end))
            loudness, reached = loudness + levels, window.end
            motion = [so_far + axis for so_far, axis in zip(motion, axes, strict=True)]
    has_pictures = _pictures(state, example) is not None
    return glimpses.Glimpse(list(example.sensors), has_pictures, False, loudness, motion)


@example_routes.get("/{example_id}/pictures")
def example_pictures(state: State, example_id: str) -> Response:
    """From its file or the journal, since the library keeps no pictures."""
    if (found := _pictures(state, _find(state, example_id))) is None:
        raise NotFound("No picture of this example is left.")
    return Response(found, media_type="image/jpeg")


def _find(state: AppState, example_id: str) -> Example:
    for example in state.live_catalog.catalog.library.examples():
        if example.id == example_id:
            return example
    raise NotFound(f"No example has the id {example_id!r}.")


def _pictures(state: AppState, example: Example) -> bytes | None:
    if "video" not in example.sensors:
        return None
    with suppress(OSError, InputError):
        if (origin := example.origin) and Path(origin.path).stat().st_size == origin.size:
            source = open_source(origin.path, warn=False)
            return strip_of(source, *source.span(origin.start, origin.end))
    with suppress(InputError):
        return glimpses.pictures(state.journal, example.place) if example.place else None
    return None
