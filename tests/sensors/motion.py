"""A sensor that nods about its x axis, so that gravity and the gyroscope agree."""

import numpy as np

G = 9.80665
SI_HEADER = "time (s),ax (m/s^2),ay (m/s^2),az (m/s^2),gx (rad/s),gy (rad/s),gz (rad/s)"


def nodding(seconds=6, rate=50):
    """Times, acceleration in m/s² and angular speed in rad/s."""
    times = np.arange(round(seconds * rate)) / rate
    angle, speed = 0.3 + 0.6 * np.sin(1.5 * times), 0.9 * np.cos(1.5 * times)
    accel = np.column_stack([np.full_like(times, 0.5), G * np.sin(angle), G * np.cos(angle)])
    return times, accel, np.column_stack([speed, 0 * times + 0.01, 0 * times - 0.02])


def table(header, *columns, separator=","):
    rows = (separator.join(f"{value:.15g}" for value in row) for row in np.column_stack(columns))
    return "\n".join([header, *rows] if header else rows) + "\n"
