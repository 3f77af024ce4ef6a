"""The recordings, libraries and journals that the features are timed on."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import egosense
from benchmarks.journal.month import repeat_journal
from benchmarks.speed.recordings import looped_video
from egosense.journal.moments import TokenReader
from egosense.library.records import Lesson, Place, Take
from egosense.library.store import LibraryStore

TAUGHT = "carrying a box"
# At the small size.
CLIPS, ACTIVITIES, JOURNAL_SECONDS = 2, 20, 3600
EXAMPLES_EACH = 5


@dataclass(frozen=True, slots=True)
class Inputs:
    # 10 s of video and sound at the small size.
    video: Path
    # A folder of such videos.
    clips: Path
    # Home folders, by what they hold: "nothing", "library" or "journal".
    homes: dict[str, Path]


def make_inputs(data: Path, scratch: Path, scales: tuple[int, ...]) -> list[Inputs]:
    original, first_home = data / "boxcarry" / "boxcarry.mp4", scratch / "first"
    os.environ["EGOSENSE_HOME"] = str(first_home)
    egosense.Library().teach(TAUGHT, original, start=40, end=50)
    with egosense.Journal() as journal:
        journal.add(original, at="2026-01-01")
        (recording,) = journal.core.store.recordings().values()
        reader, encoders = (
            TokenReader(journal.core.store, journal.core.model.bundle),
            journal.core.model.bundle.encoder_identities(),
        )
        starts = range(int(recording.seconds) - 5)
        takes = [Take([reader.cut(Place(recording.id, start, start + 5))]) for start in starts]

    def at_scale(scale: int) -> Inputs:
        folder = scratch / f"{scale}x"
        homes = {name: folder / name for name in ("nothing", "library", "journal")}
        for each in (folder / "clips", homes["nothing"], homes["library"]):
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
        return Inputs(video, folder / "clips", homes)

    return list(map(at_scale, scales))
