"""The Moments benchmark's 110 classes: their readable names, and the label map."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.table import read_rows

SHIPPED_LABEL_MAP = Path(__file__).with_name("moments.csv")
_SETS = ("base", "novel", "ignore")


@dataclass(frozen=True, slots=True)
class MomentClass:
    # What replay calls it.
    name: str
    # What a manifest calls it. Classes that share a label are merged.
    label: str
    # "base", "novel" or "ignore". An ignored class makes no sample, and may overlap any other.
    set: str


def moment_key(moment: str) -> str:
    """Ego4D's own files wrap some classes in quotation marks."""
    return "_".join(moment.strip('" ').casefold().split())


def moment_names() -> list[str]:
    return [known.name for known in _shipped().values()]


def readable(moment: str) -> str:
    known = _shipped().get(moment_key(moment))
    return known.name if known else moment.strip('"').replace("_", " ")


def read_label_map(path: Path) -> dict[str, MomentClass]:
    classes: dict[str, MomentClass] = {}
    by_label: dict[str, MomentClass] = {}
    for number, cells in read_rows(path, required="moment"):
        where = f"{path}, row {number}"
        label = " ".join((cells.get("label") or cells.get("name", "")).split())
        kind = cells.get("set", "").lower()
        if kind not in _SETS or not cells["moment"] or not (label or kind == "ignore"):
            raise InputError(
                f"{where}: a row needs a moment, a label, and base, novel or ignore as its set. "
                "`egosense ego4d label-map` prints a map to start from."
            )
        entry = MomentClass(" ".join(cells.get("name", "").split()) or label, label, kind)
        first = entry if kind == "ignore" else by_label.setdefault(label.casefold(), entry)
        if first.set != kind:
            raise InputError(f"{where}: {label!r} is both base and novel. Keep it in one set.")
        if moment_key(cells["moment"]) in classes:
            raise InputError(f"{where}: {cells['moment']!r} is listed twice. Remove one row.")
        classes[moment_key(cells["moment"])] = MomentClass(entry.name, first.label, kind)
    if not classes:
        raise InputError(f"{path} has no rows. `egosense ego4d label-map` prints one to edit.")
    return classes


@cache
def _shipped() -> dict[str, MomentClass]:
    return read_label_map(SHIPPED_LABEL_MAP)
