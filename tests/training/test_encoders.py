import importlib.util
import json
import shutil
import sys

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel

from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.library.store import LibraryStore
from egosense.models.encoders.ast import Ast
from egosense.models.encoders.hub import VIDEO_MODELS, hub_video
from egosense.runtime.bundle import Bundle
from egosense.runtime.embedding.calibration import ARRAYS_NAME, read_arrays, write_arrays
from egosense.runtime.embedding.model import Model
from egosense.runtime.windows.stream import encode_span
from egosense.sensors.names import SENSORS
from egosense.sensors.opening import open_source
from egosense.training import train as training
from egosense.training.bundling.writing import read_weights
from egosense.training.config import load_config
from egosense.training.train import train
from tests.training import small_encoders
from tests.training.made_up import small_config
from tests.training.replaying import best_label, last_window
from tests.training.synthetic import write_manifest

SMALL_AST = {
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "intermediate_size": 8,
    "num_mel_bins": 32,
}
ONE_STEP = {"steps": 1, "epochs": 0, "batch_size": 2, "checks": 1}
BRIEF = {
    "data": {"held_out": 0, "refit": False},
    "stages": {"unimodal": ONE_STEP, "multimodal": ONE_STEP, "meta": {"steps": 0}},
}

needs_torchvision = pytest.mark.skipif(
    not importlib.util.find_spec("torchvision"), reason="`make test-paper` runs it"
)


def millions(build):
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in build().parameters()) / 1e6


def few_rows(synthetic, folder):
    return write_manifest(folder / "few.csv", [synthetic.rows[i] for i in (0, 2, -8, -10)])


def test_ast_has_the_size_of_table_3():
    # The table counts a classifier, and positions for 10 s of sound.
    assert millions(lambda: Ast(pretrained=False)) == pytest.approx(87.03, rel=0.02)


@pytest.mark.paper
@needs_torchvision
def test_mvit_has_the_size_of_table_3():
    from egosense.models.encoders.mvit import Mvit

    assert millions(lambda: Mvit(pretrained=False)) == pytest.approx(36.50, rel=0.01)


def test_ast_loads_published_weights_and_keeps_the_middle_of_their_positions(tmp_path):
    from transformers import ASTConfig, ASTForAudioClassification

    published = ASTForAudioClassification(ASTConfig(**SMALL_AST))
    source = published.audio_spectrogram_transformer
    source.embeddings.position_embeddings.data[0, :, 0] = torch.arange(2 + 2 * 101)
    published.save_pretrained(tmp_path)
    loaded = Ast(pretrained=True, repository=str(tmp_path)).model
    kept = [0, 1, *range(2 + 25, 2 + 75), *range(103 + 25, 103 + 75)]
    assert loaded.embeddings.position_embeddings[0, :, 0].tolist() == kept
    patches = [model.embeddings.patch_embeddings.projection.weight for model in (loaded, source)]
    assert patches[0].equal(patches[1])


def check_fine_tuning(synthetic, request, folder, monkeypatch):
    """A training step changes the encoders, and the bundle then embeds as PyTorch does."""
    kept, write = [], training.write_bundle
    monkeypatch.setattr(
        training, "write_bundle", lambda *args: kept.append(args[0]) or write(*args)
    )
    bundle = train(few_rows(synthetic, folder), folder / "out", request)
    (learned,) = kept
    for sensor, before in learned.trainer.backbones.items():
        after = learned.network.backbones[sensor]
        assert not next(after.parameters()).cpu().equal(next(before.parameters()).cpu())
        assert "/tuned-" in bundle.encoder(sensor).identity
    assert not bundle.manifest.words.matches_video

    path = synthetic.rows[0]["path"]
    views = learned.trainer.infer(learned.network, learned.trainer.data.whole[:1]).embeddings[0]
    with Model(bundle, "onnxruntime") as model:
        (window,) = encode_span(model.encoders, open_source(str(path)))
        for sensor, expected in zip(SENSORS, views[1:].numpy(), strict=True):
            embedding = model.spaces.shared.embed({sensor: window.tokens[sensor]}, {})
            np.testing.assert_allclose(embedding, expected, atol=2e-3)
        result = last_window(Catalog(model, LibraryStore()), path)
    assert result.sensors == SENSORS
    assert sorted(result.scores) == ["blue high fast", "red low slow"]


def test_fine_tuned_encoders_go_through_training_export_and_replay(
    synthetic, request_for, tmp_path, monkeypatch
):
    video = {"encoder": "tests.training.small_encoders:PairedFrames", "finetune": True}
    options = {"pretrained": False, **SMALL_AST}
    audio = {"encoder": "egosense.models.encoders.ast:Ast", "options": options, "finetune": True}
    config = small_config(video=video, audio=audio, imu={"pretrained": False}, **BRIEF)
    check_fine_tuning(synthetic, request_for(config=config), tmp_path, monkeypatch)


@pytest.mark.paper
@pytest.mark.timeout(1800)
@needs_torchvision
def test_the_paper_preset_goes_through_training_export_and_replay(
    synthetic, request_for, tmp_path, monkeypatch
):
    random = {"options": {"pretrained": False}}
    config = load_config("paper").changed({"video": random, "audio": random, **BRIEF})
    check_fine_tuning(synthetic, request_for(config=config), tmp_path, monkeypatch)


