"""Erasure, age and a restore cover notifications and links."""

from letterlock_client.units import DAY
from letterlock_hub.channels import restores
from letterlock_outbox.writing import restoring
from tests.erasure.marked import ADA, columns_with_marks, rows, word
from tests.support.mail import answer, mail


def test_erasing_a_customer_erases_what_operators_were_told_of_them(desk, hub):
    hub.owner.post("/operators/owner/links", {"address": "boss@staff.test"})
    desk.hold(word("draft"), word("question"), sender=ADA)
    desk.hold(word("decided"), word("question"), sender=ADA)
    other = desk.hold(sender="bob@customer.test")
    desk.told()
    desk.click("Approve", post=2)
    assert {("actions", "text"), ("parts", "payload")} <= columns_with_marks(hub.store)

    hub.erase(correspondent=ADA)
    desk.told()

    assert columns_with_marks(hub.store) == set()
    assert "erased" in desk.click("Approve", post=1)
    desk.reply("Be nicer.", post=1)
    assert hub.agent.claim() is None
    desk.click("Approve", post=3)
    assert hub.action(other)["state"] == "sent"


def test_erasing_one_person_of_a_shared_thread_erases_a_notification_that_quotes_them(desk, hub):
    first = hub.receive(mail("Where is it?", sender="bob@customer.test", cc=ADA), sender="bob@customer.test")
    lease = hub.agent.claim()
    lease.reply(reply_all=True)
    lease.do("complete")
    hub.receive(answer(first, word("newer"), sender=ADA, cc="bob@customer.test"), sender=ADA)
    assert word("newer") in desk.told()[-1].text
    hub.erase(correspondent=ADA)
    again = desk.told(10)[-1]
    assert ("Where is it?" in again.text, word("newer") in again.text, bool(again.buttons)) == (True, False, True)
    assert columns_with_marks(hub.store) == {("blobs", "content")}  # Bob's own mail names her.


def test_erasing_an_operators_address_ends_their_link(unlinked, hub):
    unlinked.ann.post("/operators/ann/links", {"address": ADA})
    unlinked.hold()
    unlinked.told()
    hub.erase(correspondent=ADA)
    unlinked.told()
    assert (unlinked.links(), columns_with_marks(hub.store)) == ([], set())


def test_old_notifications_go_with_age_and_the_link_stays(desk, hub):
    desk.hold()
    desk.told()
    desk.click("Approve")
    hub.after(40 * DAY)
    hub.erase(older_than=30 * DAY)
    assert rows(hub.store, "notifications") == rows(hub.store, "actions") == []
    desk.hold()
    assert desk.told()[-1].buttons


def test_after_a_restore_no_earlier_notification_approves(desk, hub):
    held = desk.hold()
    desk.told()
    desk.hold(sender="bob@customer.test")
    hub.notify()

    hub.run(hub.store.write(restoring.doubt_unsent))

    assert "has changed" in desk.click("Approve", post=1)
    assert (hub.action(held)["reason"], desk.mailed()) == (restores.REASON, [])
    assert [post.buttons for post in desk.told()] == [()] * 4


def test_a_workspaces_export_has_its_notifications(desk, hub):
    desk.hold()
    desk.told()
    exported = {each: hub.owner.request("POST", "/exports", {"format": each}).text for each in ("jsonl", "mbox")}
    assert ["waits for approval" in text for text in exported.values()] == [True, False]
    assert all("Where is my order?" in text for text in exported.values())
