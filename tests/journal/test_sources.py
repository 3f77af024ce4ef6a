import calendar
import time

import pytest

from egosense.journal.sources import clock_time
from egosense.sensors.opening import open_source


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(("firmware", "utc_hour"), [(b"HD7", 2), (b"H21", 2), (b"H23", 11)])
def test_only_an_older_gopros_time_is_local(data, tmp_path, in_tokyo, firmware, utc_hour):
    content = (data / "gopro" / "hero7.mp4").read_bytes()
    (path := tmp_path / "a.mp4").write_bytes(content.replace(b"HD7.01.", firmware + b".01."))
    assert clock_time(open_source(str(path))) == calendar.timegm((2019, 5, 6, utc_hour, 13, 28))
