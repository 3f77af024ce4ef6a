"""`egosense mcp`, asked by the protocol's own client."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from egosense import Journal
from egosense.library.store import LibraryStore
from tests.day import BEEPS


def test_an_assistant_reads_the_diary_and_changes_nothing(day):
    async def converse():
        command = {"command": sys.executable, "args": ["-m", "egosense", "mcp"]}
        async with Client(
            StdioServerParameters(**command, env={**os.environ, "TZ": "JST-9"})
        ) as to:
            tools = (await to.list_tools()).tools
            return tools, [await to.call_tool(*call) for call in calls]

    calls = [
        ("totals", {}),
        ("episodes", {"since": "2026-03-02", "until": "2026-03-02"}),
        ("diary", {"activity": "Beeping"}),
        ("search", {"words": "beeping", "top": 1}),
        ("diary", {"since": "01/02/2026"}),
    ]
    before = Journal().diary(), LibraryStore().examples()
    tools, (*replies, refused) = asyncio.run(converse())
    assert {tool.name for tool in tools} == {"totals", "episodes", "diary", "search"}
    assert all(tool.annotations.read_only_hint for tool in tools)
    assert {part.type for reply in replies for part in reply.content} == {"text"}
    texts = [reply.content[0].text for reply in replies]
    (total,), (episode,), entries, (moment,) = (json.loads(text)["results"] for text in texts)
    assert (total["date"], total["recorded"]) == ("2026-03-02", 65)
    assert (episode["time"], episode["seconds"]) == ("2026-03-02T18:00:00+09:00", 65)
    assert [entry["seconds"] for entry in entries] == pytest.approx([10, 10], abs=4)
    assert any(start <= int(moment["time"][17:19]) < end for start, end in BEEPS)
    assert not any(day.name in text for text in texts)
    assert refused.is_error and "could be January 02 or February 01" in refused.content[0].text
    assert (Journal().diary(), LibraryStore().examples()) == before
