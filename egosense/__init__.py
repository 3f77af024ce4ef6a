"""Live recognition of what a wearer is doing, from a camera, a microphone and an IMU."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from egosense.api.batch.folder import embed_all as embed_all
    from egosense.api.batch.folder import recognise_all as recognise_all
    from egosense.api.client import subscribe as subscribe
    from egosense.api.embedding import embed as embed
    from egosense.api.journal import Journal as Journal
    from egosense.api.library import Library as Library
    from egosense.api.recognition import Recognizer as Recognizer
    from egosense.api.recognition import recognise as recognise
    from egosense.errors import InputError as InputError
    from egosense.runtime.results import EventEnd as EventEnd
    from egosense.runtime.results import EventStart as EventStart
    from egosense.runtime.results import WindowResult as WindowResult
    from egosense.sensors.options import SourceOptions as SourceOptions

_MODULES = {
    "EventEnd": "runtime.results",
    "EventStart": "runtime.results",
    "InputError": "errors",
    "Journal": "api.journal",
    "Library": "api.library",
    "Recognizer": "api.recognition",
    "SourceOptions": "sensors.options",
    "WindowResult": "runtime.results",
    "embed": "api.embedding",
    "embed_all": "api.batch.folder",
    "recognise": "api.recognition",
    "recognise_all": "api.batch.folder",
    "subscribe": "api.client",
}
if not TYPE_CHECKING:
    __all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    # Imported on use, so that drivers and `--help` start without the runtime.
    from importlib import import_module, metadata

    if name == "__version__":
        return metadata.version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]
