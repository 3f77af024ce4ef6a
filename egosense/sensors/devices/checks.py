"""Why live sensors cannot be used as they were asked for."""

from collections.abc import Mapping

from egosense.errors import InputError
from egosense.sensors.devices.choices import OPTION_NAMES, DeviceChoices
from egosense.sensors.feed import DeviceStatus
from egosense.sensors.imu.columns import parse_columns
from egosense.sensors.imu.units import check_rate, parse_units
from egosense.sensors.names import Sensor

_WITHOUT_DEVICES = "With no device, try `egosense demo` or `egosense replay FILE`."


def check_choices(choices: DeviceChoices) -> None:
    """All that can be known without opening a device."""
    if not choices.local and not choices.remote:
        raise InputError(f"No sensor is chosen. Give --camera, --mic or --imu. {_WITHOUT_DEVICES}")
    if bool(choices.listen) != bool(choices.trust):
        raise InputError(
            "--listen and --trust go together. Run `egosense publish --show-key` on the wearable, "
            "then give --listen 5556 --trust THAT_KEY here."
        )
    if (choices.imu_sign or "auto").lower() not in ("auto", "ios", "android"):
        raise InputError(f"Unknown --imu-sign {choices.imu_sign!r}. Use auto, ios or android.")
    check_rate(choices.imu_rate)
    parse_units(choices.imu_units)
    if choices.imu_columns:
        parse_columns(choices.imu_columns)
    _ = choices.phone_address


def require_sensors(choices: DeviceChoices, statuses: Mapping[Sensor, DeviceStatus]) -> None:
    """A default device may be absent, so long as another sensor is there or is only off."""
    failed = {sensor: status for sensor, status in statuses.items() if status.state == "failed"}
    for sensor, status in failed.items():
        if choices.named(sensor):
            raise InputError(f"{status.reason} To go without it, give {OPTION_NAMES[sensor]} none.")
    if len(failed) == len(statuses):
        reasons = " ".join(status.reason for status in failed.values())
        raise InputError(f"No sensor can be used. {reasons} {_WITHOUT_DEVICES}")
