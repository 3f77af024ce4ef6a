"""A source drawn on one time axis, to see at a glance that it was read right."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from egosense.errors import InputError
from egosense.sensors.chunks import Floats, Seconds
from egosense.sensors.files.tracks import Source

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_COLUMNS = 1500
_THUMBNAILS = 8
_AXIS_COLOURS = ("#d55e00", "#009e73", "#0072b2")


def plot_source(source: Source, path: Path) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"--plot needs a file that ends in .png, .svg or .pdf, not {path}.")
    if path.resolve() in (file.resolve() for file in source.files):
        raise InputError(f"--plot would overwrite {path}, which it reads. Choose another name.")
    length, imu = source.duration or 1.0, source.imu
    count = len(source.sensors) + bool(imu and imu.gyro)
    figure = Figure(figsize=(12, 0.8 + 1.6 * count), layout="constrained")
    figure.suptitle(source.name, parse_math=False)
    panels = iter(figure.subplots(count, sharex=True, squeeze=False)[:, 0])
    if source.video:
        _thumbnails(next(panels), source, length)
    if source.audio:
        sound = (
            (chunk.start + np.arange(len(chunk.samples)) / chunk.rate, chunk.samples[:, None])
            for chunk in source.audio.chunks(0, length)
        )
        _traces(next(panels), "sound", sound, length, colours=("#555555",))
    if imu:
        accel = ((block.times, block.accel) for block in imu.blocks(0, length))
        _traces(next(panels), "acceleration (m/s²)", accel, length, colours=_AXIS_COLOURS)
    if imu and imu.gyro:
        gyro = ((one.times, one.gyro) for one in imu.blocks(0, length) if one.gyro is not None)
        _traces(next(panels), "rotation (rad/s)", gyro, length, colours=_AXIS_COLOURS)
    figure.axes[-1].set(xlim=(0, length), xlabel="seconds")
    try:
        figure.savefig(path, dpi=110)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another.") from None


def _thumbnails(panel: Axes, source: Source, length: float) -> None:
    assert source.video
    width = length / _THUMBNAILS
    for start in np.arange(1 if source.is_photo else _THUMBNAILS) * width:
        if frame := next(source.video.frames(start, start + width, rate=4, size=160), None):
            panel.imshow(frame.rgb, extent=(start, start + width, 0, 1), aspect="auto")
    panel.set(yticks=[], ylabel="video")


def _traces(
    panel: Axes,
    title: str,
    blocks: Iterable[tuple[Seconds, Floats]],
    length: float,
    *,
    colours: tuple[str, ...],
) -> None:
    """The least and greatest value in each column of pixels, so that any length fits in memory."""
    low, high = np.full((2, _COLUMNS, len(colours)), np.nan)
    for times, values in blocks:
        columns = (times / length * _COLUMNS).astype(int).clip(0, _COLUMNS - 1)
        used, starts = np.unique(columns, return_index=True)
        low[used] = np.fmin(low[used], np.minimum.reduceat(values, starts))
        high[used] = np.fmax(high[used], np.maximum.reduceat(values, starts))
    drawn = _with_breaks(np.flatnonzero(~np.isnan(low[:, 0])), _COLUMNS / length)
    for axis, colour in enumerate(colours):
        strokes = np.column_stack([low[drawn, axis], high[drawn, axis]]).ravel()
        times = np.repeat((drawn + 0.5) / _COLUMNS * length, 2)
        panel.plot(times, strokes, color=colour, linewidth=0.7, label="xyz"[axis])
    if len(colours) > 1:
        panel.legend(loc="upper right", ncols=3, fontsize="small")
    panel.set_ylabel(title)


def _with_breaks(columns: NDArray[np.intp], columns_a_second: float) -> NDArray[np.intp]:
    """Adds an empty column in each gap, where the line then breaks."""
    gaps = np.flatnonzero(np.diff(columns) > max(1, columns_a_second / 2))
    return np.insert(columns, gaps + 1, columns[gaps] + 1)
