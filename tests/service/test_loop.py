"""The loop with the real models, on a simulated clock."""

import time
from datetime import datetime

import numpy as np
import pytest
from msgspec import structs

from egosense.cli.commands.replay import parse_toggle
from egosense.cli.demo.wearer import RIDING, WALKING, perform
from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.store import LibraryStore
from egosense.library.teaching import teach
from egosense.runtime.embedding.model import Model
from egosense.runtime.recognizer import RecognizerOptions, StreamRecognizer
from egosense.runtime.replay import replay_chunks
from egosense.runtime.results import EventEnd, EventStart, WindowResult
from egosense.runtime.scoring.activity import Rules
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.sensors.chunks import AudioChunk
from egosense.sensors.names import SENSORS
from egosense.sensors.switches import Switches
from egosense.service import live_catalog, wall_clock
from egosense.service.loop import RunPlan, Service
from egosense.service.outputs.output import Outputs
from tests.virtual_devices.feed import CHUNK_SECONDS, SimulatedFeed

BLIND = ("audio", "imu")


@pytest.fixture(scope="module")
def model(default_bundle):
    with Model(default_bundle) as loaded:
        yield loaded


@pytest.fixture
def catalog(model, monkeypatch):
    """It knows walking, by sound and motion."""
    monkeypatch.setattr(live_catalog, "CATCH_UP_SECONDS", 60)
    library = LibraryStore()
    library.configure("walking", use_words=False)
    catalog = Catalog(model, library, ["walking"])
    windows = encode_chunks(WindowStream(model.encoders, BLIND), walk(5, seed=0), [(0, 5)])
    teach(catalog, "walking", Take(list(windows)), use_words=False)
    return catalog


def walk(seconds, *, seed=1, sensors=SENSORS):
    chunks = perform(WALKING, start=0, seconds=seconds, seed=seed)
    return [chunk for chunk in chunks if chunk.sensor in sensors]


class Rig:
    def __init__(self, catalog, chunks, *, sensors=BLIND, delays=None, policy="always", **plan):
        self.results, self.statuses = [], []
        self.feed = SimulatedFeed(chunks, sensors=sensors, delays=delays)
        options = RecognizerOptions(sensors=sensors, camera_policy=policy)
        plan = RunPlan(**{"kind": "run", "name": "live", "options": options} | plan)
        switches = Switches(saved=plan.kind == "run")
        self.service = Service(
            catalog, self.feed, plan, switches=switches, outputs=Outputs([self]), displays=[self]
        )

    def write(self, result):
        self.results.append(result)

    def show(self, status, activities):
        self.statuses.append(status)

    def run_until(self, seconds):
        while self.feed.now() < seconds and not self.service.is_finished:
            self.service.tick()

    def of(self, kind):
        return [result for result in self.results if isinstance(result, kind)]

    @property
    def windows(self):
        return self.of(WindowResult)


def without_live_fields(result):
    return structs.replace(result, **{"latency" if hasattr(result, "latency") else "utc": None})


def test_paced_results_are_exactly_those_of_full_speed_whatever_arrives_late(catalog):
    chunks = [*walk(5), *perform(RIDING, start=5, seconds=3, seed=2)]
    toggles = tuple(map(parse_toggle, ["video=off@2", "audio=off@3.5", "video=on@6"]))
    recognizer = StreamRecognizer(catalog, source="live")
    expected = list(replay_chunks(recognizer, chunks, end=7.6, toggles=toggles))
    delays = {"video": 0.2, "imu": 0.3}
    rig = Rig(
        catalog, chunks, sensors=SENSORS, delays=delays, kind="replay", end=7.6, toggles=toggles
    )
    rig.run_until(20)
    assert [without_live_fields(result) for result in rig.results] == expected
    assert rig.of(EventStart)


@pytest.mark.parametrize("delay", [0.0, 0.7])
def test_a_window_is_made_as_soon_as_its_latest_sensor_is_in(catalog, delay):
    rig = Rig(catalog, walk(5, sensors=BLIND), delays={"audio": delay})
    rig.run_until(4)
    latencies = [window.latency for window in rig.windows]
    assert latencies == pytest.approx([CHUNK_SECONDS + delay] * 3, abs=0.011)
    assert {window.sensors for window in rig.windows} == {BLIND}


def test_slow_inference_skips_windows_and_says_so(catalog, monkeypatch, caplog):
    rig = Rig(catalog, walk(30, sensors=BLIND))
    encode = catalog.model.encoders.encode_sound

    def slowly(*sound):
        rig.feed.seconds += 2.5
        return encode(*sound)

    monkeypatch.setattr(catalog.model.encoders, "encode_sound", slowly)
    rig.run_until(30)
    assert max(window.latency for window in rig.windows) <= 2.5 + 1 + CHUNK_SECONDS
    health = rig.statuses[-1].health
    assert health.overloaded
    assert health.windows + health.skipped_windows == rig.windows[-1].end
    assert caplog.text.count("cannot keep up") == 1


def test_a_window_that_is_made_late_still_has_the_camera(catalog):
    rig = Rig(catalog, walk(18), sensors=SENSORS)
    for late in (5.0, 5.3, 5.4):
        rig.feed.seconds += late
        rig.service.tick()
    assert [(window.end, window.sensors) for window in rig.windows] == [
        (end, SENSORS) for end in (4, 10, 15)
    ]


