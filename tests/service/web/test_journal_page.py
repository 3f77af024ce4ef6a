"""The diary, search and review in Chromium, against `egosense dashboard` with no sensor."""

import re
from datetime import datetime, timedelta

from playwright.sync_api import expect

from egosense import Journal
from egosense.library.store import LibraryStore
from tests.day import BEGAN
from tests.service.outputs.mosquitto import free_port
from tests.service.running import Running
from tests.service.web.test_page import NAME, page  # noqa: F401
from tests.signals import write_imu_log

# Gives the button that ends a list of 13 totals, and how many there are once it is clicked.
MANY_TOTALS = """async () => {
  const { totalsList } = await import("/page/day-lanes.js");
  const list = totalsList("test", [..."abcdefghijklm"].map((name) => [name, 60]));
  const more = list.querySelector("button");
  more.click();
  return [more.textContent, list.children.length];
}"""


def kinds():
    return [example.kind for example in LibraryStore().examples()[1:]]


def test_each_flow_outlasts_a_reload_a_second_tab_and_a_restart(page, day, home):  # noqa: F811
    def serve():
        return Running("dashboard", "--port", port, home=home, json=False)

    def button(name, within=page):
        return within.get_by_role("button", name=name, exact=True)

    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 340

    port, entries, toast = free_port(), page.locator("#episodes .entry"), page.locator("#toast")
    page.set_viewport_size({"width": 340, "height": 700})
    page.on("dialog", lambda dialog: dialog.accept())
    with serve() as service:
        page.goto(service.address)
        page.locator(".episode .folded").click()
        expect(entries).to_have_count(2)
        button("Switch the journal on").click()
        expect(page.locator("#keeping")).to_be_visible()
        assert (Journal().status().on, Journal().status().pictures) == (True, False)

        entries.last.click()
        button("▶ Play", entries.last).click()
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
        page.locator(".episode .folded").first.click()
        expect(entries.first).to_contain_text("confirmed")
        page.get_by_text("Forget", exact=True).click()
        button("Forget everything").click()
        expect(page.locator("#diary")).to_be_hidden()
        assert Journal().status().recordings == 0
    assert "Traceback" not in service.log


def test_a_day_is_episodes_under_its_totals_and_any_other_is_a_click_away(page, day, home):  # noqa: F811
    Journal().add(write_imu_log(home / "late.csv", 20), at="2026-03-02 10:00:00+00:00")
    cards = page.locator("#episodes > li")
    page.set_viewport_size({"width": 340, "height": 700})
    with Running("dashboard", "--port", 0, home=home, json=False) as service:
        page.goto(service.address)
        expect(page.locator("#day-figures")).to_contain_text("Recorded85\xa0s")
        expect(page.locator("#day-lanes .totals", has_text="beeping")).to_be_visible()
        expect(cards).to_have_count(3)
        expect(cards.nth(1).locator("span")).to_have_text("Not recorded for 59\xa0min")
        cards.last.locator(".folded").click()
        expect(cards.last.locator("polyline")).to_have_count(3)
        cards.last.get_by_label("What was this?").fill(NAME)
        page.keyboard.press("Enter")
        expect(cards.last.locator("h3")).to_contain_text(NAME)
        expect(page.locator("#toast")).to_contain_text("In the diary:")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.get_by_role("button", name="Undo", exact=True).click()
        expect(cards.last.locator("h3")).not_to_contain_text(NAME)

        page.get_by_text("Add recordings").click()
        page.get_by_label("A file or folder").fill(str(home / "late.csv"))
        page.get_by_label("It began at").fill("2019-06-01T12:00")
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.locator("#added")).to_have_text(re.compile("late.csv: moved, from .*2019"))
        page.get_by_role("button", name="The recorded day before").click()
        expect(page.locator("#day-title")).to_contain_text("2019")
        for tab in ("Search", "Diary"):
            page.get_by_role("link", name=tab).click()
        expect(page).to_have_url(re.compile("day=2019-06-01"))
        page.get_by_role("button", name="The recorded day after").click()
        expect(page.locator("#day-title")).to_contain_text("2026")

        assert page.evaluate(MANY_TOTALS) == ["8 more", 13]


