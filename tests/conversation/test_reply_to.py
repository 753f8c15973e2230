"""A customer who asks to be answered at another address keeps her history, and gives nobody else's away."""

import pytest

from tests.conversation.test_who_sees_what import ADA, BOB, CAROL, MOVED, all_that_it_reads, texts
from tests.promises.test_senders import dns  # noqa: F401
from tests.support.mail import answer, mail
from tests.support.signing import signed

HOME = "home@customer.test"
OVERDUE = "Your invoice for order 88412907 is overdue, and the balance of 140 euros must be paid by Friday."


@pytest.fixture
def take(hub, dns):  # noqa: F811
    hub.owner.patch("/channels/support", {"settings": {"verify_sender": True, "dns": dns.address}})
    return lambda letter: hub.take(signed(letter))


@pytest.fixture
def answered(hub, take):
    def exchange(letter, text):
        lease = take(letter)
        lease.do("notes", text=f"Sent: {text}")
        lease.reply(text)
        lease.do("complete")
        hub.deliver()
        return letter

    return exchange


def test_her_task_is_shown_the_outreach_that_she_answers_and_may_repeat_it(hub, take):
    hub.owner.post("/outbox", {"channel": "support", "to": [ADA], "subject": "Invoice", "text": OVERDUE}, key="k")
    (sent,) = hub.deliver()

    lease = take(answer(sent.message, "Which one?", reply_to=HOME))
    reply = lease.reply(OVERDUE)

    assert (texts(lease.claim["history"]), reply["to"], reply["state"]) == ([OVERDUE], [HOME], "queued")


def test_and_what_a_colleague_wrote_to_her(take, answered):
    first = answered(mail("One", cc=BOB, reply_to=HOME), "Ours")
    answered(answer(first, "Two", sender=BOB, cc=ADA), "To Bob")

    assert texts(take(answer(first, reply_to=HOME)).claim["history"]) == ["One", "Ours", "Two", "To Bob"]


def test_her_correction_counts_if_it_lacks_the_reply_to(hub, take):
    lease = take(first := mail("Refund 1042.", reply_to=HOME))
    hub.receive(signed(answer(first, "I meant 1043.")))

    assert texts(lease.cannot_reply()["messages"]) == ["I meant 1043."]
    assert lease.reply("Refunded 1043.")["to"] == [ADA, HOME]


def test_our_replies_to_her_are_shown_after_the_other_address_has_written(take, answered):
    first = answered(mail("One", reply_to=HOME), "First")
    answered(answer(first, "Two", sender=HOME), "Second")
    answered(answer(first, "Three", reply_to=HOME), "Third")

    assert texts(take(answer(first, reply_to=HOME)).claim["history"]) == ["One", "First", "Three", "Third"]


def test_what_her_task_wrote_with_her_private_mail_in_view_stays_hers(take, answered):
    first = answered(mail("One", cc=BOB), "First")
    answered(answer(first, MOVED), "Noted.")
    answered(answer(first, "Two", cc=BOB, reply_to=HOME), "To Quince Lane.")

    assert "quince" not in all_that_it_reads(take(answer(first, sender=BOB)))


def test_to_name_her_in_reply_to_shows_him_nothing_of_hers(take, answered):
    first = answered(mail("One", cc=BOB), "First")
    answered(answer(first, MOVED), "To Quince Lane.")

    assert "quince" not in all_that_it_reads(take(answer(first, sender=BOB, reply_to=ADA)))


def test_a_quote_of_her_private_mail_is_held_for_a_reply_to_who_was_left_out_of_it(take, answered):
    first = answered(mail("One", cc=BOB), "First")
    answered(answer(first, OVERDUE), "Noted.")

    assert take(answer(first, reply_to=BOB)).reply(OVERDUE)["state"] == "held"


def test_people_behind_one_from_are_kept_apart(hub, take, answered):
    hub.owner.patch("/channels/support", {"accept": ["list"]})
    form, group = "form@customer.test", {"sender": "group@customer.test", "list_id": "<group.customer.test>"}
    by_form = answered(mail(MOVED, sender=form, reply_to=ADA), "To Quince Lane.")
    by_list = answered(mail(MOVED, to=group["sender"]), "To Quince Lane.")

    for earlier, sender in ((by_form, {"sender": form}), (by_list, group)):
        lease = take(answer(earlier, reply_to=CAROL, **sender))
        assert len(hub.owner.items("/messages", conversation=lease.conversation)) == 3
        assert "quince" not in all_that_it_reads(lease)
