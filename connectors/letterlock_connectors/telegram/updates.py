"""Translate one update. It never raises: what cannot be understood is handed over raw, for a person."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from telegram import Chat, Message, MessageReactionUpdated, ReactionType, Update, User

from letterlock_connectors.chat.bursts import NEXT_SECONDS, with_more_coming
from letterlock_connectors.chat.buttons import click_on
from letterlock_connectors.chat.events import Event, Reaction, Received, unreadable
from letterlock_connectors.contract import Click, Incoming, Person, Reference, ReplyPath
from letterlock_connectors.contract.incoming import FORWARDED
from letterlock_connectors.support.text import one_line, storable_json
from letterlock_connectors.telegram.files import Offered
from letterlock_connectors.telegram.keys import Key
from letterlock_connectors.telegram.words import author_of, content_of, name_of, parsed

WANTED = ["message", "edited_message", "message_reaction", "callback_query"]

SHORTEST_PIECE = 2048
"""Of a long paste, in UTF-16 units. Telegram Desktop cuts at a break between half of the limit and all of it."""

_PLACE = ("message_id", "date", "chat", "message_thread_id", "is_topic_message")
# Prefixes of the fields that mark a message as Telegram's own notice, such as that someone joined.
_NOTICES = (
    *("new_chat_", "left_chat_", "delete_chat_", "group_chat_", "supergroup_chat_", "channel_chat_", "migrate_"),
    *("forum_topic_", "general_forum_topic_", "video_chat_", "chat_background_", "chat_owner_", "pinned_message"),
    *("message_auto_delete_", "boost_added", "write_access_", "proximity_alert_", "connected_website"),
    *("checklist_tasks_", "poll_option_", "giveaway_created", "giveaway_completed", "giveaway_winners"),
    *("community_chat_", "managed_bot_", "direct_message_price_", "paid_message_price_", "suggested_post_approv"),
    *("suggested_post_declined", "suggested_post_paid", "suggested_post_refunded"),
)


def read(update: dict[str, Any], me: User, since: float, *, is_followed: bool = False) -> Sequence[Event[Offered]]:
    """`is_followed` says that another message of the same `source` is at hand."""
    raw = json.dumps(update, sort_keys=True).encode()
    try:
        update = json.loads(storable_json(update))
        if "message_reaction" in update:
            return _reactions(MessageReactionUpdated.de_json(update["message_reaction"]), me)
        if "message" in update:
            said = _said(update["message"], raw, me, since)
            return [replace(each, message=with_more_coming(each.message)) for each in said] if is_followed else said
        if "edited_message" in update:
            return _edited(update, raw, me, since)
        if not update.keys().isdisjoint(Update.ALL_TYPES):  # A press, or queued before we said which we want.
            return []
    except Exception:  # The SDK checks no types, so a strange update can raise anything.
        pass
    return [Received(unreadable(raw, f"{me.id}:update"))]


def source(update: dict[str, Any]) -> str | None:
    """Name the chat and the author of a new message."""
    with suppress(LookupError, TypeError):
        return f"{update['message']['chat']['id']} {update['message']['from']['id']}"
    return None


def read_click(query: Any, me: User) -> Click | None:
    """Return None for a press that is not of a button of ours, or whose message the bot may no longer see."""
    with suppress(Exception):
        query = json.loads(storable_json(query))
        shown = query["message"]
        if shown["date"]:  # It is 0 for an inaccessible message.
            typed = {name: shown[name] for name in _PLACE if name in shown} | {"from": query["from"]}
            return click_on(_translated(typed, b"", me, 0).message, query["data"], query["id"])
    return None


def _edited(update: dict[str, Any], raw: bytes, me: User, since: float) -> list[Received[Offered]]:
    fields = update["edited_message"]
    if "edit_date" not in fields or "location" in fields:  # A link's preview has come, or a live location moved.
        return []
    # Dates are whole seconds. The update's number orders two edits within one.
    return _said(fields, raw, me, since, edited_at=fields["edit_date"] + update["update_id"] % 10**6 / 10**6)


def _said(
    fields: dict[str, Any], raw: bytes, me: User, since: float, edited_at: float | None = None
) -> list[Received[Offered]]:
    """A message comes after the one that it answers, which privacy mode may have kept from the bot."""
    if _is_notice(fields):
        return []
    said = _translated(fields, raw, me, since)
    message, earlier = replace(said.message, edited_at=edited_at), None
    with suppress(Exception):  # What it answers must not cost the message.
        if earlier := _answered(fields, message, me, since):
            answered = earlier.message
            message = replace(
                message,
                cites=answered.ids,
                refers_to=Reference(answered.key, _picked(fields).replace("\0", "\ufffd")),
                mentions_us=message.mentions_us or answered.sender.address == str(me.id),
            )
    return [*([earlier] if earlier else []), replace(said, message=message)]


def _is_notice(fields: dict[str, Any]) -> bool:
    return any(name.startswith(_NOTICES) for name in fields)


def _translated(fields: dict[str, Any], raw: bytes, me: User, since: float) -> Received[Offered]:
    message = parsed(fields)
    content = content_of(message, fields, me)
    chat, is_direct = message.chat.id, message.chat.type == Chat.PRIVATE
    key = str(Key(me.id, chat, message.message_id))
    # Outside a topic, the same field only marks a chain of replies.
    topic = int(message.message_thread_id or 0) if message.is_topic_message else 0
    context = {**({"topic": topic} if topic else {}), **({} if is_direct else {"answers": key})}
    second = message.date.timestamp()
    incoming = Incoming(
        raw=raw,
        key=key,
        ids=(key,),
        flags=(FORWARDED,) if fields.get("forward_origin") or fields.get("via_bot") else (),
        sender=_person(message.sender_chat or message.from_user),
        kind="bot" if _is_automatic(message) else "human",
        subject=one_line(message.chat.title or ""),
        text=content.text,
        fresh_text=content.text,
        thread=f"{chat}/{topic}" if topic and not is_direct else str(chat),
        room=str(chat),
        place="direct" if is_direct else "thread" if topic else "group",
        mentions_us=content.names_us,
        reply=ReplyPath(to=(str(chat),), context=context, sender=f"@{me.username}"),
        # The second in which the channel began counts as after it.
        provider_time=since if second < since < second + 1 else second,
        more_within=NEXT_SECONDS if _may_be_one_of_several(message) else 0,
    )
    return Received(incoming, content.files)


def _may_be_one_of_several(message: Message) -> bool:
    """An album, several forwards and a long paste each come as many messages, of which none is marked as the last."""
    is_long = len((message.text or "").encode("utf-16-le", "replace")) >= 2 * SHORTEST_PIECE
    return bool(message.media_group_id or message.forward_origin or is_long)


def _answered(fields: dict[str, Any], reply: Incoming, me: User, since: float) -> Received[Offered] | None:
    if outside := fields.get("external_reply"):
        return _brought_in(outside, fields, reply, me)
    # Everything in a topic counts as a reply to its opening, which is a notice.
    if not (earlier := fields.get("reply_to_message")) or _is_notice(earlier):
        return None
    said = _translated(earlier, storable_json(earlier), me, since)
    here = replace(said.message, thread=reply.thread, room=reply.room, place=reply.place)
    return replace(said, message=replace(here, is_context=True, mentions_us=False))


def _brought_in(outside: dict[str, Any], fields: dict[str, Any], reply: Incoming, me: User) -> Received[Offered]:
    """Of a message in another chat or topic, Telegram gives the author, the media and the quoted words.

    Like a forward, it counts as the message of whoever brought it here.
    """
    copy = {**outside, **{name: fields[name] for name in ("message_id", "date", "chat")}}
    copy["text"] = fields.get("quote", {}).get("text", "")
    content = content_of(parsed(copy), copy, me)
    text = f"[written elsewhere by {author_of(outside['origin'])}]\n{content.text}"
    earlier = replace(reply, key=f"{reply.key}:source", ids=(), text=text, fresh_text=text, edited_at=None)
    return Received(replace(earlier, is_context=True, mentions_us=False), content.files)


def _picked(fields: dict[str, Any]) -> str:
    """The words, the checklist's task or the poll's option that a reply points at."""
    earlier = fields.get("reply_to_message") or fields["external_reply"]
    task, option = fields.get("reply_to_checklist_task_id"), fields.get("reply_to_poll_option_id")
    picked = [
        fields.get("quote"),
        *(each for each in earlier.get("checklist", {}).get("tasks", ()) if task and each["id"] == task),
        *(each for each in earlier.get("poll", {}).get("options", ()) if option and each["persistent_id"] == option),
    ]
    return next((str(each["text"]) for each in picked if each), "")


def _person(who: User | Chat | None) -> Person:
    """One who speaks as a group or a channel is that chat: `from` is then a placeholder that all such share."""
    return Person(f"{who.id:d}", one_line(name_of(who)), verified=True) if who else Person("")


def _is_automatic(message: Message) -> bool:
    if message.sender_chat:
        return bool(message.is_automatic_forward)
    return bool(message.from_user and message.from_user.is_bot)


def _reactions(change: MessageReactionUpdated, me: User) -> list[Reaction]:
    key, by = str(Key(me.id, change.chat.id, change.message_id)), _person(change.user or change.actor_chat).address
    old, new = set(map(_emoji, change.old_reaction)), set(map(_emoji, change.new_reaction))
    return [Reaction(key, emoji, by, removed=emoji in old) for emoji in (*sorted(old - new), *sorted(new - old))]


def _emoji(reaction: ReactionType) -> str:
    return one_line(getattr(reaction, "emoji", None) or f"{reaction.type}:{getattr(reaction, 'custom_emoji_id', '')}")
