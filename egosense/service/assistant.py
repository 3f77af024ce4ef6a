"""The journal as a Model Context Protocol server. It changes nothing, and gives only text."""

import json
import threading
from collections.abc import Callable, Sequence
from datetime import datetime
from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from egosense.api.journal import Journal
from egosense.errors import InputError
from egosense.text import name_key

# More would crowd an assistant's context.
MOST_RECORDS = 300
# What names the user's files, or means something only to egosense's own commands.
_LEFT_OUT = ("type", "id", "activity_id", "source", "start", "end", "utc")

INSTRUCTIONS = (
    "A diary of what the user did, recognised by models from a worn camera, microphone or motion "
    "sensor, so it has mistakes. Names on different tracks (task, body, place, sound) overlap in "
    "time. Time that no episode covers was not recorded, which does not mean that nothing "
    "happened. Durations are in seconds. Start with `totals`, which also shows the names in use."
)

_FORMS = 'Such as "2027-01-05", "yesterday 14:00", "monday" or "last week", in local time.'
Since = Annotated[str | None, Field(description=f"The start. {_FORMS}")]
Until = Annotated[str | None, Field(description="The end. A day, week or month is included whole.")]


def build_server(journal: Journal) -> MCPServer:
    server = MCPServer(
        "egosense", instructions=INSTRUCTIONS, version=version("egosense"), log_level="WARNING"
    )
    hints = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    tool, lock = server.tool(annotations=hints, structured_output=False), threading.Lock()

    def reply(ask: Callable[[], Sequence[object]]) -> str:
        try:
            # Tools run on threads, and the model is loaded once.
            with lock:
                return _as_text(ask())
        except InputError as error:
            raise ToolError(str(error)) from error

    @tool
    def totals(since: Since = None, until: Until = None) -> str:
        """For each day: the time recorded, the steps, and the time spent on each activity."""
        return reply(lambda: journal.totals(since, until))

    @tool
    def episodes(since: Since = None, until: Until = None) -> str:
        """The story of a day, as a few titled spans that cover all that was recorded."""
        return reply(lambda: journal.episodes(since, until))

    @tool
    def diary(
        since: Since = None,
        until: Until = None,
        activity: Annotated[str | None, Field(description="A name as `totals` gives it.")] = None,
    ) -> str:
        """Each time that an activity happened. Use it for when, how often and how long."""
        wanted = activity and name_key(activity)
        return reply(
            lambda: [
                entry
                for entry in journal.diary(since, until)
                if not wanted or name_key(entry.activity) == wanted
            ]
        )

    @tool
    def search(
        words: Annotated[str, Field(description='A short phrase, such as "opening the fridge".')],
        since: Since = None,
        until: Until = None,
        top: Annotated[int, Field(ge=1, le=50)] = 5,
    ) -> str:
        """The moments nearest to a description. Where `match` is false, it does not fit."""
        return reply(lambda: journal.search(words, top=top, since=since, until=until))

    return server


def _as_text(records: Sequence[object]) -> str:
    shown = [_shown(msgspec.to_builtins(record)) for record in records[-MOST_RECORDS:]]
    body = {"now": _local(datetime.now()), "count": len(records), "results": shown}
    if len(records) > MOST_RECORDS:
        body["note"] = f"These are the last {MOST_RECORDS}. Ask for a shorter period for the rest."
    return json.dumps(body, ensure_ascii=False)


def _shown(record: dict[str, Any]) -> dict[str, Any]:
    when: dict[str, Any] = {}
    if "utc" in record:
        when["time"] = _local(datetime.fromisoformat(record["utc"]))
    if "end" in record:
        when["seconds"] = round(record["end"] - record["start"], 1)
    return when | {key: value for key, value in record.items() if key not in _LEFT_OUT}


def _local(moment: datetime) -> str:
    return moment.astimezone().isoformat(timespec="seconds")
