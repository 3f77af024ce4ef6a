import av
import numpy as np
import pytest

from egosense.sensors.files.container import decode_from
from egosense.sensors.opening import open_source
from tests.sensors.media import write_media


@pytest.mark.parametrize("jitter", [0, 0.015])
def test_leaving_frames_undecoded_never_changes_which_is_first_after_a_tick(tmp_path, jitter):
    times = np.arange(90) / 30 + np.random.default_rng(0).uniform(0, jitter, 90)
    path = write_media(tmp_path / "a.mp4", times=times - times[0], b_frames=True, sound_from=None)
    with av.open(path) as file:
        every = [frame.time for frame in file.decode(video=0)]
    firsts = [next(time for time in every if time + 1e-3 >= tick / 4) for tick in range(12)]

    assert [frame.start for frame in open_source(str(path)).chunks()] == firsts
    assert len(list(decode_from(path, 0, 0, is_unneeded=lambda _: True))) < 0.8 * len(every)


def test_a_tag_that_is_not_utf_8_does_not_stop_a_file_from_opening(tmp_path, data):
    content = (data / "boxcarry" / "boxcarry.mp4").read_bytes()
    assert b"VideoHandler" in content
    (path := tmp_path / "tagged.mp4").write_bytes(
        content.replace(b"VideoHandler", b"Vid\xe9oHandler")
    )
    assert open_source(str(path)).duration == pytest.approx(136, abs=1)
