import pytest

from egosense.errors import InputError
from egosense.training.evaluation.few_shot import Protocol
from egosense.training.evaluation.report import as_text
from egosense.training.reproduce import plan, reproduce
from egosense.training.stages.feeding import Feeder
from tests.training.made_up import made_up_samples, small_config

FEW_STEPS = {"steps": 2, "batch_size": 8, "checks": 1}
BRIEF = dict.fromkeys(["unimodal", "multimodal", "meta", "alignment", "words"], FEW_STEPS)


def test_every_published_row_is_measured_and_a_second_run_trains_nothing(
    synthetic, request_for, monkeypatch
):
    request = request_for(config=small_config(stages=BRIEF, data={"held_out": 0}), limit=32)
    protocol = Protocol(ways=3, shots=1, episodes=10)
    report = reproduce(synthetic.manifest, request, protocol)
    assert [len(table.rows) for table in report.tables] == [3, 13, 10, 12, 3, 4]
    for table in report.tables[:4]:
        assert all(row.published.keys() <= row.figures.keys() for row in table.rows)
    regular = next(line for line in as_text(report).splitlines() if "55.66" in line)
    assert regular.split()[:3] == ["regular", "video+audio+imu", "video+audio+imu"]

    run = Feeder.run

    def run_without_training(self, network, draw):
        assert not network.training
        return run(self, network, draw)

    monkeypatch.setattr(Feeder, "run", run_without_training)
    assert reproduce(synthetic.manifest, request, protocol) == report


def test_novel_classes_are_kept_out_of_every_training(tmp_path):
    chosen = plan(tmp_path, made_up_samples(classes=20, test_groups=3), Protocol())
    assert len(chosen.novel.classes) == 5
    assert not set(chosen.novel.classes) & {*chosen.learning.classes, *chosen.test.classes}
    assert not set(chosen.novel.groups) & set(chosen.learning.split("train").groups)


def test_a_manifest_with_no_test_split_is_refused(tmp_path):
    with pytest.raises(InputError, match='split "test"'):
        plan(tmp_path, made_up_samples(), Protocol())
