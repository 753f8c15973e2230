"""A task with no subject is named by its first words, as they stand now."""

import pytest

from letterlock_hub.conversations.messages import messages
from letterlock_hub.inbox import changes
from tests.support import chat
from tests.support.mail import mail
from tests.support.waiting import until


@pytest.fixture
def telegram(hub):
    yield from chat.listening(hub, "telegram")


def titles(api):
    return [task["display_title"] for task in api.items("/tasks")]


def test_a_chats_task_is_named_for_operators_and_follows_an_edit(hub, telegram):
    written = telegram.write(1, text="Where is\n my order?")
    lease = hub.agent.claim(wait=30)
    shown = hub.task(lease.id)
    assert (shown["title"], shown["display_title"], titles(hub.agent)) == ("", "User 1: Where is my order?", [None])

    telegram.push(edited_message=written | {"text": "x" * 500, "edit_date": written["date"] + 1})
    until(lambda: titles(hub.owner) == [f"User 1: {'x' * 71}…"])

    lease.begin("book", undo="unbook"), hub.owner.post(f"{lease.path}/cancel")
    assert titles(hub.owner)[1] == f"Undo: User 1: {'x' * 71}…"


def test_a_subject_or_else_a_file_names_a_mail_and_a_deleted_message_names_nothing(hub):
    bare = mail("", subject="", sender="bob@customer.test")
    bare.add_attachment(b"%PDF", "application", "pdf", filename="invoice.pdf")
    hub.receive(), hub.receive(bare), hub.job()
    assert titles(hub.owner) == ["Order", "invoice.pdf", ""]

    deleted = hub.owner.items("/messages")[1]["id"]
    hub.run(hub.store.write(lambda tx: changes.blank_out(tx, messages.must_get(tx, deleted))))

    assert titles(hub.owner) == ["Order", "(deleted)", ""]
