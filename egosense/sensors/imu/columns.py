"""What a header's names mean. To read another app's log, add its words to these tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from egosense.errors import InputError
from egosense.sensors.chunks import GRAVITY
from egosense.sensors.imu.series import Readings
from egosense.sensors.imu.units import Dimension, Unit, find_unit

# "total" is known to hold gravity, "linear" claims not to, and "accel" could be either.
Quantity = Literal["total", "accel", "linear", "gravity", "gyro", "other"]

# The first match wins. A name is matched in lower case, without its axis, unit or punctuation.
_QUANTITIES: dict[str, Quantity] = {
    r"mag(?!e)|compass|bias|drift|covar|quat|euler|orient|posit|angularacc|jerk|std|var$": "other",
    r"^(gf|gforce)$|totalacc|includinggravity|withg(ravity)?$": "total",
    r"(lin|user|body|free|dynamic|earth).*acc|acc.*(lin|user|free|without|nograv)": "linear",
    r"grav": "gravity",
    r"gyr|giro|angular|angvel|omega|rot(ation)?rate|drehrate|^(raw|imu)?(g|gy|w|wrss|as)$": "gyro",
    r"acc|acel|beschleunigung|^(raw|imu)?(a|ac|arss)$": "accel",
}
# A magnetometer, a quaternion and a position, for short.
_OTHER_STEMS = ("m", "b", "q", "p", "pos")
_TIME = re.compile(
    r"time|stamp|epoch|elapsed|zeit|tiempo|temps|tempo|^(t|ts|date|clock|utc|ticks?)$"
)
_NOT_TIME = re.compile(r"zone|delta|diff|interval|step|^dt$|component")
# A column that says which sensor each row is from.
_SELECTOR = re.compile(r"(sensor)?(type|name)|sensor")
_OTHER_BRACKETS = str.maketrans("{}<>（）", "()()()")

_QUATERNION = re.compile(
    r"(?:.*(?:quat(?:ernion)?|orientation|attitude|rot(?:ation)?(?:vec(?:tor)?)?))?q?(?<=.)([wxyz0-3])"
)
# Xsens calls acceleration in the earth's frame "free".
_IN_EARTH_FRAME = re.compile(r"free|earth|world|global", re.IGNORECASE)
QUATERNION_ADVICE = (
    "By the device's manual, give --imu-quaternion enu if the world's z is up, or ned if it is "
    "down. Add -inverse, as in enu-inverse, if it turns the world's axes to the sensor's."
)


@dataclass(frozen=True, slots=True)
class Attitude:
    """Columns that hold the rotation R from the sensor's axes to the world's."""

    name: str
    # A quaternion's x, y, z and w, or roll, pitch and yaw in degrees.
    columns: tuple[int, ...]
    is_z_down: bool = False
    # They hold R⁻¹.
    is_inverse: bool = False

    def in_convention(self, name: str) -> "Attitude":
        """`name` is the value of `--imu-quaternion`."""
        if not (found := re.fullmatch(r"(enu|nwu|ned)(-inverse)?", name.strip().lower())):
            raise InputError(f"Unknown --imu-quaternion {name!r}. {QUATERNION_ADVICE}")
        return replace(self, is_z_down=found[1] == "ned", is_inverse=bool(found[2]))

    def with_gravity(self, name: str, linear: Readings, stored: Readings) -> Readings:
        """linear + R⁻¹ (0, 0, ±g), on the sensor's axes. NaN where `stored` is no valid rotation.

        `linear` is in m/s², from the columns called `name`, which tells whose axes it is on.
        """
        from scipy.spatial.transform import Rotation

        total = np.full_like(linear, np.nan)
        if len(self.columns) == 4:
            known = abs(np.linalg.norm(stored.clip(-2, 2), axis=1) - 1) < 0.1
        else:
            known = (abs(stored) <= 360).all(axis=1)
        if not known.any():
            return total
        if len(self.columns) == 4:
            to_sensor = Rotation.from_quat(stored[known]).inv()
        else:
            to_sensor = Rotation.from_euler("xyz", stored[known], degrees=True).inv()
        to_sensor = to_sensor.inv() if self.is_inverse else to_sensor
        own = to_sensor.apply(linear[known]) if _IN_EARTH_FRAME.search(name) else linear[known]
        total[known] = own + to_sensor.apply([0, 0, -GRAVITY if self.is_z_down else GRAVITY])
        return total


@dataclass(frozen=True, slots=True)
class Axes:
    """Three columns that hold x, y and z of one quantity."""

    name: str
    quantity: Quantity
    columns: tuple[int, int, int]
    unit: Unit | None
    # Set if gravity is to be added as they are loaded. They are then stored in m/s².
    attitude: Attitude | None = None

    @property
    def dimension(self) -> Dimension:
        return "gyro" if self.quantity == "gyro" else "accel"


@dataclass(frozen=True, slots=True)
class TimeColumn:
    name: str
    column: int
    unit: Unit | None


@dataclass(frozen=True, slots=True)
class ColumnLayout:
    width: int
    axes: tuple[Axes, ...]
    times: tuple[TimeColumn, ...]
    selector: int | None
    # Names of quantities that have only one or two of their axes.
    incomplete: tuple[str, ...]
    # Names of three axes whose quantity is not known.
    unknown: tuple[str, ...] = ()


def quantity_named(text: str) -> Quantity | None:
    plain = re.sub(r"[\W\d_]", "", text.lower())
    return next((kind for form, kind in _QUANTITIES.items() if re.search(form, plain)), None)


def read_header(cells: Sequence[str], *, file_name: str = "") -> ColumnLayout:
    """Columns named only x, y and z take their meaning from their unit and the file's name."""
    stems: dict[tuple[str, Unit | None], dict[str, int]] = {}
    times: list[TimeColumn] = []
    selector = None
    for column, cell in enumerate(cells):
        words, unit = _words_and_unit(cell)
        plain = "".join(words)
        if _TIME.search(plain) or (not plain and unit and unit.dimension == "time"):
            # ROS follows its whole seconds with the nanoseconds since.
            is_fraction = bool(times) and re.search(r"n(ano)?secs?$", cell.lower())
            if not _NOT_TIME.search(plain) and not is_fraction:
                times.append(TimeColumn(cell, column, _of(unit, "time")))
        elif _SELECTOR.fullmatch(plain):
            selector = column
        elif found := _stem_and_axis(words):
            stems.setdefault((found[0], unit), {}).setdefault(found[1], column)
    axes, incomplete, unknown = [], [], []
    for (stem, unit), places in stems.items():
        quantity = _quantity(stem, unit, file_name)
        name = ", ".join(cells[places[axis]] for axis in sorted(places))
        if quantity != "other" and len(places) == 3:
            unit = _of(unit, "gyro" if quantity == "gyro" else "accel")
            axes.append(Axes(name, quantity, (places["x"], places["y"], places["z"]), unit))
        elif quantity != "other" and len(places) == 2:
            incomplete.append(name)
        elif len(places) == 3 and not quantity_named(stem) and stem not in _OTHER_STEMS:
            unknown.append(name)
    bare = any(not stem for stem, _ in stems)
    return ColumnLayout(
        len(cells),
        tuple(axes),
        tuple(times),
        selector if bare else None,
        tuple(incomplete),
        tuple(unknown),
    )


