"""The recordings, libraries and journals that the features are timed on."""

import csv
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import egosense
from benchmarks.journal.month import DAY, repeat_journal
from benchmarks.speed.recordings import joined_sound, looped_video, watch_log
from egosense.journal.moments import TokenReader
from egosense.library.records import Lesson, Place, Take
from egosense.library.store import LibraryStore
from egosense.sensors.files.manifest import ManifestRow, read_manifest

TAUGHT, SOUND = "carrying a box", "handling plates"
BEGAN = "2026-01-01"
# At the small size.
CLIPS, ACTIVITIES, JOURNAL_SECONDS = 2, 20, 3600
SOUND_CLIPS, SOUND_SECONDS, WATCH_HOURS = 3, 360, 2.4
EXAMPLES_EACH = 5
HOMES = "nothing", "library", "journal", "motions", "days", "sound"


@dataclass(frozen=True, slots=True)
class Inputs:
    # 10 s of video and sound at the small size.
    video: Path
    # A folder of such videos.
    clips: Path
    # Examples of one sound.
    sounds: list[Path]
    # A manifest of spans in motion logs.
    labels: Path
    # Home folders, by what they hold.
    homes: dict[str, Path]


def make_inputs(data: Path, scratch: Path, scales: tuple[int, ...]) -> list[Inputs]:
    original, first_home = data / "boxcarry" / "boxcarry.mp4", scratch / "first"
    os.environ["EGOSENSE_HOME"] = str(first_home)
    egosense.Library().teach(TAUGHT, original, start=40, end=50)
    with egosense.Journal() as journal:
        journal.add(original, at=BEGAN)
        (recording,) = journal.core.store.recordings().values()
        reader, encoders = (
            TokenReader(journal.core.store, journal.core.model.bundle),
            journal.core.model.bundle.encoder_identities(),
        )
        starts = range(int(recording.seconds) - 5)
        takes = [Take([reader.cut(Place(recording.id, start, start + 5))]) for start in starts]
    one_day = scratch / "one day"
    os.environ["EGOSENSE_HOME"] = str(one_day)
    with egosense.Journal() as journal:
        journal.add(watch_log(data / "free_living", scratch / "watch.csv", WATCH_HOURS), at=BEGAN)
    kitchen, motions = (read_manifest(data / name / "manifest.csv") for name in ("kitchen", "hapt"))
    sounds = [row.path for row in kitchen if row.label == "plates"]

    def at_scale(scale: int) -> Inputs:
        folder = scratch / f"{scale}x"
        homes = {name: folder / name for name in HOMES}
        for each in (folder / "clips", homes["nothing"], homes["library"], homes["motions"]):
            each.mkdir(parents=True)
        for number in range(CLIPS * scale):
            looped_video(data / "gopro" / "max.mp4", folder / "clips" / f"{number}.mp4", 1)
        lessons = [
            Lesson(f"task {number // EXAMPLES_EACH}", takes[number % len(takes)])
            for number in range(ACTIVITIES * EXAMPLES_EACH * scale)
        ]
        LibraryStore(homes["library"] / "library.sqlite").store(lessons, encoders, use_words=False)
        shutil.copytree(first_home, homes["journal"])
        copies = round(JOURNAL_SECONDS * scale / recording.seconds)
        repeat_journal(homes["journal"], copies, every_seconds=recording.seconds + 60)
        video = looped_video(data / "gopro" / "max.mp4", folder / "video.mp4", scale)
        labels = _labels(motions, scale, folder / "labels.csv")
        egosense.Library(homes["motions"] / "library.sqlite").teach_set(
            _labels(motions, 1, folder / "taught.csv")
        )
        shutil.copytree(one_day, homes["days"])
        repeat_journal(homes["days"], scale, every_seconds=DAY)
        os.environ["EGOSENSE_HOME"] = str(homes["sound"])
        egosense.Library().teach(SOUND, *sounds[:SOUND_CLIPS])
        heard = [row.path for row in kitchen[::5]]
        with egosense.Journal() as journal:
            journal.add(joined_sound(heard, folder / "sound.wav", SOUND_SECONDS * scale), at=BEGAN)
        return Inputs(video, folder / "clips", sounds[: SOUND_CLIPS * scale], labels, homes)

    return list(map(at_scale, scales))


def _labels(rows: list[ManifestRow], recordings: int, path: Path) -> Path:
    chosen = sorted({row.path for row in rows})[:recordings]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("path", "label", "start", "end")]
            + [(row.path, row.label, row.start, row.end) for row in rows if row.path in chosen]
        )
    return path
