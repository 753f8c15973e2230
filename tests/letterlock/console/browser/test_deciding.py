"""With several replies held, a person decides on the one that they have read, and on no other."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, centre, press, told
from tests.support.mail import answer, mail

pytestmark = pytest.mark.slow

CARDS = "article:not(.gone)"


def hold(hub, count, first=0):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    held = []
    for number in range(first, first + count):
        held.append(hub.take(mail(sender=f"c{number}@customer.test")).reply(f"We refund ${900 + number}."))
        hub.after(1)
    return held


def delivered(hub):
    return [(*each.recipients, each.text.strip()) for each in hub.deliver()]


def test_a_double_tap_decides_once(hub, open_page):
    held = hold(hub, 5)
    page = open_page(hub.owner.token, **PHONE)

    def aim_at(button):
        button.scroll_into_view_if_needed()
        expect(button).to_have_css("pointer-events", "auto")
        return centre(button)

    def tap_twice(name, gap):
        place = aim_at(page.locator(CARDS).first.get_by_role("button", name=name))
        page.touchscreen.tap(*place), page.wait_for_timeout(gap), page.touchscreen.tap(*place)
        return place

    tap_twice("Approve and send", 350)
    told(page, "It goes to c0@customer.test")
    place = tap_twice("Approve and send", 600)
    told(page, "It goes to c1@customer.test")
    page.wait_for_timeout(1000)
    assert "c1@customer.test" in page.evaluate("place => document.elementFromPoint(...place).innerText", place)
    page.locator(CARDS).first.get_by_text("Reject", exact=True).tap()
    tap_twice("Reject it", 450)
    told(page, "Nothing was sent to c2@customer.test")
    assert [hub.action(each)["state"] for each in held] == ["queued", "queued", "cancelled", "held", "held"]

    # Here the button's opposite takes its place.
    page.goto(f"/conversations/{held[3]['conversation']}")
    place = aim_at(page.get_by_text("Approve and send"))
    # The guard's clock runs slowly, so that a busy machine does not make the second tap a late one.
    page.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 0.1})
    page.touchscreen.tap(*place)
    page.wait_for_timeout(350)
    page.touchscreen.tap(*centre(page.get_by_text("Cancel sending")))
    page.wait_for_timeout(300)
    assert sorted(to for to, _ in delivered(hub)) == ["c0@customer.test", "c1@customer.test", "c3@customer.test"]


def test_an_edit_keeps_its_place_blocks_approval_until_saved_and_loses_no_colleagues(hub, page):
    first, *_ = hold(hub, 3)
    page.reload()
    card = page.locator("article").first
    editor, approve = card.get_by_label("Text to send"), card.get_by_text("Approve and send")

    press(card, "Edit"), editor.fill("We refund $90."), press(card, "Edit")
    expect(card.get_by_text("Your edit is not saved")).to_be_visible()
    expect(approve).to_be_hidden()
    page.reload(), press(card, "Edit")
    expect(approve).to_be_hidden()
    press(card, "Edit"), press(card, "Discard it")
    expect(approve).to_be_visible()

    press(card, "Edit"), editor.fill("We refund $90.")
    save = card.get_by_text("Save the edit")
    save.hover()
    below = centre(page.locator("article").nth(1))
    save.click()
    told(page, "the reply to c0@customer.test")
    expect(page.locator(".letter .text")).to_have_text(["We refund $90.", "We refund $901.", "We refund $902."])
    assert centre(page.locator("article").nth(1)) == pytest.approx(below, abs=1)

    press(card, "Edit"), editor.fill("Mine."), press(page, "Board")
    hub.owner.post(f"/outbox/{first['id']}/edit", {"text": "My colleague's."})
    page.go_back()
    press(card, "Save the edit")
    expect(page.get_by_role("alert")).to_contain_text("Your own text is in the editor")
    expect(card.locator(".letter .text")).to_have_text("My colleague's.")
    expect(editor).to_have_value("Mine.")
    expect(approve).to_have_count(0)
    assert hub.action(first)["text"] == "My colleague's."
    page.reload(), press(card, "Save the edit"), told(page, "edit is saved")
    press(card, "Approve and send"), told(page, "Approved")
    assert delivered(hub) == [("c0@customer.test", "Mine.")]


def test_what_a_colleague_decided_first_is_said_and_leaves_no_approve_behind(hub, page):
    first, second, third = hold(hub, 3)
    page.reload()
    card = page.locator("article").first
    press(card, "Edit"), card.get_by_label("Text to send").fill("Mine.")
    hub.owner.post(f"/outbox/{first['id']}/reject"), hub.sweep()
    expect(card).to_contain_text("dealt with meanwhile")
    press(card, "Discard it")
    expect(page.get_by_text("Approve and send")).to_have_count(2)

    page.route("**/live", lambda unanswered: None)
    for action, path in ((second, "/"), (third, f"/actions/{third['id']}")):
        page.goto(path), hub.owner.post(f"/outbox/{action['id']}/reject")
        card = page.locator(f"article[id$={action['id']}]")
        press(card, "Approve and send")
        expect(card.get_by_text("Approve and send")).to_have_count(0)
        expect(card.get_by_role("alert")).to_contain_text("cancelled")


def test_a_card_has_all_that_its_draft_answers_and_what_came_since(hub, page):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    question = mail("It is a long story. " * 150 + "So send it to Leeds.")
    question.add_attachment(b"12.00", "text", "plain", filename="receipt.txt")
    hub.receive(question), hub.receive(answer(question, "And be quick."))
    hub.agent.claim().reply("It goes to Leeds.")
    page.reload()
    asked = page.locator(".asked:not(.newer)")
    expect(asked.locator(".text")).to_contain_text(["So send it to Leeds.", "And be quick."])

    hub.receive(answer(question, "No, to York.")), hub.sweep()
    press(page, "Show it as it is now")

    expect(page.locator(".newer .text")).to_have_text("No, to York.")
    expect(asked.locator(".text")).to_contain_text(["So send it to Leeds.", "And be quick."])
    expect(asked.get_by_role("link", name="receipt.txt", exact=True)).to_be_visible()


@pytest.mark.parametrize("count", [13, pytest.param(50, marks=pytest.mark.release)])
def test_the_keyboard_alone_works_through_the_held_replies(hub, page, count):
    held, keys = hold(hub, count), page.keyboard
    page.reload()
    keys.press("?")
    expect(page.get_by_text("Send it back to its agent")).to_be_visible()
    keys.press("?")

    def hold_down(key):
        for _ in range(3):
            keys.down(key)
        keys.up(key)

    keys.type("jrRude.\n"), told(page, "Rejected. Nothing was sent to c0@")
    keys.type("jsShorter."), keys.press("Control+Enter"), told(page, "Sent back to its agent. Nothing was sent to c1@")
    keys.type("j"), hold_down("e"), keys.type("Sorry. "), keys.press("Escape"), keys.type("a\n")
    keys.type("e"), keys.press("Control+Enter"), told(page, "edit is saved")
    keys.type("a"), keys.down("Enter"), told(page, "It goes to c2@"), hold_down("Enter"), keys.type("a\n")
    assert hub.action(held[3])["state"] == "held"
    for number in range(3, count):
        keys.type("ja")
        expect(page.locator("article:focus-within .letter")).to_be_in_viewport(ratio=0.99)
        keys.press("Enter"), told(page, f"It goes to c{number}@")

    assert [(hub.action(each)["detail"], hub.action(each)["sent_back"]) for each in held[:2]] == [
        ("Rude.", False),
        ("Shorter.", True),
    ]
    rest = {(f"c{number}@customer.test", f"We refund ${900 + number}.") for number in range(3, count)}
    assert set(delivered(hub)) == {("c2@customer.test", "Sorry. We refund $902."), *rest}


def test_a_flood_is_cleared_without_what_came_later_and_a_held_reply_stays_in_sight(hub, page):
    def strangers(*numbers):
        for number in numbers:
            hub.receive(mail(sender=f"s{number}@spam.test", subject="Pills"))
        hub.sweep()

    hub.owner.patch("/channels/support", {"allow": ["*@customer.test"]})
    strangers(*range(13))
    page.reload()
    button = page.get_by_role("button", name="Admit", exact=True).first
    button.hover()
    place = centre(button)
    hold(hub, 1), hub.sweep()
    expect(page.get_by_text("Approve and send")).to_be_attached()
    assert centre(button) == pytest.approx(place, abs=1)
    press(page, "Something new is above")
    expect(page.get_by_text("Approve and send")).to_be_in_viewport()

    page.goto("/conversations")
    expect(page.locator("#lines strong")).to_have_text(["Order"])
    press(page, "Not let in")
    expect(page.locator("#lines strong")).to_have_text(["Pills"] * 13)

    page.goto("/?group=quarantine")
    page.get_by_label("Select this item").first.check()
    press(page, "Admit selected"), told(page, "Admitted 1.")
    page.get_by_label("Select all 12").check()
    strangers(13)
    expect(page.locator("article")).to_have_count(13)
    press(page, "Dismiss selected"), told(page, "Dismissed 12.")
    expect(page.locator("article")).to_contain_text("s13@spam.test")
    press(page, "Dismiss")
    expect(page.get_by_text("See what still needs you (1)")).to_be_visible()
    expect(page.get_by_text("Nothing needs you.")).to_have_count(0)


def test_on_a_phone_an_escalation_is_read_answered_and_handed_back(hub, open_page):
    question = hub.receive(mail("A line.\n" * 40))
    hub.receive(answer(question, "The newest words." + "\nA line." * 12))
    lease = hub.agent.claim()
    lease.do("escalate", reason="A refund."), hold(hub, 1)
    page = open_page(hub.owner.token, **PHONE)
    too_low = """[...document.querySelectorAll('a, button, summary, select, .check, input:not(.check *)')]
        .filter(each => each.checkVisibility() && !each.matches('.skip') && each.getBoundingClientRect().height < 44)
        .map(each => each.outerHTML)"""
    assert page.evaluate(too_low) == []

    page.get_by_text("Reply yourself").tap()

    expect(page.locator(".bubble.in").last).to_be_in_viewport(ratio=0.99)
    assert page.evaluate(too_low) == []
    page.get_by_label("Reply to").fill("It is refunded.")
    page.get_by_text("Send reply").tap()
    expect(page.get_by_text("still paused")).to_be_in_viewport()
    page.get_by_text("Hand back to triage").tap()
    told(page, "Handed back")
    assert not hub.owner.get(f"/conversations/{lease.conversation}")["paused"]


def test_what_the_approver_sees_is_what_arrives(hub, page, open_page):
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    size = r"20*30*40 cm, __x9__, C:\temp\*.pdf"
    draft = "It is **20*30*40** cm <b>, says [the list](https://shop.test/list).\n\n- One\n- Two"
    action = hub.take().reply(draft, choices=["Refund"], hold="A refund of 59 EUR")
    page.reload()
    expect(page.locator(".cause")).to_have_text("Its agent asks for your approval: A refund of 59 EUR")
    press(page, "Edit"), page.get_by_label("Choices to offer").fill("Refund\nReplace\n"), press(page, "Save the edit")
    told(page, "edit is saved")
    expect(page.locator(".received small")).to_have_text("(https://shop.test/list)")
    press(page, "Approve and send"), told(page, "Approved"), hub.deliver()
    page.goto(f"/conversations/{action['conversation']}")
    for count, is_markdown in ((2, False), (3, True)):
        page.get_by_label("Reply to").fill("**Bold**" if is_markdown else size)
        page.get_by_label("Format it as Markdown").set_checked(is_markdown)
        press(page, "Send reply")
        expect(page.locator(".received")).to_have_count(count)
        hub.deliver()

    reader, arrived = open_page(), []
    for each in hub.deliver():
        reader.set_content(each.message.get_body(("html",)).get_content())
        arrived.append(" ".join(reader.inner_text("body").split()))
    shown = [" ".join(each.split()) for each in page.locator(".received").all_inner_texts()]
    assert [each.replace(" (https://shop.test/list)", "") for each in shown] == arrived
    assert (arrived[0].startswith("It is 20*30*40 cm <b>"), "Replace" in arrived[0]) == (True, True)
    assert arrived[1:] == [size, "Bold"]
