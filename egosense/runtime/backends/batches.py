"""Cuts a batch into parts, and joins their outputs."""

from collections.abc import Sequence

import numpy as np

from egosense.runtime.backends.spec import Arrays


def split_rows(inputs: Arrays, most: int) -> list[Arrays]:
    count = len(next(iter(inputs.values())))
    return [
        {name: array[start : start + most] for name, array in inputs.items()}
        for start in range(0, count, most)
    ]


def join_rows(parts: Sequence[Arrays]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
