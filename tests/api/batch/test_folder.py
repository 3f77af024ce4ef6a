import importlib.util
import json
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from pyarrow import parquet

import egosense as api
from egosense.api.batch.folder import write_folder
from egosense.api.batch.job import Job
from egosense.folders import cache_folder
from egosense.runtime.backends.onnx_runtime import CpuBackend
from tests.needs import need
from tests.signals import write_imu_log, write_wav


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """Two of them have one name, and one a name that Parquet's readers would skip."""
    monkeypatch.chdir(tmp_path)
    names = ["a/walk.csv", "b/walk.csv", "b/_run.csv"]
    for number, name in enumerate(names):
        Path(name).parent.mkdir(exist_ok=True)
        write_imu_log(Path(name), hertz=1 + number)
    return names


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def outcomes(written):
    return [each.outcome for each in written]


def test_two_commands_into_one_folder_share_the_work(logs):
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: api.embed_all(logs, "v"), range(2)))
    assert sorted(outcomes([*both[0], *both[1]])) == ["already there"] * 3 + ["written"] * 3
    assert len(contents("v")) == 3


def test_a_manifests_windows_keep_their_labels_and_groups(egosense, logs):
    listed = "path,label,start,end,group,split\na/walk.csv,up,0,2,p1,\na/walk.csv,{},3,5,p1,\n"
    Path("rows.csv").write_text(listed.format("down") + "b/walk.csv,up,1,2,p2,test\n")
    assert egosense("embed", "rows.csv", "b/_run.csv", "--out", "v", "--hop", 2).status == 0
    columns = ["label", "group", "split", "start", "end"]
    rows = [tuple(row.values()) for row in parquet.read_table("v", columns=columns).to_pylist()]
    assert sorted(row for row in rows if row[0]) == [
        ("down", "p1", "train", 3, 5),
        ("up", "p1", "train", 0, 2),
        ("up", "p2", "test", 1, 2),
    ]
    assert (None, None, None, 0, 2) in rows
    Path("rows.csv").write_text(listed.format("level") + "b/walk.csv,up,1,2,p2,test\n")
    assert outcomes(api.embed_all("rows.csv", "v", hop_seconds=2)) == ["written", "already there"]
    assert egosense("embed", "rows.csv", "--out", "v", "--start", 1).status == 2


def test_a_log_with_a_column_of_labels_is_no_manifest(logs):
    heading, *lines = Path(logs[0]).read_text().splitlines()
    Path("log.csv").write_text("\n".join([f"{heading},label", *(f"{x},walk" for x in lines)]))
    assert outcomes(api.embed_all("log.csv", "v")) == ["written"]
    assert "label" not in parquet.read_table("v").column_names


def test_a_folder_reads_as_one_table_with_a_replays_windows(egosense, logs):
    write_wav(Path("beeps.wav"), "beeps", 2.5)
    assert egosense("embed", *logs, "./a/walk.csv", "beeps.wav", "--out", "v").status == 0
    rows = parquet.read_table("v").to_pylist()
    assert list(rows[0])[:3] == ["source", "start", "end"]
    assert len(rows) == 3 * 6 + 3
    heard = [row for row in rows if row["source"] == "beeps.wav"]
    replayed = egosense("replay", "beeps.wav", "--json").lines("window")
    assert [(r["start"], r["end"]) for r in heard] == [(r["start"], r["end"]) for r in replayed]
    assert {name for name, value in heard[0].items() if isinstance(value, list)} == {
        "sound",
        "loudness",
        "spectrum",
    }
    arrays = api.embed("beeps.wav")
    assert list(arrays) == ["start", "end", "sound", "loudness", "spectrum"]
    assert arrays["sound"].tolist() == [row["sound"] for row in heard]
    assert np.linalg.norm(arrays["sound"], axis=1) == pytest.approx(1, abs=1e-5)


def test_a_gap_is_a_row_of_nan(logs):
    lines = write_imu_log(Path("gap.csv"), 9).read_text().splitlines()
    Path("gap.csv").write_text("\n".join(lines[:301] + lines[601:]))
    motion = api.embed("gap.csv", start=1, window_seconds=1)["motion"]
    assert np.isnan(motion).all(axis=1).tolist() == [False] * 2 + [True] * 3 + [False] * 3


def test_a_second_run_does_only_what_has_changed(logs):
    api.embed_all(logs[:2], "b/v")
    write_imu_log(Path(logs[0]), 7)
    assert outcomes(api.embed_all(logs, "b/v")) == ["written", "already there", "written"]
    assert outcomes(api.embed_all([*logs, *Path("b/v").iterdir()], "b/v")) == ["already there"] * 3
    assert outcomes(api.embed_all(logs, "b/v", hop_seconds=2)) == ["written"] * 3
    assert len(contents("b/v")) == 3


