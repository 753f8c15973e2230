"""Every field of `Content` is digested, scanned and erased, and a connector gets no other words.

A new field needs a value in `OTHER`, and then fails here until each of those covers it.
"""

from dataclasses import fields, replace

import pytest
from pydantic_core import to_json

from letterlock_connectors.contract import File
from letterlock_hub.conversations import files
from letterlock_hub.conversations.table import conversations
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.content import Content
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.gate import pieces, screen
from letterlock_outbox.writing import submit
from letterlock_service import sending
from tests.erasure import fates
from tests.support.mail import mail

FIELDS = [field.name for field in fields(Content)]
RECIPIENTS = ("to", "cc", "bcc")
AN_OWNERS = ("display_name", "signature")
ADA, EVE = "ada@customer.test", "eve@elsewhere.test"
PRIVATE = "My neighbour keeps the spare key of the blue garden shed under the third flowerpot from the left, he says."
PLAN = File("plan.txt", "text/plain", PRIVATE.encode())
OTHER = {"to": [EVE], "cc": [EVE], "subject": PRIVATE, "text": PRIVATE, "attachments": [PLAN], "choices": [PRIVATE]}
OTHER |= {"bcc": ["cy@elsewhere.test"], "display_name": "Shop", "signature": "Your shop"}
NO_WORDS_OF_THE_AUTHOR = {"id", "mailbox", "context", "automatic", "at", "interim", "literal"}


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def read(hub, *call):
    return hub.run(hub.store.read(*call))


@pytest.fixture
def action(hub):
    """An agent's mail that opens a conversation with Ada, who has written `PRIVATE` in another."""
    hub.receive(mail(PRIVATE))
    made = hub.owner.post("/outbox", {"channel": "support", "to": [ADA], "subject": "Hi", "text": "Hello."}, key="1")
    action = read(hub, actions.must_get, made["id"])
    hub.run(hub.services.indexer.catch_up(action.workspace_id))
    return replace(action, author="agent:triage")


@pytest.fixture
def other(hub, action):
    def keep(tx):
        return [files.store(tx, action.workspace_id, file) for file in OTHER["attachments"]]

    return OTHER | {"attachments": hub.run(hub.store.write(keep))}


@pytest.mark.parametrize("name", FIELDS)
def test_each_field_is_digested(hub, action, other, name):
    assert submit.digest(hub.services.vault, action) == action.digest
    assert submit.digest(hub.services.vault, replace(action, **{name: other[name]})) != action.digest


def test_the_digest_is_of_the_same_bytes_as_in_the_first_release():
    file = {"id": "att_1", "filename": "a.txt", "content_type": "text/plain", "size": 1, "blob": "b10b"}
    digested = to_json(Content(["to"], ["cc"], "Subject", "Text", [file]).for_digest())
    assert digested == b'[["to"],["cc"],"Subject","Text",[["a.txt","text/plain","b10b"]]]'


@pytest.mark.parametrize("name", FIELDS)
def test_each_field_is_scanned(hub, action, other, name):
    """Ada's words may go to Ada. Each field can send them to Eve: by holding the words, or by naming her."""

    def finding(action):
        return read(hub, screen.screen, hub.services.vault, action, read(hub, pieces.load, action))

    harmless = replace(action, text=PRIVATE) if name in RECIPIENTS else replace(action, to=[EVE])
    assert finding(harmless) is None
    if name in AN_OWNERS:
        assert finding(replace(harmless, **{name: PRIVATE})) is None
        assert finding(replace(harmless, **{name: hub.agent.token})).refuses
    else:
        assert finding(replace(harmless, **{name: other[name]})).rule == "quotes_other_conversation"


def test_each_field_is_erased():
    """`tests/erasure/test_everywhere.py` puts a mark in each of these columns, and proves that the mark goes."""
    assert {("actions", name) for name in FIELDS if name not in AN_OWNERS} <= fates.HOLD_WORDS


def test_connectors_and_filters_get_the_words_of_the_content_and_no_others(hub, action, other, monkeypatch):
    monkeypatch.setattr(Action, "content", Content(**other))
    conversation = read(hub, conversations.must_get, action.conversation_id)
    outgoing = read(hub, lambda tx: parts.outgoing(tx, conversation, action, with_bytes=True))
    proposed = read(hub, sending._proposed, conversation, action)

    def words(value, leaving_out):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.name not in leaving_out}

    expected = {
        "files" if name == "attachments" else name: tuple(value) if isinstance(value, list) else value
        for name, value in OTHER.items()
    }
    assert words(proposed, {"workspace", "channel", "author", "task"}) == expected | {"cc": (EVE, *OTHER["bcc"])}
    listed = {"text": f"{expected['text']}\n\n1. {expected.pop('choices')[0]}", "buttons": ()}
    assert words(outgoing, NO_WORDS_OF_THE_AUTHOR) == expected | listed
