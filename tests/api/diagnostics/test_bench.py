import json

from typer.testing import CliRunner

from egosense.api.diagnostics import bench
from egosense.api.diagnostics.bench import Lap, Timing
from egosense.cli.main import app


def test_a_timing_gives_the_median_and_spread_of_its_samples():
    result = Timing.of([Lap(wall_ms=value, cpu_ms=2 * value) for value in range(101)])
    assert result == Timing(median_ms=50, p10_ms=10, p90_ms=90, cpu_ms=100, runs=101)


def test_bench_times_every_model_and_stage(default_bundle, monkeypatch):
    monkeypatch.setattr(bench, "LEAST_RUNS", 1)
    result = CliRunner().invoke(app, ["bench", "--json", "--seconds", "0"], catch_exceptions=False)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    timed = {(line["stage"], line["backend"]) for line in lines}
    assert timed >= {
        ("video model", "onnxruntime int8"),
        ("video model", "onnxruntime fp32"),
        ("audio model", "onnxruntime int8"),
        ("5 s of sound to tokens", "as run uses it"),
    }
    assert all(line["timing"]["median_ms"] > 0 for line in lines)
