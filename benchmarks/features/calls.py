"""What is timed: each feature as a command, as a request and as a call."""

import asyncio
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx
from mcp import Client, StdioServerParameters

import egosense
from benchmarks.features.inputs import SOUND, TAUGHT, Inputs
from egosense.journal.uploads import LARGEST_PART_BYTES
from tests.service.running import COMMAND

RECORDING, CLIPS = "10 s; 100 s of video and sound", "2; 20 videos of 10 s"
LIBRARY, JOURNAL = "20; 200 activities of 5 examples", "1 h; 10 h of video and motion"
DAYS, LABELS = "1; 10 days of 2.4 h of a watch", "1; 10 labelled recordings of 6 min"
SPAN = {"from": "2026-01-01 00:00:10", "to": "2026-01-01 00:02:00"}


@dataclass(frozen=True, slots=True)
class Feature:
    """Its calls run in a scratch folder, each with a fresh copy of the home."""

    sizes: str
    home: str
    command: Callable[[Inputs], object] | None
    http: Callable[[Inputs, httpx.Client], object] | None = None
    python: Callable[[Inputs], object] | None = None


def run(*arguments: object) -> None:
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"egosense {arguments} failed: {done.stderr}")


def new_words() -> str:
    return f"opening door {time.time_ns()}"


def with_journal(method: Callable[..., object], *arguments: object) -> None:
    with egosense.Journal() as journal:
        method(journal, *arguments)


def export_and_import_by_command(_: Inputs) -> None:
    run("activities", "export", "exported")
    os.environ["EGOSENSE_HOME"] = str(Path("other").absolute())
    run("activities", "import", "exported")


def export_and_import(_: Inputs) -> None:
    egosense.Library().export("exported")
    egosense.Library("other.sqlite").merge("exported")


def export_diary(journal: egosense.Journal) -> None:
    journal.export(journal.diary(), "out.ics")


def split_and_undo_by_command(_: Inputs) -> None:
    run("journal", "split", SPAN["to"])
    with egosense.Journal() as journal:
        run("journal", "undo", journal.corrections()[-1].change)


def split_and_undo_by_request(_: Inputs, http: httpx.Client) -> None:
    change = http.post("diary/split", json={"at": SPAN["to"]}).json()["change"]
    http.delete(f"diary/corrections/{change}")


def split_and_undo(journal: egosense.Journal) -> None:
    journal.undo(journal.split(SPAN["to"]))


def upload(given: Inputs, http: httpx.Client) -> None:
    content = given.video.read_bytes()
    files = [{"name": given.video.name, "size": len(content), "modified": 1_767_225_600}]
    progress = http.put("journal/upload", json=files).json()
    while (offset := progress["received"]) < len(content):
        part = content[offset : offset + LARGEST_PART_BYTES]
        where = {"id": progress["id"], "offset": offset}
        progress = http.patch("journal/upload", params=where, content=part).json()
    while not progress["added"]:
        time.sleep(0.05)
        progress = http.get("journal/upload", params={"id": progress["id"]}).json()


def ask_an_assistant(_: Inputs) -> None:
    async def converse() -> None:
        command = StdioServerParameters(
            command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=dict(os.environ)
        )
        async with Client(command) as assistant:
            for tool in ("totals", "episodes", "diary"):
                if (reply := await assistant.call_tool(tool, {})).is_error:
                    raise RuntimeError(f"{tool} failed: {reply.content}")

    asyncio.run(converse())


