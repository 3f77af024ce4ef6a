"""The phone's page in Chromium, against a real service."""

import re
import wave
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

from egosense.library.store import LibraryStore
from egosense.sensors.opening import open_source
from egosense.service.web.server import WebServer
from egosense.service.web.sites import ServerOptions
from tests.needs import need
from tests.sensors.media import only, pitch
from tests.service.running import Running
from tests.virtual_devices.network import VirtualNetwork
from tests.virtual_devices.phone import (
    ON_LOOPBACK,
    chromium,
    chromium_program,
    hold,
    open_phone,
    open_tracks,
    phone_address,
    set_locked,
)

ALL = ["video", "audio", "imu"]
ACCEL, GYRO = (1.0, 2.0, 9.5), (0.1, -0.2, 0.3)
# As on iOS, it is granted only during a tap.
ASKS_FOR_MOTION = """DeviceMotionEvent.requestPermission = async () =>
  navigator.userActivation.isActive && !window.refuses ? "granted" : "denied";"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    need(chromium_program(), "Chromium is not installed")
    expect.set_options(timeout=90_000)
    sound, times = tmp_path_factory.mktemp("phone") / "tones.wav", np.arange(48_000) / 48_000
    with wave.open(str(sound), "wb") as file:
        file.setparams((1, 2, 48_000, 0, "NONE", ""))
        # The second tone is above 8 kHz, and would fold down to 5 kHz.
        tones = np.sin(2 * np.pi * 440 * times) + np.sin(2 * np.pi * 11_000 * times)
        file.writeframes((8192 * tones).astype("<i2").tobytes())
    with chromium(sound=sound) as browser:
        yield browser


def state(page, sensor):
    return page.locator(f"[data-sensor={sensor}] .state")


def test_a_phone_streams_teaches_is_switched_from_both_ends_and_survives_a_drop(browser, run):
    with run(*ON_LOOPBACK) as service, closing(VirtualNetwork(phone_address(service))) as network:
        errors = []
        board = browser.new_page()
        board.goto(service.address)
        expect(board.locator("#invitation")).to_contain_text(phone_address(service))
        phone = open_phone(browser, network.address)
        phone.on("pageerror", errors.append)
        hold(phone, accel=ACCEL, gyro=GYRO)
        assert "token" not in phone.url
        phone.get_by_role("button", name="Start").tap()
        service.next_window(using=ALL)
        expect(board.locator("#invitation")).to_be_hidden()
        board.close()
        settings = phone.evaluate("tracks.find((t) => t.kind === 'audio').getSettings()")
        processing = "echoCancellation", "noiseSuppression", "autoGainControl"
        assert not any(settings[name] for name in processing)

        phone.get_by_role("combobox", name="Which camera").select_option(index=1)
        expect(state(phone, "video")).to_have_text("Live")
        phone.get_by_role("button", name="That was it").tap()
        phone.get_by_label("Activity name").fill("<i>testing</i>")
        phone.keyboard.press("Enter")
        expect(phone.locator("#toast")).to_contain_text("Taught '<i>testing</i>'")
        assert open_tracks(phone) == ["audio", "video"]
        phone.get_by_role("button", name="Undo").tap()
        expect(phone.locator("#toast")).to_contain_text("gone")
        assert not LibraryStore().examples()

        service.remote.request("PUT", "sensors/video", {"on": False})
        expect(state(phone, "video")).to_have_text("Off")
        assert open_tracks(phone) == ["audio"]

        network.cut()
        expect(phone.locator("#verdict")).to_have_text("Not connected")
        assert "Live" not in phone.inner_text("body")
        service.wait_for(lambda: "cannot be reached" in service.log)
        phone.get_by_role("switch", name="Microphone").tap()
        assert open_tracks(phone) == []
        network.restore()
        expect(state(phone, "imu")).to_have_text("Live")
        assert not service.remote.request("GET", "sensors")["audio"]["on"]

        second = open_phone(browser, network.address)
        expect(second.locator("#verdict")).to_have_text("Another phone is in use")
        second.close()
        phone.get_by_role("switch", name="Camera").tap()
        service.next_window(using=["video", "imu"])

        set_locked(phone, True)
        assert open_tracks(phone) == []
        service.wait_for(lambda: "screen is locked" in service.log)
        set_locked(phone, False)
        expect(state(phone, "video")).to_have_text("Live")

        service.command("dashboard", "--revoke-phone")
        expect(phone.locator("#gate")).to_contain_text("revoked")
        service.wait_for(lambda: "new code" in str(service.remote.request("GET", "sensors")))
        assert open_tracks(phone) == []
        phone.close()
    assert not errors and "Traceback" not in service.log


def test_record_saves_a_phone_in_our_units_and_a_refusal_shows_on_both_ends(
    browser, home, tmp_path
):
    with Running("record", tmp_path / "take", *ON_LOOPBACK, home=home, json=False) as record:
        phone = open_phone(browser, phone_address(record), script=ASKS_FOR_MOTION)
        hold(phone, accel=ACCEL, gyro=GYRO)
        phone.evaluate("window.refuses = true")
        phone.get_by_role("button", name="Start").tap()
        expect(phone.locator("#reasons")).to_contain_text("Motion: The phone refused permission")
        record.wait_for(lambda: "refused permission for its motion sensor" in record.log)
        phone.evaluate("window.refuses = false")
        for _ in range(2):
            phone.get_by_role("switch", name="Motion").tap()
        for sensor in ALL:
            expect(state(phone, sensor)).to_have_text("Live")
        phone.wait_for_timeout(1500)
        phone.close()
    chunks = list(open_source(str(tmp_path / "take")).chunks())

    motion, sound = only("imu", chunks)[-1], only("audio", chunks)[-4:-1]
    assert motion.accel[0] == pytest.approx(ACCEL, abs=0.06)
    assert motion.gyro[0] == pytest.approx(GYRO, abs=0.01)
    assert (sound[0].rate, pitch(sound)) == (16_000, pytest.approx(440, abs=5))
    assert np.median([chunk.samples.std() for chunk in sound]) == pytest.approx(0.177, abs=0.02)
    assert only("video", chunks)


def test_the_later_switch_wins_and_stop_frees_the_place(browser, run):
    def is_on(sensor):
        return service.remote.request("GET", "sensors")[sensor]["on"]

    with run(*ON_LOOPBACK) as service:
        idle = open_phone(browser, phone_address(service))
        expect(idle.locator("#connection")).to_have_text("Connected")
        phone = open_phone(browser, phone_address(service))
        camera = phone.get_by_role("switch", name="Camera")
        place = camera.bounding_box()
        phone.get_by_role("button", name="Start").tap()
        expect(idle.locator("#verdict")).to_have_text("Another phone is in use")
        phone.get_by_role("combobox", name="Which camera").select_option(index=1)
        chosen = phone.get_by_role("combobox", name="Which camera").input_value()
        expect(phone.locator("#reasons")).to_contain_text("finds no motion sensor")
        assert camera.bounding_box() == place
        phone.get_by_role("button", name="Stop").dblclick()
        expect(idle.locator("#connection")).to_have_text("Connected")
        assert open_tracks(phone) == []
        idle.close()

        phone.context.set_offline(True)
        expect(phone.locator("#verdict")).to_have_text("Not connected")
        for name in ("Microphone", "Camera", "Camera"):
            phone.get_by_role("switch", name=name).tap()
        service.remote.request("PUT", "sensors/video", {"on": False})
        phone.goto("about:blank")
        phone.context.set_offline(False)
        phone.goto(phone_address(service))
        service.wait_for(lambda: not is_on("audio"))
        expect(state(phone, "video")).to_have_text("Off")
        assert not is_on("video")

        camera.tap()
        phone.get_by_role("button", name="Start").tap()
        expect(state(phone, "video")).to_have_text("Live")
        assert phone.evaluate("tracks.at(-1).getSettings().deviceId") == chosen
        phone.close()


def test_a_lesson_outlasts_a_refused_name_and_a_lost_reply(browser, run):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    with run(*ON_LOOPBACK, "--sensors", "audio") as service:
        phone = open_phone(browser, phone_address(service))
        phone.get_by_role("button", name="Start").tap()
        service.next_window(using=["audio"])
        service.next_window(using=["audio"])
        phone.get_by_role("button", name="That was it").tap()
        phone.get_by_label("Activity name").fill("nothing I know")
        phone.keyboard.press("Enter")
        expect(phone.locator("#teaching-refusal")).to_be_visible()
        expect(phone.get_by_label("Activity name")).to_have_value("nothing I know")
        promised = int(re.search(r"\d+", phone.inner_text("#teaching-span"))[0])
        phone.route("**/api/teach", lose_the_reply, times=1)
        phone.get_by_label("Activity name").fill("humming")
        phone.keyboard.press("Enter")
        expect(phone.locator("#toast")).to_contain_text("Taught 'humming'")
        phone.close()
    (example,) = LibraryStore().examples()
    assert example.seconds == pytest.approx(promised, abs=1)


def test_the_earliest_lesson_is_a_second_that_was_sensed(browser, run):
    with run(*ON_LOOPBACK, "--sensors", "audio") as service:
        phone = open_phone(browser, phone_address(service))
        phone.get_by_role("button", name="Start").tap()
        phone.get_by_role("button", name="That was it").tap()
        phone.get_by_label("Activity name").fill("humming")
        phone.keyboard.press("Enter")
        expect(phone.locator("#toast")).to_contain_text("Taught 'humming'")
        phone.close()
    first_heard = next(window["end"] for window in service.windows if window["sensors"])
    (example,) = LibraryStore().examples()
    assert first_heard <= example.place.start <= example.place.end - 1


def test_a_permission_that_is_allowed_later_is_used_at_once(browser, run):
    # The fake prompt would allow it whatever the site's setting.
    flags = ["--disable-gpu", "--use-fake-device-for-media-stream", "--deny-permission-prompts"]
    strict = browser.browser_type.launch(executable_path=chromium_program(), args=flags)
    with closing(strict), run(*ON_LOOPBACK, "--sensors", "audio") as service:
        phone = open_phone(strict, phone_address(service))
        phone.get_by_role("button", name="Start").tap()
        expect(phone.locator("#reasons")).to_contain_text("refused permission")
        phone.context.grant_permissions(["microphone"])
        expect(state(phone, "audio")).to_have_text("Live")
        phone.close()


def test_a_network_too_slow_for_sound_still_carries_motion(browser, run):
    with run(*ON_LOOPBACK) as service, closing(VirtualNetwork(phone_address(service))) as network:
        phone = open_phone(browser, network.address)
        hold(phone, accel=ACCEL, gyro=GYRO)
        phone.get_by_role("button", name="Start").tap()
        service.next_window(using=ALL)
        network.upload_bits_a_second = 250_000
        expect(phone.locator("#reasons")).to_contain_text("too slow for the phone's microphone")
        service.next_window(using=["imu"])
        phone.close()


# Replies come after each of `gaps` on a clock of the test's, and then stop. Gives the silence at
# which the uplink first counts as overdue, and how often it did while replies still came.
FALLS_SILENT = """async (gaps) => {
  const { Uplink } = await import("/page/phone-uplink.js");
  let [now, alarms] = [0, 0];
  performance.now = () => 1000 * now;
  const uplink = new Uplink({ problems: () => ({}), onChange() {} });
  await new Promise((silent) => {
    window.fetch = async () => {
      if (!gaps.length) return new Promise(() => silent());
      now += gaps.shift();
      alarms += Boolean(uplink.reply) && uplink.isOverdue;
      return Response.json({ now });
    };
    uplink.run();
  });
  while (!uplink.isOverdue) now += 0.01;
  return [uplink.silentSeconds, alarms];
}"""


@pytest.mark.parametrize(
    ("gaps", "overdue_after"), [([0.13] * 4, 0.4), ([0.13, 0.3, 0.13, 0.55, 0.5], 1.07)]
)
def test_a_reply_is_overdue_soon_on_a_steady_network_and_later_on_an_uneven_one(
    browser, gaps, overdue_after
):
    with closing(WebServer(ServerOptions(port=0), get_state=lambda: None)) as server:
        server.start()
        with closing(open_phone(browser, f"{server.sites[0].urls[0]}/page/phone.css")) as page:
            assert page.evaluate(FALLS_SILENT, gaps) == [pytest.approx(overdue_after, abs=0.02), 0]