def test_a_day_is_edited_like_a_calendar_and_any_edit_is_undone_after_a_restart(page, day, home):  # noqa: F811
    def serve():
        return Running("dashboard", "--port", port, home=home, json=False)

    def press(name, within):
        within.get_by_role("button", name=name, exact=True).click()

    port, cards = free_port(), page.locator(".episode")
    lengths, corrections = cards.locator("summary .about"), page.locator("#corrections li")
    page.set_viewport_size({"width": 340, "height": 700})
    with serve() as service:
        page.goto(service.address)
        cards.locator(".folded").click()
        cards.get_by_label("Split at").fill(on_the_clock(30))
        press("Split here", cards)
        expect(lengths).to_contain_text(["30\xa0s", "35\xa0s"])
        cards.first.get_by_label("What was this?").fill(NAME)
        cards.first.get_by_label("To", exact=True).fill(on_the_clock(40))
        press("Save", cards.first)
        expect(lengths).to_contain_text([re.compile("40.s.*named by you"), "25\xa0s"])
        page.reload()
        cards.first.locator(".folded").click()
        press("Join with the next", cards.first)
        expect(lengths).to_have_text([re.compile("65.s.*named by you")])

        adding = page.locator("#add-episode")
        for label, text in (("From", 600), ("To", 1800)):
            adding.get_by_label(label, exact=True).fill(on_the_clock(text)[:5])
        adding.get_by_label("What to add").fill("the dentist")
        press("Add it", adding)
        expect(page.locator("#toast")).to_contain_text("the dentist +20 min")
        expect(page.locator("#day-figures")).to_contain_text("Added by you20\xa0min")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340

    with serve() as service:
        other = page.context.browser.new_page()
        other.goto(service.address)
        other.get_by_role("button", name="Take back: joined").click()
        expect(other.locator(".episode h3")).to_contain_text([NAME, "", "the dentist"])
        expect(page.locator("#connection")).to_have_text("Connected")
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(corrections).to_have_count(3)


def on_the_clock(seconds):
    began = datetime.fromisoformat(BEGAN).astimezone()
    return f"{began + timedelta(seconds=seconds):%H:%M:%S}"


def test_review_and_search_take_back_and_teach_only_what_was_meant(page, day, home):  # noqa: F811
    note, asked = page.locator("#review-note"), page.locator("#asked .about")
    with Running("dashboard", "--port", 0, home=home, json=False) as service:
        page.goto(service.address)
        page.route("**/api/review?*", lambda route: route.abort(), times=1)
        page.get_by_role("link", name="Review").click()
        expect(note).to_contain_text("could not be fetched")
        page.get_by_role("button", name="Try again").click()
        page.get_by_role("button", name="Yes").click()
        expect(note).to_contain_text("1 answered")
        skipped = asked.inner_text()
        page.keyboard.press("s")
        expect(asked).not_to_have_text(skipped)
        page.keyboard.press("u")
        expect(asked).to_have_text(skipped)
        assert kinds() == ["example"]

        page.get_by_role("link", name="Search").click()
        for words, name in (("beeping", "beeping"), ("When was it beeping?", "")):
            page.get_by_label("Search the journal").fill(words)
            page.keyboard.press("Enter")
            expect(page.get_by_label("Teach as")).to_have_value(name)
        for tab in ("Diary", "Search"):
            page.get_by_role("link", name=tab).click()
        expect(page.get_by_label("Search the journal")).to_have_value("When was it beeping?")
        expect(page.locator("#search-note")).to_contain_text("2 times")


def test_a_search_says_when_nothing_matches_and_folds_the_nearest_away(page, home, data):  # noqa: F811
    Journal().add(data / "gopro" / "max.mp4")
    with Running("dashboard", "--port", 0, home=home, json=False) as service:
        page.goto(service.address)
        page.get_by_role("link", name="Search").click()
        page.get_by_label("Search the journal").fill("swimming with dolphins")
        page.keyboard.press("Enter")
        expect(page.locator("#search-note")).to_contain_text("Nothing in the journal matches")
        expect(page.locator("#search-view .moment:visible")).to_have_count(0)
        page.get_by_text("The nearest anyway").click()
        page.locator("#nearest").get_by_title("Open this day").first.click()
        expect(page.locator(".episode")).to_have_count(1)
