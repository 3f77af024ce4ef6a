"""The diary, search and review in Chromium, against `egosense dashboard` with no sensor."""

import re

from playwright.sync_api import expect

from egosense import Journal
from egosense.library.store import LibraryStore
from tests.service.outputs.mosquitto import free_port
from tests.service.running import Running
from tests.service.web.test_page import NAME, page  # noqa: F401


def kinds():
    return [example.kind for example in LibraryStore().examples()[1:]]


def test_each_flow_outlasts_a_reload_a_second_tab_and_a_restart(page, day, home):  # noqa: F811
    def serve():
        return Running("dashboard", "--port", port, home=home, json=False)

    def button(name, within=page):
        return within.get_by_role("button", name=name, exact=True)

    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 340

    port, entries, toast = free_port(), page.locator("#entries > *"), page.locator("#toast")
    page.set_viewport_size({"width": 340, "height": 700})
    page.on("dialog", lambda dialog: dialog.accept())
    with serve() as service:
        page.goto(service.address)
        expect(entries).to_have_count(2)
        button("Switch the journal on").click()
        expect(page.locator("#keeping")).to_be_visible()
        assert (Journal().status().on, Journal().status().pictures) == (True, False)

        entries.last.click()
        button("▶ Play").click()
        expect(button("■ Stop")).to_be_visible()
        page.get_by_label("It was really…").first.fill(NAME)
        button("Change").dblclick()
        expect(entries.last).to_contain_text(NAME)
        assert kinds() == ["counter", "example"] and fits()
        button("Undo").click()
        expect(entries.last).to_contain_text("beeping")
        assert kinds() == [] and LibraryStore().find(NAME) is None
        with page.expect_download() as download:
            button("CSV").click()
        assert download.value.path().read_text().count("beeping") == 2

        page.get_by_role("link", name="Search").click()
        page.get_by_label("Search the journal").fill("beeping")
        page.keyboard.press("Enter")
        page.reload()
        button("Teach this").first.dblclick()
        expect(button("Taught ✓")).to_have_count(1)
        button("More like this sound").first.click()
        expect(page.locator("#search-note")).to_contain_text("sound like")
        assert kinds() == ["example"] and fits()

        page.get_by_role("link", name="Review").click()
        expect(page.locator("#question")).to_contain_text("Is this beeping?")
        page.keyboard.press("y")
        expect(page.locator("#review-note")).to_contain_text("1 answered")
        page.keyboard.press("n")
        expect(page.locator("#review-note")).to_contain_text("2 answered")
        page.keyboard.press("u")
        expect(page.locator("#review-note")).to_contain_text("1 answered")
        assert kinds() == ["example", "example"]
        page.get_by_role("button", name=re.compile("Threshold 0.7:")).click()
        expect(toast).to_contain_text("threshold 0.7")
        button("Nothing in particular").first.click()
        expect(toast).to_contain_text("the background")
        assert LibraryStore().find("beeping").rules.threshold == 0.7 and fits()

    expect(page.locator("#connection")).to_have_text("Stopped")
    with serve() as service:
        expect(page.locator("#connection")).to_have_text("Connected")
        expect(page.locator("#question")).to_contain_text("Is this beeping?")
        other = page.context.browser.new_page()
        other.goto(service.address)
        other.get_by_role("link", name="Activities").click()
        other.locator("#background summary").click()
        listed, count = other.locator("#background li"), kinds().count("background")
        expect(listed).to_have_count(count)
        listed.first.get_by_role("button", name="Delete").click()
        expect(listed).to_have_count(count - 1)
        button("Undo", other).click()
        expect(listed).to_have_count(count)
        other.get_by_label("Activity name").fill("BEEPING")
        other.keyboard.press("Enter")
        expect(other.locator("#toast span")).to_have_text(re.compile("exists.*add an example.$"))

        page.get_by_role("link", name="Diary").click()
        expect(entries.first).to_contain_text("confirmed")
        page.get_by_text("Forget", exact=True).click()
        button("Forget everything").click()
        expect(page.locator("#diary")).to_be_hidden()
        assert Journal().status().recordings == 0
    assert "Traceback" not in service.log
