"""`python -m benchmarks.features --data FOLDER [FEATURE...]`. Run it on an idle machine.

A command's time includes its start. Python has its imports, but loads any model in the call. HTTP
asks a dashboard that is already serving. Names and searches are new each time, since words are
cached; only over HTTP does adding a name embed it at once.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import httpx
import psutil
import typer

from benchmarks.features.calls import FEATURES
from benchmarks.features.inputs import Inputs, make_inputs
from tests.service.running import Running

SCALES = 1, 10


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
