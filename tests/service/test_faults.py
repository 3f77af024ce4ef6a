"""Faults on the real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from egosense.api.remote import Remote
from egosense.errors import InputError
from egosense.library.store import LibraryStore
from tests.service.outputs.mosquitto import Listener, Mosquitto
from tests.service.running import COMMAND, Running
from tests.service.waiting import wait_until

ALL = ["video", "audio", "imu"]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def teach_what_it_is_doing(service):
    service.wait_for(lambda: service.windows and service.windows[-1]["end"] >= 2)
    service.remote.request("POST", "teach", {"activity": "marching", "last": 2, "words": False})
    service.wait_for(lambda: service.of_type("start"))


def test_each_sensor_can_fail_while_the_rest_go_on_and_comes_back_by_itself(
    run, devices, virtual_camera, virtual_microphone, virtual_imu
):
    faults = [
        ("video", virtual_camera, virtual_camera.cover),
        ("audio", virtual_microphone, virtual_microphone.mute),
        ("imu", virtual_imu, virtual_imu.freeze),
        ("video", virtual_camera, virtual_camera.freeze),
        ("audio", virtual_microphone, virtual_microphone.unplug),
        ("imu", virtual_imu, virtual_imu.unplug),
        ("video", virtual_camera, virtual_camera.unplug),
    ]
    with run(*devices) as service:
        service.next_window(using=ALL)
        for sensor, device, fail in faults:
            fail()
            service.next_window(using=[other for other in ALL if other != sensor])
            status = service.remote.request("GET", "sensors")[sensor]
            assert status["state"] in ("stale", "unusable")
            assert status["reason"]
            device.plug()
        service.next_window(using=ALL)
        drivers = service.family()[1:]
        for driver in drivers:
            driver.kill()
        killed_at = service.remote.request("GET", "status")["now"]
        service.wait_for(lambda: service.windows[-1]["end"] > killed_at + 2)
        service.next_window(using=ALL)
    assert len(drivers) == 3
    assert "Traceback" not in service.log


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists its cameras as files")
def test_devices_that_are_plugged_in_after_a_start_with_none_are_picked_up(
    default_bundle, home, virtual_camera, virtual_microphone, tmp_path
):
    shutil.copy(Path(__file__).with_name("usb_camera.py"), tmp_path / "sitecustomize.py")
    environment = {"PYTHONPATH": str(tmp_path), "WEBCAM_URL": virtual_camera.url}
    virtual_microphone.unplug()

    def wait_for_window(*sensors):
        def latest():
            return service.remote.request("GET", "snapshot")["window"] or {}

        service.wait_for(lambda: latest().get("sensors") == list(sensors))

    with Running("run", "--port", 0, home=home, environment=environment, json=False) as service:
        wait_for_window()
        assert "No sensor can be used yet" in service.log
        assert "No camera was found" in service.remote.request("GET", "sensors")["video"]["reason"]
        (tmp_path / "video2").touch()
        wait_for_window("video")
        assert service.remote.request("GET", "sensors")["video"]["device"] == "camera 2"
        virtual_microphone.plug()
        wait_for_window("video", "audio")
        assert service.stop() == 0
    assert "Traceback" not in service.log


def test_a_killed_runtime_leaves_no_driver_and_the_broker_hears_of_it(
    run, devices, virtual_camera, virtual_microphone, tmp_path
):
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker) as listener,
        run(*devices, "--mqtt", broker.url, "--mqtt-commands") as service,
    ):
        service.next_window(using=ALL)
        listener.client.publish("egosense/sensor/imu/set", "OFF")
        service.next_window(using=["video", "audio"])
        drivers = service.family()[1:]
        service.process.kill()
        wait_until(lambda: all(map(is_gone, drivers)))
        wait_until(lambda: virtual_camera.viewers == virtual_microphone.listeners == 0)
        listener.wait_for("egosense/availability", "offline")
    assert Remote.find() is None


def test_a_second_run_is_refused_a_pause_is_survived_and_ctrl_c_ends_events(run, imu_only):
    with run(*imu_only) as service:
        teach_what_it_is_doing(service)
        with run(*imu_only) as second:
            assert second.wait() == 2
        assert "already running" in second.log
        service.process.send_signal(signal.SIGSTOP)
        with pytest.raises(subprocess.TimeoutExpired):
            service.process.wait(1.5)
        service.process.send_signal(signal.SIGCONT)
        service.wait_for(lambda: "cannot keep up" in service.log)
        resumed_at = service.remote.request("GET", "status")["now"]
        service.wait_for(lambda: service.windows[-1]["end"] > resumed_at + 1)
        service.wait_for(lambda: len(service.of_type("start")) > len(service.of_type("end")))
        with ThreadPoolExecutor() as pool:
            take = pool.submit(service.remote.request, "POST", "teach", {"activity": "rowing"})
            service.wait_for(lambda: service.remote.request("GET", "status")["take"])
            os.killpg(service.process.pid, signal.SIGINT)
            assert service.wait() == 0
    assert isinstance(take.exception(), InputError)
    assert LibraryStore().find("rowing") is None
    assert [e["id"] for e in service.of_type("end")] == [e["id"] for e in service.of_type("start")]
    assert service.of_type("end")[-1]["reason"] == "shutdown"
    assert "Traceback" not in service.log


def test_slow_inference_a_clock_change_and_a_suspend_are_counted_and_never_fatal(
    run, devices, tmp_path
):
    shutil.copy(Path(__file__).with_name("troubled_machine.py"), tmp_path / "sitecustomize.py")

    def health():
        return service.remote.request("GET", "status")["health"]

    with run(*devices, environment={"PYTHONPATH": str(tmp_path)}) as service:
        service.next_window(using=ALL)
        for jumps, trouble in enumerate(["clock change", "suspend"], start=1):
            (tmp_path / trouble).touch()
            service.wait_for(lambda jumps=jumps: health()["clock_jumps"] == jumps)
            assert service.wait_for(lambda trouble=trouble: f"after a {trouble}" in service.log)
        (tmp_path / "slow").touch()
        skipped = health()["skipped_windows"]
        service.wait_for(lambda: health()["skipped_windows"] >= skipped + 3)
        assert health()["overloaded"]
        service.next_window(using=ALL)
        assert service.stop() == 0
    assert "cannot keep up" in service.log


def start_piped(*options, stdout=subprocess.PIPE):
    command = [*COMMAND, "run", "--json", "--port", "0", "--hop", "0.2", *options]
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_a_closed_pipe_ends_it_quietly(imu_only, default_bundle):
    with start_piped(*imu_only) as process:
        assert json.loads(process.stdout.readline())["type"] == "window"
        process.stdout.close()
        log = process.stderr.read()
    assert process.returncode == 0
    assert "Error" not in log


def test_a_reader_that_stops_reading_holds_up_neither_a_switch_nor_the_exit(
    imu_only, default_bundle
):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writing, b"\n" * 4096)
    os.set_blocking(writing, True)
    with start_piped(*imu_only, stdout=writing) as process:
        try:
            remote = wait_until(Remote.find)
            wait_until(
                lambda: (s := remote.request("GET", "status")) and s["health"]["windows"] > 2
            )
            assert remote.request("PUT", "sensors/imu", {"on": False})["state"] == "off"
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(reading)
            os.close(writing)
