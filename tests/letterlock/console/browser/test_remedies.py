"""Each remedy, done in a browser, and checked at the server that receives."""

import pytest
from playwright.sync_api import expect

from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from tests.support.browser import press, told
from tests.support.endpoint import Endpoint
from tests.support.mail import mail
from tests.support.open_work import open_work

pytestmark = pytest.mark.slow

SECRET_TERMS = (
    "This account is a month behind on two invoices, so offer the credit only once both are paid, "
    "and go no higher than fifteen percent whatever they say"
)


def texts(hub):
    return [each.text.strip() for each in hub.deliver()]


def held(hub, text):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    lease = hub.take()
    return lease, lease.reply(text)


def test_a_held_reply_is_edited_and_approved_and_another_rejected(hub, page):
    lease = hub.take(mail(cc="bob@customer.test"))
    lease.do("notes", text=SECRET_TERMS)
    lease.reply(f"You can have a credit. {SECRET_TERMS}.", reply_all=True)
    _, rude = held(hub, "Go away.")
    page.reload()
    first, second = page.locator("article").nth(0), page.locator("article", has_text="Go away.")
    expect(first.locator("mark")).to_have_text(SECRET_TERMS)
    expect(first.locator("dd")).to_have_text(["ada@customer.test", "bob@customer.test", "Re: Order"])

    press(second, "Reject")
    second.get_by_label("Why").fill("Too curt.")
    press(second, "Reject it")
    told(page, "Rejected")
    press(first, "Edit")
    first.get_by_label("Text to send").fill(f"Our key is {hub.agent.token}")
    press(first, "Save the edit")
    expect(first.get_by_role("alert")).to_contain_text("Nothing was sent")
    first.get_by_label("Text to send").fill("You can have a credit.")
    press(first, "Save the edit")
    told(page, "edit is saved")
    assert texts(hub) == []
    press(first, "Approve and send")

    expect(page.get_by_text("Nothing needs you.")).to_be_visible()
    assert (texts(hub), hub.action(rude)["detail"]) == (["You can have a credit."], "Too curt.")
    assert hub.provider.received[0].recipients == ["ada@customer.test", "bob@customer.test"]


def test_an_edit_under_the_readers_eyes_is_never_approved_unread(hub, page):
    lease, action = held(hub, "Ten percent.")
    hub.sweep()
    expect(page.locator("article")).to_contain_text("Ten percent.")
    lease.post(f"/outbox/{action['id']}/edit", {"text": "Ninety percent."})
    hub.sweep()
    expect(page.locator("article")).to_contain_text("This has changed")

    press(page, "Approve and send")

    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    expect(page.locator("article")).to_contain_text("Ninety percent.")
    assert texts(hub) == []
    press(page, "Approve and send")
    told(page, "Approved")
    assert texts(hub) == ["Ninety percent."]


def test_no_other_reply_slides_under_the_pointer(hub, page):
    (_, first), _ = held(hub, "First."), held(hub, "Second.")
    page.reload()
    page.get_by_text("Approve and send").first.hover()
    hub.owner.post(f"/outbox/{first['id']}/reject")
    hub.sweep()
    expect(page.locator("article.gone")).to_have_count(1)
    hub.receive(), hub.agent.claim().reply("Third."), hub.sweep()
    expect(page.locator(".badge")).to_have_text("2")

    page.mouse.down(), page.mouse.up()
    page.mouse.move(0, 0)

    expect(page.locator("article .letter .text")).to_have_text(["Second.", "Third."])
    assert texts(hub) == []


@pytest.mark.parametrize(
    ("button", "copies", "state"),
    [("It arrived", 1, "sent"), ("Send it again", 2, "sent"), ("Drop it", 1, "cancelled")],
)
def test_a_doubt_is_resolved(hub, page, button, copies, state):
    action = hub.take().reply("Once.")
    hub.provider.hang_up("stored")
    hub.deliver()
    page.reload()

    press(page, button)
    if button == "Drop it":
        press(page, "Yes, drop it")

    expect(page.get_by_text("May or may not")).to_have_count(0)
    assert (texts(hub), hub.action(action)["state"]) == (["Once."] * copies, state)


