import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest

from egosense import recognise
from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.library.store import LibraryStore
from egosense.library.takes import take_from_source
from egosense.library.teaching import teach
from egosense.runtime.bundle import Bundle
from egosense.runtime.bundle_writer import copy_bundle
from egosense.runtime.embedding.model import Model
from egosense.runtime.embedding.motion import packaged_graph
from egosense.runtime.embedding.spaces import summarise_video
from egosense.runtime.results import WindowResult
from egosense.sensors.names import SENSORS, subsets
from egosense.sensors.opening import open_source
from egosense.training.evaluation.evaluate import evaluate
from egosense.training.train import train
from tests.training.made_up import small_config
from tests.training.replaying import best_label, last_window
from tests.training.synthetic import LABELS, write_manifest, write_signals


@pytest.fixture(scope="module")
def supervised(synthetic, trained, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EGOSENSE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("EGOSENSE_CACHE", str(synthetic.cache))
        report = evaluate(synthetic.manifest, synthetic.request(base=trained), shots=1, episodes=2)
    return {row.setting["tested on"]: row.figures for row in report.tables[0].rows}


@pytest.fixture(scope="module")
def unrelated(tmp_path_factory):
    path = tmp_path_factory.mktemp("unrelated") / "other.mkv"
    write_signals(path, (40, 220, 40), 900, 0.05, np.random.default_rng(0))
    return path


def test_fusion_beats_every_single_sensor(supervised):
    fused = supervised["video+audio+imu"]
    assert fused["softmax head"].low > fused["best single sensor"].high
    assert fused["egosense scorer"].accuracy > 90
    # One bit of three names a quarter of the clips.
    assert all(supervised[sensor]["egosense scorer"].accuracy < 50 for sensor in SENSORS)


@pytest.mark.parametrize("sensors", [SENSORS, ("video", "imu"), ("audio",)], ids="+".join)
def test_evaluates_scorer_row_is_what_replay_gives(
    synthetic, trained, supervised, request_for, sensors
):
    tested = [row for row in synthetic.rows if row["split"] == "test"]
    with Model(trained, "onnxruntime") as model:
        catalog = Catalog(model, LibraryStore())
        right = [best_label(catalog, row["path"], sensors) == row["label"] for row in tested]
    figure = supervised["+".join(sensors)]["egosense scorer"]
    assert figure.accuracy == pytest.approx(100 * np.mean(right), abs=0.01)


def test_the_bundle_names_its_own_classes_and_no_others(synthetic, trained, request_for):
    row = synthetic.rows[-1]
    results = list(recognise(row["path"], bundle=trained.folder, backend="onnxruntime"))
    window = [result for result in results if isinstance(result, WindowResult)][-1]
    assert sorted(window.scores) == sorted(LABELS)
    assert window.activity == row["label"]


@pytest.mark.parametrize("sensors", subsets(SENSORS), ids="+".join)
def test_a_recording_of_none_of_the_classes_is_not_named(trained, unrelated, request_for, sensors):
    with Model(trained, "onnxruntime") as model:
        window = last_window(Catalog(model, LibraryStore()), unrelated, sensors)
    assert len(window.scores) == len(LABELS)
    assert window.activity is None


def test_a_class_scores_the_same_whichever_others_are_asked_for(synthetic, trained, request_for):
    row = synthetic.rows[-1]
    with Model(trained, "onnxruntime") as model:
        among, alone = (
            last_window(Catalog(model, LibraryStore(), only), row["path"]).scores[row["label"]]
            for only in (None, [row["label"]])
        )
    assert alone == pytest.approx(among, abs=1e-4)


def test_examples_taught_before_training_still_work_after_it(synthetic, trained, request_for):
    first, last = synthetic.rows[0]["path"], synthetic.rows[-1]["path"]
    with Model(synthetic.base, "onnxruntime") as model:
        catalog = Catalog(model, LibraryStore(), only=["one"])
        for name, path in (("one", first), ("other", last)):
            teach(catalog, name, take_from_source(model, open_source(str(path))), use_words=False)
    with Model(trained, "onnxruntime") as model:
        catalog = Catalog(model, LibraryStore(), only=["one", "other"])
        assert "shared" in catalog.find("one").prototypes
        assert best_label(catalog, synthetic.rows[1]["path"]) == "one"
        assert best_label(catalog, synthetic.rows[-2]["path"]) == "other"
    assert trained.encoder_identities() == synthetic.base.encoder_identities()


def test_frozen_models_of_the_cache_are_named_and_a_copy_has_them(
    synthetic, request_for, tmp_path, monkeypatch
):
    monkeypatch.setenv("EGOSENSE_CACHE", str(tmp_path / "cache"))
    cached = tmp_path / "cache" / "bundles" / "default"

    def default_with(_model):
        if not cached.exists():
            shutil.copytree(synthetic.base.folder, cached)
        return Bundle.open(cached)

    base = replace(default_with("video"), default_with=default_with)
    manifest = write_manifest(tmp_path / "few.csv", synthetic.rows[:4] + synthetic.rows[-14:-10])
    bundle = train(manifest, tmp_path / "out", request_for(base=base))
    assert set(bundle.manifest.graphs) == {"motion", "fusion", "am3"}
    shutil.rmtree(tmp_path / "cache")
    for each in (bundle, copy_bundle(bundle, tmp_path / "copy")):
        with Model(each, "onnxruntime") as model:
            assert (
                best_label(Catalog(model, LibraryStore()), synthetic.rows[-1]["path"]) == LABELS[-1]
            )
    with pytest.raises(InputError, match=r"needs the model test/video.*build"):
        Bundle.open(bundle.folder).locate("video")


def test_the_bundle_has_the_packaged_imu_network_and_no_other(trained):
    assert trained.manifest.graphs["motion"] == packaged_graph()[1]
    assert "imu" not in trained.manifest.shared.slots


def edited(synthetic, tmp_path, number, **cells):
    """The manifest, changed in the row that a spreadsheet numbers so."""
    rows = [dict(row) for row in synthetic.rows]
    rows[number - 2] |= cells
    return write_manifest(tmp_path / "edited.csv", rows)


@pytest.mark.parametrize(
    ("number", "cells", "message"),
    [
        (5, {"path": "nowhere.mp4"}, r"row 5: .*nowhere\.mp4 does not exist"),
        (6, {"label": " "}, "row 6: No label"),
        (7, {"start": 40, "end": 45}, r"row 7: .* lasts 1\.5 s"),
        (113, {"start": 0, "end": 60}, r"row 113: .* lasts 1\.5 s"),
        (12, {"group": "G0"}, 'row 12: the group "g0" is in the split "test" here and in "train"'),
        (8, {"label": "red lwo slow"}, 'row 8: this is the only example of "red lwo slow"'),
        (9, {"split": "novel"}, 'row 9: "red low slow" is novel here'),
    ],
)
def test_a_bad_row_is_named_before_any_work(
    synthetic, request_for, tmp_path, monkeypatch, number, cells, message
):
    monkeypatch.setenv("EGOSENSE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match=message):
        train(edited(synthetic, tmp_path, number, **cells), tmp_path / "out", request_for())
    assert not list((tmp_path / "cache").glob("features/*"))
    assert not (tmp_path / "out").exists()


def test_one_class_is_not_enough(synthetic, request_for, tmp_path):
    manifest = write_manifest(tmp_path / "one.csv", synthetic.rows[:8])
    with pytest.raises(InputError, match="needs two or more"):
        train(manifest, tmp_path / "out", request_for())


def test_h_of_the_query_cannot_be_put_in_a_bundle(synthetic, request_for, tmp_path):
    config = small_config(am3={"mixing_input": "wq"})
    with pytest.raises(InputError, match="reproduce"):
        train(synthetic.manifest, tmp_path / "out", request_for(config=config))


def test_the_bundle_holds_no_windows_picture(synthetic, trained):
    with Model(trained, "onnxruntime") as model:
        takes = [take_from_source(model, open_source(str(row["path"]))) for row in synthetic.rows]
    pictures = np.array([summarise_video(take.windows[0].tokens["video"]) for take in takes])
    stored = map(
        onnx.numpy_helper.to_array, onnx.load(trained.folder / "am3.onnx").graph.initializer
    )
    rows = np.concatenate(
        [m for a in stored if a.ndim == 2 for m in (a, a.T) if m.shape[1] == pictures.shape[1]]
    )
    distances = np.linalg.norm(pictures[:, None] - rows, axis=-1)
    assert 0.005 < distances.min() < 0.2


def test_a_copy_of_the_recordings_trains_to_the_same_weights(
    synthetic, trained, request_for, tmp_path
):
    for row in synthetic.rows:
        for path in (row["path"], row["path"].with_suffix(".csv")):
            shutil.copy(path, tmp_path)
    rows = [row | {"path": tmp_path / row["path"].name} for row in synthetic.rows]
    again = train(
        write_manifest(tmp_path / "manifest.csv", rows), tmp_path / "again", request_for()
    )
    assert again.manifest.activities == trained.manifest.activities
