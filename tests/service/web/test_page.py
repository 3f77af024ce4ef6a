"""The dashboard in Chromium, against a real service on the virtual devices."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.needs import need
from tests.service.outputs.mosquitto import free_port

NAME = "<b>tea</b> & toast"
HAS_PICTURE = """() => [...document.querySelectorAll('canvas')].every((canvas) =>
    canvas.getContext('2d').getImageData(0, 0, 480, 270).data.some(Boolean))"""


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "Chromium is not installed")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page()
        page.set_default_timeout(90_000)
        errors = []
        page.on("pageerror", errors.append)
        yield page
        browser.close()
    assert errors == []


def test_add_teach_correct_switch_off_and_reconnect(page, run, devices, virtual_camera):
    options = *devices, "--port", free_port(), "--activities", "cooking"
    camera = page.get_by_role("switch", name="Camera")
    with run(*options) as service:
        page.goto(service.address)
        assert "token" not in page.url
        while not page.evaluate(HAS_PICTURE):
            service.next_window()

        page.get_by_label("Activity name").fill(NAME)
        page.keyboard.press("Enter")
        row = page.locator(".activity", has_text=NAME)
        expect(row).to_contain_text("words only")
        expect(page.locator("#scores")).to_contain_text(NAME)

        row.locator("summary").click()
        row.get_by_role("button", name="Show it").click()
        expect(page.locator("#take")).to_contain_text("Get ready")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#toast")).to_contain_text("nothing was taught")
        page.get_by_role("button", name="Choose a span").click()
        page.keyboard.type(NAME)
        page.keyboard.press("Enter")
        expect(row).to_contain_text("1 example")

        camera.focus()
        page.keyboard.press("Space")
        expect(camera).not_to_be_checked()
        service.wait_for(lambda: virtual_camera.viewers == 0)
        assert not page.evaluate(HAS_PICTURE)
        expect(page.locator("#verdict")).to_have_text(NAME)

        page.get_by_title(re.compile("toast, .* to now")).click()
        page.get_by_role("button", name="Mark event as wrong").dblclick()
        expect(row.get_by_text("Not this")).to_have_count(1)
        page.reload()
        expect(page.locator("#event-lanes .wrong")).not_to_have_count(0)
        row.locator("summary").click()
        row.get_by_role("button", name="Delete Not this").click()
        expect(page.locator("#event-lanes .wrong")).to_have_count(0)
        row.get_by_label("Threshold").fill("0.3")
        expect(page.locator("#toast")).to_contain_text("Saved")
        page.get_by_role("button", name="Choose a span").click()
        service.wait_for(
            lambda: (
                0.3 in [each["threshold"] for each in service.remote.request("GET", "activities")]
            )
        )

    expect(page.locator("#connection")).to_have_text("Stopped")
    with run(*options, "--activities", NAME):
        expect(page.locator("#connection")).to_have_text("Connected")
        expect(page.locator("#verdict")).to_have_text(NAME)
        expect(camera).not_to_be_checked()
        expect(page.locator("#span-form")).to_be_hidden()
        page.set_viewport_size({"width": 340, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
