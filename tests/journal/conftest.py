import pytest

from egosense.journal.context import JournalContext
from egosense.library.store import LibraryStore


@pytest.fixture
def journal(model):
    return JournalContext(LibraryStore(), lambda: model)
