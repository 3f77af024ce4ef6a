import os
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense import Journal
from egosense.errors import InputError, NotFound
from egosense.journal.uploads import SentFile, Upload, discard_uploads

CONTENTS = {"card/a.mp4": b"0123456789", "empty": b"", "card/logs/é.csv": b"abc", "z": b"XYZW"}
FILES = [SentFile(name, len(data), 1_700_000_000) for name, data in CONTENTS.items()]
WHOLE = b"".join(CONTENTS.values())


def opened(home, files=FILES):
    upload = Upload(home, "token", files)
    upload.open()
    return upload


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 6), st.booleans()), max_size=12))
def test_repeated_parts_and_restarts_lose_and_double_nothing(tmp_path_factory, steps):
    upload = opened(home := tmp_path_factory.mktemp("home"))
    for slip, length, restarts in steps:
        offset = max(upload.received + slip, 0)
        upload.write(offset, WHOLE[offset : offset + length])
        if restarts:
            received, upload = upload.received, opened(home)
            assert upload.received == received
    upload.write(upload.received, WHOLE[upload.received :])
    stored = {name: upload.folder / name for name, data in CONTENTS.items() if data}
    assert all(path.read_bytes() == CONTENTS[name] for name, path in stored.items())
    assert stored["z"].stat().st_mtime == 1_700_000_000


@pytest.mark.parametrize(
    "name", ["../x", "/x", "a/../../x", "a\\..\\x", "C:x", "", "a\0", "\ud800"]
)
def test_a_name_cannot_lead_out_of_the_upload(home, name):
    with pytest.raises(InputError, match="no file can have"):
        opened(home, [SentFile(name, 1, 0)])


def test_what_cannot_fit_is_refused_before_it_is_sent(home, monkeypatch):
    with pytest.raises(InputError, match="at most 64 GB"):
        opened(home, [SentFile("day.mp4", 65 * 10**9, 0)])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(InputError, match=r"has 1\.0 GB free"):
        opened(home, [SentFile("hour.mp4", 10**9, 0)])
    with pytest.raises(InputError, match="past the end"):
        opened(home).write(0, WHOLE + b"!")


def test_forgetting_and_time_remove_a_half_sent_copy(home):
    old, new = opened(home, FILES[:1]), opened(home)
    new.write(0, WHOLE[:5])
    os.utime(old.folder, (0, 0))
    discard_uploads(home, idle_seconds=3600)
    assert list((home / "uploads").iterdir()) == [new.folder]
    Journal().forget()
    with pytest.raises(NotFound):
        new.write(5, WHOLE[5:])
    assert not list((home / "uploads").iterdir())
