"""Which activities the sensors in use cannot judge, and what would fix that."""

from collections.abc import Collection, Mapping

from egosense.runtime.sounds.yamnet import yamnet_folder
from egosense.sensors.names import SENSORS, Sensor

MAX_NAMES = 3
DEVICES = {"video": "camera", "audio": "microphone", "imu": "IMU"}


def advice(
    judges: Mapping[str, Collection[Sensor]],
    *,
    in_use: Collection[Sensor],
    available: Collection[Sensor],
    context: Collection[str] = (),
) -> str:
    """`judges` has each activity's sensors. Nobody waits for `context`, so it is not missed."""
    if not judges:
        return "No activity is enabled. Add one with `egosense activities add NAME`."
    unjudged = [
        name for name, able in judges.items() if name not in context and not {*able} & {*in_use}
    ]
    if not unjudged or not in_use:
        return ""
    names = ", ".join(unjudged[:MAX_NAMES])
    if len(unjudged) > MAX_NAMES:
        names += f" and {len(unjudged) - MAX_NAMES} more"
    fixes = [f"show {'it' if len(unjudged) == 1 else 'each'} once with `egosense teach NAME`"]
    best = max(SENSORS, key=lambda sensor: sum(sensor in judges[name] for name in unjudged))
    if any(best in judges[name] for name in unjudged):
        verb = "bring back the" if best in available else "add an" if best == "imu" else "add a"
        fixes.insert(0, f"{verb} {DEVICES[best]}")
    if "audio" in in_use and "video" not in in_use and not yamnet_folder().exists():
        fixes.append("run `egosense models add yamnet`, which knows sounds by name")
    using = " and ".join(DEVICES[sensor] for sensor in in_use)
    return f"The {using} cannot judge {names}. To fix that, {', or '.join(fixes)}."
