"""`reproduce`: every training behind MMG-Ego4D's Tables 3 to 6, beside the published figures."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from egosense.errors import InputError
from egosense.sensors.names import subset_name
from egosense.training.bundling.weighing import Subset
from egosense.training.data.checks import CheckedManifest
from egosense.training.data.samples import Samples
from egosense.training.data.splits import divide
from egosense.training.estimate import announce_training
from egosense.training.evaluation import published
from egosense.training.evaluation.few_shot import (
    FINE_TUNED,
    Protocol,
    few_shot_figures,
    pool_for_episodes,
)
from egosense.training.evaluation.figures import Figure, Report, Row, Table
from egosense.training.evaluation.parts import check_episodes
from egosense.training.evaluation.published import FULL, NO_EPISODES
from egosense.training.evaluation.settings import Setting
from egosense.training.evaluation.supervised import HEAD, head_figures
from egosense.training.evaluation.variants import CLS, UNMARKED, Variants
from egosense.training.evaluation.words import AM3, Words, am3_figures
from egosense.training.stages.bench import Bench
from egosense.training.stages.words import Vocabulary, train_words
from egosense.training.train import check_classes
from egosense.training.workspace import Request, Workspace

log = logging.getLogger(__name__)

TOP_1, FEW_SHOT = "top-1", "few-shot"
# Where a manifest names no novel classes, this share of them is made so.
NOVEL_SHARE = 0.25
MOST_AM3_EPISODES = 1000
SPLITS = ("train", "val", "unlabelled", "test", "novel")


@dataclass(frozen=True, slots=True)
class Plan:
    learning: Samples
    test: Samples
    novel: Samples
    notes: list[str]


def reproduce(manifest: Path, request: Request, protocol: Protocol) -> Report | None:
    """Finished trainings stay in the cache, so a second run only measures."""
    with Workspace(request, every_frame=request.config.data.every_frame) as workspace:
        found = workspace.survey(manifest, CheckedManifest(manifest), SPLITS)
        check_classes(manifest, found.outline, request.sensors)
        outline = plan(manifest, found.outline, protocol)
        workspace.announce(found)
        stages = request.config.stages
        planned = [stages.unimodal, *[stages.multimodal] * 10, *[stages.meta, stages.alignment] * 2]
        unread = workspace.bench(divide(outline.learning, held_out=0, seed=0))
        announce_training(unread, workspace.choice, outline.learning.sensors, planned, passes=1)

        chosen = plan(manifest, workspace.extract(found), protocol)
        held_out, seed = request.config.data.held_out, request.config.seed
        bench = workspace.bench(divide(chosen.learning, held_out=held_out, seed=seed), "reproduce")
        tables = all_tables(bench, chosen, workspace.vocabulary(found.label_names), protocol)
        log.info("The checkpoints are kept in %s.", bench.trainer.folder)
        report = Report(f"MMG-Ego4D's and AM3's tables on {manifest}", tables, chosen.notes)
        return report if workspace.accelerator.is_main_process else None


def plan(manifest: Path, samples: Samples, protocol: Protocol) -> Plan:
    """As in the paper, every training sees the base classes only."""
    notes = [
        "The published figures are from the papers' own data. The measured ones are from this "
        "manifest: compare their pattern, not their size."
    ]
    test, novel = samples.split("test").labelled(), samples.split("novel").labelled()
    classes = samples.split("train").classes
    if not len(test):
        raise InputError(
            f'{manifest} has no usable row in the split "test". Move some groups there.'
        )
    if not len(novel) and len(classes) >= 3 * protocol.ways:
        count = max(protocol.ways, round(NOVEL_SHARE * len(classes)))
        withheld = np.random.default_rng(0).permutation(classes)[:count]
        novel, samples = test.of_classes(withheld), samples[~np.isin(samples.labels, withheld)]
        names = ", ".join(sorted(samples.label_names[label] for label in withheld))
        notes.append(f"These classes were kept out of training, to be the novel ones: {names}.")
    elif not len(novel):
        novel = test
        notes.append(
            "There are too few classes to keep some out of training, so the few-shot episodes use "
            "new groups of the trained classes. That is easier than the paper's novel classes."
        )
    check_episodes(manifest, novel, protocol)
    base = test.of_classes(samples.split("train").classes)
    return Plan(samples, base, pool_for_episodes(novel), notes)


def all_tables(
    bench: Bench, chosen: Plan, vocabulary: Vocabulary, protocol: Protocol
) -> list[Table]:
    sensors = bench.data.fit.labelled().sensors
    measures = _Measures(
        Variants(bench, sensors, test=chosen.test, novel=chosen.novel), sensors, protocol
    )
    size = f"{protocol.ways}-way {protocol.shots}-shot, {protocol.episodes} episodes"
    return [
        Table("table 3", f"Table 3: each sensor alone (few-shot is {size})", measures.table_3()),
        Table("table 4", f"Table 4: {size}", measures.table_4()),
        Table("table 5", "Table 5: supervised top-1", measures.table_5()),
        Table("table 6", "Table 6: ablations", measures.table_6()),
        Table("section 6.3", "Section 6.3: ablations with no published figure", measures.others()),
        Table("am3 table 4", "AM3's Table 4: the input of h", measures.mixing(vocabulary)),
    ]


@dataclass(frozen=True, slots=True)
class _Measures:
    variants: Variants
    sensors: Subset
    protocol: Protocol

    def table_3(self) -> list[Row]:
        rows = []
        for subset, (few_shot, top_1) in published.TABLE_3.items():
            figures: dict[str, Figure] = {}
            if subset[0] in self.sensors:
                tested, pool = self.variants.alone(subset[0])
                episodic = few_shot_figures(pool, Setting(subset, subset), self.protocol)
                figures = _renamed(episodic, FINE_TUNED, FEW_SHOT)
                figures |= _renamed(head_figures(*tested, subset), HEAD, TOP_1)
            rows.append(Row({"sensor": subset[0]}, figures, {FEW_SHOT: few_shot, TOP_1: top_1}))
        return rows

    def table_4(self) -> list[Row]:
        return [
            Row(self._described(setting), self._few_shot(FULL, setting), {FINE_TUNED: figure})
            for setting, figure in published.TABLE_4.items()
        ]

    def table_5(self) -> list[Row]:
        return [
            Row(self._described(setting), self._supervised(FULL, setting), {HEAD: figure})
            for setting, figure in published.TABLE_5.items()
        ]

    def table_6(self) -> list[Row]:
        rows = []
        for setting, by_variant in published.TABLE_6.items():
            for variant, (top_1, few_shot) in by_variant.items():
                figures = _renamed(self._few_shot(variant, setting), FINE_TUNED, FEW_SHOT)
                stated = {FEW_SHOT: few_shot}
                if top_1 is not None:
                    figures = _renamed(self._supervised(variant, setting), HEAD, TOP_1) | figures
                    stated = {TOP_1: top_1} | stated
                rows.append(Row(self._described(setting) | {"variant": variant}, figures, stated))
        return rows

    def others(self) -> list[Row]:
        regular = Setting(self.sensors, self.sensors)
        return [
            Row({"variant": variant}, self._supervised(variant, regular))
            for variant in (FULL, CLS, UNMARKED)
        ]

    def mixing(self, vocabulary: Vocabulary) -> list[Row]:
        network, pool = (
            self.variants.meta_trained(FULL),
            self.variants.few_shot(FULL, episodes=True),
        )
        protocol = replace(self.protocol, episodes=min(self.protocol.episodes, MOST_AM3_EPISODES))
        rows = []
        for seen, stated in published.MIXING_INPUTS.items():
            bench = self.variants.bench_for(f"h({seen})", {"am3": {"mixing_input": seen}})
            am3 = train_words(bench, network, vocabulary, sensors=self.sensors).am3
            figures: dict[str, Figure] = {}
            names = {1: "1-shot", 5: "5-shot"}
            for shots, name in names.items():
                words = Words(am3, vocabulary.names)
                measured = am3_figures(pool, self.sensors, words, protocol, shots=shots)
                figures |= _renamed(measured, AM3, name)
            stated_by_name = dict(zip(names.values(), stated, strict=True))
            rows.append(Row({"input": f"h({', '.join(seen)})"}, figures, stated_by_name))
        return rows

    def _few_shot(self, variant: str, setting: Setting) -> dict[str, Figure]:
        if (here := self._here(setting)) is None:
            return {}
        episodes = variant != NO_EPISODES
        pool = self.variants.few_shot(variant if episodes else FULL, episodes=episodes)
        return few_shot_figures(pool, here, self.protocol, baselines=variant == FULL)

    def _supervised(self, variant: str, setting: Setting) -> dict[str, Figure]:
        if (here := self._here(setting)) is None:
            return {}
        return head_figures(*self.variants.supervised(variant, here.taught), here.asked)

    def _here(self, setting: Setting) -> Setting | None:
        """The setting among the sensors that the manifest has, if it is still of its kind."""
        here = Setting(*(tuple(s for s in side if s in self.sensors) for side in setting))
        return here if here.taught and here.asked and here.kind == setting.kind else None

    def _described(self, setting: Setting) -> dict[str, str]:
        described = setting.described("learns from", "asked")
        if len(self.sensors) == len(published.TABLE_3):
            return described
        here = self._here(setting)
        return described | {"here": " to ".join(map(subset_name, here)) if here else "-"}


def _renamed(figures: dict[str, Figure], method: str, name: str) -> dict[str, Figure]:
    return {name: figures[method]} if method in figures else {}
