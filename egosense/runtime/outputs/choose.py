"""The outputs that a command's options ask for."""

from egosense.runtime.outputs.destinations import Destinations
from egosense.runtime.outputs.files import EventFile
from egosense.runtime.outputs.lines import Lines
from egosense.runtime.outputs.output import Outputs


def replay_outputs(asked: Destinations) -> Outputs:
    """Lines on standard output, and the `--out` file, which is checked at once."""
    outputs = Outputs([Lines(as_json=asked.json, name_sources=asked.many)])
    if asked.out:
        outputs.add(EventFile(asked.out, inputs=asked.inputs, many=asked.many))
    return outputs
