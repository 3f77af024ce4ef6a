"""From any IMU log, as a file, a folder or a zip, to one track in SI units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.sensors import table
from egosense.sensors.chunks import GRAVITY, Seconds
from egosense.sensors.imu import advice, apps, inference, units
from egosense.sensors.imu.actigraph import read_gt3x
from egosense.sensors.imu.axivity import read_cwa
from egosense.sensors.imu.columns import (
    QUATERNION_ADVICE,
    Axes,
    Quantity,
    find_attitude,
    parse_columns,
    quantity_named,
)
from egosense.sensors.imu.dialects import find_dialect
from egosense.sensors.imu.loading import Loaded, load, offered_axes
from egosense.sensors.imu.log_files import LogFile, list_files
from egosense.sensors.imu.series import PAGE_SECONDS, Readings, Series
from egosense.sensors.imu.sheet import Sheet, first_numbers, number_or_nan, open_sheet
from egosense.sensors.imu.track import ImuTrack, Signal
from egosense.sensors.imu.units import Unit
from egosense.sensors.options import SourceOptions

DEVICE_FORMATS = {".cwa": read_cwa, ".gt3x": read_gt3x}
_EXCERPT_PAGES = 6
_CREDIBLE_GRAVITY = (0.5 * GRAVITY, 1.6 * GRAVITY)


class NotAnImuLog(InputError):
    """The file holds no table of IMU readings at all."""


def read_log(path: Path, options: SourceOptions) -> ImuTrack:
    """A file, folder or zip. The track keeps the log's own clock."""
    files = tuple(list_files(path))
    stats = [file.path.stat() for file in files if file.path.exists()]
    version = tuple((stat.st_mtime_ns, stat.st_size) for stat in stats)
    return _read(path, files, version, replace(options, imu=None, imu_offset=None, ego4d=None))


def sheets_of(path: Path, options: SourceOptions) -> list[Sheet]:
    """Its tables of IMU readings, of which only the first rows are read."""
    given = parse_columns(options.imu_columns) if options.imu_columns else None
    return [sheet for file in list_files(path) if (sheet := open_sheet(file, given))]


