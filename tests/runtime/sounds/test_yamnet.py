import importlib.util

import numpy as np
import pytest
from scipy.special import expit

from egosense.runtime.backends.half import to_half
from egosense.runtime.backends.onnx_runtime import SessionGraph, session_options
from egosense.runtime.backends.reference import TOLERANCES, load_cases, worst_error
from egosense.runtime.backends.tensorrt.build import build_engine
from egosense.runtime.sounds.names import SoundNames, builtin_sounds
from egosense.runtime.sounds.yamnet import PATCH_SAMPLES, RATE
from egosense.sensors.files.manifest import read_manifest
from tests.needs import need
from tests.runtime.backends.tensorrt.test_real_builds import product  # noqa: F401
from tests.signals import sound
from tools.calibration.recordings import read_sound

# LiteRT's numbers for the tensors before and after the classifier.
EMBEDDING, LOGITS = 115, 118


@pytest.mark.filterwarnings("ignore:.*preserve_all_tensors")
def test_it_agrees_with_litert_on_real_sounds(yamnet, yamnet_file, data):
    need(importlib.util.find_spec("ai_edge_litert"), "ai-edge-litert is not installed")
    from ai_edge_litert.interpreter import Interpreter

    google = Interpreter(str(yamnet_file), experimental_preserve_all_tensors=True)
    google.allocate_tensors()
    details = google.get_tensor_details()

    def read(number):
        scale, zero = details[number]["quantization"]
        return (google.get_tensor(number).ravel().astype(float) - zero) * scale

    for row in read_manifest(data / "esc10" / "manifest.csv")[::20]:
        hiss = np.random.default_rng(0).normal(0, 0.002, PATCH_SAMPLES).astype(np.float32)
        samples = read_sound(row.path)[:PATCH_SAMPLES] + hiss
        google.set_tensor(0, samples)
        google.invoke()
        ours, theirs = yamnet.patches(samples)[0], read(EMBEDDING)
        # LiteRT rounds every layer's output to 8 bits.
        assert np.linalg.norm(ours - theirs) < 0.1 * np.linalg.norm(theirs)
        np.testing.assert_allclose(expit(yamnet.class_logits(ours)), expit(read(LOGITS)), atol=0.12)


@pytest.mark.parametrize(
    ("seconds", "count"), [(0, 1), (0.1, 1), (0.8, 2), (1, 2), (4.9, 10), (5, 10), (30, 60)]
)
def test_there_is_a_patch_for_each_half_second(yamnet, seconds, count):
    embeddings = yamnet.patches(sound("beeps", seconds))
    assert (embeddings.shape, embeddings.dtype) == ((count, 1024), np.float32)
    assert np.isfinite(embeddings).all()
    assert yamnet.class_logits(embeddings).shape == (count, 521)


def test_a_patch_hears_the_sound_around_its_own_token(yamnet):
    samples = sound("silence", 5)
    samples[round(2.6 * RATE) : round(2.7 * RATE)] = sound("hiss", 0.1)
    change = np.abs(yamnet.patches(samples) - yamnet.patches(0 * samples)).max(axis=1)
    assert np.flatnonzero(change > 0.01).tolist() == [4, 5]


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_tensorrt_builds_it(product, stored, tmp_path, precision):  # noqa: F811
    spec = stored.index.graph
    plan = build_engine(product, stored.folder, spec, precision, tmp_path / "timings")
    assert len(plan) > (stored.folder / spec.file).stat().st_size / 3


def test_its_half_precision_form_passes_the_check_that_a_gpu_makes(stored):
    spec = stored.index.graph
    graph = SessionGraph(to_half(stored.folder / spec.file), session_options(1), "fp16")
    assert worst_error(graph, load_cases(stored.folder / spec.reference)) < TOLERANCES["fp16"]


def heard(yamnet, samples, wanted):
    by_class = dict(
        zip(yamnet.class_names, yamnet.class_log_odds(yamnet.patches(samples)), strict=True)
    )
    return [max((by_class[name] for name in classes), default=-np.inf) for classes in wanted]


def test_sounds_are_found_by_their_names_in_a_hissing_room(yamnet, data):
    rows = [row for row in read_manifest(data / "esc10" / "manifest.csv") if row.split == "test"]
    labels = sorted({row.label for row in rows})
    matches = list(map(SoundNames(yamnet.class_names).match_classes, labels))
    right = wrong = 0
    for row in rows[::2]:
        clip = read_sound(row.path)
        room = np.random.default_rng(0).normal(0, 0.002, len(clip)).astype(np.float32)
        scores = heard(yamnet, clip + room, matches)
        if max(scores) > 0:
            right += labels[np.argmax(scores)] == row.label
            wrong += labels[np.argmax(scores)] != row.label
    assert right >= 0.6 * len(rows[::2])
    assert wrong <= 0.09 * len(rows[::2])


@pytest.mark.parametrize("seconds", [0.5, 5, 15])
def test_silence_hiss_and_hum_name_nothing(yamnet, seconds):
    hiss = sound("hiss", seconds, seed=1)
    phase = 2 * np.pi * 50 * np.arange(len(hiss), dtype=np.float32) / RATE
    hum = 0.02 * np.sin(phase) + 0.01 * np.sin(3 * phase)
    everyday = [*builtin_sounds().values(), ["Wind", "Rain", "Water", "Music", "Engine", "Snoring"]]
    for samples in (0 * hiss, hiss / 300, hiss / 50, hiss, hum, hum + hiss / 50):
        assert max(heard(yamnet, samples, everyday)) < 0
