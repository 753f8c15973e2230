"""Translate one update. It never raises: what cannot be understood is handed over raw, for a person."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

from telegram import Chat, Message, MessageEntity, MessageReactionUpdated, ReactionType, Update, User

from connectors.contract import Incoming, Person, ReplyPath
from connectors.telegram.files import Offered, offered
from connectors.telegram.keys import Key
from connectors.telegram.words import marked, name_of, words_of
from connectors.text import one_line, storable_json

WANTED = ["message", "edited_message", "message_reaction"]

# Prefixes of the fields that mark a message as Telegram's own notice, such as that someone joined.
_NOTICES = (
    *("new_chat_", "left_chat_", "delete_chat_", "group_chat_", "supergroup_chat_", "channel_chat_", "migrate_"),
    *("forum_topic_", "general_forum_topic_", "video_chat_", "chat_background_", "chat_owner_", "pinned_message"),
    *("message_auto_delete_", "boost_added", "write_access_", "proximity_alert_", "connected_website"),
    *("checklist_tasks_", "poll_option_", "giveaway_created", "giveaway_completed", "giveaway_winners"),
)


@dataclass(frozen=True, slots=True)
class Said:
    message: Incoming
    file: Offered | None = None


@dataclass(frozen=True, slots=True)
class Reaction:
    key: str
    emoji: str
    by: str
    removed: bool


def read(update: dict[str, Any], me: User, since: float) -> list[Said] | list[Reaction]:
    raw = json.dumps(update, sort_keys=True).encode()
    try:
        update = json.loads(storable_json(update))
        if "message_reaction" in update:
            return _reactions(MessageReactionUpdated.de_json(update["message_reaction"]), me)
        if "message" in update:
            return _said(update["message"], raw, me, since)
        if "edited_message" in update:
            return _edited(update, raw, me, since)
        if not update.keys().isdisjoint(Update.ALL_TYPES):  # Queued before we said which we want.
            return []
    except Exception:  # The SDK checks no types, so a strange update can raise anything.
        pass
    key = f"{me.id}:update:{hashlib.sha256(raw).hexdigest()}"
    return [Said(Incoming(raw, key, Person(""), problem="event"))]


def _edited(update: dict[str, Any], raw: bytes, me: User, since: float) -> list[Said]:
    fields = update["edited_message"]
    if "edit_date" not in fields or "location" in fields:  # A link's preview has come, or a live location moved.
        return []
    # Dates are whole seconds. The update's number orders two edits within one.
    edited_at = fields["edit_date"] + update["update_id"] % 10**6 / 10**6
    return [replace(said, message=replace(said.message, edited_at=edited_at)) for said in _said(fields, raw, me, since)]


def _said(fields: dict[str, Any], raw: bytes, me: User, since: float) -> list[Said]:
    if any(name.startswith(_NOTICES) for name in fields):
        return []
    message = Message.de_json(fields)
    file = offered(message)
    text = words_of(message, file).replace("\0", "\ufffd")
    if not text:
        raise ValueError("no content that is known here")
    chat, is_direct = message.chat.id, message.chat.type == Chat.PRIVATE
    key = str(Key(me.id, chat, message.message_id))
    # Outside a topic, the same field only marks a chain of replies.
    topic = int(message.message_thread_id or 0) if message.is_topic_message else 0
    answered = message.reply_to_message
    if answered and answered.forum_topic_created:  # Everything in a topic counts as a reply to its opening.
        answered = None
    context = {**({"topic": topic} if topic else {}), **({} if is_direct else {"answers": key})}
    second = message.date.timestamp()
    incoming = Incoming(
        raw=raw,
        key=key,
        ids=(key,),
        sender=_person(message.sender_chat or message.from_user),
        kind="bot" if _is_automatic(message) else "human",
        subject=one_line(message.chat.title or ""),
        text=text,
        fresh_text=text,
        cites=(str(Key(me.id, chat, answered.message_id)),) if answered else (),
        thread=f"{chat}/{topic}" if topic and not is_direct else str(chat),
        room=str(chat),
        place="direct" if is_direct else "thread" if topic else "group",
        mentions_us=_names_us(message, me) or bool(answered and answered.from_user == me),
        reply=ReplyPath(to=(str(chat),), context=context, sender=f"@{me.username}"),
        # The second in which the channel began counts as after it.
        provider_time=since if second < since < second + 1 else second,
    )
    return [Said(incoming, file)]


def _person(who: User | Chat | None) -> Person:
    """One who speaks as a group or a channel is that chat: `from` is then a placeholder that all such share."""
    return Person(f"{who.id:d}", one_line(name_of(who)), verified=True) if who else Person("")


def _is_automatic(message: Message) -> bool:
    if message.sender_chat:
        return bool(message.is_automatic_forward)
    return bool(message.from_user and message.from_user.is_bot)


def _names_us(message: Message, me: User) -> bool:
    handle = f"@{me.username}".lower()
    return any(
        entity.user == me
        or (entity.type in (MessageEntity.MENTION, MessageEntity.BOT_COMMAND) and text.lower().endswith(handle))
        for entity, text in marked(message)
    )


def _reactions(change: MessageReactionUpdated, me: User) -> list[Reaction]:
    key, by = str(Key(me.id, change.chat.id, change.message_id)), _person(change.user or change.actor_chat).address
    old, new = set(map(_emoji, change.old_reaction)), set(map(_emoji, change.new_reaction))
    return [Reaction(key, emoji, by, removed=emoji in old) for emoji in (*sorted(old - new), *sorted(new - old))]


def _emoji(reaction: ReactionType) -> str:
    return one_line(getattr(reaction, "emoji", None) or f"{reaction.type}:{getattr(reaction, 'custom_emoji_id', '')}")
