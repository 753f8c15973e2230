"""What a correspondent wrote or was sent, which is all that their own export holds.

It goes by addresses. A mail that reached them only as someone else's Bcc, or by a forward, is not known to be theirs.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from letterlock_connectors.email.address import is_fit, stored_form
from letterlock_hub.conversations import files, messages, parties, threads
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.schedules.table import Schedule
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import tasks
from letterlock_hub.tasks.task_messages import still_stored
from letterlock_service import schedules, serializers
from letterlock_service.erasure.finding import Search

_SHOWN = {
    *("id", "conversation", "channel", "direction", "to", "cc", "subject", "text", "fresh_text", "attachments"),
    *("choices", "refers_to", "edited_at", "deleted_at", "received_at"),
}
_SHOWN_OF_A_SCHEDULE = {"id", "conversation", "title", "state", "description", "next_times", "created_at"}
# The others are added on the way in, or are the sender's secret, and can name people: Received, Delivered-To, Bcc.
_SEEN_BY_ALL = rb"from|to|cc|reply-to|subject|date|message-id|in-reply-to|references|mime-version|content-[\w-]+"
_END_OF_HEADERS = re.compile(rb"(?:\A|(?<=\n))\r?\n|\Z")


@dataclass(frozen=True)
class Own:
    search: Search

    def message_ids(self, tx: Transaction, conversation_id: str) -> list[str]:
        """A direct chat is theirs whole. Of a group, what they wrote and our answers to that."""
        if (conversation := conversations.get(tx, conversation_id)) is None:
            return []
        envelopes, is_chat = messages.envelopes(tx, conversation_id, even_set_aside=True), parties.is_chat(conversation)
        if is_chat and self._is_direct(tx, conversation):
            return [each.id for each in envelopes]
        found, their_tasks, spoke_last = list[str](), set(), False
        copied = {messages.id_sent_by(tx, action_id) for action_id in self.search.blind_copies}
        for each in envelopes:
            is_theirs = each.id in copied or self._is_among(parties.of(each))
            if each.direction == "out" and is_chat:
                is_theirs |= (
                    each.task_id in their_tasks or _reminds(tx, each.task_id, found) if each.task_id else spoke_last
                )
            elif each.direction == "in" and each.status == "accepted":
                spoke_last = is_theirs
                their_tasks |= {each.task_id} if is_theirs else set()
            if is_theirs:
                found.append(each.id)
        return found

    def conversation(self, conversation: Conversation) -> dict[str, Any]:
        """Its subject and its participants may come from mail that they never saw."""
        return {"id": conversation.id, "channel": conversation.channel, "mailbox": conversation.mailbox}

    def schedule(self, tx: Transaction, schedule: Schedule) -> dict[str, Any] | None:
        """One that they asked for. Its input is the agent's own, and has not passed the gate."""
        asked = still_stored(tx, schedule.asked_in) if schedule.made_by_id else []
        if not self._is_among({each.sender_address for each in asked}):
            return None
        return schedules.shown(tx, schedule).model_dump(mode="json", include=_SHOWN_OF_A_SCHEDULE)

    def message(self, message: Message) -> dict[str, Any]:
        """Without what the hub made of it, and without the name of the agent or operator who wrote ours."""
        theirs = {emoji: [by for by in who if self.search.is_among([by])] for emoji, who in message.reactions.items()}
        return serializers.message(message).model_dump(mode="json", include=_SHOWN) | {
            "sender": {"address": message.sender_address, "name": "" if message.action_id else message.sender_name},
            "reactions": {emoji: who for emoji, who in theirs.items() if who},
        }

    def raw(self, tx: Transaction, message: Message) -> bytes | None:
        """A mail's bytes, with only the headers that they saw. A chat provider's bytes can hold others' messages."""
        conversation = conversations.must_get(tx, message.conversation_id)
        if message.raw_blob is None or parties.is_chat(conversation) or "@" not in conversation.mailbox:
            return None
        raw = files.content_of(tx, message.workspace_id, message.raw_blob)
        names = _SEEN_BY_ALL + (b"|bcc" if self._is_among([message.sender_address]) else b"")
        end = next(_END_OF_HEADERS.finditer(raw)).start()
        kept = re.findall(rb"(?im)^(?:%b)[ \t]*:.*\n?(?:[ \t].*\n?)*" % names, raw[:end])
        return b"".join(kept) + raw[end:]

    def _is_among(self, addresses: Iterable[str]) -> bool:
        """A header may spell a domain in Unicode, and the search has it in ASCII."""
        return self.search.is_among(
            stored_form(each) if not each.isascii() and is_fit(each) else each for each in addresses
        )

    def _is_direct(self, tx: Transaction, conversation: Conversation) -> bool:
        people = (each for each in (*conversation.participants, *conversation.invited) if self.search.is_among([each]))
        return any(threads.is_direct(tx, conversation, person) for person in people)


def _reminds(tx: Transaction, task_id: str, message_ids: list[str]) -> bool:
    """Whether it is a firing that one of these messages asked for."""
    firing = task.firing if (task := tasks.get(tx, task_id)) else None
    return bool(firing and firing["is_by_a_task"] and any(each in message_ids for each in firing["asked_in"]))
