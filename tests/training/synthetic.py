"""Three sensors that each carry one bit of the label, and encoders small enough for tests."""

import csv
from pathlib import Path

import av
import numpy as np
from sentencepiece import SentencePieceTrainer

from egosense.runtime.backends.reference import Case
from egosense.runtime.backends.spec import BATCH, Axis
from egosense.runtime.bundle import AudioSpec, Bundle, Manifest, VideoSpec, WordsSpec
from egosense.runtime.embedding.calibration import ARRAYS_NAME, write_arrays
from egosense.runtime.scoring.vectors import unit
from egosense.runtime.words.tokenizer import LENGTH, TOKENIZER_NAME, token_ids
from egosense.training.export.graphs import seal_graph
from egosense.training.export.layers import unit_rows
from egosense.training.export.writer import GraphWriter

SIZE, WIDTH, BANDS = 16, 24, 80
SECONDS = 1.5
COLOURS = {"red": (220, 40, 40), "blue": (40, 40, 220)}
PITCHES = {"low": 300, "high": 2400}
PACES = {"slow": 1.0, "fast": 4.0}
LABELS = [f"{colour} {pitch} {pace}" for colour in COLOURS for pitch in PITCHES for pace in PACES]


def write_recording(path, label, rng):
    colour, pitch, pace = label.split()
    write_signals(path, COLOURS[colour], PITCHES[pitch], PACES[pace], rng)


def write_signals(path, colour, pitch, pace, rng):
    """A video with sound, and its IMU log beside it."""
    with av.open(str(path), "w") as file:
        video = file.add_stream("mjpeg", rate=4, width=32, height=32, pix_fmt="yuvj420p")
        audio = file.add_stream("pcm_s16le", rate=16_000, layout="mono")
        for _ in range(int(4 * SECONDS)):
            picture = rng.integers(0, 60, (32, 32, 3), np.uint8)
            picture[4:28, 4:28] = np.clip(colour + rng.normal(0, 12, 3), 0, 255)
            file.mux(video.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        times = np.arange(int(16_000 * SECONDS)) / 16_000
        tone = np.sin(2 * np.pi * pitch * rng.uniform(0.99, 1.01) * times)
        sound = (8000 * tone + rng.normal(0, 300, len(times))).astype(np.int16)
        frame = av.AudioFrame.from_ndarray(sound[None], format="s16", layout="mono")
        frame.sample_rate = 16_000
        file.mux([*audio.encode(frame), *audio.encode(), *video.encode()])
    times = np.arange(int(50 * SECONDS)) / 50
    swing = pace * np.sin(2 * np.pi * (pace * times + rng.random()))
    motion = np.outer(swing, [1, 0, 0.5, 0.3, 0, 0.2]) + rng.normal(0, 0.05, (len(times), 6))
    header = "time (s),ax (m/s^2),ay (m/s^2),az (m/s^2),gx (rad/s),gy (rad/s),gz (rad/s)"
    rows = np.column_stack([times, motion + np.array([0, 9.81, 0, 0, 0, 0])])
    np.savetxt(path.with_suffix(".csv"), rows, "%.4f", ",", header=header, comments="")


def write_recordings(folder, labels=LABELS, groups=7, takes=2):
    """The rows of a manifest. The last three groups are the test split."""
    rng = np.random.default_rng(0)
    rows = []
    for label in labels:
        for group in range(groups):
            for take in range(takes):
                path = folder / f"{label} {group} {take}.mkv"
                write_recording(path, label, rng)
                split = "test" if group >= groups - 3 else "train"
                rows.append({"path": path, "label": label, "group": f"g{group}", "split": split})
    return rows


def write_manifest(path, rows):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, ["path", "label", "group", "split", "start", "end"])
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_small_bundle(folder):
    """Random projections, in which the word for a colour lies where its pictures do."""
    rng = np.random.default_rng(0)
    pixels = rng.normal(size=(SIZE * SIZE * 3, WIDTH)).astype(np.float32)
    graphs = {
        "video": _video_graph(folder, pixels),
        "audio": _audio_graph(folder, rng.normal(size=(BANDS, WIDTH // 2)).astype(np.float32)),
        "words": _words_graph(folder, pixels),
    }
    manifest = Manifest(
        video=VideoSpec(identity="test/video", width=WIDTH, size=SIZE),
        audio=AudioSpec(identity="test/audio", width=WIDTH),
        words=WordsSpec(identity="test/words", width=WIDTH),
        graphs=graphs,
    )
    zeros = np.zeros(WIDTH, np.float32)
    bank = unit(rng.normal(size=(200, WIDTH)))
    arrays = {"video_centre": zeros, "audio_centre": zeros, "word_bank": bank}
    write_arrays(folder / ARRAYS_NAME, arrays)
    Bundle(folder, manifest).write_manifest()
    return Bundle.open(folder)


def _look(frames, pixels):
    return unit((frames.reshape(len(frames), -1) - np.float32(100)) @ pixels)


def _video_graph(folder, pixels):
    graph = GraphWriter(folder / "video.onnx")
    frames = graph.cast(graph.input("frames", np.uint8, [BATCH, SIZE, SIZE, 3]), np.float32)
    tokens = graph.op("MatMul", graph.op("Sub", graph.op("Flatten", frames), 100.0), pixels)
    graph.finish(unit_rows(graph, tokens), "tokens", [BATCH, WIDTH])
    black = np.zeros((1, SIZE, SIZE, 3), np.uint8)
    case = Case({"frames": black}, {"tokens": _look(black, pixels)})
    return seal_graph(folder, "video", [case], {"frames": {0: Axis(BATCH, 1, 1, 16)}})


def _audio_graph(folder, bands):
    graph = GraphWriter(folder / "audio.onnx")
    mel = graph.op("Squeeze", graph.input("mel", np.float32, [1, BANDS, "frames"]), [0])
    tokens = graph.op("MatMul", graph.op("Transpose", mel), bands)
    graph.finish(tokens, "tokens", ["frames", WIDTH // 2])
    ones = np.ones((1, BANDS, 4), np.float32)
    case = Case({"mel": ones}, {"tokens": ones[0].T @ bands})
    return seal_graph(folder, "audio", [case], {"mel": {2: Axis("frames", 2, 500, 3000)}})


def _words_graph(folder, pixels):
    """It knows two words, as they stand at the end of a prompt."""
    with (folder / TOKENIZER_NAME).open("wb") as file:
        SentencePieceTrainer.train(
            sentence_iterator=iter(["red. blue."]),
            model_writer=file,
            model_type="word",
            vocab_size=6,
            pad_id=3,
            minloglevel=2,
        )
    table = np.zeros((6, WIDTH), np.float32)
    colours = token_ids(folder, ["red.", "blue."])[0][:, 0]
    pictures = np.full((len(COLOURS), SIZE, SIZE, 3), 30, np.uint8)
    pictures[:, 2:14, 2:14] = np.array(list(COLOURS.values()))[:, None, None]
    table[colours] = _look(pictures, pixels)
    # Unknown words point away from every picture.
    table[0] = -0.01 * table[colours].sum(axis=0)
    graph = GraphWriter(folder / "words.onnx")
    rows = graph.op("Gather", table, graph.input("ids", np.int64, [BATCH, LENGTH]))
    total = graph.op("ReduceSum", rows, [1], keepdims=0)
    graph.finish(unit_rows(graph, total), "vectors", [BATCH, WIDTH])
    case = Case({"ids": token_ids(folder, ["red."])[0]}, {"vectors": table[colours[:1]]})
    return seal_graph(folder, "words", [case], {"ids": {0: Axis(BATCH, 1, 8, 8)}})