def test_a_replay_is_done_again_after_teaching_but_spares_a_corrected_file(egosense, logs):
    (first,) = api.recognise_all(logs[0], "r")
    assert (
        egosense("replay", logs[0], "--out", "r", "--json").lines()[0]["outcome"] == "already there"
    )
    api.Library().teach("stroll", logs[0], use_words=False)
    assert outcomes(api.recognise_all(logs[0], "r")) == ["written"]
    file = Path(first.file)
    _, *lines = map(json.loads, file.read_text().splitlines())
    assert lines == egosense("replay", logs[0], "--json").lines()

    file.write_text(corrected := file.read_text().replace("stroll", "march"))
    assert "--force" in api.recognise_all(logs[0], "r", end=3)[0].note
    assert file.read_text() == corrected
    assert outcomes(api.recognise_all(logs[0], "r", force=True)) == ["written"]


def test_bad_sources_are_listed_last_and_leave_nothing(egosense, logs):
    Path("cut.mp4").write_bytes(b"not a video")
    outcome = egosense("embed", "cut.mp4", logs[0], "gone.wav", "--out", "v")
    assert (outcome.status, len(contents("v"))) == (2, 1)
    assert re.search(r"2 failed, 1 written.\n.*cut.mp4.*\n.*gone.wav.*$", outcome.err)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("embed gone.wav --out v", "does not exist"),
        ("embed a/walk.csv --out v --sensors video", "leaves out all"),
        ("embed a/walk.csv --out b/walk.csv", "Cannot make the folder"),
        ("embed a/walk.csv --out v --jobs 0", "--jobs is from 1"),
        ("embed a/walk.csv --out v --cluster local", "HOST:PORT"),
        ("replay a/walk.csv --jobs 2", "Give --out a folder"),
        ("replay a/walk.csv --out v --out v.csv", "no other --out"),
    ],
)
def test_bad_input_makes_no_folder(egosense, logs, arguments, message):
    outcome = egosense(*arguments.split())
    assert (outcome.status, message in outcome.err, Path("v").exists()) == (2, True, False)


def test_a_cluster_that_is_not_there_is_refused(egosense, logs):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        outcome = egosense("embed", logs[0], "--out", "v", "--cluster", address)
    assert (outcome.status, "Cannot join" in outcome.err) == (2, True)


def test_processes_give_what_one_does_though_they_are_killed(logs):
    api.Library().teach("stroll", logs[0], use_words=False)
    api.recognise_all(logs, "one")
    write_imu_log(Path("long.csv"), 60)
    sources, before = ["long.csv", *logs], set(psutil.Process().children())
    api.recognise_all("long.csv", "one")
    written = write_folder(Job(out=Path("two"), suffix=".jsonl"), sources, api.Library(), jobs=2)
    first = next(written)
    workers = [
        p for p in set(psutil.Process().children()) - before if "popen_loky" in str(p.cmdline())
    ]
    assert len(workers) == 2
    for worker in workers:
        worker.kill()
    assert outcomes([first, *written]) == ["written"] * 4
    assert contents("two") == contents("one")


def test_a_cluster_gives_what_one_process_does_though_a_node_is_killed(logs):
    need(importlib.util.find_spec("ray"), "Ray is not installed")
    for name in logs:
        write_imu_log(Path(name), 90)
    api.embed_all(logs, "one")
    command = [sys.executable, Path(__file__).with_name("two_nodes.py"), "two"]
    command += [sys.executable, "-m", "egosense", "embed", *logs, "--out", "two", "--json"]
    environment = os.environ | {"EGOSENSE_CACHE": str(cache_folder())}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [json.loads(line)["outcome"] for line in done.stdout.splitlines()] == ["written"] * 3
    assert re.search("done at the kill: [12]", done.stderr)
    assert contents("two") == contents("one")


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    return lambda: monkeypatch.setattr(CpuBackend, "batch", 16)


def test_videos_that_share_a_gpus_batches_give_what_each_does_alone(data, tmp_path, as_on_a_gpu):
    videos = sorted((data / "first_person").rglob("*.mp4"))[:4]
    api.recognise_all(videos, tmp_path / "alone")
    as_on_a_gpu()
    assert outcomes(api.recognise_all(videos, tmp_path / "together")) == ["written"] * 4
    assert contents(tmp_path / "together") == contents(tmp_path / "alone")


def test_a_job_on_threads_that_is_broken_off_leaves_only_whole_files(logs, as_on_a_gpu):
    write_imu_log(Path("long.csv"), 3600)
    as_on_a_gpu()
    job = Job(out=Path("out"), suffix=".jsonl")
    with closing(write_folder(job, [logs[0], "long.csv"], api.Library())) as written:
        first = next(written)
    assert list(Path("out").iterdir()) == [Path(first.file)]
