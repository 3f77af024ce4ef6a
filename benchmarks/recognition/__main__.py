"""`python -m benchmarks.recognition --data FOLDER [NAME...]`"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.recognition import (
    camera_off,
    cost,
    diary,
    events,
    few_shot,
    motion,
    nothing,
    triggers,
    words,
)
from benchmarks.recognition.context import BenchmarkContext
from egosense.api.bundles import choose_bundle, default_bundle
from egosense.runtime.embedding.model import Model

BENCHMARKS = {
    work.__name__.replace("_", "-"): work
    for work in (
        *(diary.free_living, diary.next_recording, diary.other_lessons, diary.places),
        diary.key_frames,
        *(words.third_person, words.first_person, words.built_in, words.absent),
        *(few_shot.sight_and_sound, few_shot.sounds, few_shot.one_room),
        *(events.daily_motion, events.kitchen_day, events.typed_sounds, events.wrist_day),
        *(words.everyday, nothing.knocks, nothing.steady_sound, triggers.noisy_triggers),
        *(motion.built_in_motions, motion.desk, motion.new_wearers),
        *(camera_off.on_demand, cost.large_library),
    )
}


def main(
    data: Annotated[Path, typer.Option(help="A folder for each public set, with its manifest.")],
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(BENCHMARKS))] = None,
    bundle: Annotated[Path | None, typer.Option(help="In place of the default.")] = None,
    training_rows: Annotated[bool, typer.Option(help="Ask about training rows only.")] = False,
    threads: int | None = None,
) -> None:
    if unknown := set(names or ()) - BENCHMARKS.keys():
        raise typer.BadParameter(f"No such benchmark: {', '.join(unknown)}.")
    chosen = choose_bundle(bundle) if bundle else default_bundle()
    with Model(chosen, threads=threads) as model, tempfile.TemporaryDirectory() as scratch:
        for name in names or BENCHMARKS:
            BENCHMARKS[name](BenchmarkContext(data, model, Path(scratch), training_rows))


if __name__ == "__main__":
    typer.run(main)