def test_a_class_in_the_working_folder_is_one_setting(
    synthetic, request_for, tmp_path, monkeypatch
):
    shutil.copy(small_encoders.__file__, tmp_path / "my_encoders.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    config = small_config(video={"encoder": "my_encoders:MeanColour"}, **BRIEF)
    request = request_for(config=config, sensors=("video",))
    bundle = train(few_rows(synthetic, tmp_path), tmp_path / "out", request)
    assert bundle.manifest.video.identity == "test/mean-colour"
    with Model(bundle, "onnxruntime") as model:
        assert (
            best_label(Catalog(model, LibraryStore()), synthetic.rows[-1]["path"])
            == "blue high fast"
        )


def test_models_are_taken_from_their_folders_with_no_class_to_write(
    synthetic, request_for, tmp_path, caplog
):
    from transformers import Dinov2Config, Dinov2Model, WhisperConfig, WhisperModel

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    Dinov2Model(Dinov2Config(image_size=28, **sizes)).save_pretrained(tmp_path / "video")
    processing = {"image_mean": [0.5] * 3, "image_std": [0.2] * 3, "crop_size": {"height": 28}}
    (tmp_path / "video" / "preprocessor_config.json").write_text(json.dumps(processing))
    halves = {"layers": 2, "attention_heads": 1, "ffn_dim": 8}
    sizes = {f"{half}_{name}": n for half in ("encoder", "decoder") for name, n in halves.items()}
    WhisperModel(WhisperConfig(d_model=8, **sizes)).save_pretrained(tmp_path / "audio")
    chosen = {sensor: {"encoder": str(tmp_path / sensor)} for sensor in ("video", "audio")}
    manifest = write_manifest(tmp_path / "few.csv", synthetic.rows[:4] + synthetic.rows[-14:-10])
    # What was fitted for the old encoder must stay behind.
    base = shutil.copytree(synthetic.base.folder, tmp_path / "base")
    fitted = read_arrays(base / ARRAYS_NAME) | {"semantic_basis": np.eye(24)}
    write_arrays(base / ARRAYS_NAME, fitted)
    request = request_for(base=Bundle.open(base), config=small_config(**chosen, **BRIEF))
    bundle = train(manifest, tmp_path / "out", request)
    assert "Words cannot be compared" in caplog.text
    assert (bundle.manifest.video.size, bundle.manifest.audio.width) == (28, 16)
    with Model(bundle, "onnxruntime") as model:
        for sensor in chosen:
            found = best_label(Catalog(model, LibraryStore()), synthetic.rows[-1]["path"], [sensor])
            assert found == "blue high fast"

    swapped = small_config(audio=chosen["video"])
    with pytest.raises(InputError, match="dinov2 model, and sound models by name must be"):
        train(manifest, tmp_path / "out", request_for(config=swapped))


def write_video_model(folder, kind):
    """It takes 4 frames of 2 x 2 patches. Its layers add nothing, so a token stays in its place."""
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 1}
    sizes |= {"intermediate_size": 8, "image_size": 16, "patch_size": 8, "num_frames": 4}
    sizes |= {"crop_size": 16, "pred_hidden_size": 12, "pred_num_attention_heads": 1}
    sizes |= {"pred_num_hidden_layers": 1} | (
        {"tubelet_size": [2, 8, 8]} if kind == "vivit" else {}
    )
    torch.manual_seed(0)
    model = AutoModel.from_config(AutoConfig.for_model(kind, **sizes))
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.weight.data.zero_()
    model.save_pretrained(folder)
    file = f"{'video_' * (kind == 'vjepa2')}preprocessor_config.json"
    (folder / file).write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.2] * 3}))
    return str(folder)


@pytest.mark.parametrize("kind", VIDEO_MODELS)
def test_a_video_models_tokens_are_in_time_order(kind, tmp_path):
    encoder = hub_video(write_video_model(tmp_path, kind), frames=4)
    frames = torch.randint(256, (1, 4, 16, 16, 3), dtype=torch.uint8)
    ending_otherwise = torch.cat([frames[:, :3], 255 - frames[:, 3:]], dim=1)
    changed = (encoder(frames) - encoder(ending_otherwise))[0].abs().amax(1) > 1e-5
    assert changed.tolist() == [False] * (3 if kind == "timesformer" else 1) + [True]
    with pytest.raises(ValueError, match="can only be"):
        hub_video(str(tmp_path), size=32)


def test_a_video_model_by_name_feeds_its_tokens_to_the_fusion_transformer(
    synthetic, request_for, tmp_path
):
    video = {"encoder": write_video_model(tmp_path / "model", "vjepa2"), "options": {"frames": 4}}
    manifest = write_manifest(tmp_path / "few.csv", synthetic.rows[:4] + synthetic.rows[-14:-10])
    request = request_for(config=small_config(video=video, **BRIEF), sensors=("video",))
    bundle = train(manifest, tmp_path / "out", request)
    with Model(bundle, "onnxruntime") as model:
        path = synthetic.rows[-1]["path"]
        assert best_label(Catalog(model, LibraryStore()), path) == "blue high fast"
        (window,) = encode_span(model.encoders, open_source(str(path)), sensors=["video"])
    assert window.tokens["video"].values.shape == (2, 12)
    assert bundle.manifest.shared.slots["video"] > 1
    assert read_weights(bundle)[1]["branches.video.project.weight"].any()


def test_an_encoder_that_cannot_be_built_is_named(synthetic, request_for, tmp_path):
    config = small_config(audio={"encoder": "my_models:Clap"})
    with pytest.raises(InputError, match=r"encoder my_models:Clap .* in this folder"):
        train(synthetic.manifest, tmp_path / "out", request_for(config=config))