def test_a_failed_send_goes_once_its_retry_is_delivered_and_a_scheduled_one_is_cancelled(hub, page):
    lease = hub.take()
    lease.reply("Once."), lease.do("complete"), hub.provider.refuse("rcpt", "550 No such user"), hub.deliver()
    page.reload(), press(page, "Retry its task"), told(page, "back with its agent")
    lease = hub.agent.claim()
    lease.reply("Twice."), lease.do("complete"), hub.deliver(), hub.sweep()
    expect(page.get_by_text("Nothing needs you.")).to_be_visible()
    expect(page.get_by_text("Could not be sent")).to_have_count(0)

    page.goto(f"/actions/{open_work(hub).replies[1]}")
    press(page, "Cancel sending"), press(page, "Yes, cancel sending"), told(page, "It does not go to ada@")


def test_a_sender_is_admitted_and_a_failed_task_retried(hub, page):
    hub.owner.patch("/channels/support", {"allow": []})
    hub.receive()
    page.reload()
    press(page, "Admit, and allow this sender")
    told(page, "Admitted")
    hub.agent.claim().do("fail", error="The shop is down.", retry=False)
    hub.sweep()
    page.mouse.move(0, 0)

    expect(page.locator("article")).to_contain_text("The shop is down.")
    press(page, "Retry the task")
    told(page, "back with its agent")

    hub.agent.claim().reply("At last.")
    assert (texts(hub), hub.owner.get("/channels/support")["allow"]) == (["At last."], ["ada@customer.test"])


def test_a_channel_is_mended(hub, page):
    with LocalSmtpServer(login=("help@hub.test", "the-right-password")) as server:
        change = {"settings": {"smtp": server.url}, "secrets": {"password": "the-wrong-password"}}
        hub.owner.patch("/channels/support", change)
        hub.take().reply("Through at last.")
        hub.deliver()
        page.reload()
        press(page, "Test it")
        expect(page.locator("#test")).to_contain_text("The test failed")

        page.get_by_label("Password", exact=True).fill("the-right-password")
        press(page, "Save")
        told(page, "Saved")
        press(page, "Test it")

        expect(page.locator("#test")).to_contain_text("The test passed")
        assert "the-right-password" not in page.content() + page.get_by_label("Password", exact=True).input_value()
        hub.deliver()
        assert [each.text.strip() for each in server.received] == ["Through at last."]


def test_a_webhook_is_switched_on_again(hub, page):
    with Endpoint() as endpoint:
        endpoint.subscribe(hub.owner, events=["task.created"])
        endpoint.status = 410
        hub.job(), hub.post_webhooks()
        endpoint.status = 204
        page.reload()

        press(page, "Try it again")

        expect(page.get_by_text("Nothing needs you.")).to_be_visible()
        hub.post_webhooks()
        assert len(endpoint.accepted) == 1


def test_a_new_hub_is_set_up_without_a_terminal(hub, open_page):
    page = open_page(hub.add_workspace("new").token)
    press(page, "add an agent")
    page.get_by_label("Name of a new agent").fill("helper")
    press(page, "Add agent")
    token = page.get_by_label("Token", exact=True).input_value()
    press(page, "Channels")
    press(page, "Add email")
    typed = {"Name": "front", "Mail address": "front@new.test", "SMTP server": "nonsense", "Who may write": "*"}
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Agent", exact=True).select_option("helper")
    press(page, "More settings")
    page.get_by_label("Verify senders").select_option("no")
    press(page, "Add the channel")
    expect(page.get_by_role("alert")).to_contain_text("give a URL of the form")
    page.get_by_label("SMTP server", exact=True).fill(hub.provider.url)
    press(page, "Add the channel")
    expect(page.get_by_role("heading", level=1)).to_have_text("front")

    hub.receive(mail(to="front@new.test"), to=["front@new.test"])
    hub.api(token).claim().reply("Welcome.")

    assert texts(hub) == ["Welcome."]
