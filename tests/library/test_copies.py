from dataclasses import replace

import numpy as np
import pytest

from egosense.library.catalog import Catalog
from egosense.library.copies import COPIES
from egosense.library.records import Take
from egosense.library.store import LibraryStore
from egosense.library.takes import take_from_source
from egosense.library.teaching import teach
from egosense.runtime.interpreter import judge_window
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.sounds.noises import at_level, speech
from egosense.runtime.windows.audio import decibels, rows_by_space
from egosense.runtime.windows.segments import active_spans
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.sensors.chunks import AudioChunk
from egosense.sensors.opening import open_source
from tests.signals import sound, sound_chunks, write_wav


def take(model, path, kind, seed=0):
    source = open_source(str(write_wav(path, kind, seed=seed)))
    return take_from_source(model, source, with_copies=True)


def heard(model, samples):
    chunks = [AudioChunk(0, 16_000, samples)]
    (window,) = encode_chunks(WindowStream(model.encoders), chunks, [(0, 5)])
    return window


def test_a_taught_sound_is_named_under_speech_and_speech_alone_is_not(model, tmp_path):
    catalog = Catalog(model, LibraryStore(), ["rush"])
    for seed in range(3):
        teach(catalog, "rush", take(model, tmp_path / f"{seed}.wav", "hiss", seed), use_words=False)
    hiss = sound("hiss", 5, seed=9)
    talk = at_level(speech(len(hiss), np.random.default_rng(9)), decibels(hiss) - 10)
    assert judge_window(catalog, heard(model, hiss + talk)).scores[0] > 0.5
    assert judge_window(catalog, heard(model, talk)).scores[0] < 0.5


def test_a_brief_sound_is_found_over_a_steady_noise(model):
    hiss = sound("hiss", 5) / 10
    assert active_spans([heard(model, hiss)]) == []
    hiss[32_000:40_000] *= 5
    assert active_spans([heard(model, hiss)]) == [(2, 2.5)]


@pytest.mark.parametrize("file", ["kept", "gone", "replaced"])
def test_an_older_example_gains_a_spectrum_only_from_its_own_file(model, tmp_path, file):
    path, library = tmp_path / "take.wav", LibraryStore()
    new = take(model, path, "beeps")
    (window,), encoders = new.windows, model.bundle.encoder_identities()
    tokens = window.tokens["audio"]
    old = replace(window, tokens={"audio": replace(tokens, descriptors=tokens.descriptors[:, :1])})
    if file == "gone":
        path.unlink()
    elif file == "replaced":
        write_wav(path, "hiss")
    catalog = Catalog(model, library, ["alarm"])
    example = teach(catalog, "alarm", Take([old], new.origin), use_words=False).example
    (stored,) = library.windows(example.id, encoders)
    assert ("spectrum" in rows_by_space(stored.tokens["audio"])) == (file == "kept")
    assert len(library.copies(example.id, encoders)) == len(COPIES) * (file == "kept")
    assert judge_window(catalog, heard(model, sound("beeps", 5, seed=1))).scores[0] > 0.5


def test_recent_sound_goes_when_it_is_forgotten_or_the_microphone_is_off(model):
    catalog, options = Catalog(model, LibraryStore(), ["x"]), RecognizerOptions(history_seconds=20)
    recognizer = StreamRecognizer(catalog, source="", options=options)
    for chunk in sound_chunks("hiss", 0, 30):
        recognizer.push(chunk)
    assert recognizer.recent_sound((0, 5)) is None
    assert np.allclose(recognizer.recent_sound((15, 20)), sound("hiss", 20)[15 * 16_000 :])
    recognizer.forget(15, 20)
    assert recognizer.recent_sound((15, 20)) is None
    assert recognizer.recent_sound((25, 30)) is not None
    recognizer.switch("audio", on=False, at=30)
    assert recognizer.recent_sound((25, 30)) is None
