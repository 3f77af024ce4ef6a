"""What the phone keeps while it is away, and files that a browser sends, against a real service."""

import time
from contextlib import closing, contextmanager
from datetime import datetime

import pytest
from playwright.sync_api import expect

from egosense import Journal
from egosense.journal import spans
from egosense.library.store import LibraryStore
from egosense.service.web.server import WebServer
from egosense.service.web.sites import ServerOptions
from tests.needs import need
from tests.service.running import Running
from tests.virtual_devices.phone import (
    ON_LOOPBACK,
    chromium,
    chromium_program,
    hold,
    kept_file,
    open_phone,
    open_tracks,
    phone_address,
)

ALL = ["video", "audio", "imu"]
# Stands for a phone's sensors, lock and storage, where Chromium has no switch for them.
NOTE_PARTS = """
window.contexts = [];
window.AudioContext = class extends AudioContext {
  constructor() { super(); contexts.push(this); }
};
window.locks = [];
navigator.wakeLock.request = async () => locks[locks.push({ released: false, release() {} }) - 1];
const put = IDBObjectStore.prototype.put;
IDBObjectStore.prototype.put = function (...given) {
  if (window.isFull) throw new DOMException("", "QuotaExceededError");
  return put.apply(this, given);
};
window.kept = async () => {
  const storage = new (await import("/page/phone-storage.js")).Storage();
  await storage.load();
  return storage.pieces;
};"""