def holds_numbers(path: Path) -> bool:
    """Whether a file could be a log whose columns are not named."""
    head = LogFile(path).head()
    head = find_dialect(head).plain(head)
    row = first_numbers(head[len(head) // 2 :], at_least=3) if len(head) > 20 else None
    return row is not None and np.isnan(list(map(number_or_nan, row.cells))).mean() < 0.5


# Cached because a manifest names many spans of one log in a row. `_version` is part of the key.
@lru_cache(maxsize=8)
def _read(
    path: Path, files: tuple[LogFile, ...], _version: object, options: SourceOptions
) -> ImuTrack:
    if read := DEVICE_FORMATS.get(path.suffix.lower()):
        return read(path)
    units.check_rate(options.imu_rate)
    sheets = sheets_of(path, options)
    if not sheets:
        raise _no_table(path, files)
    for sheet in sheets:
        if sheet.layout.incomplete:
            raise InputError(
                f"{sheet.file} has {sheet.layout.incomplete[0]} without the third axis. Export "
                "all three, or name the columns to use with --imu-columns."
            )
    return _TrackBuilder(path, sheets, apps.identify(sheets, files), options).track()


def _no_table(path: Path, files: tuple[LogFile, ...]) -> InputError:
    head = files[0].head() if len(files) == 1 else []
    if table.is_binary(head):
        return NotAnImuLog(
            f"{path} is not text in an encoding that is known. Save it as CSV UTF-8."
        )
    head = find_dialect(head).plain(head)
    if numbers := first_numbers(head, at_least=3):
        return NotAnImuLog(
            f"{path} has no header that names its IMU columns. {advice.for_columns(head, numbers)}"
        )
    return NotAnImuLog(
        f"{path} holds no IMU readings. Give a video, a sound, a photo, a recorded folder, or a "
        "CSV with a header such as: time (s),accel_x (g),accel_y (g),accel_z (g)"
    )


def _identical_axes(values: Readings) -> str | None:
    for first, second in ((0, 1), (0, 2), (1, 2)):
        if values[:, first].std() and np.array_equal(values[:, first], values[:, second]):
            return f"{'xyz'[first]} and {'xyz'[second]}"
    return None


@dataclass(frozen=True)
class _LoadedAxes:
    """Three columns of a sheet, loaded but not yet in any unit."""

    sheet: Sheet
    axes: Axes
    series: Series

    @cached_property
    def excerpt(self) -> tuple[Seconds, Readings]:
        """About a minute of samples from all over the log, to infer units from."""
        pages = self.series.active_pages or self.series.pages
        pages = pages[:: math.ceil(len(pages) / _EXCERPT_PAGES)]
        parts = [self.series.read(page * PAGE_SECONDS, (page + 1) * PAGE_SECONDS) for page in pages]
        times, values = map(np.concatenate, zip(*parts, strict=True))
        # A logger that sleeps writes zeros, whereas a gyroscope at rest may read them.
        awake = values.any(axis=1) | (self.axes.quantity == "gyro" or not values.any())
        return times[awake], values[awake].clip(-1e12, 1e12)

    def __str__(self) -> str:
        return f"{self.axes.name} in {self.sheet.file.name}"


class _TrackBuilder:
    """Chooses which of the sheets' columns to use, and in which units."""

    def __init__(
        self, path: Path, sheets: list[Sheet], app: apps.App, options: SourceOptions
    ) -> None:
        self._path, self._sheets, self._app = path, sheets, app
        self._rate, self._convention = options.imu_rate, options.imu_quaternion
        self._given = units.parse_units(options.imu_units)
        self._loaded: dict[LogFile, Loaded] = {}
        self._understood = [f"format: {app.name}"] if app.name else []
        self._assumed: list[str] = []

    def track(self) -> ImuTrack:
        track, accel_unit = self._acceleration()
        if not units.MIN_RATE <= track.rate <= units.MAX_RATE:
            raise InputError(
                f"The times in {self._path} give {track.rate:.3g} samples a second, outside 1 to "
                "50000. Give their unit with --imu-units (s, ms, us or ns), or give --imu-rate HZ."
            )
        # An iPhone saves gravity apart, or its raw readings in g.
        may_be_apples = self._app.is_sign_unknown and (track.gravity or accel_unit == units.G)
        if may_be_apples and not accel_unit.is_signed:
            self._check_sign(track.gravity or track.accel, accel_unit)
        gyro = self._gyroscope(track, accel_unit)
        loaded = self._loaded.values()
        return replace(
            track,
            gyro=gyro,
            epoch=next(one.epoch for one in loaded if track.accel.series in one.series.values()),
            understood=(*self._understood, *(note for one in loaded for note in one.understood)),
            assumed=(*self._assumed, *(note for one in loaded for note in one.assumed)),
        )

    def _check_sign(self, gravity: Signal, unit: Unit) -> None:
        first = gravity.series.first
        if inference.starts_face_down(gravity.at(np.array([first]), step=0)[0][0]):
            name = "g" if unit == units.G else "m/s2"
            raise InputError(
                f"{self._path} has no Metadata.csv to give its sign of acceleration. Put that "
                f'file back. Or give --imu-units -{name} for an iPhone with "Standardise Units & '
                f'Frames" off, and --imu-units +{name} for any other phone.'
            )

    def _acceleration(self) -> tuple[ImuTrack, Unit]:
        """Columns that include gravity, or else others with the log's own gravity added."""
        tried = []
        for quantity in ("total", "accel", "linear"):
            for columns in self._find(quantity):
                tried.append(columns)
                # ROS calls its acceleration linear, gravity and all.
                if unit := self._unit_if_gravity(columns):
                    return ImuTrack(self._signal("acceleration", columns, unit)), unit
        for gravity in self._find("gravity") if tried else ():
            if unit := self._unit_if_gravity(gravity):
                linear = self._signal("acceleration", tried[-1], self._stated(tried[-1]) or unit)
                return ImuTrack(linear, gravity=self._signal("gravity", gravity, unit)), unit
        is_linear = tried and tried[-1].axes.quantity == "linear"
        if is_linear and (restored := self._with_gravity_from_attitude(tried[-1])):
            return restored
        raise self._no_gravity(tried)

    def _with_gravity_from_attitude(self, linear: _LoadedAxes) -> tuple[ImuTrack, Unit] | None:
        """Loads the sheet again, adding gravity from its orientation columns, if it has any."""
        sheet, is_xsens = linear.sheet, self._app.name == apps.XSENS
        if not (attitude := find_attitude(sheet.names, is_xsens=is_xsens)):
            return None
        if not (unit := self._stated(linear) or (units.METRES_PER_S2 if is_xsens else None)):
            raise InputError(
                f"Cannot tell the unit of {linear}, which has gravity removed. "
                "Add --imu-units m/s2 or --imu-units g."
            )
        # Xsens, whose term "free acceleration" is, and Apple have a world whose z is up.
        is_known = is_xsens or self._app.accel_sign < 0 or "free" in linear.axes.name.lower()
        if not (self._convention or is_known):
            raise InputError(
                f"{self._path} has acceleration with gravity removed, and does not say which way "
                f"{attitude.name} turns. {QUATERNION_ADVICE}"
            )
        attitude = attitude.in_convention(self._convention or "enu")
        signed = replace(unit, scale=unit.scale * self._sign(unit))
        axes = replace(linear.axes, unit=signed, attitude=attitude)
        others = (other for other in sheet.layout.axes if other != linear.axes)
        del self._loaded[sheet.file]
        loaded = self._load(replace(sheet, layout=replace(sheet.layout, axes=(axes, *others))))
        if axes not in loaded.series or not loaded.series[axes].step:
            return None
        self._understood += [f"acceleration: {linear}, {unit.name}", f"gravity: {attitude.name}"]
        return ImuTrack(Signal(loaded.series[axes])), unit

    def _unit_if_gravity(self, columns: _LoadedAxes) -> Unit | None:
        """Their stated or inferred unit, if in that unit they include gravity."""
        times, values = columns.excerpt
        if not (unit := self._stated(columns) or inference.accel_unit(times, values)):
            return None
        if self._given.get("accel") and unit.zero is None and inference.is_unsigned(values):
            raise InputError(f"{columns} {advice.FOR_UNSIGNED}")
        values = unit.in_si(values)
        steady = inference.steady_magnitude(times, values)
        if columns.axes.quantity != "linear" and inference.is_swung(times, values):
            return unit
        if columns.axes.quantity != "linear" and steady > _CREDIBLE_GRAVITY[0] / 2:
            # A sensor that is spun about averages its gravity away.
            steady = max(steady, min(GRAVITY, np.median(np.linalg.norm(values, axis=1))))
        holds = self._app.on_video_clock or _CREDIBLE_GRAVITY[0] < steady < _CREDIBLE_GRAVITY[1]
        is_off = abs(steady / GRAVITY - 1) > 0.25
        if holds and is_off and not inference.comes_to_rest(times, values):
            self._assumed.append(
                f"gravity measures {steady:.1f} m/s², not 9.8: the unit or the sensor may be wrong"
            )
        return unit if holds else None

    def _no_gravity(self, tried: list[_LoadedAxes]) -> InputError:
        if not tried:
            return InputError(
                f"{self._path} has no acceleration readings. Record or export the accelerometer "
                "too; if it is in a file of its own, name the folder that holds both."
            )
        columns, unit = tried[0], self._stated(tried[0])
        times, values = columns.excerpt
        if inference.is_unsigned(values) and not (unit and unit.zero is not None):
            return InputError(f"{columns} {advice.FOR_UNSIGNED}")
        values = values - ((unit and unit.zero) or 0.0)
        steady = inference.steady_magnitude(times, values)
        is_small = steady * abs(unit.scale) < _CREDIBLE_GRAVITY[0] if unit else steady < 0.6
        if columns.axes.quantity == "linear" or (
            is_small and not advice.fitting_unit(times, values)
        ):
            return InputError(
                f"{self._path} has acceleration with gravity removed. Record "
                '"acceleration with g" or "total acceleration", or add the gravity sensor or a '
                "quaternion whose parts are named w, x, y and z."
            )
        return InputError(
            f"The acceleration in {self._path} averages {steady:.5g}, which is not gravity in "
            f"{unit.name if unit else 'g or m/s²'}. {advice.for_accel_unit(times, values)}"
        )

    def _gyroscope(self, track: ImuTrack, accel_unit: Unit) -> Signal | None:
        columns = next(iter(self._find("gyro")), None)
        if columns is None:
            if any(a.quantity == "gyro" for one in self._loaded.values() for a in one.series):
                self._assumed.append("the gyroscope's columns hold no complete readings")
            for name in (name for sheet in self._sheets for name in sheet.layout.unknown):
                self._assumed.append(
                    f"{name} were not used; if they are a gyroscope, see --imu-columns"
                )
            return None
        if not track.start - 1 < columns.series.last or not columns.series.first < track.end + 1:
            raise InputError(
                f"The gyroscope and the accelerometer in {self._path} were not recorded at the "
                "same time. Keep one recording in a folder, or name the accelerometer's file."
            )
        unit = self._stated(columns) or self._infer_gyro_unit(columns, track, accel_unit)
        if unit.zero is None and accel_unit.zero and self._given.get("gyro"):
            raise InputError(
                f"Beside unsigned acceleration, {columns} need the count that means no turning "
                f"too: add @Z to their unit, as in --imu-units {unit.name}@0 if they are signed."
            )
        return self._signal("gyroscope", columns, unit)

    def _infer_gyro_unit(self, columns: _LoadedAxes, track: ImuTrack, accel_unit: Unit) -> Unit:
        times, gyro = columns.excerpt
        down = track.gravity or track.accel
        pages = np.split(times, np.flatnonzero(np.diff(times // PAGE_SECONDS)) + 1)
        accel = np.concatenate([down.at(page, step=0)[0] for page in pages])
        unit = inference.gyro_unit(times, accel @ self._app.axes, gyro)
        if unit is None and (unit := inference.gyro_unit_by_convention(accel_unit, gyro)):
            self._assumed.append(
                "the gyroscope was taken to be in rad/s, as the acceleration is in m/s²; "
                "if it is not, add --imu-units deg/s"
            )
        # Beside an accelerometer in raw counts, the gyroscope is in counts too.
        if unit is None or accel_unit.is_counts:
            raise InputError(
                f"Cannot tell the unit of {columns}. Add --imu-units rad/s or --imu-units deg/s, "
                "or for raw counts deg/s/N, where N is the data sheet's counts in one deg/s."
            )
        return unit

    def _stated(self, columns: _LoadedAxes) -> Unit | None:
        dimension = columns.axes.dimension
        return self._given.get(dimension) or columns.axes.unit or self._app.units.get(dimension)

    def _signal(self, role: str, columns: _LoadedAxes, unit: Unit) -> Signal:
        source = "stated" if self._stated(columns) else "inferred"
        self._understood.append(f"{role}: {columns}, {unit.name} ({source})")
        if twins := _identical_axes(columns.excerpt[1]):
            self._assumed.append(f"the {role}'s {twins} are the same column: an axis is lost")
        return Signal(
            columns.series, self._app.axes * unit.scale * self._sign(unit), unit.zero or 0.0
        )

    def _sign(self, unit: Unit) -> float:
        return self._app.accel_sign if unit.dimension == "accel" and not unit.is_signed else 1.0

    def _find(self, quantity: Quantity) -> list[_LoadedAxes]:
        """The columns of one file that hold this quantity, loading no other file."""
        holders = [
            sheet
            for sheet in self._sheets
            if any(axes.quantity == quantity for axes in offered_axes(sheet))
        ]
        # Sensor Logger also saves uncalibrated readings, and those of a watch or headphones.
        named = [sheet for sheet in self._sheets if quantity_named(sheet.file.name)]
        if self._app.name.startswith("Sensor Logger") and named:
            holders = [sheet for sheet in holders if sheet in named]
        holders = [s for s in holders if "uncalibrated" not in s.file.name.lower()] or holders
        if len(holders) > 1:
            raise InputError(
                f"{self._path} holds several logs, such as {holders[0].file.name} and "
                f"{holders[1].file.name}. Name one, or keep each recording in its own folder."
            )
        return [
            _LoadedAxes(sheet, axes, series)
            for sheet in holders
            for axes, series in self._load(sheet).series.items()
            if axes.quantity == quantity and series.step
        ]

    def _load(self, sheet: Sheet) -> Loaded:
        if len(sheet.sample) < 2:
            raise InputError(f"{sheet.file} has no readings below its header. Export it again.")
        if sheet.file not in self._loaded:
            self._loaded[sheet.file] = load(
                sheet, self._app, rate=self._rate, time_unit=self._given.get("time")
            )
        return self._loaded[sheet.file]
