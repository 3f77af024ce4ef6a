"""`python -m benchmarks.features --data FOLDER [FEATURE...]`. Run it on an idle machine.

A command's time includes its start. Python has its imports, but loads any model in the call. HTTP
asks a dashboard that is already serving. Names and searches are new each time, since words are
cached; only over HTTP does adding a name embed it at once.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import httpx
import psutil
import typer

import egosense
from benchmarks.features.inputs import TAUGHT, Inputs, make_inputs
from tests.service.running import COMMAND, Running

SCALES = 1, 10
RECORDING, CLIPS = "10 s; 100 s of video and sound", "2; 20 videos of 10 s"
LIBRARY, JOURNAL = "20; 200 activities of 5 examples", "1 h; 10 h of video and motion"
SPAN = {"from": "2026-01-01 00:00:10", "to": "2026-01-01 00:02:00"}


@dataclass(frozen=True, slots=True)
class Feature:
    """Its calls run in a scratch folder, each with a fresh copy of the home."""

    sizes: str
    home: str
    command: Callable[[Inputs], object]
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
    "inspect": Feature(RECORDING, "nothing", lambda given: run("inspect", given.video)),
}


def main(
    data: Annotated[Path, typer.Option(help="A folder for each public set.")],
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(FEATURES))] = None,
) -> None:
    if unknown := set(names or ()) - FEATURES.keys():
        raise typer.BadParameter(f"there is no feature {unknown.pop()!r}.")
    print(f"{os.cpu_count()} cores, {psutil.cpu_percent(1):.0f}% busy beforehand.")
    print("Seconds by the clock (and of CPU), for the small input; for ten times as much.\n")
    print("| Feature | Input | Command | HTTP | Python |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        sizes = make_inputs(data.absolute(), Path(scratch), SCALES)
        for name in names or FEATURES:
            feature = FEATURES[name]
            cells = (
                "; ".join(timer(call, given, feature.home) for given in sizes) if call else "-"
                for timer, call in (
                    (time_call, feature.command),
                    (time_request, feature.http),
                    (time_call, feature.python),
                )
            )
            print(f"| {name} | {feature.sizes} | {' | '.join(cells)} |", flush=True)


def time_call(call: Callable[..., object], given: Inputs, home: str) -> str:
    with fresh_copy(given.homes[home]):
        return timed(partial(call, given), psutil.Process())


def time_request(call: Callable[..., object], given: Inputs, home: str) -> str:
    with (
        fresh_copy(given.homes[home]) as copy,
        Running("dashboard", "--serve", "--port", 0, home=copy, json=False) as server,
        httpx.Client(
            base_url=f"{server.remote.url}/api/",
            headers={"Authorization": f"Bearer {server.remote.token}"},
            event_hooks={"response": [httpx.Response.raise_for_status]},
            timeout=None,
            trust_env=False,
        ) as http,
    ):
        # It replies once the models have loaded.
        http.get("journal")
        return timed(partial(call, given, http), psutil.Process(server.process.pid))


@contextmanager
def fresh_copy(home: Path) -> Iterator[Path]:
    """It becomes the home, in a new working folder."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(home, Path(scratch, "home")))
        os.environ["EGOSENSE_HOME"] = str(copy)
        os.chdir(scratch)
        try:
            yield copy
        finally:
            os.chdir(before)


def timed(work: Callable[[], object], process: psutil.Process) -> str:
    """The CPU time is that of the process and of the children that it has waited for."""
    began, used = time.perf_counter(), sum(process.cpu_times()[:4])
    work()
    return f"{time.perf_counter() - began:.2f} ({sum(process.cpu_times()[:4]) - used:.2f})"


if __name__ == "__main__":
    typer.run(main)
