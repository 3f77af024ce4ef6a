import shutil

import numpy as np
import pytest

from egosense.errors import InputError
from egosense.journal.sources import described, reopened
from egosense.sensors.ego4d.listing import checked, list_entries
from egosense.sensors.ego4d.moments import SHIPPED_LABEL_MAP, moment_key, read_label_map
from egosense.sensors.ego4d.tree import open_tree
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from tests.sensors.media import only, readings, shown_seconds


def opened(root, uid):
    return open_source(uid, SourceOptions(ego4d=root))


def test_a_video_opens_by_its_id_with_gyroscope_and_acceleration_the_right_way_round(root):
    source = opened(root, "kitchen")
    times, accel, gyro = readings(source, start=30, end=31)

    assert source.sensors == ("video", "audio", "imu") and not source.warnings
    assert (times[0], accel[0, 2], gyro[0, 0]) == pytest.approx((30, 9.7, 0.3))
    assert shown_seconds(next(source.chunks(start=30, sensors=["video"])).rgb) == pytest.approx(
        30, abs=0.7
    )


@pytest.mark.parametrize(
    ("uid", "offset", "label"), [("clip-only", 10, "washing dishes"), ("in-kitchen", 5, "mixing")]
)
def test_a_clip_is_offset_into_its_parents_imu_and_labels(root, uid, offset, label):
    source = opened(root, uid)
    chunks = list(source.chunks(start=2, end=3))

    assert shown_seconds(only("video", chunks)[0].rgb) == pytest.approx(offset + 2, abs=0.7)
    assert only("imu", chunks)[0].gyro[0, 0] == pytest.approx((offset + 2) / 100)
    assert only("audio", chunks)[0].start == pytest.approx(2, abs=0.001)
    assert label in source.label_at(5, 10)
    assert label not in (source.label_at(0, 3) or "")


def test_a_path_inside_the_tree_finds_its_imu_unasked(root):
    source = open_source(str(root / "v2" / "clips" / "clip-only.mp4"))
    assert readings(source)[2][0, 0] == pytest.approx(0.1)


def test_the_versions_folder_will_do_as_the_root(root):
    assert opened(root / "v2", "tested").path.parent.name == "video_540ss"


def test_only_the_left_view_of_stereo_is_used_and_sound_may_be_absent(root):
    source = opened(root, "stereo")
    picture = next(source.chunks()).rgb

    assert source.sensors == ("video",)
    assert picture[20, 20, 0] > 200 and picture[:, :-4, 2].max() < 100


def test_late_sound_begins_late(root):
    first = next(opened(root, "late-sound").chunks(sensors=["audio"]))
    assert first.start == pytest.approx(2, abs=0.1)


def test_a_redacted_span_has_no_video_but_keeps_the_rest(root):
    chunks = list(opened(root, "redacted").chunks(start=9, end=21))
    assert {int(frame.start) for frame in only("video", chunks)} == {9, 20}
    assert {int(chunk.start) for chunk in only("imu", chunks)} == set(range(9, 21))


def test_faulty_rows_are_put_in_order_or_left_out(root):
    source = opened(root, "faulty")
    times, _, gyro = readings(source)

    assert times == pytest.approx(np.r_[np.arange(0, 20, 0.02), np.arange(25, 30, 0.02)])
    assert gyro[:, 0] == pytest.approx(times / 100, abs=1e-4)
    assert "left out 1,601 row" in source.warnings[0]


@pytest.mark.parametrize(
    ("uid", "has_imu", "warnings"),
    [
        ("twin-columns", True, ["gravity measures", "y and z are the same"]),
        ("no-accel", False, ["no acceleration"]),
        ("imu-not-downloaded", False, ["not been downloaded"]),
    ],
)
def test_a_doubtful_or_absent_imu_is_reported_and_the_video_still_plays(
    root, uid, has_imu, warnings
):
    source = opened(root, uid)
    assert ("imu" in source.sensors) == has_imu and "video" in source.sensors
    assert all(warning in " ".join(source.warnings) for warning in warnings)


@pytest.mark.parametrize(
    ("uid", "message"),
    [
        ("elsewhere", "video_540ss --video_uids elsewhere\n.*full_scale.*\n.*\n.*--datasets imu$"),
        ("typo", "ego4d list"),
        ("empty", "is empty"),
    ],
)
def test_an_id_that_cannot_be_played_says_why(root, uid, message):
    with pytest.raises(InputError, match=message):
        opened(root, uid)


def test_the_whole_download_as_a_source_points_to_its_videos(root):
    with pytest.raises(InputError, match="ego4d list"):
        open_source(str(root))


def test_a_stale_or_damaged_catalogue_is_explained(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    (copy / "ego4d.json").write_text('{"videos": []}')
    assert readings(opened(copy, "clip-only"))[2][0, 0] == pytest.approx(0.1)
    assert "not in ego4d.json" in opened(copy, "kitchen").warnings[0]

    (copy / "ego4d.json").write_text('{"videos": [')
    with pytest.raises(InputError, match="download it again"):
        opened(copy, "kitchen")


def test_the_list_shows_sensors_and_what_is_wrong(root):
    tree = open_tree(root)
    quick = {entry.id: str(entry) for entry in list_entries(tree)}
    deep = {entry.id: str(entry) for entry in checked(list_entries(tree), tree)}

    assert "manifest" not in quick and "elsewhere" not in quick
    for lines in (quick, deep):
        assert "0:00:20  video+audio+imu  annotated" in lines["clip-only"]
        assert "unusable" in lines["empty"] and "10 s redacted" in lines["redacted"]
        assert "not been downloaded" in lines["imu-not-downloaded"] and "stereo" in lines["stereo"]
    assert "unusable" in deep["cut"] and "no acceleration" in deep["no-accel"]


def test_the_shipped_map_has_each_moments_class_under_its_own_name(data):
    classes = (data / "ego" / "moments_labels.txt").read_text().split()
    label_map = read_label_map(SHIPPED_LABEL_MAP)

    assert set(label_map) == set(map(moment_key, classes))
    assert len({meaning.name for meaning in label_map.values()}) == 110


def test_the_journal_knows_clips_of_one_video_apart_and_opens_them_again(root):
    whole, clip = (described(opened(root, uid), 0) for uid in ("kitchen", "in-kitchen"))
    assert whole.id != clip.id
    assert (reopened(clip).name, reopened(clip).duration) == ("in-kitchen", clip.seconds)
