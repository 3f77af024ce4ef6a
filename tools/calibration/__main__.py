"""`python -m tools.calibration --data FOLDER`, after `egosense models add yamnet`."""

import csv
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import typer
from msgspec import structs

from egosense.api.bundles import default_bundle
from egosense.library.activities import builtin_activities
from egosense.library.samples import spread
from egosense.runtime.backends.choose import open_backend
from egosense.runtime.bundle import Bundle, PlattScale
from egosense.runtime.embedding import calibration
from egosense.runtime.embedding.calibration import Calibration, Fitted, write_arrays
from egosense.runtime.embedding.motion import first_export, packaged_graph
from egosense.runtime.embedding.spaces import Spaces
from egosense.runtime.scoring.activity import Activity, Sample
from egosense.runtime.scoring.priors import DOINGS, PLACES, Words
from egosense.runtime.scoring.scales import Scales, SensorScale, SpaceScale, WordsScale
from egosense.runtime.scoring.vectors import unit
from egosense.runtime.sounds.yamnet import installed_yamnet
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.words.prompts import embed_wordings, wordings_for
from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor
from tools.calibration.centres import (
    fit_positions,
    fit_semantic_basis,
    fit_sound_space,
    fit_video_centre,
    sound_summaries,
)
from tools.calibration.fitting import (
    EmbeddedClip,
    EpisodeKind,
    Trials,
    draw_episodes,
    fit_sensor,
    fit_words,
    run_episodes,
)
from tools.calibration.general import general_motions, general_sounds, vocabularies
from tools.calibration.recordings import (
    LABELLED_AGAINST,
    EncodedClip,
    read_clips,
    read_in_rooms,
    training_rows,
)

# These were chosen by a coarse search on the same training rows. The rest are fitted below.
CHOSEN = Scales(
    spaces={
        "video": SpaceScale(0.2, 8),
        "semantic": SpaceScale(1, 0),
        "movement": SpaceScale(0, 8),
        "audio": SpaceScale(1, 3),
        "loudness": SpaceScale(0, 3),
        "spectrum": SpaceScale(0.4, 0.7),
        "yamnet": SpaceScale(0.6, 1.5),
        "motion": SpaceScale(1, 4),
        "posture": SpaceScale(0.3, 4),
        # Training maps any input near one of its classes, so this space must not decide alone.
        "shared": SpaceScale(0.3, 2),
    },
    sensors={
        "video": SensorScale(usual_positive=0.4, weight=1, gesture_margin=0.043),
        "audio": SensorScale(usual_positive=0.3, weight=0.1),
        "imu": SensorScale(usual_positive=0.7, weight=0.5, long_example_margin=0.25),
    },
    # A place is named where its share of the softmax passes a half.
    words={DOINGS: WordsScale(30, PlattScale(1, 0)), PLACES: WordsScale(60, PlattScale(1, 0))},
)
# The share of other activities' windows that score 0.5. An event needs several in a row.
FALSE_RATES: dict[Sensor, float] = {"video": 0.02, "audio": 0.023, "imu": 0.018}
# The same for each of the built-in names, of which there are many.
WORDS_FALSE_RATE = 0.004
# What all first-person pictures share favours any description of hands. Taking off all of it would
# harm other views.
PICTURE_CENTRING = 0.3
EPISODE_KINDS = (
    *(
        EpisodeKind(1, 1),
        EpisodeKind(1, 3),
        EpisodeKind(4, 1),
        EpisodeKind(3, 3),
        EpisodeKind(3, 5, background=0.5),
    ),
    *(
        EpisodeKind(1, 2, run=True),
        EpisodeKind(3, 5, run=True),
        EpisodeKind(3, 3, background=0.5, run=True),
        EpisodeKind(3, 5, background=1, run=True),
    ),
)

Pools = list[list[EmbeddedClip]]


def main(
    data: Annotated[Path, typer.Option(help="A folder for each public set, with its manifest.")],
    out: Annotated[Path, typer.Option(help="Where the files go.")] = calibration.FITTED_FOLDER,
) -> None:
    bundle, backend = default_bundle(), open_backend()
    if not (yamnet := installed_yamnet(backend)):
        raise typer.BadParameter("Run `egosense models add yamnet` first.")
    plain, hearing = Encoders(bundle, backend), Encoders(bundle, backend, yamnet)
    names = "cifar_fs", "first_person", "glasses", "hapt", "pocket", "ucf7", "utd", "wrist"
    sets = {name: read_clips(training_rows(data, name), plain) for name in names}
    sets |= {n: read_in_rooms(training_rows(data, n), hearing) for n in ("esc10", "kitchen")}

    wordings = vocabularies()
    arrays = {
        "video_centre": fit_video_centre([sets[name] for name in ("cifar_fs", "ucf7", "utd")]),
        "picture_centre": PICTURE_CENTRING * fit_video_centre([sets["first_person"]]),
        **{name: embed_wordings(bundle, own) for name, own in wordings.items()},
    }
    arrays["semantic_basis"] = fit_semantic_basis(arrays[DOINGS])
    arrays["audio_positions"] = fit_positions(sets["esc10"])
    summaries = sound_summaries(arrays["audio_positions"])
    for space, summarise in summaries.items():
        arrays |= fit_sound_space(space, summarise, sets["esc10"], sets["kitchen"])
    general = general_sounds(sets["esc10"], training_rows(data, "ambient"), hearing, summaries)
    spaces = Spaces(hearing, Calibration(CHOSEN, arrays, general, {}))
    worn = [clip.windows[-1] for name in ("glasses", "pocket", "wrist") for clip in sets[name]]
    general |= general_motions([spaces.embed(window.tokens) for window in worn])

    sensors = {
        sensor: _fit_sensor(sensor, by_set, spaces.general_samples)
        for sensor, by_set in _pools(sets, spaces).items()
    }
    line = _fit_words(data, sets["first_person"], bundle, spaces, arrays[DOINGS])
    words = CHOSEN.words | {DOINGS: structs.replace(CHOSEN.words[DOINGS], line=line)}
    motion = packaged_graph()[1]
    fitted = Fitted(
        scales=structs.replace(CHOSEN, sensors=sensors, words=words),
        identities={
            "words": bundle.manifest.words.identity,
            "audio": bundle.manifest.audio.identity,
            "motion": first_export(motion).digests[motion.file],
        },
        wordings={name: tuple(own) for name, own in wordings.items()},
    )
    (out / calibration.INDEX_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(fitted)))
    write_arrays(out / calibration.ARRAYS_NAME, arrays)
    write_arrays(out / calibration.GENERAL_NAME, general)
    print(fitted.scales.sensors, words)


