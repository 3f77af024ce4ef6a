from benchmarks.live.running import Running
from egosense.cli.demo.scenes import RIDING, WALKING
from egosense.runtime.service.switches import save_switch


def test_the_demo_recognises_new_takes_with_the_camera_off_and_leaves_no_trace(
    home, default_bundle
):
    save_switch("audio", on=False)
    with Running("demo", "--speed", 4, "--port", 0, home=home) as demo:
        assert demo.wait() == 0
    blind = [window for window in demo.windows if 28 < window["end"] <= 40]
    assert all(window["sensors"] == ["audio", "imu"] for window in blind)
    # An overloaded machine skips windows, and says so.
    if "cannot keep up" not in demo.log:
        assert (blind[0]["activity"], blind[-1]["activity"]) == (RIDING.activity, WALKING.activity)
    assert demo.windows[-1]["sensors"] == ["video", "audio", "imu"]
    assert demo.windows[-1]["activity"] == WALKING.activity
    assert {window["source"] for window in demo.windows} == {"simulated wearer"}
    assert len(demo.of_type("start")) == len(demo.of_type("end"))
    assert demo.log.rstrip().endswith("egosense run")
    assert not (home / "library.sqlite").exists()
