"""The course that `train` and `align` share: learn, measure on groups set aside, learn again."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from egosense.models.network import Network
from egosense.training.bundling.own_spaces import OwnSpaces
from egosense.training.bundling.placing import drafted
from egosense.training.bundling.weighing import (
    Subset,
    Weighing,
    weigh_classes,
    weigh_without_labels,
)
from egosense.training.bundling.writing import Learned, list_activities, write_bundle
from egosense.training.stages.bench import Bench
from egosense.training.stages.words import train_words
from egosense.training.workspace import Workspace

log = logging.getLogger(__name__)


def learn_bundle(
    workspace: Workspace,
    bench: Bench,
    pipeline: Callable[[Bench], Network],
    *,
    labelled: Subset,
    out: Path,
    keep_old_as: Path | None = None,
) -> Weighing:
    """Writes the bundle, and returns what was measured."""
    learned = learn(workspace, bench, pipeline, labelled)
    activities = list_activities(learned)
    if workspace.accelerator.is_main_process:
        log.info("Exporting, and checking the graphs against PyTorch.")
        with drafted(out, keep_old_as=keep_old_as) as draft:
            write_bundle(learned, activities, workspace.choice, draft)
        shutil.rmtree(bench.trainer.folder, ignore_errors=True)
    return learned.weighing


def learn(
    workspace: Workspace, bench: Bench, pipeline: Callable[[Bench], Network], labelled: Subset
) -> Learned:
    vocabulary = workspace.vocabulary(bench.data.whole.label_names)
    network = pipeline(bench)
    words = train_words(bench, network, vocabulary, sensors=labelled)
    own = OwnSpaces(bench, network, workspace.choice, workspace.backend)
    weighing = (
        weigh_classes(bench, network, own, labelled)
        if labelled
        else weigh_without_labels(bench, network)
    )
    if bench.config.data.refit and len(bench.data.fit) < len(bench.data.whole):
        # Only a few slopes and weights carry over from the first network.
        log.info("Training again, now with the groups that were set aside.")
        bench = bench.on_all_groups()
        network = pipeline(bench)
        words = train_words(bench, network, vocabulary, sensors=labelled, start=words.start)
        own = OwnSpaces(bench, network, workspace.choice, workspace.backend)
    return Learned(bench, network, words, own, weighing, labelled)
