"""An owner adds and changes a connection, and a viewer gives it a credential of their own."""

import pytest
from playwright.sync_api import expect

from tests.support.token_server import CLIENT_SECRET, TokenServer

pytestmark = pytest.mark.slow

KEY = "model-key-8Jd2Lq0xVb"


def test_from_a_preset_to_ones_own_consent(hub, page, open_page, clock):
    def press(page, label, says):
        page.get_by_role("button", name=label, exact=True).click()
        expect(page.locator("body")).to_contain_text(says)

    page.get_by_role("link", name="Connections").click()
    page.get_by_role("link", name="Add Anthropic").click()
    page.get_by_label("Name", exact=True).fill("model")
    page.get_by_label("Base URL").fill("http://127.0.0.1:9")
    page.get_by_label("Shared secret").fill(KEY)
    page.get_by_label("Rules").fill("deny /admin/*\nperhaps")
    press(page, "Add the connection", "“Rules” (entry 2)")
    page.get_by_label("Rules").fill("deny /admin/*")
    press(page, "Add the connection", "The shared credential set")

    with TokenServer(clock) as tokens:
        page.get_by_label("US dollars in a day").fill("2.5")
        hub.owner.patch("/connections/model", {"oauth": tokens.settings(), "client_secret": CLIENT_SECRET})
        press(page, "Save", "Give shared consent")
        expect(page.locator("form.unsaved")).to_have_count(0)
        saved = hub.owner.get("/connections/model")
        assert (saved["budget"]["cost_per_day"], saved["agents"], len(saved["rules"])) == (2.5, ["triage"], 1)
        assert saved["has_client_secret"]
        assert KEY not in page.content()

        own = open_page(hub.add_operator("ann", "viewer").token)
        own.goto("/connections/model")
        own.get_by_label("Your secret").fill(f"{KEY}-ann")
        press(own, "Save my credential", "Your own credential set")
        own.get_by_text("Revoke", exact=True).click()
        press(own, "Yes, revoke", "Your own credential not set")
        press(own, "Give consent", "Open the provider's page")
        own.goto(tokens.consent(own.get_by_role("link", name="Open the provider's page").get_attribute("href")))
        press(own, "Finish", "Your own credential set")
        expect(own.get_by_label("Base URL")).to_have_count(0)

    expect(page.locator("#others")).to_contain_text("ann has their own")
    page.get_by_text("Delete the connection", exact=True).click()
    press(page, "Yes, delete the connection", "No connections yet.")
