"""Telling the user which activities the sensors at hand cannot judge, and what would fix that."""

from collections import defaultdict
from collections.abc import Iterable

from egosense.runtime.recognition.catalog import Catalog
from egosense.sensors.names import SENSORS, Sensor

NAMES_SHOWN = 4


def unjudged_advice(catalog: Catalog, sensors: Iterable[Sensor]) -> list[str]:
    """A sentence for each group of activities that lack the same sensors."""
    present = [sensor for sensor in SENSORS if sensor in set(sensors)]
    groups: dict[tuple[Sensor, ...], list[str]] = defaultdict(list)
    for name, able in catalog.judging_sensors().items():
        if present and not set(able) & set(present):
            groups[able].append(name)
    have = " and ".join(present)
    return [
        f"{have} cannot judge {_listed(names)}. "
        + (f"Use {' or '.join(able)}, or teach" if able else "Teach")
        + f" {'it' if len(names) == 1 else 'them'} once with {have} (`egosense teach`)"
        + (", or run `egosense align` on recordings with both." if able else ".")
        for able, names in groups.items()
    ]


def _listed(names: list[str]) -> str:
    shown = ", ".join(repr(name) for name in names[:NAMES_SHOWN])
    return shown + (f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else "")