def _fit_sensor(
    sensor: Sensor, by_set: Mapping[str, Pools], general: Sequence[Sample]
) -> SensorScale:
    """Episodes with a run need a threshold to sort its windows, so a first fit omits them."""
    scale = CHOSEN.sensors[sensor]
    trials: dict[tuple[str, EpisodeKind], Trials] = {}
    for with_run in (False, True):
        scales = structs.replace(CHOSEN, sensors={sensor: scale})
        trials |= {
            (name, kind): run_episodes(draw_episodes(pools, kind), sensor, general, scales)
            for name, pools in by_set.items()
            for kind in EPISODE_KINDS
            if kind.run == with_run
        }
        scale = fit_sensor(list(trials.values()), scale, FALSE_RATES[sensor])
    for (name, kind), each in sorted(trials.items(), key=lambda item: item[0]):
        print(f"{name:20}{kind!s:54}{each.report(scale)}")
    return scale


def _pools(
    sets: Mapping[str, Sequence[EncodedClip]], spaces: Spaces
) -> dict[Sensor, dict[str, Pools]]:
    """ESC-10 is left out: the sound spaces were shaped on it, so it would look too easy."""

    def takes(
        clips: Sequence[EncodedClip], sensor: Sensor, *, by_clip: bool = False
    ) -> list[EmbeddedClip]:
        found = []
        for number, clip in enumerate(clips):
            own = [w.only([sensor]).tokens for w in clip.windows if sensor in w.tokens]
            vectors = [spaces.embed(tokens) for tokens in spread(own, 4)]
            found.append(
                EmbeddedClip(clip.label, str(number) if by_clip else clip.group, vectors, vectors)
            )
        return [take for take in found if take.windows]

    def by_wearer(clips: Sequence[EncodedClip], sensor: Sensor) -> Pools:
        wearers = defaultdict(list)
        for clip in clips:
            wearers[clip.group].append(clip)
        return [takes(own, sensor, by_clip=True) for own in list(wearers.values())[:12]]

    def in_pieces(clips: Sequence[EncodedClip]) -> list[EncodedClip]:
        """Takes of 10 s."""
        starts = ((clip, start) for clip in clips for start in range(0, len(clip.windows) - 2, 4))
        return [EncodedClip(c.label, c.group, c.windows[start : start + 3]) for c, start in starts]

    def heard(keep: Callable[[str], bool]) -> Pools:
        """Taught as recorded or in one room, and asked in another."""
        copies = [
            (
                clip,
                [
                    {s: v for s, v in spaces.embed(w.tokens).items() if keep(s)}
                    for w in clip.windows
                ],
            )
            for clip in sets["kitchen"]
        ]
        return [
            [EmbeddedClip(c.label, c.group, [own[n]], own[1:]) for c, own in copies] for n in (0, 1)
        ]

    return {
        "video": {"ucf7": [takes(sets["ucf7"], "video")], "utd": by_wearer(sets["utd"], "video")},
        "audio": {
            "kitchen": heard(lambda space: space != "yamnet"),
            "kitchen with YAMNet": heard(lambda space: True),
        },
        "imu": {
            "hapt": by_wearer(sets["hapt"], "imu"),
            "utd": by_wearer(sets["utd"], "imu"),
            "wrist": by_wearer(in_pieces(sets["wrist"]), "imu"),
        },
    }


def _fit_words(
    data: Path, clips: Sequence[EncodedClip], bundle: Bundle, spaces: Spaces, bank: Floats
) -> PlattScale:
    with (data / "first_person" / "manifest.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    listed = [item for item in builtin_activities() if item.name in LABELLED_AGAINST]
    allowed = [{row["label"], *row["also"].split(";")} for row in rows]
    activities = [
        Activity(
            id=item.name,
            name=item.name,
            words=partial(
                embed_wordings, bundle, wordings_for(item.name, item.descriptions, with_name=True)
            ),
        )
        for item in listed
    ]
    pictures = np.array([spaces.embed(clip.windows[-1].tokens)["picture"] for clip in clips])
    is_right = np.array([[item.name == row["label"] for item in listed] for row in rows])
    is_wrong = np.array([[item.name not in names for item in listed] for names in allowed])
    margins = Words(activities, bank, unit(bank).mean(axis=0), CHOSEN.words[DOINGS]).margins(
        pictures, is_worn=False
    )
    return fit_words(margins, is_right, is_wrong, WORDS_FALSE_RATE)


if __name__ == "__main__":
    typer.run(main)
