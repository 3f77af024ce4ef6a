"""`run` and `demo`: recognise live sensors, or a simulated wearer."""

import shlex
import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import options
from egosense.cli.option_groups import group, with_groups
from egosense.cli.selection import selected_activities
from egosense.errors import InputError
from egosense.sensors.devices.choices import DeviceChoices
from egosense.service.outputs.destinations import Destinations
from egosense.service.web.sites import ServerOptions

if TYPE_CHECKING:
    from egosense.runtime.recognizer import RecognizerOptions

app = typer.Typer()

NEXT_STEP = """
That was a simulation. To use your own camera and microphone:

    {egosense} run
"""


@app.command()
@with_groups
def run(
    choices: DeviceChoices = group(options.local_or_remote),
    names: list[str] | None = group(selected_activities),
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="Stop after this long.")
    ] = None,
    learn: Annotated[
        bool,
        typer.Option(
            "--learn/--no-learn", help="Keep the journal for this run, even if it is off."
        ),
    ] = False,
    recognising: "RecognizerOptions" = group(options.recognising),
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = "auto",
    asked: Destinations = group(options.destinations),
    server: ServerOptions = group(options.dashboard_server),
) -> None:
    """Recognise activities live, from whichever sensors there are, and serve the dashboard."""
    if duration is not None and not duration > 0:
        raise InputError(f"--duration is a number of seconds above 0, not {duration:g}.")

    from egosense.api.bundles import choose_bundle, unprepared_models
    from egosense.library.catalog import Catalog
    from egosense.library.store import LibraryStore
    from egosense.runtime.embedding.model import Model
    from egosense.service.feeds import check_devices, run_live
    from egosense.service.session import open_session

    # A script is better served by an error than by a run with no sensors.
    may_wait = not asked.json and duration is None
    with open_session("run", asked, server, choices) as session, ExitStack() as stack:
        library = LibraryStore()
        chosen = choose_bundle(bundle)
        # A first run takes minutes, so the devices are tried first, and do not capture meanwhile.
        if models := unprepared_models(chosen, choices.links):
            check_devices(choices, may_wait=may_wait)
            for name in models:
                chosen.locate(name)
        run_live(
            session,
            replace(
                choices,
                frame_rate=chosen.manifest.video.rate,
                frame_size=chosen.manifest.video.size,
            ),
            lambda: Catalog(
                stack.enter_context(Model(chosen, backend, low_latency=True)), library, names
            ),
            options=recognising,
            learn=learn,
            duration=duration,
            may_wait=may_wait,
        )


@app.command()
@with_groups
def demo(
    rounds: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Repeat, to explore the dashboard.")
    ] = 1,
    speed: Annotated[
        float, typer.Option(min=0.1, max=10, metavar="FACTOR", help="1 is real time.")
    ] = 1.0,
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = "auto",
    asked: Destinations = group(options.destinations),
    server: ServerOptions = group(options.dashboard_server),
) -> None:
    """Teach and recognise a simulated wearer, for 45 seconds. It needs no device or file."""
    from egosense.api.bundles import choose_bundle
    from egosense.cli.demo.story import play
    from egosense.runtime.embedding.model import Model
    from egosense.service.session import open_session

    with (
        open_session("demo", asked, server) as session,
        Model(choose_bundle(bundle), backend, low_latency=True) as model,
    ):
        play(session, model, rounds=rounds, speed=speed)
        # After `make demo`, the command is not on the PATH.
        command = "egosense" if shutil.which("egosense") else shlex.quote(sys.argv[0])
        if sys.argv[0].endswith("__main__.py"):
            command = f"{shlex.quote(sys.executable)} -m egosense"
        print(NEXT_STEP.format(egosense=command), file=sys.stderr if asked.json else sys.stdout)