def test_off_releases_the_device_leaves_the_next_window_and_is_saved(catalog):
    rig = Rig(catalog, walk(4, sensors=BLIND))
    rig.run_until(1.8)
    rig.service.ask(lambda: rig.service.switch("audio", False))
    rig.run_until(2.5)
    assert [window.sensors for window in rig.windows] == [BLIND, ("imu",)]
    assert (rig.feed.open, Switches().off) == ({"imu"}, {"audio"})


def test_a_replay_saves_no_switch(catalog):
    Rig(catalog, [], kind="replay").service.switch("audio", False)
    assert not Switches().off


def test_a_toggle_never_switches_on_what_the_user_has_switched_off(catalog):
    toggles = tuple(map(parse_toggle, ["audio=off@1", "audio=on@3"]))
    rig = Rig(catalog, walk(6, sensors=BLIND), kind="demo", toggles=toggles)
    rig.run_until(1.5)
    rig.service.switch("audio", False)
    while rig.feed.now() < 5:
        rig.service.tick()
        assert rig.feed.open == {"imu"}
    assert rig.windows[-1].sensors == ("imu",)


def test_health_counts_neither_an_absent_camera_nor_the_time_before_the_start(catalog):
    rig = Rig(catalog, [], sensors=SENSORS, options=RecognizerOptions(origin=60))
    rig.feed.seconds, rig.feed.unplugged = 60, {"video"}
    rig.run_until(62.5)
    health = rig.statuses[-1].health
    assert (health.camera_share, round(health.running_seconds)) == (None, 2)


def test_a_library_change_by_another_process_is_in_the_very_next_window(catalog):
    rig = Rig(catalog, walk(6, sensors=BLIND))
    rig.run_until(3.8)
    assert rig.windows[-1].activity == "walking"
    LibraryStore().undo()
    rig.run_until(4.5)
    assert rig.windows[-1].scores == {}
    assert len(rig.of(EventEnd)) == 1


def test_a_damaged_library_is_reported_once_and_recognition_goes_on(catalog, caplog):
    rig = Rig(catalog, walk(4, sensors=BLIND))
    catalog.library.database.path.write_text("not a database" * 100)
    rig.run_until(3.5)
    assert rig.windows[-1].activity == "walking"
    assert caplog.text.count("Going on with the activities as they were") == 1


def test_an_on_demand_camera_rests_and_never_overrides_an_explicit_off(catalog):
    catalog.library.configure("walking", rules=Rules(threshold=0.01))
    rig = Rig(catalog, walk(16), sensors=SENSORS, policy="on-demand")
    rig.run_until(8)
    assert "standby" in {status.sensors["video"].state for status in rig.statuses}
    assert 0 < rig.service.monitor.camera_share < 0.7
    rig.service.switch("video", False)
    rig.feed.unplugged = {"audio", "imu"}
    while rig.feed.now() < 15:
        rig.service.tick()
        assert "video" not in rig.feed.open


def test_the_user_is_told_what_the_sensors_cannot_judge(catalog):
    for sensor in BLIND:
        Switches().switch(sensor, False)
    rig = Rig(catalog, walk(4), sensors=SENSORS)
    rig.run_until(1.5)
    assert "The camera cannot judge walking" in rig.statuses[-1].advice
    rig.service.switch("imu", True)
    assert rig.statuses[-1].advice == ""


def test_nan_samples_are_counted_and_reach_no_window(catalog):
    chunks = walk(4, sensors=BLIND)
    chunks.insert(9, AudioChunk(chunks[8].start, 16_000, np.full(4000, np.nan, np.float32)))
    rig = Rig(catalog, chunks)
    rig.run_until(3.5)
    assert rig.statuses[-1].health.invalid_chunks == 1
    assert rig.windows[-1].activity == "walking"


def test_a_clock_change_moves_utc_and_ends_no_event(catalog, monkeypatch):
    rig = Rig(catalog, walk(8, sensors=BLIND))
    rig.run_until(4.5)
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() - 86_400)
    rig.run_until(6.5)
    rig.service.finish()
    (start,), (end,) = rig.of(EventStart), rig.of(EventEnd)
    assert (end.reason, rig.statuses[-1].health.clock_jumps) == ("shutdown", 1)
    moved = datetime.fromisoformat(end.utc) - datetime.fromisoformat(start.utc)
    assert moved.total_seconds() == pytest.approx(-86_400, abs=600)


def test_a_suspend_ends_events_and_what_came_before_reaches_no_window(catalog, monkeypatch):
    rig = Rig(catalog, walk(7, sensors=BLIND))
    rig.run_until(5.3)
    monkeypatch.setattr(wall_clock, "_time_including_suspend", lambda: time.monotonic() + 1e9)
    rig.run_until(6.5)
    assert [end.reason for end in rig.of(EventEnd)] == ["sensor lost"]
    tokens = rig.service.recognizer.stream.cut(1.5, 6.5).tokens
    assert min(1.5 + tokens[sensor].times[0] for sensor in BLIND) > 5
    assert rig.statuses[-1].health.clock_jumps == 1


def test_it_goes_on_when_every_sensor_is_lost_later(catalog):
    rig = Rig(catalog, walk(8, sensors=BLIND))
    rig.run_until(3.5)
    rig.feed.unplugged = set(BLIND)
    rig.run_until(5.5)
    assert (rig.windows[-1].sensors, rig.windows[-1].scores) == ((), {})
    assert [end.reason for end in rig.of(EventEnd)] == ["sensor lost"]