FEATURES = {
    "recognise": Feature(
        RECORDING,
        "nothing",
        lambda given: run("replay", given.video, "--json"),
        lambda given, http: http.post("recognise", content=given.video.read_bytes()),
        lambda given: list(egosense.recognise(given.video)),
    ),
    "teach from a file": Feature(
        RECORDING,
        "nothing",
        lambda given: run("teach", "walking", given.video),
        python=lambda given: egosense.Library().teach("walking", given.video),
    ),
    "teach a sound": Feature(
        "3; 30 clips of 5 s",
        "nothing",
        lambda given: run("teach", SOUND, *given.sounds),
        python=lambda given: egosense.Library().teach(SOUND, *given.sounds),
    ),
    "teach from labels": Feature(
        LABELS,
        "nothing",
        lambda given: run("teach", "--manifest", given.labels),
        python=lambda given: egosense.Library().teach_set(given.labels),
    ),
    "evaluate --events": Feature(
        LABELS, "motions", lambda given: run("evaluate", given.labels, "--events", "--out", "out")
    ),
    "add a name": Feature(
        LIBRARY,
        "library",
        lambda _: run("activities", "add", new_words()),
        lambda _, http: http.post("activities", json={"name": new_words()}),
        lambda _: egosense.Library().add(new_words()),
    ),
    "list": Feature(
        LIBRARY,
        "library",
        lambda _: run("activities", "list"),
        lambda _, http: http.get("activities"),
        lambda _: egosense.Library().activities(),
    ),
    "export and import": Feature(
        LIBRARY, "library", export_and_import_by_command, python=export_and_import
    ),
    "embed": Feature(
        RECORDING,
        "nothing",
        lambda given: run("embed", given.video, "--out", "out"),
        python=lambda given: egosense.embed(given.video),
    ),
    "replay --jobs 2": Feature(
        CLIPS,
        "nothing",
        lambda given: run("replay", given.clips, "--out", "out", "--jobs", 2),
        python=lambda given: egosense.recognise_all(given.clips, "out", jobs=2),
    ),
    "journal add": Feature(
        RECORDING,
        "nothing",
        lambda given: run("journal", "add", given.video),
        lambda given, http: http.post("journal/recordings", json={"sources": [str(given.video)]}),
        lambda given: with_journal(egosense.Journal.add, given.video),
    ),
    "upload": Feature(RECORDING, "nothing", None, upload),
    "diary": Feature(
        JOURNAL,
        "journal",
        lambda _: run("diary"),
        lambda _, http: http.get("diary"),
        lambda _: with_journal(egosense.Journal.diary),
    ),
    "episodes": Feature(
        JOURNAL,
        "journal",
        lambda _: run("diary", "--episodes"),
        lambda _, http: http.get("diary/episodes"),
        lambda _: with_journal(egosense.Journal.episodes),
    ),
    "totals": Feature(
        JOURNAL,
        "journal",
        lambda _: run("diary", "--totals"),
        lambda _, http: http.get("diary/totals"),
        lambda _: with_journal(egosense.Journal.totals),
    ),
    "again": Feature(
        JOURNAL,
        "journal",
        lambda _: run("diary", "--again"),
        lambda _, http: http.post("diary/again"),
        lambda _: with_journal(egosense.Journal.recognise_again),
    ),
    "edit": Feature(
        JOURNAL,
        "journal",
        lambda _: run("journal", "edit", "cooking", "--from", SPAN["from"], "--to", SPAN["to"]),
        lambda _, http: http.post("diary/edit", params=SPAN, json={"name": "cooking"}),
        lambda _: with_journal(egosense.Journal.edit, "cooking", *SPAN.values()),
    ),
    "split and undo": Feature(
        DAYS,
        "days",
        split_and_undo_by_command,
        split_and_undo_by_request,
        lambda _: with_journal(split_and_undo),
    ),
    "export the diary": Feature(
        JOURNAL,
        "journal",
        lambda _: run("diary", "--out", "out.ics"),
        lambda _, http: http.get("diary.ics"),
        lambda _: with_journal(export_diary),
    ),
    "forget": Feature(
        JOURNAL,
        "journal",
        lambda _: run("journal", "forget", "--from", SPAN["from"], "--to", SPAN["to"], "--yes"),
        lambda _, http: http.delete("journal", params=SPAN),
        lambda _: with_journal(egosense.Journal.forget, *SPAN.values()),
    ),
    "mcp": Feature(DAYS, "days", ask_an_assistant),
    "report": Feature(
        RECORDING, "nothing", lambda given: run("replay", given.video, "--out", "out.html")
    ),
    "annotations": Feature(
        RECORDING, "nothing", lambda given: run("replay", given.video, "--out", "out.eaf")
    ),
    "search": Feature(
        JOURNAL,
        "journal",
        lambda _: run("search", new_words()),
        lambda _, http: http.get("search", params={"words": new_words()}),
        lambda _: with_journal(egosense.Journal.search, new_words()),
    ),
    "search --like": Feature(
        JOURNAL,
        "journal",
        lambda given: run("search", "--like", given.clips / "0.mp4"),
        python=lambda given: with_journal(egosense.Journal.search_like, given.clips / "0.mp4"),
    ),
    "what recurs": Feature(
        DAYS,
        "days",
        lambda _: run("review"),
        lambda _, http: http.get("recurring"),
        lambda _: with_journal(egosense.Journal.recurring),
    ),
    "review": Feature(
        JOURNAL,
        "journal",
        lambda _: run("review", TAUGHT),
        lambda _, http: http.get("review", params={"activity": TAUGHT}),
        lambda _: with_journal(egosense.Journal.review, TAUGHT),
    ),
    "backtest": Feature(
        JOURNAL,
        "journal",
        lambda _: run("backtest", TAUGHT),
        lambda _, http: http.get("backtest", params={"activity": TAUGHT}),
        lambda _: with_journal(egosense.Journal.backtest, TAUGHT),
    ),
    "backtest a sound": Feature(
        "6; 60 min of sound",
        "sound",
        lambda _: run("backtest", SOUND),
        lambda _, http: http.get("backtest", params={"activity": SOUND}),
        lambda _: with_journal(egosense.Journal.backtest, SOUND),
    ),
    "inspect": Feature(RECORDING, "nothing", lambda given: run("inspect", given.video)),
}
