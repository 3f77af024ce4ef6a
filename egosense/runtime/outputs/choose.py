"""The outputs that a command's options ask for."""

from collections.abc import Sequence
from pathlib import Path

from egosense.runtime.outputs.files import EventFile
from egosense.runtime.outputs.lines import Lines
from egosense.runtime.outputs.output import Output, Outputs


def replay_outputs(
    *, json: bool, out: Path | None, sources: Sequence[str], imu: Path | None = None
) -> Outputs:
    """Lines on standard output, and the `--out` file, which is checked at once."""
    many = len(sources) > 1
    outputs: list[Output] = [Lines(as_json=json, name_sources=many)]
    if out:
        inputs = [*sources, str(imu)] if imu else sources
        outputs.append(EventFile(out, inputs=inputs, many=many))
    return Outputs(outputs)
