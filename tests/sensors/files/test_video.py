import av
import numpy as np
import pytest

from egosense.sensors.files.container import opened_at
from egosense.sensors.files.hdr import HLG, PQ, tone_mapped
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
    with opened_at(path, 0, 0) as reader:
        assert len(list(reader.decode(reader.packets, lambda _: True))) < 0.8 * len(every)


def test_a_tag_that_is_not_utf_8_does_not_stop_a_file_from_opening(tmp_path, data):
    content = (data / "boxcarry" / "boxcarry.mp4").read_bytes()
    assert b"VideoHandler" in content
    (path := tmp_path / "tagged.mp4").write_bytes(
        content.replace(b"VideoHandler", b"Vid\xe9oHandler")
    )
    assert open_source(str(path)).duration == pytest.approx(136, abs=1)


def test_hdr10_looks_like_the_same_scene_in_sdr(data):
    hdr, sdr = (
        next(open_source(str(data / "saved_files/hdr_pq" / name)).chunks()).rgb.astype(int)
        for name in ("pq.mp4", "sdr.mp4")
    )
    assert abs(hdr - sdr).mean() < 5


@pytest.mark.parametrize(("transfer", "white"), [(PQ, 0.58), (HLG, 0.75)])
def test_reference_white_is_nearly_white_and_highlights_stay_apart(transfer, white):
    """The signal levels are those of ITU-R BT.2408."""
    levels = np.uint16(np.outer([0, white, white + 0.1, 1], [65535] * 3))
    black, paper, lamp, sun = tone_mapped(levels, transfer)[:, 1]
    assert black == 0
    assert 235 < paper < lamp <= sun


def test_the_default_sound_track_is_the_one_heard(data):
    both, one = (
        np.concatenate([chunk.samples for chunk in source.chunks(sensors=["audio"])])
        for name in ("second_is_default.mkv", "control.mkv")
        if (source := open_source(str(data / "saved_files/two_tracks" / name)))
    )
    assert both.std() == pytest.approx(one.std(), rel=0.01)
