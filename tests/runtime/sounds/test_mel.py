import numpy as np

from egosense.runtime.sounds.mel import kaldi_spectrogram


def test_it_is_what_the_audio_spectrogram_transformer_is_given():
    from transformers import ASTFeatureExtractor

    rng = np.random.default_rng(0)
    sound = np.float32(0.3 * np.sin(np.arange(8000) * 0.2) + rng.normal(0, 0.02, 8000))
    extractor = ASTFeatureExtractor(max_length=48, do_normalize=False)
    expected = extractor(sound, sampling_rate=16_000)["input_values"][0]
    np.testing.assert_allclose(kaldi_spectrogram(sound, 128).T, expected, atol=2e-3)
