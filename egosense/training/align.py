"""`align`: the camera teaches the other sensors, from recordings that have no labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.folders import aligned_folder, home_folder
from egosense.journal.store import JournalStore, windows_of
from egosense.journal.tables import unpacked
from egosense.library.samples import spread
from egosense.runtime.bundle import Bundle
from egosense.runtime.bundle_writer import check_destination, previous_alignment_folder
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.files.manifest import ManifestRow, read_manifest, split_name
from egosense.sensors.names import SENSORS, Subset
from egosense.sensors.opening import open_source
from egosense.text import counted
from egosense.training.bundling.calibration import Trust
from egosense.training.bundling.privacy import divide_for_bundle
from egosense.training.data.checks import check_rows
from egosense.training.data.samples import NO_LABEL, SAMPLE, Samples
from egosense.training.encoders import without_training
from egosense.training.stages import pipelines
from egosense.training.train import learn_bundle
from egosense.training.workspace import Request, Workspace

# With less, the quarter that is set aside is too small to show whether a sensor has learned: its
# interval counts each stretch as one observation.
LEAST_WINDOWS = 64
LEAST_STRETCHES = 16

# At most twelve hours, spread over the journal. They take at most 200 MB of memory.
MOST_BLOCKS = 720


def rows_of_manifest(manifest: Path, split: str | None) -> list[ManifestRow]:
    """One split's rows, or by default those that training may see. The labels are left behind."""
    rows = [replace(row, label="") for row in read_manifest(manifest, labelled=False)]
    check_rows(manifest, rows)
    wanted = (split_name(split),) if split else ("train", "unlabelled")
    if chosen := [replace(row, split="train") for row in rows if row.split in wanted]:
        return chosen
    found = ", ".join(sorted({row.split for row in rows}))
    raise InputError(
        f"{manifest} has no split {' or '.join(wanted)}. Give --split one of: {found}."
    )


def rows_of_sources(sources: Sequence[str], request: Request) -> list[ManifestRow]:
    rows = []
    for number, name in enumerate(sources, start=1):
        source = open_source(name, request.reading)
        # An Ego4D clip may be a span of its parent video.
        end = source.offset + source.duration if request.reading.ego4d else None
        path = source.path.absolute()
        rows.append(ManifestRow(number, path, "", source.offset, end, str(path), "train"))
    return rows


def align(
    request: Request,
    rows: Sequence[ManifestRow] | None,
    *,
    manifest: Path | None = None,
    out: Path | None = None,
) -> dict[Subset, Trust] | None:
    """No `rows` means the journal's windows; no `out` makes the result the default.

    Only the main process gets the measurements back.
    """
    if request.base.manifest.activities:
        raise InputError(
            f"Aligning {request.base.folder} would lose the classes that it was trained on. Align "
            "first, then give the result to `egosense train --bundle`."
        )
    target = out or aligned_folder()
    check_destination(target)
    request = replace(request, base=without_training(request.base))
    with Workspace(request) as workspace:
        if rows is not None:
            found = workspace.survey(manifest or Path("The sources"), rows, ["train"])
            samples = workspace.extract(found) if found.outline.paired() else found.outline
        elif workspace.choice.frozen or workspace.choice.finetuned:
            raise InputError(
                "The journal has features, which another encoder cannot read. Name "
                "recordings, or leave `encoder` out of the settings."
            )
        else:
            samples = journal_samples(request.base).only(request.sensors)
        _require_enough(samples := samples.paired())
        trainer = workspace.trainer(divide_for_bundle(samples, request.config))
        pipeline = partial(pipelines.without_labels, sensors=trainer.data.whole.sensors)
        previous = None if out else previous_alignment_folder()
        trust = learn_bundle(workspace, trainer, pipeline, (), target, previous)
        return trust if workspace.accelerator.is_main_process else None


def _require_enough(samples: Samples) -> None:
    stretches = len(np.unique(samples.table["key"]))
    if len(samples) < LEAST_WINDOWS or stretches < LEAST_STRETCHES:
        raise InputError(
            f"Too little to align: {counted(len(samples), 'window')} with two sensors or more, in "
            f"{counted(stretches, 'stretch', 'stretches')}, and it takes at least {LEAST_WINDOWS} "
            f"in {LEAST_STRETCHES}. An hour of varied activity works far better. Name more "
            "recordings, or wear it for longer with `egosense journal on`."
        )


def journal_samples(bundle: Bundle) -> Samples:
    """The journal's windows. Each of its blocks, about a minute, is a group.

    They are read at once, still packed, since a running service may trim the journal meanwhile.
    """
    store = JournalStore(home_folder())
    paired = [b for b in store.usable(bundle) if len(b.sensors.split()) > 1]
    packed, rows = {}, []
    for group, block in enumerate(spread(paired, MOST_BLOCKS)):
        key, present = block.id.to_bytes(16, "big"), [s in block.sensors for s in SENSORS]
        packed[key] = [row for row in store.packed(block.id) if row[1] in block.sensors]
        count = len(windows_of([block])) if packed[key] else 0
        rows += [(key, index, group, NO_LABEL, group, 0, present) for index in range(count)]

    @lru_cache(maxsize=32)
    def block_of(key: bytes) -> list[EncodedWindow]:
        return unpacked(packed[key])

    return Samples(np.array(rows, SAMPLE), lambda key, window: block_of(key)[window])
