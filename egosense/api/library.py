"""A library from Python. `activities` and `teach` are these calls, printed.

Teaching's modules are imported on use, since they would double the time of `activities list`.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from egosense.api.arguments import (
    DEFAULT_READING,
    AnyPath,
    Duration,
    path_of,
    seconds_of,
    sensors_of,
)
from egosense.api.bundles import choose_bundle, users_bundle
from egosense.errors import InputError
from egosense.library import transfer
from egosense.library.database import IN_MEMORY
from egosense.library.editor import Editor, Texts
from egosense.library.records import Kind
from egosense.library.store import LibraryStore
from egosense.sensors.names import SENSORS
from egosense.sensors.options import SourceOptions

if TYPE_CHECKING:
    from egosense.library.teaching import Feedback
    from egosense.runtime.embedding.model import Model


class Library(Editor):
    """The user's own, or the one in a file, or with ":memory:" one that is stored nowhere."""

    def __init__(
        self,
        path: AnyPath | LibraryStore | None = None,
        *,
        bundle: AnyPath | None = None,
        backend: str = "auto",
    ) -> None:
        self.bundle, self.backend = path_of(bundle), backend
        store = path if isinstance(path, LibraryStore) else LibraryStore(path_of(path))
        super().__init__(store, partial(users_bundle, self.bundle))

    def teach(
        self,
        name: str | None,
        *sources: AnyPath,
        kind: Kind = "example",
        start: Duration | None = None,
        end: Duration | None = None,
        sensors: Texts = SENSORS,
        use_words: bool = True,
        track: str | None = None,
        reading: SourceOptions = DEFAULT_READING,
        on_error: Callable[[InputError], None] | None = None,
    ) -> list["Feedback"]:
        """An example from each source. If one is bad none is taught, unless `on_error` takes it."""
        from egosense.api.teaching import FileTeacher, check_kind, source_requests

        check_kind(name, kind)
        if not sources:
            raise InputError("Give a recording to teach from.")
        requests = source_requests(name, map(str, sources), seconds_of(start), seconds_of(end))
        teacher = FileTeacher(kind, sensors_of(sensors), use_words, track, reading, on_error)
        return teacher.teach(requests, self.store, self.load_model, in_bulk=False)

    def teach_set(
        self,
        labelled: AnyPath,
        *,
        split: str = "train",
        kind: Kind = "example",
        sensors: Texts = SENSORS,
        use_words: bool = True,
        track: str | None = None,
        reading: SourceOptions = DEFAULT_READING,
        on_error: Callable[[InputError], None] | None = None,
    ) -> list["Feedback"]:
        """A folder with a subfolder for each activity, or one split of a manifest."""
        from egosense.api.teaching import FileTeacher, check_kind, set_requests

        check_kind("any", kind)
        requests = set_requests(Path(labelled).expanduser(), split)
        teacher = FileTeacher(kind, sensors_of(sensors), use_words, track, reading, on_error)
        return teacher.teach(requests, self.store, self.load_model, in_bulk=True)

    def export(self, path: AnyPath, *, force: bool = False, with_paths: bool = False) -> None:
        """To one file, which is itself a library."""
        target = Path(path).expanduser()
        transfer.export_library(self.store, target, overwrite=force, with_paths=with_paths)

    def merge(self, path: AnyPath) -> tuple[int, int]:
        """Add what another library's file has, and say how many activities and examples are new."""
        return transfer.import_library(self.store, Path(path).expanduser())

    def load_model(self, threads: int | None = None) -> "Model":
        from egosense.runtime.embedding.model import Model

        return Model(choose_bundle(self.bundle), self.backend, threads)


def library_of(
    given: Library | AnyPath | None,
    bundle: AnyPath | None,
    backend: str | None,
    *,
    must_exist: bool = False,
) -> Library:
    """A `Library` brings its own bundle and backend, unless others are given."""
    if isinstance(given, Library):
        return Library(given.store, bundle=bundle or given.bundle, backend=backend or given.backend)
    if must_exist and (path := path_of(given)) and path != IN_MEMORY and not path.is_file():
        raise InputError(f"There is no library {path}. Check the path.")
    return Library(given, bundle=bundle, backend=backend or "auto")
