"""Where a user has asked for results to go."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

# The command line imports this module at every start, so the outputs are imported on use.
if TYPE_CHECKING:
    from egosense.service.outputs.output import Output, Outputs


@dataclass(frozen=True, slots=True, kw_only=True)
class Destinations:
    json: bool = False
    out: Sequence[Path] = ()
    # Whether `out` may replace a file that egosense did not write.
    force: bool = False
    # The files being read, which `out` must not harm, and whether there are several sources.
    inputs: Sequence[str] = ()
    many: bool = False
    mqtt: str | None = None
    mqtt_ca: Path | None = None
    mqtt_commands: bool = False
    command: str | None = None
    webhook: str | None = None

    def open_files(self, *, is_live: bool = False) -> list["Output"]:
        """All are checked before any is written. A file that is named twice is written once."""
        from egosense.service.outputs.files import EventFile

        return [
            EventFile(path, inputs=self.inputs, many=self.many, is_live=is_live, force=self.force)
            for path in {path.resolve(): path for path in self.out}.values()
        ]

    def open_hooks(self) -> list["Output"]:
        from egosense.service.outputs.hooks import Action, Command, Hook, Webhook

        actions: list[Action] = [] if self.command is None else [Command(self.command)]
        actions += [] if self.webhook is None else [Webhook(self.webhook)]
        return [Hook(action) for action in actions]

    def open_for_replay(self) -> "Outputs":
        """Lines on standard output, and the `--out` files."""
        from egosense.service.outputs.lines import Lines, Transcript
        from egosense.service.outputs.output import Outputs
        from egosense.service.outputs.streams import outlasting_stdout, print_now

        printer = outlasting_stdout(print_now) if self.out else print_now
        lines: Output = (
            Lines(as_json=True, name_sources=False, printer=printer)
            if self.json
            else Transcript(name_sources=self.many, printer=printer)
        )
        return Outputs([lines, *self.open_files()])
