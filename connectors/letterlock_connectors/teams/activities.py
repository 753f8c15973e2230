"""Translate one verified activity. It never raises: what cannot be understood is handed over raw, for a person."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from microsoft_teams.api.activities.message import (
    MessageActivity,
    MessageDeleteActivity,
    MessageReactionActivity,
    MessageUpdateActivity,
)
from microsoft_teams.api.models import Account, ActivityBase

from letterlock_connectors.chat.buttons import click_on
from letterlock_connectors.chat.events import Deletion, Event, Reaction, Received, unreadable
from letterlock_connectors.contract import Click, Incoming, Person, Reference, ReplyPath
from letterlock_connectors.contract.incoming import FORWARDED
from letterlock_connectors.support.text import one_line
from letterlock_connectors.teams.cards import VERB
from letterlock_connectors.teams.files import Offered, offered
from letterlock_connectors.teams.ids import (
    ACTIVITY,
    CONVERSATION,
    in_thread,
    is_personal,
    key_of,
    room_of,
    root_of,
    scope_of,
)
from letterlock_connectors.teams.places import Place
from letterlock_connectors.teams.words import quoted, words_of

_MILLISECONDS = re.compile(r"[0-9]{13}")
_DOWNLOAD_URL = re.compile(r'("downloadUrl": )"(?:[^"\\]|\\.)*"')


def tenants_of(activity: dict[str, Any]) -> set[str]:
    named = (_at(activity, "conversation", "tenantId"), _at(activity, "channelData", "tenant", "id"))
    return {str(tenant).lower() for tenant in named if tenant}


def place_of(activity: dict[str, Any], service_url: str) -> tuple[Place, str | None] | None:
    """Of any activity, such as that the app was installed. A personal chat comes with its person."""
    conversation = str(_at(activity, "conversation", "id"))
    if not CONVERSATION.fullmatch(conversation):
        return None
    scope = scope_of(conversation, _at(activity, "conversation", "conversationType"))
    person = _address(_at(activity, "from", "aadObjectId"), _at(activity, "from", "id"))
    return Place(service_url, room_of(conversation), scope == "channel"), person if is_personal(conversation) else None


def read(activity: dict[str, Any]) -> list[Event[Offered]]:
    # A download's URL is its own credential.
    raw = _DOWNLOAD_URL.sub(r'\1""', json.dumps(activity, sort_keys=True)).encode()
    try:
        return _events(activity, raw)
    except (ValueError, OverflowError, RecursionError):
        return [Received(unreadable(raw, "activity"))]


def is_card_action(activity: dict[str, Any]) -> bool:
    return activity.get("type") == "invoke" and activity.get("name") == "adaptiveCard/action"


def read_click(activity: dict[str, Any]) -> Click | None:
    """Return None for what is not a press of a button of ours, such as a card's automatic refresh."""
    action = _at(activity, "value", "action")
    if _at(action, "verb") != VERB or _at(activity, "value", "trigger") not in (None, "manual"):
        return None
    with suppress(KeyError, ValueError, OverflowError, RecursionError):
        typed = {name: activity[name] for name in ("channelId", "from", "recipient", "conversation")}
        said = _said(MessageActivity.model_validate({**typed, "id": activity["replyToId"], "text": VERB}), b"")
        return click_on(said.message, _at(action, "data", "value"), activity["id"])
    return None


def _events(fields: dict[str, Any], raw: bytes) -> list[Event[Offered]]:
    match fields.get("type"), _at(fields, "channelData", "eventType"):
        case "message", _:
            message = MessageActivity.model_validate(fields)
            return [] if message.from_.id == message.recipient.id else [_said(message, raw)]
        case "messageUpdate", "editMessage":
            return _edited(MessageUpdateActivity.model_validate(fields), raw)
        case "messageDelete", _:
            deleted = MessageDeleteActivity.model_validate(fields)
            return [Deletion(_key(deleted, deleted.id))]
        case "messageReaction", _:
            return _reactions(MessageReactionActivity.model_validate(fields))
    return []


