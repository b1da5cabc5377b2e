"""The chat page in Chromium. DLX_SCREENSHOTS may name a directory for screenshots."""

import os
import shutil
from pathlib import Path

import pytest
from chat.campsites import make_run, write_domain
from playwright.sync_api import expect, sync_playwright
from serve.servers import TIMEOUT_SECONDS, serve_in_thread

from dlx_serve.deployment import Deployment

DEVICES = {
    "phone": {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True},
    "desktop": {"viewport": {"width": 1100, "height": 800}},
}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed: there is no chromium on PATH")
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS / 4)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    """Return a function that opens the page. It must raise no error and load nothing foreign."""
    pages, problems = [], []

    def open_page(client, device="desktop"):
        page, url = browser.new_page(**DEVICES[device]), str(client.base_url)
        pages.append(page)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda m: "Content Security Policy" in m.text and problems.append(m))
        page.on("request", lambda r: r.url.startswith(url) or problems.append(r.url))
        page.goto(url)
        expect(page.get_by_role("log")).to_contain_text("Hello!")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


def type_message(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")


def send_message(page, text):
    """Send `text`, and wait for the reply."""
    turn_count = page.locator(".turn").count()
    type_message(page, text)
    expect(page.locator(".turn")).to_have_count(turn_count + 2)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def check_layout(page, name):
    """Assert that nothing overflows sideways, and save a screenshot if that is requested."""
    assert page.evaluate(
        "[...document.querySelectorAll('html, #transcript, #controls')]"
        ".every(element => element.scrollWidth <= element.clientWidth)"
    )
    if directory := os.environ.get("DLX_SCREENSHOTS"):
        page.screenshot(path=Path(directory, f"{name}.png"))


@pytest.mark.parametrize("device", DEVICES)
def test_search_follow_up_reload_and_feedback(client, store, open_page, device):
    page = open_page(client, device)
    transcript, cards = page.get_by_role("log"), page.get_by_role("article")

    send_message(page, "a tent in the north")
    check_layout(page, f"{device}-question")
    click_button(page, "Yes")
    expect(page.locator(".turn")).to_have_count(5)
    send_message(page, "the cheapest")
    expect(cards.first).to_contain_text("Barley Rigg")
    expect(cards.first.get_by_role("definition").filter(has_text="farm")).to_have_count(1)
    send_message(page, "show me two")
    expect(cards).to_have_count(3)
    expect(cards.last).to_be_in_viewport()
    check_layout(page, f"{device}-offer")
    turn_texts = page.locator(".turn").all_text_contents()

    page.reload()
    expect(page.locator(".turn")).to_have_text(turn_texts)
    send_message(page, "what is the phone number of the first one?")
    expect(cards.last).to_contain_text("01632 960102")
    click_button(page, "That's all")
    expect(page.get_by_role("group", name="Did you find")).to_be_visible()
    check_layout(page, f"{device}-feedback")
    click_button(page, "Yes")
    expect(transcript).to_contain_text("Thank you for your feedback.")

    (dialogue,) = store.read_dialogues()
    assert (dialogue.success, dialogue.termination) == (True, "bye")


def test_keyboard_alone_completes_a_conversation(client, store, open_page):
    page = open_page(client)

    page.keyboard.type("the cheapest\n")
    expect(page.get_by_role("article")).to_have_count(1)
    page.keyboard.press("Shift+Tab")
    expect(page.get_by_role("button", name="That's all")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("group", name="Did you find")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="New conversation")).to_be_focused()
    page.keyboard.press("Enter")

    expect(page.get_by_label("Your message")).to_be_focused()
    expect(page.get_by_role("log")).to_match_aria_snapshot("""
        - log "Conversation":
          - /children: equal
          - text: "Assistant:"
          - paragraph: Hello! What kind of campsite are you looking for?
    """)
    assert [dialogue.success for dialogue in store.read_dialogues()] == [False]


def test_unreachable_server_is_reported_and_the_message_is_kept(deployment, database, open_page):
    with serve_in_thread(deployment, database) as client:
        page = open_page(client, "phone")

    type_message(page, "the cheapest on a farm in the north")
    expect(page.get_by_role("alert")).to_have_text("The server is unreachable.")
    check_layout(page, "phone-unreachable")

    with serve_in_thread(deployment, database, port=client.base_url.port):
        click_button(page, "Try again")
        expect(page.get_by_role("article")).to_contain_text("Barley Rigg")
        expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()


def test_message_with_a_lost_reply_is_applied_once_after_a_reload(client, store, open_page):
    def drop_response(route):
        route.fetch()
        route.abort()

    page = open_page(client)
    page.route("**/messages", drop_response, times=1)
    type_message(page, "the cheapest")
    expect(page.get_by_role("alert")).to_have_text("The server is unreachable.")

    page.reload()

    expect(page.get_by_role("article")).to_have_count(1)
    assert [len(each.to_logged_dialogue().turns) for each in store.iter_dialogues()] == [1]


def test_expired_conversation_offers_a_new_one(client, store, open_page):
    page = open_page(client)
    store.expire_conversations(updated_before=1e12)

    send_message(page, "north")

    expect(page.get_by_role("log")).to_contain_text("has expired")
    expect(page.get_by_role("button", name="New conversation")).to_be_focused()


def test_messages_and_cells_stay_text(tmp_path, database, open_page):
    rows = [["name", "kind", "price"], [MARKUP, "<b>bold</b>", "1"], ["Plain", "x" * 80, "2"]]
    domain = write_domain(
        tmp_path / "domain", rows, search=["kind"], details=["price"], units={"price": "£"}
    )
    with serve_in_thread(Deployment(make_run(tmp_path / "run", domain), {}), database) as client:
        page = open_page(client, "phone")
        send_message(page, "hello")
        expect(page.get_by_role("button", name="<b>bold</b>")).to_be_visible()
        check_layout(page, "phone-markup")
        send_message(page, f"<i>{'y' * 80}</i>")
        send_message(page, "the cheapest")

    expect(page.get_by_role("article").get_by_role("heading")).to_have_text(MARKUP)
    expect(page.get_by_role("definition")).to_have_text(["£1", "<b>bold</b>"])
    expect(page.locator(".user").nth(1)).to_contain_text("<i>yyy")
    expect(page.locator("main :is(img, b, i)")).to_have_count(0)
    check_layout(page, "phone-markup-card")
