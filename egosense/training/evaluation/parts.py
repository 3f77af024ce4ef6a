"""Which rows of a manifest are tested, and whether there are enough of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.training.data.checks import refuse
from egosense.training.data.episodes import EpisodeSampler
from egosense.training.data.samples import Indices, Samples
from egosense.training.evaluation.few_shot import Protocol, pool_for_episodes


@dataclass(frozen=True, slots=True)
class Parts:
    # What an untrained bundle is taught from.
    taught: Samples
    # Of the classes that were trained on, or are taught.
    tested: Samples
    # Of all other classes.
    novel: Samples


def divide_for_testing(samples: Samples, split: str, trained: Indices) -> Parts:
    samples = samples.labelled()
    taught = samples[:0] if len(trained) or split == "train" else samples.split("train")
    tested = samples.split(split) if split != "novel" else samples[:0]
    known = trained if len(trained) else taught.classes if len(taught) else tested.classes
    is_known = np.isin(tested.labels, known)
    novel = samples.split("novel") + tested[~is_known]
    return Parts(
        taught, tested[is_known], pool_for_episodes(novel[~np.isin(novel.labels, trained)])
    )


def check_episodes(manifest: Path, samples: Samples, protocol: Protocol) -> None:
    """Refuses classes that cannot give the episodes that were asked for."""
    able = EpisodeSampler(samples.labels, samples.groups, shots=protocol.shots, queries=1).classes
    rows = samples.table["row"]
    refuse(
        manifest,
        (
            f'row {rows[samples.labels == label].min()}: "{samples.label_names[label]}" has too '
            f"few examples for a {protocol.shots}-shot episode, which needs {protocol.shots}, and "
            "a query from another group. Add rows, lower --shots, or remove that class."
            for label in np.setdiff1d(samples.classes, able)
        ),
    )
    if len(able) < protocol.ways:
        raise InputError(
            f"{manifest} has {len(able)} classes to draw episodes from, too few for "
            f"{protocol.ways}-way ones. Lower --ways."
        )
