import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.errors import InputError
from egosense.sensors.opening import open_source
from tests.sensors.media import only
from tests.virtual_devices.phone import kept_file

BEGAN = 1_750_000_000.25


def test_what_a_phone_kept_is_read_at_its_time_and_in_our_units(tmp_path):
    (path := tmp_path / "phone.kept").write_bytes(kept_file(BEGAN, 3))
    source = open_source(str(path))
    assert (source.began.time, source.began.is_known) == (BEGAN, True)
    assert source.duration == pytest.approx(3, abs=0.01)
    chunks = list(source.chunks(start=1))
    assert [frame.start for frame in only("video", chunks)] == [1 + n / 4 for n in range(8)]
    sound = np.concatenate([chunk.samples for chunk in only("audio", chunks)])
    assert (len(sound), sound.std()) == (32_000, pytest.approx(0.1 / 2**0.5, rel=0.01))
    motion = only("imu", chunks)[0]
    assert (motion.accel[0, 0], motion.gyro) == (1, None)


def test_a_time_that_would_take_years_to_replay_is_refused(tmp_path):
    (path := tmp_path / "phone.kept").write_bytes(kept_file(BEGAN, 1) + kept_file(BEGAN - 1e8, 1))
    with pytest.raises(InputError, match="damaged"):
        open_source(str(path))


@given(st.integers(0, 3000), st.binary(max_size=8) | st.just(struct.pack("<f", np.nan)))
def test_damaged_bytes_are_read_or_refused(tmp_path_factory, at, damage):
    content, path = kept_file(BEGAN, 0.5), tmp_path_factory.mktemp("kept") / "phone.kept"
    path.write_bytes(content[:at] + damage + content[at + max(len(damage), 1) :])
    try:
        starts = [chunk.start for chunk in open_source(str(path)).chunks()]
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert starts and starts == sorted(starts)
