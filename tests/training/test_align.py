import shutil

import av
import numpy as np
import pytest

from egosense.api.bundles import choose_bundle
from egosense.errors import InputError
from egosense.journal.writer import LiveJournalWriter
from egosense.library.catalog import Catalog
from egosense.library.store import LibraryStore
from egosense.library.takes import take_from_source
from egosense.library.teaching import teach
from egosense.runtime.bundle import Bundle
from egosense.runtime.bundle_writer import undo_alignment
from egosense.runtime.embedding.model import Model
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.opening import open_source
from egosense.training.align import (
    LEAST_STRETCHES,
    LEAST_WINDOWS,
    align,
    rows_of_manifest,
    rows_of_sources,
)
from egosense.training.bundling.writing import read_weights
from egosense.training.train import train
from tests.signals import write_wav
from tests.training.made_up import small_config
from tests.training.replaying import best_label, last_window
from tests.training.synthetic import LABELS, write_manifest, write_recordings

# The pitch follows the colour. The pace follows nothing.
RELATED = [label for label in LABELS if label.startswith(("red low", "blue high"))]


def rows_of(synthetic, split):
    return [row for row in synthetic.rows if row["label"] in RELATED and row["split"] == split]


@pytest.fixture(scope="module")
def worn(synthetic, tmp_path_factory):
    """A home in which `align` has learned from the least that it accepts, and its report."""
    home = tmp_path_factory.mktemp("worn")
    rows = write_recordings(tmp_path_factory.mktemp("wear"), RELATED, groups=8)
    assert len(rows) == LEAST_WINDOWS == 4 * LEAST_STRETCHES
    with pytest.MonkeyPatch.context() as patch, Model(synthetic.base, "onnxruntime") as model:
        patch.setenv("EGOSENSE_HOME", str(home))
        patch.setenv("EGOSENSE_CACHE", str(synthetic.cache))
        writer = LiveJournalWriter(
            home, Catalog(model, LibraryStore(), []), "a1", lambda: 0.0, learn=True
        )
        for number, row in enumerate(np.random.default_rng(0).permutation(rows)):
            (window,) = take_from_source(model, open_source(str(row["path"]))).windows
            writer.offer(EncodedWindow(2 * number, 2 * number + window.end, window.tokens), [])
            if number % 4 == 3:
                writer.close([])
        catalog = Catalog(model, LibraryStore(), only=["first"])
        for name, row in (("first", rows[0]), ("last", rows[-1])):
            take = take_from_source(model, open_source(str(row["path"])), sensors=["video"])
            teach(catalog, name, take, use_words=False)
        trust = align(synthetic.request(), None)
    return home, trust


@pytest.fixture
def aligned(worn, request_for, monkeypatch):
    monkeypatch.setenv("EGOSENSE_HOME", str(worn[0]))
    with Model(choose_bundle(None), "onnxruntime") as model:
        yield model


def test_sound_recognises_what_was_only_named(synthetic, aligned):
    catalog = Catalog(aligned, LibraryStore(), only=["red", "blue"])
    for row in rows_of(synthetic, "test")[::3]:
        assert best_label(catalog, row["path"], ["audio"]) == row["label"].split()[0]


def test_sound_recognises_what_only_the_camera_was_shown_before_aligning(synthetic, aligned):
    catalog = Catalog(aligned, LibraryStore(), only=["first", "last"])
    rows = rows_of(synthetic, "test")
    assert [best_label(catalog, rows[i]["path"], ["audio"]) for i in (0, -1)] == ["first", "last"]


def test_words_for_something_never_seen_are_not_judged_by_sound(synthetic, aligned):
    catalog = Catalog(aligned, LibraryStore(), only=["red", "swimming"])
    assert list(last_window(catalog, synthetic.rows[0]["path"], ["audio"]).scores) == ["red"]


def test_a_sensor_that_follows_nothing_is_not_believed(synthetic, worn, aligned):
    trust = worn[1]
    assert trust["audio",].believed
    assert not trust["imu",].believed
    catalog = Catalog(aligned, LibraryStore(), only=["red", "blue"])
    assert last_window(catalog, synthetic.rows[0]["path"], ["imu"]).scores == {}


