import pytest

from egosense.errors import InputError
from egosense.training.config import load_config


def from_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "settings.toml").write_text(text, encoding=encoding)
    return load_config(str(tmp_path / "settings.toml"))


def test_the_paper_preset_has_the_papers_sizes():
    config = load_config("paper")
    assert (config.fusion.layers, config.fusion.heads, config.fusion.width) == (2, 12, 768)
    assert config.augmentation.modality_drop == 0.6
    assert config.video.finetune
    assert config.audio.finetune


def test_a_file_changes_only_what_it_names(tmp_path):
    config = from_text(tmp_path, 'preset = "Paper"\r\n[fusion]\r\nlayers = 3\r\n', "utf-8-sig")
    assert config == load_config("paper").changed({"fusion": {"layers": 3}})
    assert config.fusion.width == 768


def test_letter_case_dashes_and_quoted_numbers_read_like_a_clean_file(tmp_path):
    text = '[Fusion]\nKind = "MLP"\n[data]\nheld-out = "0.2"\n[video]\nencoder = "mine:Big"'
    config = from_text(tmp_path, text + "\noptions = { Size = 'L' }")
    assert (config.fusion.kind, config.data.held_out) == ("mlp", 0.2)
    assert (config.video.encoder, config.video.options) == ("mine:Big", {"Size": "L"})


def test_zero_steps_turn_a_stage_off_however_much_data_there_is():
    stages = load_config().changed({"stages": {"meta": {"steps": 0}}}).stages
    assert stages.meta.most_steps(150_000) == 0
    assert stages.multimodal.most_steps(150_000) > stages.multimodal.steps


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fusion]\nlayer = 3", "Unknown setting fusion.layer. The choices are .*layers"),
        ("[fusion]\nwidth = 'wide'", "fusion.width"),
        ("[fusion]\nheads = 7", "multiple of `fusion.heads`"),
        ("[stages.meta]\nlearning_rate = nan", "stages.meta.learning_rate"),
        ("[am3]\ndropout = 1.5", "dropout"),
        ("[video]\nfinetune = true", "needs an `encoder`"),
        ("preset = 'huge'", "default or paper"),
        ("fusion = ", "Cannot read the settings"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, text)
