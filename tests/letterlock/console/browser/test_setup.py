"""The Channels and Agents pages: nothing that is saved, tested or deleted there may mislead."""

import pytest
from playwright.sync_api import expect

from letterlock.testing import LocalSlack
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from letterlock_hub.channels import health, table
from tests.support.browser import press, told
from tests.support.open_work import open_work
from tests.support.token_server import CLIENT_SECRET, TokenServer

pytestmark = pytest.mark.slow


def support(hub):
    return hub.owner.get("/channels/support")


def fill(within, typed):
    for label, text in typed.items():
        within.get_by_label(label, exact=True).fill(text)


def test_who_may_write_is_read_as_meant_and_loses_no_colleagues_edit(hub, page):
    page.goto("/channels/support")
    box, alert = page.get_by_label("Who may write"), page.get_by_role("alert")
    for typed, cause in [("", "nobody could write"), ("a@x.org\nAnn", "(entry 2): a name matches nobody")]:
        box.fill(typed), press(page, "Save")
        expect(alert).to_contain_text(cause)
    box.fill("a@x.org, b@x.org\ny.org\nAnn <ann@z.org>")
    hub.run(hub.store.write(lambda tx: health.fail(tx, table.every_channel(tx)[0], "down", "It is down.")))
    hub.owner.patch("/channels/support", {"settle": 5})
    press(page, "Save")
    expect(box).to_have_value("a@x.org\nb@x.org\n*@y.org\nann@z.org")

    box.fill("mine@x.org")
    page.goto("/agents")
    hub.owner.patch("/channels/support", {"allow": ["theirs@x.org"]})
    page.goto("/channels/support")
    press(page, "Save")

    expect(alert).to_contain_text("Who may write is now: theirs@x.org")
    assert (box.input_value(), support(hub)["allow"]) == ("mine@x.org", ["theirs@x.org"])
    box.fill("mine@x.org\ntheirs@x.org"), press(page, "Save mine in its place")
    told(page, "Saved")
    assert (support(hub)["allow"], support(hub)["settle"]) == (["mine@x.org", "theirs@x.org"], 5)


def test_an_agents_forms_keep_a_new_token_in_sight_and_notice_a_conflict(hub, page):
    page.goto("/agents")
    fill(page, {"Name of a new agent": "second"}), press(page, "Add agent")
    token, agent = page.get_by_label("Token", exact=True).input_value(), page.locator("#agent-second")
    press(agent, "Policy")
    agent.get_by_label("Its replies").select_option("hold"), press(agent, "Save the policy")
    expect(agent).to_contain_text("replies are held")

    press(agent, "Budget"), agent.get_by_label("Recipients of outreach").fill("7")
    hub.owner.patch("/agents/second", {"outreach_per_day": 9})
    press(agent, "Save")
    expect(page.get_by_role("alert")).to_contain_text("is now: 9")
    press(agent, "Save mine in its place")

    expect(agent).to_contain_text("7 people a day")
    expect(page.get_by_label("Token", exact=True)).to_have_value(token)


def test_a_chat_is_tested_as_typed_and_set_up_with_a_route(hub, page):
    hub.add_agent("billing")
    with LocalSlack() as slack:
        given, test = slack.channel(), page.locator("#test")
        page.goto("/new-channel/slack")
        fill(page, {"Name": "chat", "API address": given["settings"]["api_url"], "Who may write": "*"})
        fill(page, {"Bot token": given["secrets"]["bot_token"], "Signing secret": "a-signing-secret"})
        page.get_by_label("Agent", exact=True).select_option("triage")
        press(page, "Routes")
        route = page.get_by_role("group", name="Route 1")
        route.get_by_label("Room").fill("#billing"), route.get_by_label("Goes to").select_option("billing")
        press(page, "Test it")
        expect(test).to_contain_text("The test passed")
        press(page, "Add the channel")
        expect(page.get_by_role("alert")).to_contain_text("“Route 1” (room): a name matches nobody")
        route.get_by_label("Room").fill("C0123456789"), press(page, "Add the channel")
        expect(page.get_by_role("heading", level=1)).to_have_text("chat")
        chat = hub.owner.get("/channels/chat")
        assert chat["routes"] == [{"room": "C0123456789", "agent": "billing"}]
        expect(page.get_by_label("Hook address")).to_have_value(f"{hub.url}/v1/hooks/{chat['id']}")

        fill(page, {"Bot token": "xoxb-a-mistyped-token"}), press(page, "Test it")

        expect(test).to_contain_text("The test failed")
        expect(page.get_by_label("Bot token")).to_have_value("xoxb-a-mistyped-token")
        assert hub.owner.post("/channels/chat/test")["passed"]


def test_consent_is_given_in_the_browser(hub, page):
    with TokenServer(hub.clock) as tokens, LocalSmtpServer(tokens=tokens.accepts) as server:
        page.goto("/channels/support")
        press(page, "Login by OAuth")
        oauth = tokens.settings()
        fill(page, {"Client ID": oauth["client_id"], "OAuth client secret": CLIENT_SECRET, "SMTP server": server.url})
        fill(page, {"Consent address": oauth["authorize_url"], "Token address": oauth["token_url"]})
        press(page, "Save"), press(page, "Give consent")
        link = page.get_by_role("link", name="Open the provider's page").get_attribute("href")
        fill(page, {"Address that the browser ended at": tokens.consent(link, error="access_denied")})
        press(page, "Finish")
        expect(page.get_by_role("alert")).to_contain_text("Consent was not given")

        page.goto(tokens.consent(link))
        press(page, "Finish")

        expect(page.locator("#consent h2")).to_contain_text("given")
        press(page, "Test it")
        expect(page.locator("#test")).to_contain_text("The test passed")


def test_changing_and_deleting_say_what_depends_on_it(hub, page):
    hub.add_agent("billing"), hub.add_agent("spare"), open_work(hub)
    page.goto("/channels/support")
    page.get_by_label("Agent", exact=True).select_option("billing"), press(page, "Save")
    expect(page.locator("#left-behind")).to_contain_text("4 existing conversations stay with triage")
    press(page, "Move to billing"), told(page, "Handed over")

    page.goto("/agents")
    agent = page.locator("#agent-billing")
    press(agent, "Delete")
    expect(agent).to_contain_text("billing has the channel support, 4 conversations and 1 open task.")
    agent.get_by_label("Hand everything over to").select_option("spare"), press(agent, "Yes, delete")
    told(page, "its work is handed over")
    press(page.locator("#agent-spare"), "Delete"), press(page.locator("#agent-spare"), "Yes, delete")
    expect(page.locator("#deleted-spare")).to_contain_text("still has the channel support")
    page.goto("/")
    expect(page.locator(".channel_without_agent")).to_contain_text("spare, which was deleted")
    press(page, "Mend the channel")
    expect(page.locator("#health h2")).to_contain_text("its agent was deleted")
    press(page, "Hand it over"), told(page, "Handed over")

    press(page, "Delete the channel")
    expect(page.locator("#health")).to_contain_text("2 open tasks, 1 held reply and 1 scheduled reply")
    press(page, "Yes, delete the channel"), told(page, "Deleted")
    page.goto("/")
    expect(page.locator(".action_failed")).to_have_count(2)
    expect(page.locator(".task_unanswered")).to_have_count(4)
    expect(page.locator("main")).not_to_contain_text("Reply yourself")