@pytest.fixture(scope="module")
def browser():
    need(chromium_program(), "Chromium is not installed")
    expect.set_options(timeout=90_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def blank_page(browser):
    """It can import the page's scripts."""
    with closing(WebServer(ServerOptions(port=0), get_state=lambda: None)) as server:
        server.start()
        with closing(open_phone(browser, f"{server.sites[0].urls[0]}/page/phone.css")) as page:
            yield page


@contextmanager
def wearing(browser, service):
    errors = []
    with closing(open_phone(browser, phone_address(service), script=NOTE_PARTS)) as phone:
        phone.on("pageerror", errors.append)
        hold(phone, accel=(1.0, 2.0, 9.5), gyro=(0.1, -0.2, 0.3))
        # So that the storage's script is there without a network.
        phone.evaluate("kept()")
        phone.get_by_role("button", name="Start").tap()
        yield phone
    assert not errors and "Traceback" not in service.log


def leave(phone, service, *, seconds):
    """Goes out of reach, until every sensor has been kept for this long."""
    phone.context.set_offline(True)
    expect(phone.locator("#verdict")).to_have_text("Recording on this phone")
    until = time.time() + seconds
    service.wait_for(lambda: len({p["sensor"] for p in kept(phone) if p["end"] > until}) == 3)


def kept(phone):
    return phone.evaluate("kept()")


def test_time_away_and_its_lesson_enter_the_journal_once_after_a_reload(browser, run):
    with run(*ON_LOOPBACK) as service, wearing(browser, service) as phone:
        expect(phone.locator("#away")).to_contain_text("The journal is off, so nothing is kept")
        (journal := Journal()).switch(on=True)
        expect(phone.locator("#consent")).to_contain_text("pictures, sound and motion")
        phone.get_by_role("button", name="Keep them").tap()
        service.next_window(using=ALL)
        left = time.time()
        leave(phone, service, seconds=4)
        expect(phone.locator("#away")).to_contain_text("Holding")
        phone.get_by_role("button", name="That was it").tap()
        phone.get_by_label("Activity name").fill("strolling")
        phone.keyboard.press("Enter")
        until = max(piece["end"] for piece in kept(phone))

        phone.goto("about:blank")
        phone.context.set_offline(False)
        for lost in ("**/upload?id=*&offset=*", "**/phone/lesson"):
            phone.route(lost, lambda route: (route.fetch(), route.abort()), times=1)
        phone.goto(phone_address(service))
        expect(phone.locator("#toast")).to_contain_text("'strolling' still has 1 example")
        assert not kept(phone)
    store = journal.core.store
    (trip,) = (each for each in store.recordings().values() if each.address)
    blocks = store.blocks_at(trip.whole)
    assert (trip.source, {block.sensors for block in blocks}) == ("phone.kept", {" ".join(ALL)})
    assert not spans.without([(left, until - 0.5)], [block.period for block in blocks])
    assert trip.began + trip.seconds < time.time()
    (example,) = LibraryStore().examples()
    assert example.place.recording == trip.id
    assert not list((service.home / "uploads").iterdir())


def test_off_forget_and_a_revoked_token_reach_what_waits_and_a_full_phone_keeps_it(browser, run):
    (journal := Journal()).switch(on=True)
    with run(*ON_LOOPBACK) as service, wearing(browser, service) as phone:
        phone.get_by_role("button", name="Keep them").tap()
        leave(phone, service, seconds=1)
        phone.evaluate("contexts.at(-1).suspend(); locks.at(-1).released = true")
        expect(phone.locator("#awake")).to_be_visible()
        service.wait_for(lambda: phone.evaluate("contexts.length > 1"))
        leave(phone, service, seconds=0)
        assert open_tracks(phone) == ["audio", "video"]
        expect(phone.get_by_role("combobox", name="Which microphone")).to_contain_text("Fake")

        phone.evaluate("isFull = true")
        expect(phone.locator("#away-trouble")).to_contain_text("storage is full")
        held = kept(phone)
        assert {piece["sensor"] for piece in held} == set(ALL)
        phone.get_by_role("switch", name="Camera").tap()
        expect(phone.locator("#awake")).to_be_hidden()
        service.wait_for(lambda: kept(phone) == [p for p in held if p["sensor"] != "video"])

        phone.route("**/journal/upload*", lambda route: route.abort())
        phone.get_by_role("button", name="Stop").tap()
        service.remote.request("PUT", "sensors/audio", {"on": False})
        since = max(piece["start"] for piece in held if piece["sensor"] == "imu")
        journal.forget(datetime.fromtimestamp(since - 0.001), datetime.now())
        phone.context.set_offline(False)
        left = [p for p in held if p["sensor"] == "imu" and p["end"] < since - 0.001]
        service.wait_for(lambda: left and kept(phone) == left)

        service.command("dashboard", "--revoke-phone")
        expect(phone.locator("#gate")).to_contain_text("revoked")
        assert not kept(phone)


def test_a_phone_sends_a_file_and_is_told_nothing_of_the_journal(browser, run, tmp_path):
    (walk := tmp_path / "walk.kept").write_bytes(kept_file(1_750_000_000, 6))
    (broken := tmp_path / "broken.mp4").write_bytes(b"no video")
    (journal := Journal()).switch(on=True)
    with run(*ON_LOOPBACK) as service:
        phone = open_phone(browser, phone_address(service))
        expect(phone.get_by_role("button", name="Send a video")).to_be_visible()
        replies = []
        phone.on("response", lambda r: "journal/upload" in r.url and replies.append(r))
        for file in (walk, broken, walk):
            phone.locator("#recordings").set_input_files(file)
            expect(phone.locator("#toast")).to_contain_text(file.name)
        expect(phone.locator("#toast")).to_contain_text("Sent to your journal")
        told = " ".join(reply.text() for reply in replies if reply.status == 200)
        assert "already" not in told and str(service.home) not in told
        phone.close()
    assert [each.began for each in journal.core.store.recordings().values()] == [1_750_000_000]


def test_a_folder_that_is_dropped_on_the_dashboard_is_added(
    browser, default_bundle, home, tmp_path
):
    (folder := tmp_path / "card" / "day 1").mkdir(parents=True)
    for hour in range(2):
        (folder / f"{hour}.kept").write_bytes(kept_file(1_750_000_000 + 3600 * hour, 6))
    with Running("dashboard", "--port", 0, home=home, json=False) as service:
        board = browser.new_page()
        board.goto(service.address)
        expect(board.locator("#connection")).to_have_text("Connected")
        data = {"items": [], "files": [str(folder.parent)], "dragOperationsMask": 1}
        session = board.context.new_cdp_session(board)
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 99, "data": data})
        expect(board.locator("#toast")).to_contain_text("2 recordings: 2 added")
        board.close()
    recordings = Journal().core.store.recordings().values()
    assert sorted(each.source for each in recordings) == ["card/day 1/0.kept", "card/day 1/1.kept"]


