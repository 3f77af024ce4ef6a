"""Sending recordings from a browser to the journal, in parts that survive a drop or a restart."""

import logging
import os
import threading
from dataclasses import dataclass, field
from typing import Any

import msgspec
from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from egosense.api.journal import Journal
from egosense.errors import InputError, NotFound
from egosense.folders import home_folder
from egosense.journal.adding import Added
from egosense.journal.uploads import ABANDONED_SECONDS, SentFile, Upload, discard_uploads
from egosense.secret_store import PHONE_PAGE_TOKEN, is_secret
from egosense.service.web.routes import State
from egosense.service.web.state import AppState

logger = logging.getLogger(__name__)

MOST_OPEN = 32
STOPPING_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class Progress:
    id: str
    # The offset of the next part.
    received: int
    # How much of its recordings the journal has read.
    seconds: float
    # A list of Added, once all are in.
    added: list[dict[str, Any]] | None


@dataclass
class _Transfer:
    upload: Upload
    is_from_phone: bool
    added: list[Added] | None = None
    adding: threading.Thread | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def advance(self, state: AppState, offset: int = -1, part: bytes = b"") -> Progress:
        upload, seconds = self.upload, 0.0
        if self.is_from_phone and not state.is_journal_on:
            raise InputError("The journal is off. Switch it on at the computer first.")
        with self.lock:
            if not self.adding:
                upload.write(offset, part)
            if not self.adding and upload.received == upload.size:
                self.adding = threading.Thread(target=self._add, args=[state], daemon=True)
                self.adding.start()
        if self.adding:
            store, inside = state.journal.store, f"{upload.folder}{os.sep}"
            own = (each for each in store.recordings().values() if inside in f"{each.path}{os.sep}")
            seconds = sum(min(store.read_until(each.id) or 0, each.seconds) for each in own)
        return Progress(upload.id, upload.received, seconds, msgspec.to_builtins(self.added))

    def _add(self, state: AppState) -> None:
        folder, names = self.upload.folder, state.live_catalog.catalog.only
        try:
            added = Journal(core=state.journal).add(folder, activities=names, within=folder)
        except Exception as error:
            # A service that is stopping closes the model. The next one takes the files up again.
            threading.main_thread().join(STOPPING_SECONDS)
            if not threading.main_thread().is_alive():
                return
            logger.exception("An upload could not be added.")
            added = [Added("The upload", "failed", note=f"egosense failed on it: {error}")]
        self.upload.discard()
        self.added = list(map(_receipt, added)) if self.is_from_phone else added


def _receipt(added: Added) -> Added:
    """The phone is not told what the journal already had, or has forgotten."""
    return added if added.outcome == "failed" else Added(added.source, "added")


def upload_routes() -> APIRouter:
    router = APIRouter(prefix="/api/journal/upload", tags=["journal"])
    transfers: dict[str, _Transfer] = {}
    discard_uploads(home_folder(), idle_seconds=ABANDONED_SECONDS)

    def transfer_of(key: str) -> _Transfer:
        if transfer := transfers.get(key):
            return transfer
        raise NotFound("There is no such upload. Begin it again, with PUT.")

    @router.put("")
    def begin_upload(state: State, request: Request, files: list[SentFile]) -> Progress:
        """The same list again takes the upload up where it stopped."""
        discard_uploads(home_folder(), idle_seconds=ABANDONED_SECONDS)
        token = request.state.token
        upload = Upload(home_folder(), token, files)
        for key in list(transfers)[:-MOST_OPEN]:
            transfers.pop(key, None)
        new = _Transfer(upload, is_secret(PHONE_PAGE_TOKEN, token))
        transfer = transfers.setdefault(upload.id, new)
        with transfer.lock:
            if not transfer.adding:
                transfer.upload.open()
        return transfer.advance(state)

    @router.patch("")
    async def send_part(state: State, request: Request, id: str, offset: int) -> Progress:
        """The body is up to 4 MiB of the files' bytes, one file after another."""
        transfer = transfer_of(id)
        try:
            part = await request.body()
        except ClientDisconnect:
            raise InputError("The part broke off.") from None
        return await run_in_threadpool(transfer.advance, state, offset, part)

    @router.get("")
    def follow_upload(state: State, id: str) -> Progress:
        """After the last part, the recordings are added and the files are deleted."""
        return transfer_of(id).advance(state)

    @router.delete("", status_code=204)
    def end_upload(id: str) -> None:
        """Discards what has not been added."""
        if transfer := transfers.pop(id, None):
            with transfer.lock:
                transfer.upload.discard()

    return router
