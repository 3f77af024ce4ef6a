"""Speech that teaching never uses: Piper's neural voices. espeak-ng gives them phonemes."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import soxr
from huggingface_hub import hf_hub_download

from egosense.folders import cache_folder
from egosense.sensors.chunks import Floats
from tools.calibration.recordings import RATE

FOR_CHOOSING, FOR_MEASURING = "en_US-john-medium", "en_US-ljspeech-medium"
SENTENCES = (
    "Good evening, and here is the news at six.",
    "Heavy showers will reach the south coast by Thursday, with a fresh wind behind them.",
    "She said that nobody had asked her, so why should she apologise?",
    "Stir the onions gently until they are soft, then add just a pinch of sugar.",
    "What a finish that was, and the visitors cannot believe it!",
    "Prices rose for the fifth month in a row, although wages hardly changed.",
)


def spoken(voice: str) -> Floats:
    kept = cache_folder() / f"{voice}.npy"
    if not kept.exists():
        np.save(kept, _synthesise(voice))
    return np.load(kept)


def _synthesise(voice: str) -> Floats:
    name = f"en/{voice.replace('-', '/')}/{voice}.onnx"
    config = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{name}.json")).read_bytes())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download("rhasspy/piper-voices", name), options)
    ids, sounds = config["phoneme_id_map"], []
    # The two noise scales are 0, so that it repeats.
    scales = np.array([0, 1, 0], np.float32)
    for sentence in SENTENCES:
        command = ["espeak-ng", "-q", "--ipa", "-v", config["espeak"]["voice"], sentence]
        phonemes = ", ".join(subprocess.check_output(command, text=True).strip().splitlines())
        text = np.array([[ids[p][0] for p in "_".join(f"^{phonemes}.$") if p in ids]])
        inputs = {"input": text, "input_lengths": np.array(text.shape[1:]), "scales": scales}
        sounds.append(session.run(None, inputs)[0].ravel())
    return soxr.resample(np.concatenate(sounds), config["audio"]["sample_rate"], RATE)
