"""`doctor`, `build` and `bench`: check, prepare and time this machine."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from egosense.api.diagnostics.cores import check_offline_cores
from egosense.api.diagnostics.finding import Finding
from egosense.cli import options
from egosense.cli.option_groups import group, with_groups
from egosense.cli.printing import print_records
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.names import parse_sensors
from egosense.text import counted

if TYPE_CHECKING:
    from egosense.api.diagnostics.bench import StageTime

app = typer.Typer()

COLUMNS = "{:<27} {:<22} {:>9} {:>15} {:>8} {:>7}"


@app.command()
@with_groups
def doctor(
    context: typer.Context,
    bundle: options.BundleFolder = None,
    choices: DeviceChoices = group(options.local),
    seconds: Annotated[
        float, typer.Option(metavar="S", min=1, max=60, help="How long to listen to the sensors.")
    ] = 3.0,
    json: options.Json = False,
) -> None:
    """Check the models, each backend and each sensor, and give the fix for whatever fails.

    The exit status is 1 if anything fails. Nothing is downloaded or recorded.
    """

    def findings() -> Iterator[Finding]:
        # First, since the imports below load ONNX Runtime.
        if cores := check_offline_cores():
            yield cores
            if cores.status == "fail":
                return
        from egosense.api.doctor import examine
        from egosense.service.web.server import open_live_feed

        yield from examine(bundle, chosen, open_live_feed, seconds=seconds)

    has_failed, chosen = False, _with_settings_of_run(choices, context)
    for finding in findings():
        has_failed |= finding.status == "fail"
        plain = [f"{finding.status:<5} {finding.subject:<17} {finding.detail}"]
        plain += [f"{'':<23} {finding.fix}"] if finding.fix else []
        print_records([finding], "\n".join(plain).splitlines(), json=json)
    raise typer.Exit(1 if has_failed else 0)


def _with_settings_of_run(choices: DeviceChoices, context: typer.Context) -> DeviceChoices:
    """The devices to check are those that `run` would open."""
    root: Any = context.find_root()
    saved = root.command.commands["run"].make_context("run", [], parent=root).params
    saved["sensors"] = parse_sensors(saved["sensors"])
    unset = (name for name, value in context.params.items() if value is None)
    return replace(choices, **{name: saved[name] for name in unset if hasattr(choices, name)})


@app.command()
def build(
    bundle: options.BundleFolder = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            callback=options.one_folder,
            help="Also write a copy that runs on a device without PyTorch.",
        ),
    ] = None,
    backend: options.BackendOption = "auto",
) -> None:
    """Prepare and check the models now, TensorRT engines included, rather than on first use."""
    from contextlib import closing

    from egosense.api.bundles import choose_bundle
    from egosense.api.diagnostics.models import check_graph, embed_all_words, window_graphs
    from egosense.runtime.backends.choose import open_backend
    from egosense.runtime.bundle_writer import copy_bundle

    with closing(open_backend(backend)) as opened:
        chosen = choose_bundle(bundle)
        if out is not None:
            copy = copy_bundle(chosen, out.expanduser())
        for spec in window_graphs(chosen):
            finding = check_graph(opened, chosen, spec)
            print(f"{finding.subject}: {finding.detail}", flush=True)
    print(f"words model: {counted(embed_all_words(chosen), 'description')} embedded")
    if out is not None:
        print(f"Copied to {copy.folder}. On the device, give that folder as --bundle.")


@app.command()
def bench(
    bundle: options.BundleFolder = None,
    backend: Annotated[
        options.BackendName,
        typer.Option(case_sensitive=False, help="auto times every one that this machine has."),
    ] = "auto",
    threads: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=64, help="Default: the cores, up to 4.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(metavar="S", min=0, max=60, help="Time to spend on each line.")
    ] = 1.0,
    json: options.Json = False,
) -> None:
    """Time each stage of recognition on this machine."""
    import itertools

    import msgspec

    from egosense.api.bundles import choose_bundle
    from egosense.api.diagnostics.bench import time_models, time_window
    from egosense.runtime.embedding.model import Model
    from egosense.service.outputs.streams import print_now

    with Model(choose_bundle(bundle), backend, threads) as model:
        if not json:
            print(COLUMNS.format("stage", "backend", "median ms", "p10 to p90", "CPU ms", "error"))
        for line in itertools.chain(
            time_models(model.bundle, only=backend, threads=threads, seconds=seconds),
            time_window(model, seconds=seconds),
        ):
            print_now(msgspec.json.encode(line).decode() if json else _row(line))


def _row(line: "StageTime") -> str:
    timing = line.timing
    return COLUMNS.format(
        line.stage,
        line.backend,
        f"{timing.median_ms:.2f}",
        f"{timing.p10_ms:.2f} to {timing.p90_ms:.2f}",
        f"{timing.cpu_ms:.2f}",
        "" if line.error is None else f"{line.error:.1%}",
    ).rstrip()
