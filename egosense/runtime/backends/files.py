"""Files that are checked before use: a graph's own, and entries in the cache."""

import functools
import hashlib
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.folders import cache_folder
from egosense.runtime.backends.spec import BackendError, GraphSpec

log = logging.getLogger(__name__)

# Smaller files are hashed on every use, larger ones only when they have changed.
REMEMBER_ABOVE_BYTES = 4_000_000


class DamagedBundleError(InputError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"{path} is {problem}. Copy the bundle again, or make it again with the command "
            "that wrote it."
        )


def digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def has_digest(path: Path, digest: str) -> bool:
    stat = path.stat()
    if stat.st_size <= REMEMBER_ABOVE_BYTES:
        return digest_of(path) == digest
    state = f"{digest} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    stamp = cache_folder() / "verified" / hashlib.sha256(state.encode()).hexdigest()
    if not stamp.exists():
        if digest_of(path) != digest:
            return False
        write_whole(stamp, b"")
    return True


def verify_files(folder: Path, spec: GraphSpec) -> None:
    named = {spec.file, spec.int8_file or spec.file, spec.reference, *spec.digests}
    for name in sorted(named):
        path = folder / name
        # A manifest is someone else's file: it must not lead outside its folder.
        if path.name != name or name not in spec.digests:
            raise DamagedBundleError(path, "not one of the bundle's own files")
        if not path.is_file():
            raise DamagedBundleError(path, "missing")
        if not has_digest(path, spec.digests[name]):
            raise DamagedBundleError(path, "damaged (its checksum is not the manifest's)")


def copy_graph(spec: GraphSpec, source: Path, target: Path) -> None:
    """Real copies: ONNX refuses to read weights through links."""
    verify_files(source, spec)
    for name in spec.digests:
        shutil.copyfile(source / name, target / name)


def derived_file(
    spec: GraphSpec, form: str, made_by: object, write: Callable[[Path], None]
) -> Path:
    """Another form of a graph, from the cache. It is made again if damaged, or made otherwise."""
    key = hashlib.sha256(repr(spec.digests).encode()).hexdigest()[:16]
    path = cache_folder() / "converted" / f"{spec.name}-{key}.{form}"
    receipt, maker = path.with_name(f"{path.name}.receipt"), repr(made_by)
    try:
        path.parent.mkdir(exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            digest, _, was_made_by = (read_whole(receipt) or b"").decode().partition(" ")
            if not (was_made_by == maker and path.is_file() and has_digest(path, digest)):
                with draft_of(path) as draft:
                    write(draft)
                write_whole(receipt, f"{digest_of(path)} {maker}".encode())
    except OSError as error:
        raise BackendError(f"cannot write to {path.parent} ({error.strerror})") from error
    return path


def write_whole(path: Path, content: bytes) -> None:
    """Write a cache entry at one stroke, behind its checksum. A full disk only costs time."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(path) as draft, draft.open("wb") as file:
            file.writelines([hashlib.sha256(content).digest(), content])
    except OSError as error:
        _warn_once(f"Cannot write to the cache in {path.parent} ({error.strerror}).")


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("%s That work will be repeated next time.", message)


def read_whole(path: Path) -> bytes | None:
    """What `write_whole` wrote, or None if it is absent or damaged."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        digest, content = file.read(hashlib.sha256().digest_size), file.read()
    return content if hashlib.sha256(content).digest() == digest else None
