"""A person can point at one message of ours, by pressing one of its buttons or by replying to it."""

from dataclasses import replace

import pytest

from letterlock.testing.api import Json
from letterlock.testing.suite.case import Case, Manual, channel_of, deliver_until, long_reply
from letterlock_connectors.contract import Accepted, Amends, Outcome, Outgoing
from letterlock_connectors.testing import PressesButtons, WritesReplies
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations.table import conversations
from letterlock_hub.store import Transaction
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.table import actions

CHOICES = ("Refund 1 < 2 & 😀", "Replace")


def offer(stage: Manual, text: str) -> Json:
    """Have user 2 ask, and be answered with choices."""
    if not channel_of(stage).connector.limits.buttons:
        pytest.skip("the kind has no buttons")
    action = stage.answer(text, chat=2, choices=CHOICES)
    deliver_until(stage, action)
    assert stage.provider.posted[-1].buttons == CHOICES, "the last part must have the buttons"
    return action


def press(stage: Manual, label: str) -> str:
    assert isinstance(stage.provider, PressesButtons), "the local provider of a kind that has buttons needs `click`"
    return stage.provider.click(label)


def sent_message(stage: Manual) -> Json:
    (message,) = stage.hub.everything("/messages", direction="out", channel=stage.name)
    return message


async def edit_without_buttons(stage: Manual, channel: Channel, action_id: str) -> Outcome:
    """An agent's edit keeps its choices, so the sender is asked directly."""

    def as_sent(tx: Transaction) -> tuple[Outgoing, tuple[str, ...]]:
        action = actions.must_get(tx, action_id)
        conversation = conversations.must_get(tx, action.conversation_id)
        return parts.outgoing(tx, conversation, action, with_bytes=False), parts.first_ids(tx, action_id)

    sent, ids = await stage.hub.store.read(as_sent)
    sender = channel.connector.sender(channel.settings, stage.hub.services.credentials.of(channel))
    assert isinstance(sender, Amends)
    (part,) = channel.connector.split(channel.settings, message := replace(sent, text="Settled", buttons=()))
    return await sender.edit(message, part, ids)


class Pointing(Case):
    def test_a_press_of_a_button_is_that_persons_message_once_and_an_edit_removes_the_buttons(
        self, stage: Manual
    ) -> None:
        action, channel = offer(stage, "Which one?"), channel_of(stage)
        assert stage.posted() == [(2, "Which one?")]

        lines = [press(stage, label) for label in (CHOICES[0], *CHOICES)]

        assert all(label in line for label, line in zip((CHOICES[0], *CHOICES), lines, strict=True)), lines
        typed, *pressed = stage.received()
        assert [message["text"] for message in pressed] == [*CHOICES], "each press needs a key of its own"
        for message in pressed:
            assert (message["sender"], message["conversation"]) == (typed["sender"], typed["conversation"])
            assert message["refers_to"] == sent_message(stage)["id"]
        lease = stage.claim()
        deliver_until(stage, lease.reply("Done"))
        lease.do("complete")
        assert stage.posted()[1:] == [(2, "Done")], "the answer to a press must reach the clicker"

        if channel.connector.limits.can_amend:
            assert isinstance(stage.hub.run(edit_without_buttons(stage, channel, action["id"])), Accepted)
            edited = stage.provider.posted[0]
            assert (edited.text, edited.buttons) == ("Settled", ()), "an edit without buttons must remove them"
        assert stage.hub.attention() == []

    def test_a_long_reply_has_its_buttons_under_its_last_part(self, stage: Manual) -> None:
        offer(stage, text := long_reply(self.part_length))

        assert stage.posted_words() == text.split()
        assert not any(post.buttons for post in stage.provider.posted[:-1])
        press(stage, CHOICES[1])
        last = stage.received()[-1]
        assert (last["text"], last["refers_to"]) == (CHOICES[1], sent_message(stage)["id"])

    def test_a_reply_to_a_message_of_ours_refers_to_it(self, stage: Manual) -> None:
        if not isinstance(stage.provider, WritesReplies):
            pytest.skip("the local provider has no `reply`")
        deliver_until(stage, stage.answer("It ships today.", chat=2))

        stage.provider.reply("By post?")

        stage.wait(lambda: len(stage.stored()) > 1, lambda: f"the hub holds only {stage.stored()}")
        typed, reply = stage.received()
        assert (reply["sender"], reply["text"].strip().endswith("By post?")) == (typed["sender"], True)
        # Where a thread is a conversation of its own, a quote stands for the reference.
        assert reply["refers_to"] == sent_message(stage)["id"] or "> It ships today." in reply["text"]
