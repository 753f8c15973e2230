"""What an open page keeps, and what it shows, while things happen around it."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import press, told
from tests.support.hub import hub_settings
from tests.support.mail import answer, mail

pytestmark = pytest.mark.slow


def open_thread(hub, page):
    page.goto(f"/conversations/{hub.owner.items('/conversations')[0]['id']}")


def hold(hub, text):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    return hub.take().reply(text)


@pytest.mark.parametrize("button", ["Pause and take over", "Approve and send"])
def test_a_resting_pointer_hides_no_new_message(hub, page, button):
    question = mail()
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    hub.take(question).reply()
    open_thread(hub, page)
    page.get_by_text(button).hover()

    hub.receive(answer(question, "Cancel it instead.")), hub.sweep()

    expect(page.locator("#timeline")).to_contain_text("Cancel it instead.")


def test_a_reply_that_goes_stale_on_the_screen_is_approved_only_with_the_new_message_in_view(hub, page):
    hub.take(question := mail()).reply("It ships today.", unsent_text=True)
    page.reload()
    hub.receive(answer(question, "Cancel it instead.")), hub.sweep()
    expect(page.get_by_text("This is stale")).to_be_visible()

    press(page, "Approve and send")

    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    expect(page.locator(".newer")).to_contain_text("Cancel it instead.")
    assert hub.deliver() == []
    press(page, "Approve and send anyway")
    told(page, "Approved")
    assert len(hub.deliver()) == 1


def test_an_open_edit_cannot_be_approved_in_its_old_words(hub, page):
    hold(hub, "Ninety percent.")
    page.reload()

    press(page, "Edit")

    expect(page.get_by_text("Approve and send")).to_be_hidden()
    press(page, "Edit")
    expect(page.get_by_text("Approve and send")).to_be_visible()


def test_drafts_outlive_their_page_until_they_are_sent_or_their_writer_signs_out(hub, page):
    hold(hub, "Ninety percent.")
    open_thread(hub, page)
    press(page, "Edit"), press(page, "Add a private note")
    drafts = {"Text to send": "Ten percent.", "Private note": "Ask first.", "Reply to": "One moment."}
    for label, text in drafts.items():
        page.get_by_label(label).fill(text)

    press(page, "Its task")
    press(page, "Open the conversation")

    for label, text in drafts.items():
        expect(page.get_by_role("textbox", name=label)).to_have_value(text)
    page.get_by_label("Reply to").press("Control+Enter")
    told(page, "in the outbox")
    expect(page.get_by_label("Reply to")).to_be_focused()
    page.reload()
    expect(page.get_by_label("Private note")).to_have_value("Ask first.")
    expect(page.get_by_label("Reply to")).to_have_value("")
    press(page, "Sign out")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert page.evaluate("sessionStorage.length") == 0


def test_the_keyboard_keeps_its_place_in_a_list_that_is_reordered(hub, page):
    older, _ = hub.receive(mail(subject="Older")), hub.after(1)
    hub.receive(mail(subject="Newer"))
    page.goto("/conversations")
    page.keyboard.press("j")

    hub.after(1), hub.receive(answer(older)), hub.sweep()

    expect(page.locator("#lines strong")).to_have_text(["Older", "Newer"])
    expect(page.locator("#lines a").last).to_be_focused()


def test_a_page_says_that_the_hub_is_away_and_catches_up_after_a_restart(hub, page, monkeypatch):
    question = hub.receive()
    open_thread(hub, page)
    page.get_by_label("Reply to").fill("It ships today.")
    monkeypatch.setattr(hub, "settings", hub_settings(hub.settings.home, http=hub.url.removeprefix("http://")))

    with hub.stopped():
        expect(page.get_by_text("The hub is not answering")).to_be_visible()
        press(page, "Send reply")
        expect(page.get_by_role("alert")).to_contain_text("may or may not")
    hub.receive(answer(question, "Hello?")), hub.sweep()

    expect(page.locator(".bubble.in")).to_have_count(2)
    expect(page.get_by_text("The hub is not answering")).to_be_hidden()
    press(page, "Send reply")
    told(page, "in the outbox")
    assert [each.text.strip() for each in hub.deliver()] == ["It ships today."]


def test_a_reply_whose_answer_was_lost_goes_once(hub, page):
    hub.receive()
    open_thread(hub, page)
    page.route("**/reply", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("Reply to").fill("Once.")
    press(page, "Send reply")
    expect(page.get_by_role("alert")).to_contain_text("may or may not")

    press(page, "Send reply")

    told(page, "in the outbox")
    assert [each.text.strip() for each in hub.deliver()] == ["Once."]


def test_a_colleagues_approval_takes_no_edit_away(hub, page, open_page):
    hold(hub, "Ninety percent.")
    page.reload()
    press(page, "Edit")
    page.get_by_label("Text to send").fill("Ten percent.")
    other = open_page(hub.add_operator("second", "reviewer").token)

    press(other, "Approve and send")
    told(other, "Approved")
    hub.deliver(), hub.sweep()

    expect(page.get_by_text("dealt with meanwhile")).to_be_visible()
    press(page, "Save the edit")
    expect(page.get_by_role("alert")).to_contain_text("too late")
    expect(page.get_by_label("Text to send")).to_have_value("Ten percent.")
