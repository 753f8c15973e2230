"""The chat page in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, press
from tests.support.chat_page import add_chat

pytestmark = pytest.mark.slow


def test_a_chat_keeps_the_draft_and_the_focus_and_repeats_nothing(hub, open_page):
    add_chat(hub)
    page = open_page(hub.owner.token, **PHONE)
    assert len({link.bounding_box()["y"] for link in page.locator("nav a").all()}) == 1
    press(page, "Chat")
    box, mine, status = page.get_by_label("Message", exact=True), page.locator(".mine"), page.locator("#chat-status")

    page.get_by_label("Attach files").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"A"})
    box.fill("One"), box.press("Shift+Enter"), page.keyboard.type("two\nA dra")
    expect(mine).to_contain_text("a.txt")
    lease = hub.agent.claim()
    assert lease.texts == ["One\ntwo"]
    expect(status).to_contain_text("triage is typing")

    lease.reply("A **long** answer.\n\n" * 40 + "![x](https://tracker.test/p.gif)", choices=["Yes", "No"])
    lease.do("complete"), hub.deliver()
    expect(page.get_by_role("button", name="Yes")).to_be_in_viewport()
    page.keyboard.type("ft")
    expect(box).to_have_value("A draft")

    press(page, "Yes")
    expect(mine.last).to_contain_text("Yes")
    expect(box).to_be_focused()
    hub.after(5)
    expect(status).to_contain_text("triage is not running")

    page.route("**/chat/desk", lambda route: (route.fetch(max_redirects=0), route.abort()), times=1)
    box.press("Enter")
    expect(page.locator("#refused")).to_contain_text("The hub did not answer")
    expect(box).to_have_value("A draft")
    page.keyboard.type("\nLast\n")
    expect(mine.locator(".text")).to_have_text(["One two", "Yes", "A draft", "Last"])
    expect(box).to_have_value("")
