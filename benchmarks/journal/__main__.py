"""`python -m benchmarks.journal --data FOLDER [NAME...]`"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.journal import accuracy, day, month
from benchmarks.recognition.context import BenchmarkContext
from egosense.api.bundles import default_bundle
from egosense.runtime.embedding.model import Model

WORKS = (
    accuracy.search,
    accuracy.kitchen,
    accuracy.wrist,
    accuracy.desk,
    day.watch,
    day.matches,
    day.naming,
    month.month,
)
BENCHMARKS = {work.__name__: work for work in WORKS}


def main(
    data: Annotated[Path, typer.Option(help="A folder for each public set, with its manifest.")],
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(BENCHMARKS))] = None,
    training_rows: Annotated[bool, typer.Option(help="Ask about training rows only.")] = False,
) -> None:
    with Model(default_bundle(), threads=1) as model:
        for name in names or BENCHMARKS:
            with tempfile.TemporaryDirectory() as scratch:
                BENCHMARKS[name](BenchmarkContext(data, model, Path(scratch), training_rows))


if __name__ == "__main__":
    typer.run(main)
