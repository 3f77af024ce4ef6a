import numpy as np
import pytest

from egosense.runtime.words import embed
from egosense.runtime.words.embed import embed_words
from egosense.runtime.words.tokenizer import token_ids


def test_ids_are_lower_case_ended_and_padded(default_bundle):
    texts = ["A Photo of a Cat", "", "word " * 99, "<eos>", "\udcff"]
    ids, starts = token_ids(default_bundle.folder, texts)
    cat, empty, first_half, second_half, spelled, _ = ids.tolist()
    # From Hugging Face's tokenizer for this model.
    assert cat == [235250, 2686, 576, 476, 4401, 1] + [0] * 58
    assert empty == [1] + [0] * 63
    assert starts == [0, 1, 2, 4, 5] and first_half.index(1) == second_half.index(1) == 50
    assert spelled.count(1) == 1


def test_words_are_embedded_once_and_again_if_their_entry_is_damaged(
    default_bundle, tmp_path, monkeypatch
):
    monkeypatch.setattr(embed, "cache_folder", lambda: tmp_path)
    texts = ["a photo of a cat.", "ein foto einer katze.", "a photo of a welder."]
    late = ["1234567890" * 7 + " " + text for text in texts[::2]]
    vectors = embed_words(default_bundle, [*texts, texts[0], *late])
    cat, katze, welder, again, late_cat, late_welder = vectors
    assert late_cat @ cat > late_welder @ cat and late_welder @ welder > late_cat @ welder
    assert cat @ katze > cat @ welder + 0.05
    np.testing.assert_array_equal(again, cat)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)

    with monkeypatch.context() as patch:
        patch.setattr(embed, "run_in_child", pytest.fail)
        np.testing.assert_array_equal(embed_words(default_bundle, texts), vectors[:3])
        assert embed_words(default_bundle, []).shape == (0, 768)

    next(tmp_path.glob(f"words/*/{embed._file_name(texts[0])}")).write_bytes(bytes(3104))
    np.testing.assert_allclose(embed_words(default_bundle, texts), vectors[:3], atol=1e-5)
