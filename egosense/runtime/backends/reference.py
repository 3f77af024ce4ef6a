"""Reference outputs, and the rule that nothing converted runs before it has matched them."""

import hashlib
import logging
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from egosense.folders import cache_folder
from egosense.runtime.backends.files import read_whole, write_whole
from egosense.runtime.backends.spec import Arrays, BackendError, Graph, GraphSpec, Precision

log = logging.getLogger(__name__)

# The error allowed, as a share of the output's length. 0.2 is a cosine of 0.98.
TOLERANCES: dict[Precision, float] = {"int8": 0.2, "fp16": 0.04, "fp32": 0.01}


@dataclass(frozen=True, slots=True)
class Case:
    inputs: Arrays
    outputs: Arrays


def save_cases(path: Path, cases: Sequence[Case]) -> None:
    arrays = {
        f"{number}/{side}/{name}": array
        for number, case in enumerate(cases)
        for side, named in (("in", case.inputs), ("out", case.outputs))
        for name, array in named.items()
    }
    np.savez_compressed(path, **arrays)  # type: ignore[arg-type]


def load_cases(path: Path) -> list[Case]:
    cases: dict[str, dict[str, dict[str, np.ndarray]]] = {}
    with np.load(path) as arrays:
        for key in arrays:
            number, side, name = key.split("/", 2)
            cases.setdefault(number, {"in": {}, "out": {}})[side][name] = arrays[key]
    return [Case(sides["in"], sides["out"]) for sides in cases.values()]


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return np.inf
    exact = expected.astype(np.float64)
    # The floor lets rounding pass where an output is meant to be zero.
    return float(np.sqrt(np.square(actual - exact).sum() / max(np.square(exact).sum(), 1e-6)))


def worst_error(graph: Graph, cases: Sequence[Case]) -> float:
    errors = []
    for case in cases:
        outputs = graph.run(case.inputs)
        errors += [relative_error(outputs[name], array) for name, array in case.outputs.items()]
    return max(errors)


@dataclass(frozen=True, slots=True)
class Form:
    """One way for a backend to run a graph."""

    description: str
    precision: Precision
    # Takes the description.
    open: Callable[[str], Graph]
    # Of its library, for a form whose check is remembered.
    version: str = ""


def first_that_agrees(
    forms: Sequence[Form], folder: Path, spec: GraphSpec, gpu_cases: Sequence[Case] = ()
) -> Graph:
    """Try forms from fastest to most exact.

    A GPU runs its cases at every load, since that also warms up its kernels.
    """
    failures: dict[str, str] = {}
    for form in forms:
        try:
            graph = form.open(form.description)
            if gpu_cases:
                _check(graph, gpu_cases, form.precision)
            else:
                _check_once_a_boot(graph, folder, spec, form)
        except BackendError as failure:
            failures[form.description] = str(failure)
            continue
        for description, reason in failures.items():
            log.warning(
                "The %s model runs as %s, not %s: %s.",
                spec.name,
                form.description,
                description,
                reason,
            )
        return graph
    reasons = "; ".join(f"{description}: {reason}" for description, reason in failures.items())
    raise BackendError(f"The {spec.name} model was refused ({reasons}).")


def _check(graph: Graph, cases: Sequence[Case], precision: Precision) -> None:
    if (error := worst_error(graph, cases)) > TOLERANCES[precision]:
        raise BackendError(
            f"its outputs are {error:.0%} away from the reference, and "
            f"{TOLERANCES[precision]:.0%} is allowed"
        )


def _check_once_a_boot(graph: Graph, folder: Path, spec: GraphSpec, form: Form) -> None:
    """The result depends on the files, the library and the processor, which a boot may change."""
    subject = repr((platform.node(), spec, form.description)).encode()
    stamp = cache_folder() / "verified" / hashlib.sha256(subject).hexdigest()
    state = repr((psutil.boot_time(), form.version)).encode()
    if read_whole(stamp) != state:
        _check(graph, load_cases(folder / spec.reference), form.precision)
        write_whole(stamp, state)
