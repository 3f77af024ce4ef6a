"""Fit the default bundle's calibration from public recordings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from egosense.runtime.bundle import Bundle
from egosense.runtime.recognition.calibration import Calibration, Scales
from egosense.runtime.recognition.model import Model
from egosense.runtime.recognition.prompts import prompts_for, word_rows
from egosense.runtime.recognition.spaces import Spaces
from egosense.runtime.words.embed import embed_words
from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor
from egosense.training.calibration.centres import fit_centres
from egosense.training.calibration.fitting import fit_scales, log_odds
from egosense.training.calibration.recordings import SETS, Clip, read_clips
from egosense.training.calibration.trials import (
    EmbeddedClip,
    Trials,
    draw_trials,
    halves,
    in_one_room,
)

HERE = Path(__file__).parent


def main(
    data: Annotated[Path, typer.Option(help="A folder for each public set, with its manifest.")],
    bundle: Annotated[Path, typer.Option(help="The default bundle's folder, in the cache.")],
    out: Annotated[Path, typer.Option(help="Where the two files go.")] = HERE / "fitted",
) -> None:
    with Model(Bundle.open(bundle)) as model:
        sets = {name: read_clips(data, name, model) for name in SETS}
        bank = (HERE / "bank.txt").read_text(encoding="utf-8").splitlines()
        arrays = fit_centres(sets) | {"word_bank": _name_rows(model.bundle, bank)}
        spaces = Spaces(model.bundle, model.backend, Calibration(model.calibration.scales, arrays))
        labels = sorted({clip.label for clip in [*sets["ucf7"], *sets["utd"]]})
        words = dict(zip(labels, _name_rows(model.bundle, labels), strict=True))
        trials = _draw(sets, spaces, words)
    scales = fit_scales(**trials)
    Calibration(scales, arrays).write(out)
    _report(scales, trials)


def _draw(
    sets: Mapping[str, Sequence[Clip]], spaces: Spaces, words: Mapping[str, Floats]
) -> dict[str, list[Trials]]:
    """ESC-10 is left out: the audio space was shaped on it, so it would look too easy."""
    cifar, glasses, hapt, kitchen, ucf7, utd = (
        [
            EmbeddedClip(clip.label, clip.group, [spaces.embed(tokens) for tokens in clip.windows])
            for clip in sets[name]
        ]
        for name in ("cifar_fs", "glasses", "hapt", "kitchen", "ucf7", "utd")
    )
    sight, pictures = _only("video", ucf7), _only("video", utd)
    heard, motion = _only("audio", ucf7), _only("imu", utd)
    webcam = in_one_room(kitchen, [clip for clip in utd if clip.group == utd[0].group])
    # Each class of UCF101 under the name of an unrelated action.
    misnamed = dict(
        zip(sorted({c.label for c in ucf7}), (words[c.label] for c in utd[::60]), strict=False)
    )
    return {
        "video": [
            *(draw_trials("ucf7", sight, shots=shots, words=words) for shots in (1, 2, 5, 20)),
            *(draw_trials("ucf7", sight, shots=shots) for shots in (1, 5)),
            draw_trials("ucf7 misnamed", sight, shots=2, words=misnamed),
            *(draw_trials("cifar_fs", cifar, shots=shots, weight=0.3) for shots in (1, 5)),
            draw_trials("utd", pictures, shots=3, wearers="one", can_reject=False),
        ],
        "audio": [
            *(draw_trials("kitchen", kitchen, shots=shots) for shots in (1, 2, 5, 12)),
            *(draw_trials("ucf7", heard, shots=shots, weight=0.3) for shots in (1, 5, 20)),
        ],
        "imu": [
            *(draw_trials("hapt", hapt, shots=shots, wearers="one") for shots in (1, 3)),
            # Another wearer stands in for a sensor that is put back on a little differently.
            draw_trials("hapt", hapt, shots=3, wearers="two"),
            draw_trials("glasses", halves(glasses), shots=1, wearers="one", weight=0.3),
            *(draw_trials("glasses", glasses, shots=shots, weight=0.5) for shots in (5, 12)),
            *(draw_trials("utd", motion, shots=shots, weight=0.3) for shots in (1, 5)),
            draw_trials("utd", motion, shots=3, wearers="one", weight=0.3),
        ],
        "together": [
            *(draw_trials("ucf7", ucf7, shots=shots, words=words) for shots in (1, 5)),
            *(draw_trials("ucf7", ucf7, shots=shots) for shots in (1, 5)),
            *(draw_trials("utd", utd, shots=n, words=words, can_reject=False) for n in (1, 5)),
            draw_trials("utd", utd, shots=3, words=words, wearers="one", weight=0.5),
            *(
                draw_trials("kitchen in one room", webcam, shots=n, weight=0.3, can_reject=n > 1)
                for n in (1, 5)
            ),
        ],
    }


def _only(sensor: Sensor, clips: Sequence[EmbeddedClip]) -> list[EmbeddedClip]:
    return [clip.only(sensor) for clip in clips]


def _name_rows(bundle: Bundle, names: Sequence[str]) -> Floats:
    rows = embed_words(bundle, [prompt for name in names for prompt in prompts_for(name)])
    return np.concatenate([word_rows(own, described=False) for own in np.split(rows, len(names))])


def _report(scales: Scales, trials: Mapping[str, Sequence[Trials]]) -> None:
    print(f"{'on the fitting episodes':47} top-1  recall  false accepts")
    for sensors, group in trials.items():
        for one in group:
            odds = log_odds(one, scales) + scales.prior
            best = odds.argmax(axis=-1) == one.truth.argmax(axis=-1)
            shares = best.mean(), (odds[:, one.truth] > 0).mean(), (odds[:, ~one.truth] > 0).mean()
            print(f"{sensors:9}{one.name:38}", *(f"{100 * share:6.1f}" for share in shares))


if __name__ == "__main__":
    typer.run(main)
