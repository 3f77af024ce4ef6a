"""`evaluate`: the papers' tables for a bundle on a manifest. Nothing is trained but probes."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.library.records import Lesson, Take
from egosense.library.store import LibraryStore
from egosense.library.teaching import teach_all
from egosense.models.am3 import Am3
from egosense.progress import with_progress
from egosense.runtime.embedding.model import Model
from egosense.runtime.embedding.shared import shared_sensors
from egosense.runtime.scoring.scorer import Scorer
from egosense.runtime.scoring.vectors import SENSOR_OF, unit
from egosense.sensors.names import SENSORS, Subset, subset_name, subsets
from egosense.text import name_key
from egosense.training.bundling.writing import read_weights
from egosense.training.data.checks import CheckedManifest, choose_split
from egosense.training.data.samples import NO_LABEL, Indices, Samples
from egosense.training.evaluation.few_shot import (
    EpisodeProtocol,
    NamedClasses,
    am3_figures,
    few_shot_figures,
    generalised_rows,
    pool_for_episodes,
)
from egosense.training.evaluation.figures import Figure, Prediction, Results, TableRow
from egosense.training.evaluation.published import all_settings, settings_for
from egosense.training.evaluation.supervised import Embedded, Head, head_figures
from egosense.training.stages.trainer import PROTOTYPE_EXAMPLES
from egosense.training.workspace import Request, Workspace

SCORER = "egosense scorer"
MOST_TAUGHT_WINDOWS = 64
# Without a shared space, heads and prototypes work on these spaces, concatenated.
OWN_SPACES = ("video", "movement", "audio", "motion", "posture")


def evaluate(
    manifest: Path,
    request: Request,
    *,
    split: str | None = None,
    ways: int | None = None,
    shots: int | None = None,
    episodes: int = 1000,
) -> Results | None:
    """Refuses `ways` or `shots` that the data cannot give. Only the main process gets results."""
    bundle, rows = request.base, CheckedManifest(manifest)
    split = choose_split(manifest, {row.split for row in rows}, split)
    classes = [name_key(activity.name) for activity in bundle.manifest.activities]
    is_trained = any(name_key(row.label) in classes for row in rows)
    with Workspace(request) as workspace:
        found = workspace.survey(manifest, rows, [split, "novel"] + ["train"] * (not is_trained))
        labels = {name_key(name): number for number, name in enumerate(found.outline.label_names)}
        trained = np.array([labels.get(key, NO_LABEL) for key in classes if is_trained], np.intp)
        _, tested, novel = _divide(found.outline, split, trained)
        protocol = EpisodeProtocol(shots=shots or 5, episodes=episodes, seed=request.config.seed)
        protocol = replace(protocol, ways=ways) if ways else protocol.fitted_to(novel or tested)
        if ways or shots or (found.outline.split("novel") and not request.limit):
            protocol.check(manifest, novel or tested)
        taught, tested, novel = _divide(workspace.extract(found), split, trained)
        if not tested + novel:
            raise InputError(f"{manifest} has no usable labelled row to test on. Check --sensors.")
        known = shared_sensors(bundle.manifest.shared) or SENSORS
        if not (sensors := (tested + novel).only(known).sensors):
            raise InputError(f"{bundle.folder} was trained on none of the sensors in {manifest}.")
        if not workspace.accelerator.is_main_process:
            return None
        report = Results(f"{bundle.folder} on {manifest}", [], [])
        if split in ("train", "val"):
            report.notes.append(
                f'The split "{split}" is tested. A bundle that was trained with these rows looks '
                "better than it is."
            )
        with Model(bundle, request.backend) as model:
            evaluation = _Evaluation(
                model, sensors, trained, protocol, found.paths_by_row(), report
            )
            base = evaluation.supervised(taught.only(sensors), tested) if tested else None
            evaluation.few_shot(workspace, base, evaluation.embed(novel) if novel else None)
        return report.with_confusion(sensors)


def _divide(samples: Samples, split: str, trained: Indices) -> tuple[Samples, Samples, Samples]:
    """Samples to teach an untrained bundle, to test the base classes, and of novel classes."""
    samples = samples.labelled()
    taught = samples[:0] if len(trained) or split == "train" else samples.split("train")
    tested = samples.split(split) if split != "novel" else samples[:0]
    is_known = np.isin(tested.labels, trained if len(trained) else (taught or tested).classes)
    novel = samples.split("novel") + tested[~is_known]
    return taught, tested[is_known], pool_for_episodes(novel[~np.isin(novel.labels, trained)])


@dataclass(frozen=True, slots=True)
class _Evaluation:
    model: Model
    sensors: Subset
    # The manifest's label for each of the bundle's classes, if it has any of them.
    trained: Indices
    protocol: EpisodeProtocol
    paths: dict[int, str]
    report: Results

    def embed(self, samples: Samples, scorer: Scorer | None = None) -> Embedded:
        """Once for each set of sensors. With a `scorer`, its predictions go into the report too."""
        spaces = ("shared",) if self.model.spaces.shared else OWN_SPACES
        found: dict[tuple[Subset, str], np.ndarray] = {}
        for index, window in enumerate(with_progress(samples.windows(), "Embedding", len(samples))):
            clip = Prediction.unanswered(samples, index, window, self.paths)
            for subset in subsets(self.sensors):
                vectors = self.model.spaces.embed(window.only(subset).tokens)
                for space in vectors.keys() & spaces:
                    if (subset, space) not in found:
                        found[subset, space] = np.zeros((len(samples), len(vectors[space])), "f4")
                    found[subset, space][index] = vectors[space]
                if scorer and vectors:
                    judged = scorer.judge(vectors)
                    name = "" if judged.best is None else scorer.activities[judged.best].name
                    score = np.nan_to_num(judged.scores).max(initial=0)
                    self.report.predictions.append(clip.answered(subset, name, score))
        if self.model.spaces.shared:
            return Embedded(samples, {subset: rows for (subset, _), rows in found.items()})
        own = [
            (space, found[self.sensors, space])
            for space in spaces
            if (self.sensors, space) in found
        ]
        masked = {
            s: [rows * (SENSOR_OF[name] in s) for name, rows in own] for s in subsets(self.sensors)
        }
        return Embedded(
            samples, {subset: unit(np.hstack(parts)) for subset, parts in masked.items()}
        )

    def supervised(self, taught: Samples, tested: Samples) -> Embedded:
        shared, sensors = self.model.bundle.manifest.shared, self.sensors
        embedded = self.embed(tested, self._scorer(taught, tested))
        settings, heads = settings_for(sensors, sensors), {}
        if len(self.trained) and shared:
            directions = read_weights(self.model.bundle)[1]["head.weight"].numpy()
            heads = {shared.labelled: Head.of_cosines(self.trained, directions)}
            settings = settings_for(shared.labelled, sensors)
        elif taught.sensors == sensors:
            examples = self.embed(taught.of_each_class(PROTOTYPE_EXAMPLES))
            settings = all_settings(sensors, across_sensors=shared is not None)
            heads = {one: Head.fit(examples, one) for one in {each.taught for each in settings}}
        answers = defaultdict(list)
        for each in self.report.predictions:
            answers[each.sensors].append((each.predicted == each.label, each.row))
        rows = []
        for setting in settings:
            head, described = heads.get(setting.taught), setting.described("labels on", "tested on")
            figures = head_figures(head, embedded, setting.asked) if head else {}
            # The scorer was taught once, with the sensors of the first setting.
            if setting.taught == settings[0].taught and (
                own := answers[subset_name(setting.asked)]
            ):
                figures[SCORER] = Figure.of_windows(*np.array(own).T)
            rows.append(
                TableRow(described if head else described | {"labels on": "words"}, figures)
            )
        title = f"Supervised top-1: {len(tested)} windows of {len(tested.classes)} classes"
        self.report.add("supervised", title, rows)
        kept = pool_for_episodes(tested).table[["key", "window", "row"]]
        return embedded[np.isin(tested.table[["key", "window", "row"]], kept)]

    def few_shot(self, workspace: Workspace, base: Embedded | None, novel: Embedded | None) -> None:
        bundle, report, sensors = self.model.bundle, self.report, self.sensors
        parts = {name: part for name, part in (("base", base), ("novel", novel)) if part}
        for name, part in parts.items():
            protocol = self.protocol.fitted_to(part.samples)
            rows = [
                TableRow(
                    setting.described("support", "query"), few_shot_figures(part, setting, protocol)
                )
                for setting in all_settings(sensors, across_sensors=bool(bundle.manifest.shared))
            ]
            title = f"{protocol}, {name} classes, {protocol.episodes} episodes"
            if not report.add(f"few-shot {name}", title, rows):
                report.notes.append(
                    f"The {name} classes have too few examples, or too few groups, for {protocol} "
                    "episodes. Try --shots 1."
                )
        if not bundle.manifest.shared:
            report.notes.append(
                "This bundle has no shared space, so heads and prototypes see the sensors' own "
                "spaces side by side. Zero-shot and AM3 tables need `align` or `train` first."
            )
            return
        # These tables are of the novel classes, or for want of any the base ones.
        settings, weights = read_weights(bundle)
        names = workspace.vocabulary(part.samples.label_names).names
        words = NamedClasses(Am3.from_weights(settings["am3"], weights, prefix="am3."), names)
        rows = [
            TableRow(
                {"shots": str(shots)}, am3_figures(part, sensors, words, protocol, shots=shots)
            )
            for shots in (0, 1, 5)
        ]
        report.add("am3", f"Words and examples, {protocol.ways}-way, {name} classes", rows)
        if len(self.trained) and base and novel:
            unknown, classes = [0.0] * bundle.manifest.shared.width, bundle.manifest.activities
            means = torch.tensor([one.prototypes.get("shared", unknown) for one in classes])
            rows = generalised_rows(base, novel, (self.trained, means), sensors, words, protocol)
            report.add("generalised", "Generalised few-shot, all classes", rows)
        elif len(self.trained) and novel:
            report.notes.append(
                'Generalised few-shot needs a split "test" of the base classes too.'
            )

    def _scorer(self, taught: Samples, tested: Samples) -> Scorer:
        """The bundle's classes, or else the manifest's as `taught`, in a library of its own."""
        names = [tested.label_names[label] for label in (tested + taught).classes]
        chosen = taught.of_each_class(MOST_TAUGHT_WINDOWS)
        takes = (chosen[chosen.rows == row] for row in np.unique(chosen.rows))
        lessons = [
            Lesson(t.label_names[t.labels[0]], Take([*t.windows()]), label_set="manifest")
            for t in takes
        ]
        with tempfile.TemporaryDirectory() as scratch:
            library = LibraryStore(Path(scratch) / "library.sqlite")
            catalog = Catalog(self.model, library, only=None if len(self.trained) else names)
            if lessons:
                teach_all(catalog, lessons, review=False)
            return catalog.scorer
