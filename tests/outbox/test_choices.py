"""Choices on a reply: how they go out, and how a press of one comes back."""

from dataclasses import replace

import pytest

from letterlock_client.models import Claim
from letterlock_client.prompt import Prompt
from letterlock_connectors.contract import Click, Incoming, Person, Reference, ReplyPath
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.table import actions
from letterlock_workers.sink import ChannelSink
from tests.outbox.test_approvals import NOTE, approve, cannot, do, held_reply
from tests.support.api import new_key
from tests.support.chat import assert_verifies, connected, shown
from tests.support.mail import answer, mail

CHOICES = ["Refund", "Stop"]
OTHERS = ("discord", "telegram", "teams")


@pytest.fixture
def chat(hub, request):
    yield from connected(hub, getattr(request, "param", "telegram"))


def read(hub, *call):
    return hub.run(hub.store.read(*call))


def test_mail_lists_them_and_a_later_task_can_tell_what_a_number_means(sqlite_hub):
    hub = sqlite_hub
    lease = hub.take(question := mail())
    action = lease.reply("Which?\n\n1. We refund.\n2. We replace.", choices=[" Refund (59 EUR) ", "*Replace*"])
    lease.do("complete")
    (sent,) = hub.deliver()

    assert sent.text.splitlines()[-3:] == ["", "1) Refund (59 EUR)", r"2) \*Replace\*"]
    html = sent.message.get_body(("html",)).get_content().replace("\r", "")
    assert "<ol>\n<li>Refund (59 EUR)</li>\n<li>*Replace*</li>\n</ol>" in html
    later = Claim.model_validate(hub.take(answer(question, "2")).claim)
    assert "Choices offered: 1. Refund (59 EUR) | 2. *Replace*" in str(Prompt.of(later))
    assert "Its choices are: 1. Refund (59 EUR) |" in hub.owner.get(f"/why/{action['id']}")["explanation"][0]
    assert_verifies(hub)


def test_they_pass_the_gate_and_an_edit_of_them_needs_a_new_approval(sqlite_hub):
    hub = sqlite_hub
    lease, action = held_reply(hub)
    lease.do("notes", text=NOTE)
    assert cannot(lease, "edit", action, choices=[hub.owner.token[:75]]) == "leak_detected"
    assert do(lease, "edit", action, choices=[NOTE[:70], NOTE[70:]])["reason"] == "quotes_note"
    edited = do(hub.owner, "edit", action, choices=CHOICES)

    assert cannot(hub.owner, "approve", action, digest=action["digest"]) == "stale_digest"
    approve(hub.owner, edited)
    assert hub.deliver()[0].text.splitlines() == ["It ships today.", "", "1. Refund", "2. Stop"]


def test_bad_choices_are_refused_with_the_cause(sqlite_hub):
    lease = sqlite_hub.take()
    for choices, cause in [
        (["Yes", "yes "], "must all differ"),
        (["a\nb"], "must be one line"),
        ([" "], "must not be blank"),
        (["🙂" * 38], "at most 75 characters"),
        (list("abcdefghijk"), "at most 10"),
    ]:
        assert cause in lease.cannot_reply(choices=choices)["detail"]
    assert "cannot be `progress`" in lease.cannot_reply(choices=CHOICES, progress=True)["detail"]


@pytest.mark.parametrize(
    "chat", ["slack", *(pytest.param(each, marks=pytest.mark.release) for each in OTHERS)], indirect=True
)
def test_they_are_buttons_that_outlast_an_edit(hub, chat):
    action = chat.lease.reply("Which?", choices=CHOICES)
    shown(hub, chat)
    do(chat.lease, "edit", action, text="Which one?")
    chat.lease.do("complete")
    assert (shown(hub, chat), list(chat.posted[-1].buttons)) == (["Which one?"], CHOICES)

    for _ in range(2):
        chat.click("Stop")
    later = hub.agent.claim(wait=30)
    assert (later.texts, later.claim["messages"][0]["refers_to"]) == (["Stop"], later.claim["history"][-1]["id"])


def test_a_press_is_its_persons_message_once_and_no_stop_word(hub, chat):
    action = chat.lease.reply("Which?", choices=CHOICES)
    shown(hub, chat)
    row = read(hub, actions.must_get, action["id"])
    channel, asked = (
        read(hub, channels.must_get, row.channel_id),
        read(hub, messages.must_get, chat.lease.claim["messages"][0]["id"]),
    )
    thread, (key,) = read(hub, conversations.must_get, row.conversation_id).thread, read(hub, parts.first_ids, row.id)

    def press(value, **otherwise):
        message = Incoming(b"{}", new_key(), Person(asked.sender_address, verified=True), thread=thread)
        message = replace(message, **{"refers_to": Reference(key), "reply": ReplyPath(**asked.reply)} | otherwise)
        return hub.run(ChannelSink(hub.services, channel).clicked(channel.account, Click(value, message)))

    refused = [press("choice:3"), press("choice:1", thread="another"), press("choice:1", refers_to=Reference("none"))]
    assert set(refused) == {"This button no longer works."}
    assert [press(f"choice:{number}") for number in (1, 1, 2, 1)][:3] == [*["You chose: Refund"] * 2, "You chose: Stop"]
    assert hub.task(chat.lease.id)["state"] == "running"
    chat.lease.do("complete")
    later = hub.agent.claim()
    (offer,) = (each for each in later.claim["history"] if each["choices"])
    assert (later.texts, offer["choices"]) == (["Refund", "Stop", "Refund"], CHOICES)
    assert {each["refers_to"] for each in later.claim["messages"]} == {offer["id"]}

    assert hub.action({"id": do(hub.owner, "edit", action, text="Which one?")["amendment"]})["choices"] == CHOICES
    do(hub.owner, "retract", action)
    shown(hub, chat)
    assert press("choice:2") == "This button no longer works."


def test_a_label_that_one_customer_picked_is_still_free_to_offer_to_the_next(sqlite_hub):
    hub, labels = sqlite_hub, ["Call the hotline on 030 4821 3377"]
    lease = hub.take(question := mail())
    lease.reply("Which?", choices=labels)
    lease.do("complete")
    hub.deliver()
    hub.take(answer(question, labels[0])).do("complete", no_reply="Done.")
    assert hub.take(mail(sender="bob@other.test")).reply("Which?", choices=labels)["reason"] is None
