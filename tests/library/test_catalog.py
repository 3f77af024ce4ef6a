from dataclasses import replace

import pytest
from msgspec import structs

from egosense.api.library import Library
from egosense.errors import InputError
from egosense.library.activities import list_activities
from egosense.library.catalog import Catalog
from egosense.library.store import LibraryStore
from egosense.library.takes import take_from_source
from egosense.library.teaching import teach
from egosense.runtime.backends.onnx_runtime import open_plain
from egosense.runtime.embedding.model import Model
from egosense.runtime.scoring.activity import Rules
from egosense.sensors.opening import open_source
from tests.signals import write_wav


def take(model, path, kind, seed=0):
    return take_from_source(model, open_source(str(write_wav(path, kind, 2, seed=seed))))


def score(catalog, asked):
    return catalog.scorer.judge(catalog.model.spaces.embed(asked.windows[0].tokens)).scores[0]


def test_the_users_activity_replaces_a_built_in_one_and_keeps_its_id():
    library = LibraryStore()
    before = {each.name: each for each in list_activities(None, library)}
    library.add("Cooking")
    after = {each.name: each for each in list_activities(None, library)}
    assert 38 <= len(before) == len(after)
    assert (after["Cooking"].origin, after["Cooking"].id) == ("library", before["cooking"].id)


def test_ids_stay_unique_when_a_renamed_activity_frees_a_built_in_name():
    library = LibraryStore()
    library.add("cooking")
    library.configure("cooking", name="frying")
    ids = [each.id for each in list_activities(None, library, ["cooking", "frying"])]
    assert len(set(ids)) == 2


def test_a_renamed_built_in_activity_keeps_what_is_built_in():
    def listed():
        found = list_activities(None, library, sound_classes=["Walk, footsteps"])
        return {each.name: each for each in found}

    library = LibraryStore()
    before = listed()["walking"]
    library.add("walking")
    library.configure("walking", name="Spazieren")
    after = listed()["Spazieren"]
    assert (after.motion, after.sounds) == ("walking", before.sounds)
    assert after.descriptions == before.descriptions
    assert "walking" not in listed()
    library.configure("Spazieren", use_words=False)
    assert (listed()["Spazieren"].motion, listed()["walking"].motion) == (None, "walking")


def test_what_is_said_for_no_activity_cannot_be_named():
    with pytest.raises(InputError, match="names no activity"):
        list_activities(None, LibraryStore(), ["cooking", "Nothing I know"])


def test_an_activity_that_naming_enabled_can_be_disabled_again(model):
    editor = Library()
    editor.change("cooking", enabled=False)
    catalog = Catalog(model, editor.store, ["cooking"])
    for change, is_enabled in (
        ({"threshold": 0.7}, True),
        ({"enabled": False}, False),
        ({"enabled": True}, True),
    ):
        editor.change("cooking", **change)
        catalog.refresh()
        assert catalog.find("cooking").rules.enabled == is_enabled


def test_a_disabled_activity_is_not_scored_unless_asked_for_by_name(model):
    library = LibraryStore()
    library.configure("cooking", rules=Rules(enabled=False))
    assert "cooking" not in Catalog(model, library).judging_sensors()
    assert Catalog(model, library, ["cooking"]).judging_sensors() == {"cooking": ("video",)}


def test_feedback_names_disagreement_and_confusion(model, tmp_path):
    catalog = Catalog(model, LibraryStore(), ["alarm", "tap"])
    teach(catalog, "alarm", take(model, tmp_path / "1.wav", "beeps"))
    teach(catalog, "tap", take(model, tmp_path / "2.wav", "hiss"))
    feedback = teach(catalog, "alarm", take(model, tmp_path / "3.wav", "hiss", seed=1))
    assert (feedback.count, feedback.agrees, feedback.confusable_with) == (2, False, "tap")


def test_examples_survive_a_change_of_precision(model, tmp_path):
    library = LibraryStore()
    teach(Catalog(model, library, ["alarm"]), "alarm", take(model, tmp_path / "1.wav", "beeps"))
    with Model(model.bundle, "onnxruntime") as exact:
        path = model.bundle.folder / model.bundle.manifest.graphs["audio"].file
        exact.encoders.graphs["audio"] = open_plain(path)
        catalog = Catalog(exact, library, ["alarm"])
        assert score(catalog, take(exact, tmp_path / "2.wav", "beeps", seed=1)) > 0.9


@pytest.fixture
def other_model(model, tmp_path):
    """The same weights, under another audio encoder's identity."""
    folder = tmp_path / "bundle"
    folder.mkdir()
    for path in model.bundle.folder.iterdir():
        if path.name != "manifest.json":
            (folder / path.name).symlink_to(path)
    manifest = model.bundle.manifest
    manifest = structs.replace(manifest, audio=structs.replace(manifest.audio, identity="other"))
    bundle = replace(model.bundle, folder=folder, manifest=manifest)
    bundle.write_manifest()
    with Model(bundle, "onnxruntime") as other:
        other.encoders.graphs = model.encoders.graphs
        yield other


def test_a_new_encoder_re_embeds_what_it_can_and_names_the_rest(
    model, other_model, tmp_path, caplog
):
    library, names = LibraryStore(), ["alarm", "tap"]
    catalog = Catalog(model, library, names)
    teach(catalog, "alarm", take(model, tmp_path / "kept.wav", "beeps"), use_words=False)
    teach(catalog, "tap", take(model, tmp_path / "gone.wav", "hiss"), use_words=False)
    (tmp_path / "gone.wav").unlink()
    assert Catalog(other_model, library, names).judging_sensors() == {
        "alarm": ("audio",),
        "tap": (),
    }
    assert "Teach these again: 'tap' (audio)." in caplog.text
    again = Catalog(model, library, names)
    assert again.judging_sensors() == {"alarm": ("audio",), "tap": ("audio",)}
