import shlex
import shutil
from pathlib import Path

import pytest

from egosense.errors import InputError
from egosense.sensors.ego4d.manifest import Selection, check_folder
from egosense.sensors.ego4d.moments import SHIPPED_LABEL_MAP, read_label_map
from egosense.sensors.ego4d.tree import open_tree
from egosense.sensors.files.manifest import read_manifest
from egosense.sensors.names import SENSORS
from egosense.sensors.opening import open_source
from egosense.training.data.checks import check_rows
from tests.sensors.ego4d.download import WASHING, WEEDING


def written(root, folder, label_map=SHIPPED_LABEL_MAP, sensors=SENSORS, **options):
    selection = Selection(open_tree(root), read_label_map(label_map), sensors, **options)
    selection.add_videos(selection.video_ids())
    selection.write(folder)
    return read_manifest(folder / "manifest.csv")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("manifest")


@pytest.fixture(scope="module")
def rows(root, folder):
    return written(root, folder)


def samples(rows, uid):
    return [(row.start, row.label) for row in rows if row.path.stem == uid and row.label]


def test_every_sample_lasts_five_seconds_with_all_three_sensors(rows):
    for row in rows:
        chunks = open_source(str(row.path)).chunks(start=row.start + 2, end=row.start + 2.5)
        assert row.end - row.start == 5
        assert {chunk.sensor for chunk in chunks} == set(SENSORS)


def test_related_labels_merge_and_unrelated_ones_that_overlap_are_left_out(rows):
    chopping = "chopping vegetables or fruit or meat"
    assert samples(rows, "kitchen") == [
        (5, "stirring food"),
        (10, "stirring food"),
        (20, chopping),
        (25, chopping),
    ]


def test_a_clips_samples_are_in_its_own_time(rows):
    assert [start for start, _ in samples(rows, "clip-only")] == [5, 10]


def test_a_short_activity_gets_one_sample_centred_on_it(rows):
    assert samples(rows, "tested")[-1][0] == 14


def test_gaps_and_redactions_give_no_sample(rows):
    assert [start for start, _ in samples(rows, "faulty")] == [10, 15, 25]
    assert [start for start, _ in samples(rows, "redacted")] == [5, 20]


def test_no_clip_is_both_base_and_novel(rows):
    garden = {(row.label, row.split) for row in rows if row.path.stem == "garden" and row.label}
    assert garden == {("weeding", "novel")}


def test_the_validation_file_is_the_test_split_and_its_wearers_are_in_no_other(rows, folder):
    assert {row.path.stem for row in rows if row.split == "test"} == {"tested"}
    assert {row.split for row in rows if row.group == "participant 2"} == {"test"}
    check_rows(folder / "manifest.csv", rows)


def test_unlabelled_rows_lie_outside_the_annotated_clips(rows):
    kitchen = [
        row.start for row in rows if row.path.stem == "kitchen" and row.split == "unlabelled"
    ]
    assert kitchen == [0, 35]


def test_only_videos_that_would_give_samples_are_to_be_downloaded(rows, folder):
    assert (folder / "to_download.txt").read_text().split() == ["elsewhere"]


def test_fewer_sensors_and_grouping_by_video_keep_more(root, tmp_path):
    rows = written(root, tmp_path, sensors=("video",), by_participant=False, unlabelled_hours=0)

    assert len(samples(rows, "late-sound")) == 1 and len(samples(rows, "same-wearer")) == 2
    assert all(row.label for row in rows)


def test_an_edited_map_renames_and_moves_classes(root, tmp_path):
    (tmp_path / "map.csv").write_text(
        f"Moment;Label;Set\n{WEEDING};chores;Base\n{WASHING};Chores;base"
    )
    rows = written(root, tmp_path, tmp_path / "map.csv", unlabelled_hours=0)

    assert {row.label for row in rows} == {"chores"}
    assert len(samples(rows, "garden")) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,x,base\nb,x,novel", "row 3.*both base and novel"), ("a,x,new", "base, novel or ignore")],
)
def test_a_contradictory_map_is_refused(tmp_path, text, message):
    (tmp_path / "map.csv").write_text(f"moment,label,set\n{text}")
    with pytest.raises(InputError, match=message):
        read_label_map(tmp_path / "map.csv")


@pytest.mark.parametrize(
    ("sensors", "datasets"), [(SENSORS, ["video_540ss", "imu"]), (("video",), ["video_540ss"])]
)
def test_the_imu_is_never_asked_for_by_id_which_the_downloader_ignores(root, sensors, datasets):
    selection = Selection(open_tree(root), read_label_map(SHIPPED_LABEL_MAP), sensors)
    selection.add_videos(["elsewhere"])
    report = list(selection.report(Path("my moments")))

    ids = {"video_540ss": ["--video_uid_file", "my moments/to_download.txt"], "imu": []}
    assert [shlex.split(line) for line in report if line.startswith("  ego4d")] == [
        ["ego4d", "--output_directory", str(root), "--datasets", name, *ids[name]]
        for name in datasets
    ]
    assert any("full_scale" in line for line in report)


@pytest.mark.parametrize("name", ["manifest.csv", "to_download.txt"])
def test_a_file_of_the_users_own_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_bytes(b"path,label,start,end,group,split\r\na.mp4,x,0,5,ann,train\r\n")
    with pytest.raises(InputError, match="--force"):
        check_folder(tmp_path, force=False)
    check_folder(tmp_path, force=True)


def test_an_earlier_manifest_is_replaced_unless_it_was_corrected(root, rows, folder, tmp_path):
    # A copy has no receipt, like the files of an earlier egosense.
    check_folder(shutil.copytree(folder, tmp_path / "copy"), force=False)
    written(root, tmp_path, sensors=("video",), unlabelled_hours=0)
    check_folder(tmp_path, force=False)
    with (tmp_path / "manifest.csv").open("a") as file:
        file.write("mine.mp4,knitting,0,5,ann,train\n")
    with pytest.raises(InputError, match="has been changed"):
        check_folder(tmp_path, force=False)
