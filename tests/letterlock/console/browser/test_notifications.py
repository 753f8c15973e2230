"""Linking a chat and a mail address from the console."""

import pytest
from playwright.sync_api import expect

from tests.support import desk as desks

pytestmark = pytest.mark.slow


@pytest.fixture
def desk(hub):
    yield from desks.at(hub, "telegram")


def test_an_operator_links_a_chat_and_an_address_chooses_kinds_and_unlinks(desk, open_page):
    page = open_page(desk.ann.token, viewport={"width": 390, "height": 800}, has_touch=True)
    page.get_by_role("link", name="Notifications").tap()
    page.get_by_role("button", name="Make a code").tap()
    desk.say(page.get_by_label("Code", exact=True).input_value())

    card = page.locator("section", has_text="You on chat")
    card.get_by_label("Failed tasks").uncheck()
    desk.hub.owner.patch("/operators/ann/links/chat", {"kinds": ["action_held"]})
    card.get_by_role("button", name="Save").tap()
    expect(page.get_by_text("changed meanwhile, to held replies")).to_be_visible()
    assert desk.links()[0]["kinds"] == ["action_held"]

    page.get_by_label("Your address").fill("ann@staff.test")
    page.get_by_role("button", name="Link the address").tap()
    by_mail = page.locator("section", has_text="You on support")
    by_mail.get_by_label("Held replies").uncheck()
    by_mail.get_by_role("button", name="Save").tap()
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()

    desk.hub.provider.refuse("rcpt", "550 5.1.1 No such user")
    desk.told()
    page.goto("/")
    page.get_by_role("link", name="ann on support").tap()

    card.get_by_text("Unlink", exact=True).tap()
    card.get_by_role("button", name="Yes, unlink").tap()
    expect(card).to_have_count(0)
    assert [(link["address"], "action_held" in link["kinds"]) for link in desk.links()] == [("ann@staff.test", False)]
