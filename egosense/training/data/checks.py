"""What can be wrong with a manifest, found before any long work."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.files.manifest import ManifestRow

PROBLEMS_SHOWN = 8
# Splits that one group may not straddle. Novel classes are kept apart by their labels instead.
_OPPOSED = {"train": ("val", "test"), "unlabelled": ("test",), "val": ("test",)}


def check_rows(manifest: Path, rows: Sequence[ManifestRow]) -> None:
    missing = (
        f"row {row.row}: {row.path} does not exist. Correct the path, or remove the row."
        for row in rows
        if not row.path.exists()
    )
    refuse(manifest, itertools.chain(missing, _straddling_groups(rows), _taught_novelties(rows)))


def refuse(manifest: Path, problems: Iterable[str]) -> None:
    """Raises one error for all the problems, if there are any."""
    found = list(problems)
    lines = [f"{manifest}, {problem}" for problem in found[:PROBLEMS_SHOWN]]
    if len(found) > PROBLEMS_SHOWN:
        lines.append(f"And {len(found) - PROBLEMS_SHOWN} more such problems.")
    if lines:
        raise InputError("\n".join(lines))


def limited(rows: Sequence[ManifestRow], limit: int | None) -> list[ManifestRow]:
    """At most `limit` rows of each split, taken in turn from its labels and their groups."""
    if limit is None:
        return list(rows)
    splits: dict[str, dict[str, dict[str, list[ManifestRow]]]] = defaultdict(dict)
    for row in rows:
        splits[row.split].setdefault(row.label, {}).setdefault(row.group, []).append(row)
    kept: list[ManifestRow] = []
    for labels in splits.values():
        kept += _in_turn(_in_turn(groups.values()) for groups in labels.values())[:limit]
    return sorted(kept, key=lambda row: row.row)


def _in_turn(lists: Iterable[list[ManifestRow]]) -> list[ManifestRow]:
    return [row for turn in itertools.zip_longest(*lists) for row in turn if row is not None]


def _straddling_groups(rows: Sequence[ManifestRow]) -> Iterable[str]:
    for split, others in _OPPOSED.items():
        first = {row.group: row.row for row in reversed(rows) if row.split == split}
        for row in rows:
            if row.split in others and row.group in first:
                yield (
                    f'row {row.row}: the group "{row.group}" is in the split "{row.split}" here '
                    f'and in "{split}" in row {first.pop(row.group)}. Move the whole group to one '
                    "side, or the results would flatter the model."
                )


def _taught_novelties(rows: Sequence[ManifestRow]) -> Iterable[str]:
    first = {row.label: row.row for row in reversed(rows) if row.split == "train" and row.label}
    for row in rows:
        if row.split == "novel" and row.label in first:
            yield (
                f'row {row.row}: "{row.label}" is novel here, but is trained on in row '
                f"{first.pop(row.label)}. Give a novel class no training rows."
            )
