"""Taking over, searching and sharing, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import press, told
from tests.support.mail import answer, mail

pytestmark = pytest.mark.slow


def test_a_person_takes_over_and_hands_back_to_another_agent(hub, open_page):
    page, billing = open_page(hub.add_operator("second", "reviewer").token), hub.add_agent("billing")
    question = hub.receive()
    press(page, "Conversations")
    page.get_by_text("Where is my order?").click()
    press(page, "Pause and take over")
    told(page, "Paused")
    assert hub.agent.claim() is None

    page.get_by_label("Reply to").fill("I will look into it myself.")
    press(page, "Add a private note")
    page.get_by_label("Private note").fill("The warehouse lost it.")
    page.get_by_label("Team only").check()
    press(page, "Save private note")
    expect(page.locator("li.note")).to_contain_text("The warehouse lost it.")
    expect(page.locator("li.note .readers")).to_have_text("Team only")
    hub.receive(answer(question, "Hello?")), hub.sweep()
    expect(page.locator(".bubble.in")).to_have_count(2)
    page.get_by_label("Reply to").press("Control+Enter")
    expect(page.locator(".bubble.out")).to_contain_text("Waiting to go out")
    expect(page.get_by_label("Reply to")).to_have_value("")
    hub.deliver(), hub.sweep()
    expect(page.locator(".bubble.out .chip")).to_have_text("Sent")
    page.get_by_label("Reply to").fill("It is found.")
    press(page, "Send reply")
    expect(page.locator(".bubble.out")).to_have_count(2)

    press(page, "Reassign"), press(page, "Give")
    told(page, "Reassigned")
    press(page, "Hand back")
    told(page, "Handed back")
    hub.receive(answer(question, "And my invoice?"))
    billing.claim().reply("Here it is.")

    assert [each.text.strip() for each in hub.deliver()] == [
        "I will look into it myself.",
        "It is found.",
        "Here it is.",
    ]


def test_a_search_by_keyboard_leads_to_the_message(hub, page):
    hub.receive(mail("Nothing here.")), hub.receive(mail("My zeppelin has a puncture.", subject="Airship"))

    page.keyboard.press("/")
    page.keyboard.type("zepp\n")
    expect(page.locator("#results mark")).to_have_text("zepp")
    page.wait_for_load_state()
    page.keyboard.press("j"), page.keyboard.press("Enter")

    expect(page.get_by_role("heading", level=1)).to_have_text("Airship")


def test_a_link_is_shared_seen_and_revoked(hub, page, open_page):
    lease = hub.take()
    lease.do("notes", text="Private."), lease.reply("It ships today."), hub.deliver()
    page.goto(f"/conversations/{lease.conversation}")
    press(page, "Share")
    expect(page.locator("#shares")).to_contain_text("cannot recall what was seen")
    press(page, "Make a link")
    guest = open_page()

    guest.goto(page.get_by_label("Link to this conversation").input_value())

    expect(guest.locator(".text")).to_have_text(["Where is my order?", "It ships today."])
    hub.sweep()
    expect(page.locator("#shares")).to_contain_text("viewed 1 time")
    expect(page.locator("#once")).to_be_visible()
    press(page, "Revoke")
    told(page, "no longer opens")
    assert guest.reload().status == 404


def test_a_link_signs_in_and_the_page_closes_when_the_token_ends(hub, open_page):
    page = open_page()
    page.goto(hub.add_operator("second", "viewer").post("/me/sign-in-link")["url"])
    press(page, "Open the console")
    expect(page.get_by_text("Nothing needs you.")).to_be_visible()

    hub.owner.delete("/operators/second"), hub.sweep()

    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_it_works_without_script(hub, open_page):
    page = open_page(hub.owner.token, java_script_enabled=False)
    page.goto(f"/conversations/{hub.take().conversation}")
    page.get_by_label("Reply to").fill("Plainly.")
    press(page, "Send reply")

    told(page, "in the outbox")
    assert [each.text.strip() for each in hub.deliver()] == ["Plainly."]
