import sys

import numpy as np
import pytest

from egosense.errors import InputError
from egosense.sensors.opening import open_source
from tests.sensors.media import only


@pytest.fixture
def aria(data):
    pytest.importorskip("projectaria_tools", reason="needs the extra aria")
    return data / "aria"


@pytest.mark.parametrize(("file", "rate"), [("gen1.vrs", 48_000), ("gen2.vrs", 16_000)])
def test_three_sensors_share_the_devices_clock(aria, file, rate, capfd):
    source = open_source(str(aria / file))
    chunks = list(source.chunks(frame_rate=30))
    assert all(only(sensor, chunks)[0].start < 0.1 for sensor in ("video", "audio", "imu"))
    sound = only("audio", chunks)
    assert {chunk.rate for chunk in sound} == {rate}
    assert [one.start for one in sound[1:]] == pytest.approx([one.end for one in sound[:-1]])
    assert 0 < np.concatenate([one.samples for one in sound]).std() < 0.1
    accel = np.concatenate([chunk.accel for chunk in only("imu", chunks)])
    assert np.linalg.norm(accel.mean(axis=0)) == pytest.approx(9.8, abs=0.3)
    assert source.began.is_known
    assert capfd.readouterr() == ("", "")


def test_a_picture_is_the_same_whether_or_not_those_before_it_were_read(aria):
    source = open_source(str(aria / "gen2.vrs"))
    *_, last = source.chunks(sensors=["video"], frame_rate=30)
    next(source.chunks(sensors=["video"]))
    [alone] = source.chunks(sensors=["video"], frame_rate=30, start=last.start)
    assert np.array_equal(alone.rgb, last.rgb)


def test_the_first_generations_picture_is_turned_a_quarter_clockwise(aria):
    from projectaria_tools.core.data_provider import create_vrs_data_provider

    provider = create_vrs_data_provider(str(aria / "gen1.vrs"))
    stored, _ = provider.get_image_data_by_index(provider.get_stream_id_from_label("camera-rgb"), 0)
    frame = next(open_source(str(aria / "gen1.vrs")).chunks(sensors=["video"], frame_size=1408))
    assert np.array_equal(frame.rgb, np.rot90(stored.to_numpy_array(), -1))


def test_a_file_that_is_cut_short_plays_as_far_as_it_goes(aria, tmp_path):
    content = (aria / "gen1.vrs").read_bytes()
    (tmp_path / "cut.vrs").write_bytes(content[:1_500_000])
    source = open_source(str(tmp_path / "cut.vrs"))
    assert "cut short" in source.warnings[0]
    assert len(only("video", source.chunks(frame_rate=30))) == 3
    (tmp_path / "stub.vrs").write_bytes(content[:50])
    with pytest.raises(InputError, match="damaged or cut short"):
        open_source(str(tmp_path / "stub.vrs"))


def test_without_its_extra_the_message_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "projectaria_tools.core.data_provider", None)
    (tmp_path / "a.vrs").write_bytes(b"VisionRecord")
    with pytest.raises(InputError, match=r"egosense\[aria\]"):
        open_source(str(tmp_path / "a.vrs"))
