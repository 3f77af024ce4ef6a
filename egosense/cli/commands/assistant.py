"""`mcp`: the journal, for an assistant."""

from typing import TYPE_CHECKING

import typer

from egosense.cli.commands.journal import opened
from egosense.cli.option_groups import group, with_groups

if TYPE_CHECKING:
    from egosense.api.journal import Journal

app = typer.Typer()


@app.command()
@with_groups
def mcp(journal: "Journal" = group(opened)) -> None:
    """Let an assistant read the diary, its totals and search, on standard input and output."""
    from egosense.service.assistant import build_server

    build_server(journal).run()