def _edited(activity: MessageUpdateActivity, raw: bytes) -> list[Event[Offered]]:
    if not activity.text.strip() or activity.from_.id == activity.recipient.id:
        return []
    if activity.timestamp is None:
        raise ValueError("an edit has no time")
    said = _said(activity, raw)
    # The activity's time is that of the edit. A message's id is when it was written.
    written_at = int(activity.id) / 1000 if _MILLISECONDS.fullmatch(activity.id) else said.message.provider_time
    message = replace(said.message, edited_at=activity.timestamp.timestamp(), provider_time=written_at)
    return [replace(said, message=message)]


def _said(activity: MessageActivity | MessageUpdateActivity, raw: bytes) -> Received[Offered]:
    key, files, written = _key(activity, activity.id), offered(activity.attachments or []), words_of(activity)
    words, quotes = written.text or " ".join(f"[file: {file.name or 'unnamed'}]" for file in files), written.quotes
    if not (words or quotes):
        raise ValueError("no content that is known here")
    conversation, us = activity.conversation.id, activity.recipient.id
    scope = scope_of(conversation, activity.conversation.conversation_type)
    if scope == "channel":
        conversation = in_thread(conversation, activity.reply_to_id or activity.id)
    if not CONVERSATION.fullmatch(conversation):
        raise ValueError("no thread that can be answered")
    mentioned = [getattr(entity, "mentioned", None) for entity in activity.entities or []]
    mentions_us = us in [*(who.id for who in mentioned if isinstance(who, Account)), *(q.sender_id for q in quotes)]
    refers_to = None
    if quotes:  # Teams gives only a preview, and the sender's word for its author, so it is no message of its own.
        refers_to = Reference(key_of(conversation, one_line(quotes[0].message_id)), quoted(quotes[0]))
    elif mentions_us and (root := root_of(conversation)) not in ("", activity.id):
        refers_to = Reference(key_of(conversation, root))
    text = "\n\n".join(filter(None, [*(f"> {quoted(quote)}" for quote in quotes[1:]), words]))
    own_name = one_line(activity.recipient.name or "")
    incoming = Incoming(
        raw=raw,
        key=key,
        ids=(key,),
        flags=(FORWARDED,) if written.has_forward else (),
        sender=_person(activity.from_),
        kind="bot" if activity.from_.id.startswith("28:") or activity.from_.role == "bot" else "human",
        subject=one_line(activity.conversation.name or ""),
        text=text,
        fresh_text=text,
        cites=tuple(_key(activity, quote.message_id) for quote in quotes if ACTIVITY.fullmatch(quote.message_id)),
        refers_to=refers_to,
        thread=conversation,
        room=room_of(conversation),
        place="direct" if scope == "personal" else "thread" if scope == "channel" else "group",
        mentions_us=mentions_us,
        reply=ReplyPath(to=(conversation,), sender=f"@{own_name}" if own_name else ""),
        provider_time=activity.timestamp.timestamp() if activity.timestamp else None,
    )
    return Received(incoming, files)


def _reactions(activity: MessageReactionActivity) -> list[Event[Offered]]:
    key, by = _key(activity, activity.reply_to_id or ""), _person(activity.from_).address
    changes = ((activity.reactions_removed, True), (activity.reactions_added, False))
    return [Reaction(key, one_line(each.type)[:100], by, removed) for some, removed in changes for each in some or []]


def _key(activity: ActivityBase, message_id: str) -> str:
    if not (CONVERSATION.fullmatch(activity.conversation.id) and ACTIVITY.fullmatch(message_id)):
        raise ValueError("not an id of Teams")
    return key_of(activity.conversation.id, message_id)


def _person(who: Account) -> Person:
    return Person(_address(who.aad_object_id, who.id), one_line(who.name or "")[:200], verified=True)


def _address(object_id: object, teams_id: object) -> str:
    """The object id is the one that an administrator can look up. A bot or an anonymous guest has none."""
    return one_line(str(object_id).lower() if object_id else str(teams_id))[:400]


def _at(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