def find_attitude(cells: Sequence[str], *, is_xsens: bool) -> Attitude | None:
    """Parts numbered 1 to 4 could have w first or last, and only Xsens's angles are known."""
    keys = [re.sub(r"[(\[].*|[\W_]", "", cell.lower()) for cell in cells]
    parts = {
        found[1]: column for column, key in enumerate(keys) if (found := _QUATERNION.fullmatch(key))
    }
    # A quaternion's four names differ only in their last letter.
    candidates = [
        [keys[parts[last]][:-1] + part for part in order]
        for last, order in (("w", "xyzw"), ("0", "1230"))
        if last in parts
    ]
    if is_xsens:
        candidates += [["eulerx", "eulery", "eulerz"], ["roll", "pitch", "yaw"]]
    for names in candidates:
        if all(name in keys for name in names):
            columns = tuple(map(keys.index, names))
            return Attitude(", ".join(cells[column] for column in sorted(columns)), columns)
    return None


def parse_columns(text: str) -> ColumnLayout:
    """Read `--imu-columns`, such as "t,ax,ay,az,-,gx,gy,gz". An unknown name skips a column."""
    names = [name.strip() for name in text.split(",")]
    if any(re.fullmatch(r"-\w+", name) for name in names):
        raise InputError(
            "--imu-columns takes no signs. To negate acceleration, give --imu-units -g or -m/s2."
        )
    layout = read_header(names)
    if layout.incomplete or not any(axes.dimension == "accel" for axes in layout.axes):
        raise InputError(
            f"--imu-columns {text!r} must name all three axes of the acceleration, and all or "
            "none of the gyroscope. Name every column in order, from t, ax, ay, az, gx, gy and gz, "
            "with - for one to skip."
        )
    return layout


def likely_columns(count: int) -> str:
    """An example of `--imu-columns` for rows of this many numbers."""
    usual = {3: "ax,ay,az", 4: "t,ax,ay,az", 6: "ax,ay,az,gx,gy,gz"}
    return usual.get(count, "t,ax,ay,az,gx,gy,gz" + ",-" * min(count - 7, 20))


def _words_and_unit(cell: str) -> tuple[list[str], Unit | None]:
    cell = cell.translate(_OTHER_BRACKETS)
    for bracketed in re.finditer(r"[(\[]([^)\]]*)[)\]]", cell):
        if unit := find_unit(bracketed[1]):
            return _words(cell[: bracketed.start()]), unit
    cell = re.sub(r"[(\[][^)\]]{2,}[)\]]", "", cell)
    # A unit may also end the name, as in acc_x_m_s2, or begin it, as in seconds_elapsed.
    for edge in re.finditer(r"^|[_\s,/]+|(?<=[a-z])(?=[A-Z])", cell):
        unit = find_unit(cell[edge.end() :])
        words = _words(cell[: edge.start()])
        if unit and (unit.dimension == "time" or _stem_and_axis(words)):
            return words, unit
    words = _words(cell)
    return words, _of(find_unit(words[0]), "time") if words else None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _stem_and_axis(words: list[str]) -> tuple[str, str] | None:
    words = [word for word in words if word not in ("axis", "value", "values", "in")]
    for place, word in enumerate(words):
        others = "".join(words[:place]), "".join(words[place + 1 :])
        if word in ("x", "y", "z"):
            return "".join(others), word
    # Run together, as in accx or xgyro.
    plain = re.sub(r"axis", "", "".join(words))
    if found := re.fullmatch(r"(.*)([xyz])(\d*|raw)", plain):
        return found[1] + found[3], found[2]
    return (plain[1:], plain[0]) if plain[:1] in ("x", "y", "z") else None


def _quantity(stem: str, unit: Unit | None, file_name: str) -> Quantity:
    named = quantity_named(stem or file_name)
    if unit is None or unit.dimension == "time":
        return named or ("other" if stem else "accel")
    if named == "other" or (stem and not named):
        return "other"
    if unit.dimension == "gyro":
        return "gyro"
    return "accel" if named in (None, "gyro") else named or "accel"


def _of(unit: Unit | None, dimension: Dimension) -> Unit | None:
    return unit if unit and unit.dimension == dimension else None