# A camera that sees white above black, and a phone that then rolls. Gives the brightest edge.
BRIGHTEST_EDGE = """async ([facingMode, x, y, screenAngle, sign]) => {
  const { Camera, Motion } = await import("/page/phone-sensors.js");
  const scene = Object.assign(document.createElement("canvas"), { width: 64, height: 48 });
  const pen = Object.assign(scene.getContext("2d"), { fillStyle: "#fff" });
  pen.fillRect(0, 0, 64, 24);
  const stream = scene.captureStream();
  setInterval(() => pen.fillRect(0, 0, 64, 24), 30);
  stream.getTracks()[0].getSettings = () => ({ facingMode });
  navigator.mediaDevices.getUserMedia = async () => stream;
  Object.defineProperty(window, "orientation", { value: screenAngle, configurable: true });
  const { data } = await new Promise(async (sendPicture) => {
    const uplink = { sign, frameRate: 4, hasRoomForPicture: true, send() {}, sendPicture };
    const outlets = { uplink, keeper: { offer() {} } };
    const motion = new Motion(outlets);
    await motion.connect(new AbortController().signal);
    const accelerationIncludingGravity = { x, y, z: 0 };
    dispatchEvent(new DeviceMotionEvent("devicemotion", { accelerationIncludingGravity }));
    const video = Object.assign(document.createElement("video"), { muted: true });
    new Camera(outlets, document.body.appendChild(video), motion).keepOpen();
  });
  const seen = new OffscreenCanvas(9, 9).getContext("2d");
  seen.drawImage(await createImageBitmap(new Blob([data])), 0, 0, 9, 9);
  const edges = Object.entries({ top: [4, 0], right: [8, 4], bottom: [4, 8], left: [0, 4] });
  const level = ([, place]) => seen.getImageData(...place, 1, 1).data[0];
  const [brightest] = edges.sort((a, b) => level(b) - level(a));
  return level(brightest) > 128 ? brightest[0] : "a black picture";
}"""


def test_a_picture_is_turned_upright_by_gravity(blank_page):
    edges = {
        ("environment", 0, 9.8, 0, 1): "top",
        # Its right edge is up, so the sky is at the frame's right, and the frame's top is the left.
        ("environment", 9.8, 0, 0, 1): "left",
        ("environment", -9.8, 0, 0, -1): "left",
        ("environment", 9.8, 0, 90, 1): "top",
        ("environment", 0, -9.8, 0, 1): "bottom",
        ("user", 9.8, 0, 0, 1): "right",
    }
    for held, edge in edges.items():
        # Or else the last case's camera would still be open.
        blank_page.reload()
        assert blank_page.evaluate(BRIGHTEST_EDGE, list(held)) == edge, held


# A network on a clock of the test's. Gives the size at which the parts settle.
PART_BYTES = """async ([delaySeconds, bytesASecond]) => {
  const { upload } = await import("/page/upload.js");
  let [now, parts] = [0, []];
  performance.now = () => 1000 * now;
  window.fetch = async (_, { body }) => {
    now += delaySeconds + (body?.byteLength ?? 0) / bytesASecond;
    if (body?.byteLength) parts.push(body.byteLength);
    return Response.json({ id: "a", received: 0, added: parts.length < 25 ? null : [] });
  };
  await upload([{ size: 1e9, read: (from, to) => new Uint8Array(to - from) }], () => {});
  return parts.at(-1);
}"""


def test_a_part_fills_a_quarter_second_of_the_network_whatever_its_delay(blank_page):
    for network in ([0.001, 1e6], [0.6, 1e6], [0.05, 1e5]):
        assert blank_page.evaluate(PART_BYTES, network) == pytest.approx(network[1] / 4, rel=0.1)
