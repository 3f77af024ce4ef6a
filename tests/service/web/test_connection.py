"""What the dashboard shows when it cannot know. In Chromium, against a server with no model."""

import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

from egosense.runtime.results import WindowResult
from egosense.secret_store import DASHBOARD_TOKEN, read_secret, renew_secret
from egosense.service.outputs.status import SensorStatus, Status
from egosense.service.web.server import WebServer
from egosense.service.web.sites import ServerOptions
from tests.needs import need
from tests.virtual_devices.network import VirtualNetwork
from tests.virtual_devices.phone import chromium, open_phone

NAME = "carrying the shopping up three flights of stairs"


@pytest.fixture
def network():
    with closing(WebServer(ServerOptions(port=0), get_state=lambda: None)) as server:
        server.start()
        server.hub.write(WindowResult("live", 0, 5, ("imu",), None, {NAME: 0.3}, {"imu": -1.0}))
        server.hub.show(Status("run", "live", 5, {"imu": SensorStatus(True, "live")}), ())
        with closing(VirtualNetwork(server.sites[0].urls[0])) as network:
            yield network


def test_it_asks_for_its_token_keeps_it_and_shows_nothing_stale(network):
    need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium is not installed")
    expect.set_options(timeout=90_000)
    with chromium() as browser:
        page = open_phone(browser, network.address)
        motion = page.locator(".sensor[data-sensor=imu] .state")
        page.get_by_label("Address or token").fill(f"/?token={read_secret(DASHBOARD_TOKEN)}")
        page.keyboard.press("Enter")
        expect(motion).to_have_text("Live")
        page.goto(f"{network.address}/?token=old")
        expect(page.locator("#evidence")).to_contain_text(NAME)
        assert not page.context.cookies()
        assert page.get_by_title(NAME).evaluate("(name) => name.scrollWidth <= name.clientWidth")

        network.cut()
        page.get_by_role("switch", name="Motion").dispatch_event("click")
        expect(motion).to_have_text("Unknown")
        expect(page.locator("#verdict")).to_have_text("Not connected")
        page.locator("#health").scroll_into_view_if_needed()
        expect(page.locator("#offline")).to_be_in_viewport()
        expect(page.locator("#toast")).to_contain_text("motion may still be on")
        network.restore()
        expect(motion).to_have_text("Live")

        renew_secret(DASHBOARD_TOKEN)
        expect(page.locator("#gate")).to_contain_text("revoked")
        expect(page.locator("main").first).to_be_hidden()
