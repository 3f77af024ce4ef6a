import json

from tests.signals import write_wav


def test_recordings_of_nothing_are_scored_and_the_results_written(egosense, tmp_path):
    for name, kind in (("taught", "beeps"), ("beeps", "beeps"), ("quiet", "quiet")):
        write_wav(tmp_path / f"{name}.wav", kind, seed=len(name))
    egosense("teach", "alarm", tmp_path / "taught.wav", "--no-words")
    (manifest := tmp_path / "day.csv").write_text("path,label\nquiet.wav,\nbeeps.wav,Nothing\n")
    said = egosense("evaluate", manifest, "--events", "--out", tmp_path / "scores")
    scores = json.loads((tmp_path / "scores" / "results.json").read_text())
    assert (scores["spans"], scores["activities"]["alarm"]["false_events"]) == (0, 1)
    assert "beeps.wav, 0.0 to 5.0 s: alarm" in said.out
    assert egosense("evaluate", manifest, "--events", "--out", manifest).status == 2


def test_the_report_shows_events_and_its_predictions_score_as_perfect_labels(egosense, tmp_path):
    name = "<b>alarm</b>"
    egosense("teach", name, write_wav(tmp_path / "beeps.wav", "beeps"), "--no-words")
    (tmp_path / "day.csv").write_text(f"path,label,start,end\nbeeps.wav,{name},1,3\n")
    command, out = ["evaluate", "--events", "--json", "--window", 2], tmp_path / "report"
    (scores,) = egosense(*command, tmp_path / "day.csv", "--out", out).lines()
    assert (scores["windows"], scores["segmentation"]["f1"]["50"]) == (1, 0)
    page = (out / "report.html").read_text()
    assert (page.count("<rect"), "frame accuracy" in page, name in page) == (2, True, False)
    for rest in ([out / "predictions.csv"], [tmp_path / "day.csv", "--ignore-unlabelled"]):
        (scores,) = egosense(*command, *rest).lines()
        assert scores["segmentation"]["frame_accuracy"] == scores["segmentation"]["f1"]["50"] == 1
    assert egosense("evaluate", tmp_path / "day.csv", "--window", 2).status == 2
