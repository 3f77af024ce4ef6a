"""`egosense run` on the virtual devices, steered by other commands and by keys."""

import csv
import os
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

import egosense
from egosense.journal.store import JournalStore
from egosense.library.store import LibraryStore
from egosense.sensors.switches import Switches
from tests.service.running import COMMAND
from tests.service.waiting import wait_until

ALL = ["video", "audio", "imu"]


def test_off_releases_the_device_and_stays_off_after_a_restart(
    run, devices, virtual_camera, virtual_microphone
):
    with run(*devices) as service:
        assert service.next_window(using=ALL)["latency"] >= 0
        assert service.command("sensor", "VIDEO", "off").stdout == "video: off\n"
        switched_at = service.remote.request("GET", "status")["now"]
        service.command("sensor", "audio", "off")
        wait_until(lambda: virtual_camera.viewers == virtual_microphone.listeners == 0)
        service.next_window(using=["imu"])
        assert not [
            w for w in service.windows if w["end"] > switched_at and "video" in w["sensors"]
        ]
        assert "The IMU cannot judge" in service.log
    assert service.command("sensor", "audio", "on").stdout == "audio: on\n"
    with run(*devices) as service:
        service.next_window(using=["audio", "imu"])
        assert "video is still switched off" in service.log
        assert virtual_camera.viewers == 0
        service.command("sensor", "video", "on")
        service.next_window(using=ALL)
    assert not Switches().off


def test_a_take_is_recognised_at_once_and_its_event_reaches_a_script_and_a_file(
    run, imu_only, tmp_path
):
    with run(*imu_only, "--activities", "cooking", "--out", tmp_path / "out.csv") as service:
        service.next_window()
        heard = []
        script = threading.Thread(target=lambda: heard.extend(egosense.subscribe()))
        script.start()
        wait_until(lambda: heard)
        taught = service.command("teach", "marching", "--countdown", "1", "--seconds", "3")
        assert "Go. Recording for 3 s." in taught.stderr
        assert "Taught 'marching': example 1, 3 s of imu" in taught.stdout
        assert "marching" in service.next_window()["scores"]
        service.wait_for(lambda: service.of_type("start"))
        again = service.command("teach", "Marching", "--last", "3")
        assert "example 2" in again.stdout
        assert "agrees" in again.stdout
        assert service.stop() == 0
        script.join()
    (start,), (end,) = service.of_type("start"), service.of_type("end")
    assert (end["id"], end["reason"]) == (start["id"], "shutdown")
    events = [result for result in heard if not isinstance(result, egosense.WindowResult)]
    assert [(event.id, event.utc) for event in events] == [
        (e["id"], e["utc"]) for e in (start, end)
    ]
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["activity"], row["reason"]) == ("marching", "shutdown")
    assert len(LibraryStore().examples()) == 2


def test_it_stops_after_its_duration_and_keeps_features_when_told_to_learn(run, devices, home):
    with run(*devices, "--camera", "none", "--duration", 3, "--learn") as service:
        assert service.wait() == 0
    assert service.windows[-1]["end"] == 3
    assert [(block.end, block.sensors) for block in JournalStore(home).blocks()] == [
        (3, "audio imu")
    ]


def test_the_live_view_shows_the_sensors_and_obeys_keys(imu_only, default_bundle):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    terminal, line = pty.openpty()
    modes = termios.tcgetattr(line)
    screen = bytearray()

    def watch():
        with suppress(OSError):
            while data := os.read(terminal, 4096):
                screen.extend(data)

    threading.Thread(target=watch, daemon=True).start()
    # Opening it in a new session makes it that session's terminal.
    shell = f'exec "$@" <>{os.ttyname(line)} >&0 2>&0'
    process = subprocess.Popen(
        ["sh", "-c", shell, "sh", *COMMAND, "run", "--port", "0", *imu_only],
        start_new_session=True,
        env=os.environ | {"TERM": "xterm"},
    )
    try:
        wait_until(lambda: "● live".encode() in screen and b"q quit" in screen)
        os.write(terminal, b"i")
        wait_until(lambda: b"no sensors" in screen)
        os.write(terminal, b"q")
        assert process.wait(60) == 0
    finally:
        process.kill()
    assert Switches().off == {"imu"}
    assert termios.tcgetattr(terminal) == modes
    os.close(line)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --port 0 --camera none --mic none", "No sensor is chosen"),
        ("run --port 0 --sensors imu --imu /no/such/port", "/no/such/port"),
        ("run --duration 0", "above 0"),
        ("run --allow-origin *", "--allow-origin"),
        ("run --mqtt-commands", "need a broker"),
        ("sensor lidar off", "Unknown sensor"),
        ("sensor video maybe", "on or off"),
        ("teach walking", "not running"),
        ("dashboard", "not running"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(arguments, message, default_bundle):
    done = subprocess.run([*COMMAND, *arguments.split()], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_taken_port_is_named(run, imu_only):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        with run(*imu_only, "--port", port) as service:
            assert service.wait() == 2
    assert f"Port {port} is taken" in service.log