def test_labels_on_video_alone_give_a_bundle_that_hears(synthetic, aligned, request_for, tmp_path):
    rows = [row | {"label": row["label"].split()[0]} for row in rows_of(synthetic, "train")]
    # A class that only an IMU log shows gets no labels, but keeps its row of the head.
    rows += [row | {"label": "amber", "path": row["path"].with_suffix(".csv")} for row in rows[:8]]
    config = small_config(data={"refit": False}, stages={"multimodal": {"steps": 20}})
    request = request_for(base=aligned.bundle, sensors=("video",), config=config)
    bundle = train(write_manifest(tmp_path / "colours.csv", rows), tmp_path / "out", request)
    assert bundle.manifest.shared.labelled == ("video",)
    assert len(bundle.manifest.activities) == len(read_weights(bundle)[1]["head.weight"]) == 3
    spaces = {space for one in bundle.manifest.activities for space in one.prototypes}
    assert spaces == {"video", "movement", "shared"}
    with Model(bundle, "onnxruntime") as model:
        catalog = Catalog(model, LibraryStore(tmp_path / "empty.sqlite"))
        for row in rows_of(synthetic, "test")[::3]:
            assert best_label(catalog, row["path"], ["audio"]) == row["label"].split()[0]


def test_a_sensor_with_no_labels_names_only_what_it_was_aligned_on(
    synthetic, aligned, request_for, tmp_path
):
    # The labelled recordings have no sound, so only the aligned bundle knows what is usual.
    rows = [row | {"label": row["label"].split()[0]} for row in rows_of(synthetic, "train")]
    for number, row in enumerate(rows):
        row["path"] = without_sound(row["path"], tmp_path / f"{number}.mkv")
    request = request_for(base=aligned.bundle, sensors=("video",))
    bundle = train(write_manifest(tmp_path / "silent.csv", rows), tmp_path / "out", request)
    with Model(bundle, "onnxruntime") as model:
        catalog = Catalog(model, LibraryStore(tmp_path / "empty.sqlite"))
        for row in rows_of(synthetic, "test")[::3]:
            scores = last_window(catalog, row["path"], ["audio"]).scores
            assert scores[row["label"].split()[0]] > 0.5
        for kind in ("beeps", "hiss"):
            unrelated = write_wav(tmp_path / f"{kind}.wav", kind)
            assert max(last_window(catalog, unrelated, ["audio"]).scores.values()) < 0.5


def without_sound(path, copy):
    with av.open(str(path)) as source, av.open(str(copy), "w") as file:
        stream = file.add_stream_from_template(source.streams.video[0])
        for packet in (each for each in source.demux(video=0) if each.size):
            packet.stream = stream
            file.mux(packet)
    return copy


def test_undo_goes_back_one_alignment_at_a_time(worn, synthetic, home):
    shutil.copytree(worn[0] / "bundle", home / "bundle")
    shutil.copytree(synthetic.base.folder, home / "bundle.previous")
    assert undo_alignment()
    assert Bundle.open(home / "bundle").manifest.shared is None
    assert not undo_alignment()
    assert not list(home.iterdir())
    with pytest.raises(InputError, match="no alignment to undo"):
        undo_alignment()


def test_a_manifests_labels_and_test_rows_never_reach_alignment(synthetic):
    rows = rows_of_manifest(synthetic.manifest, None)
    assert {row.label for row in rows} == {""}
    assert {row.group for row in rows} == {"g0", "g1", "g2", "g3"}
    with pytest.raises(InputError, match="one of: test, train"):
        rows_of_manifest(synthetic.manifest, "extra")


@pytest.mark.parametrize("case", ["no wear", "one window short", "one sensor"])
def test_too_little_data_is_refused_and_nothing_is_installed(synthetic, request_for, home, case):
    request = request_for(sensors=("audio",)) if case == "one sensor" else request_for()
    paths = [str(row["path"]) for row in synthetic.rows[: LEAST_WINDOWS - ("short" in case)]]
    with pytest.raises(InputError, match="Too little to align"):
        align(request, None if case == "no wear" else rows_of_sources(paths, request))
    assert not list(home.iterdir())


def test_a_trained_bundles_classes_are_not_thrown_away(trained, request_for):
    with pytest.raises(InputError, match="would lose the classes"):
        align(request_for(base=trained), None)
