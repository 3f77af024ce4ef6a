from benchmarks.live.running import Running
from egosense.runtime.service.switches import save_switch


def test_the_demo_recognises_new_takes_with_the_camera_off_and_leaves_no_trace(
    home, default_bundle
):
    save_switch("audio", on=False)
    with Running("demo", "--speed", 4, "--port", 0, home=home) as demo:
        assert demo.wait() == 0
    blind = [window for window in demo.windows if 28 < window["end"] <= 40]
    assert {tuple(window["sensors"]) for window in blind} == {("audio", "imu")}
    assert blind[-1]["activity"] == "walking on grass"
    assert demo.windows[-1]["sensors"] == ["video", "audio", "imu"]
    assert {"riding a motorcycle", "walking on grass"} <= {w["activity"] for w in demo.windows}
    assert {window["source"] for window in demo.windows} == {"simulated wearer"}
    assert len(demo.of_type("start")) == len(demo.of_type("end")) > 0
    assert demo.log.rstrip().endswith("egosense run")
    assert not (home / "library.sqlite").exists()
