"""The Activities panel, the token page and the live panels' layout, in Chromium."""

import re

from playwright.sync_api import expect

from egosense import Library
from tests.service.running import Running
from tests.service.web.test_page import page  # noqa: F401
from tests.signals import write_imu_log, write_wav

# The lowest ratio, by WCAG 2's formula, between any of these elements' text and what is behind it.
LEAST_CONTRAST = """(selector) => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) (pen.fillStyle = colour), pen.fillRect(0, 0, 1, 1);
    const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => linear(c / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  return Math.min(...[...document.querySelectorAll(selector)].map((e) => {
    const ratio = luminance(behind(e)) / luminance([getComputedStyle(e).color]);
    return Math.max(ratio, 1 / ratio);
  }));
}"""
# Draws the live panels for a window, and gives the first switch's distance from the top.
SHOW_WINDOW = """async (window) => {
  const [{ state, apply }, { drawNow }, { drawTimeline }] = await Promise.all(
    ["state", "now", "timeline"].map((name) => import(`/page/${name}.js`)));
  state.status.kind = document.body.dataset.kind = "run";
  const reason = "Its picture is frozen.";
  state.status.sensors = { video: { on: true, state: "unusable", device: "rtsp://cam", reason } };
  apply({ type: "window", start: 0, sensors: ["video"], activity: null, scores: {}, ...window });
  drawNow();
  drawTimeline();
  return document.querySelector("#sensors .switch").getBoundingClientRect().top + scrollY;
}"""


def dashboard(home):
    return Running("dashboard", "--port", 0, home=home, json=False)


def enabled():
    return {each.name for each in Library().activities() if each.enabled}


def test_a_few_are_kept_in_a_few_clicks_and_that_can_be_undone(page, home):  # noqa: F811
    everything = enabled()
    context = {each.name for each in Library().activities() if not each.events}
    with dashboard(home) as service:
        page.goto(service.address)
        page.get_by_role("link", name="Activities").click()
        page.get_by_role("button", name="Keep only some").click()
        for name in ("cooking", "typing"):
            page.get_by_label(f"Keep {name}", exact=True).check()
        page.get_by_role("button", name="Only these (2)").click()
        expect(page.locator("#activity-count")).to_contain_text(f"{2 + len(context)} of")
        assert enabled() == {"cooking", "typing"} | context and {"still", "kitchen"} <= context
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#toast")).to_contain_text("as they were")
        page.get_by_role("switch", name="typing", exact=True).click()
        expect(page.get_by_role("switch", name="typing", exact=True)).not_to_be_checked()
        assert enabled() == everything - {"typing"}
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            expect(page.locator("html")).to_have_attribute("data-theme", scheme)
            assert page.evaluate(LEAST_CONTRAST, "#tabs a, .chip, .dim, .state, .primary") >= 4.5


def test_a_row_that_moves_keeps_the_focus_and_its_examples_differ(page, home, data):  # noqa: F811
    Library().add("middle")
    Library().teach("alpha", data / "gopro" / "max.mp4", start=1, end=6, use_words=False)
    Library().teach("alpha", write_imu_log(home / "hop.csv"), use_words=False)
    with dashboard(home) as service:
        page.goto(service.address)
        page.get_by_role("link", name="Activities").click()
        page.get_by_text("alpha", exact=True).click()
        row = page.locator(".activity:has([open])")
        filmed, logged = row.locator(".examples li").all()
        expect(filmed).to_contain_text("max.mp4, 0:01 to 0:06")
        logged.scroll_into_view_if_needed()
        expect(filmed.locator("canvas")).to_be_visible()
        expect(logged.locator("polyline")).to_have_count(3)

        for name, first in (("zeta", "middle"), ("beta", "beta")):
            row.get_by_label("Name").fill(name)
            row.get_by_label("Descriptions").press_sequentially("half a")
            expect(page.locator("#activity-list .name").first).to_have_text(first)
            expect(row.get_by_label("Descriptions")).to_be_focused()
            assert not Library().activity(name).descriptions
            row.get_by_label("Descriptions").fill("")

        page.once("dialog", lambda dialog: dialog.accept("mood"))
        row.get_by_label("Track").select_option(label="A new track…")
        expect(page.locator(".track-heading").last).to_contain_text("mood")
        expect(page.locator("#activity-list .name").last).to_have_text("beta")
        row.get_by_label("Gives events").uncheck()
        expect(row.locator(".kind")).to_contain_text("context")


def test_a_wrong_address_gets_a_reply_and_the_right_one_opens(page, home):  # noqa: F811
    with dashboard(home) as service:
        page.goto(service.remote.url)
        for address in (f"{service.remote.url}/?token=wrong", service.address):
            page.get_by_label("Address or token").fill(address)
            page.keyboard.press("Enter")
            expect(page.locator("body")).to_contain_text(
                "Connected" if address == service.address else "not this page’s address"
            )


def test_the_live_panels_show_tracks_agree_with_the_result_and_hold_still(page, home):  # noqa: F811
    long = "carrying a very large cardboard box up the stairs of the house"
    page.set_viewport_size({"width": 340, "height": 700})
    with dashboard(home) as service:
        page.goto(service.address)
        page.get_by_role("link", name="Activities").click()
        top = page.evaluate(SHOW_WINDOW, {"end": 1, "sensors": []})
        expect(page.locator("#verdict-detail")).to_have_text("Camera: Its picture is frozen.")
        named = {
            "end": 20,
            "activity": long,
            "scores": {long: 0.9, f"not {long}": 0.1},
            "evidence": {"video": -0.5},
            "tracks": {"task": long, "place": "kitchen", "mood": "calm"},
        }
        assert page.evaluate(SHOW_WINDOW, named) == top
        expect(page.locator("#evidence [data-sensor=video]")).to_have_text("Camerafor")
        expect(page.locator("#tracks")).to_have_text(re.compile("placekitchen.*moodcalm"))
        expect(page.locator("#event-lanes .lane")).to_have_text(["placekitchen", "moodcalm"])
        unnamed = {"end": 21, "scores": {long: 0.1}, "evidence": {"video": 0.5}}
        assert page.evaluate(SHOW_WINDOW, unnamed) == top
        expect(page.locator("#evidence [data-sensor=video]")).to_have_text("Cameraagainst")


def test_a_replay_says_why_a_sensor_is_off_and_that_it_has_finished(page, home):  # noqa: F811
    options = "--speed", 1, "--toggle", "imu=off@0", "--port", 0
    with Running("replay", write_imu_log(home / "a.csv", 200), *options, home=home) as service:
        page.goto(service.address)
        expect(page.locator("#sensors [data-sensor=imu]")).to_contain_text("a toggle")
        expect(page.locator("#activity-count")).to_contain_text("No sensor is in use")
    expect(page.locator("#connection")).to_have_text("Finished")


def test_an_activity_is_checked_with_no_journal(page, home, tmp_path):  # noqa: F811
    for seed in range(3):
        Library().teach("alarm", write_wav(tmp_path / f"{seed}.wav", "beeps", seed=seed))
    with dashboard(home) as service:
        page.goto(service.address)
        page.get_by_role("link", name="Activities").click()
        row = page.locator(".activity", has_text="alarm")
        row.locator("summary").click()
        row.get_by_role("button", name="Check it").click()
        expect(row.locator(".trust")).to_contain_text("as taught, 3 of 3", timeout=30_000)
