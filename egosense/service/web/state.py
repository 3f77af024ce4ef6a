"""What HTTP requests act on: the activities, the journal and, if there is one, the live loop."""

from egosense.errors import InputError
from egosense.journal.context import JournalContext
from egosense.journal.settings import read_settings
from egosense.journal.writer import LiveJournalWriter
from egosense.service.live_catalog import LiveCatalog
from egosense.service.loop import Service
from egosense.service.teacher import Teacher


class AppState:
    def __init__(self, live: LiveCatalog, service: Service | None = None) -> None:
        self.live_catalog = live
        self.journal = JournalContext(live.catalog.library, lambda: live.catalog.model)
        self._running = (service, Teacher(service)) if service else None
        journal_writer = service and service.plan.options.listener
        self.journal_writer = (
            journal_writer if isinstance(journal_writer, LiveJournalWriter) else None
        )

    @property
    def service(self) -> Service:
        return self._require_sensors()[0]

    @property
    def teacher(self) -> Teacher:
        return self._require_sensors()[1]

    @property
    def is_journal_on(self) -> bool:
        is_learning = self.journal_writer and self.journal_writer.is_learning
        return bool(is_learning) or read_settings(self.journal.folder).on

    def flushed_journal(self) -> JournalContext:
        """The journal, once the windows that this run still holds in memory are written."""
        if self.journal_writer and not self.service.is_finished:
            self.service.wait_for(self.journal_writer.flush)
            self.journal_writer.written.result()
        return self.journal

    def _require_sensors(self) -> tuple[Service, Teacher]:
        if self._running is None:
            raise InputError("No sensor is running. `egosense run` starts them.")
        return self._running
