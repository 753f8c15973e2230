"""A person's text is literal unless they choose Markdown, and the console is shown what will arrive."""

import re

import pytest

from letterlock_outbox.actions.table import actions
from letterlock_service.views import preview
from tests.connectors.test_shared_grammar import LITERAL
from tests.outbox.test_approvals import cannot, do, outreach
from tests.support.api import new_key
from tests.support.chat import CHATS, connected, shown

QUICK = ("slack",)


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture(params=[name if name in QUICK else pytest.param(name, marks=pytest.mark.release) for name in CHATS])
def chat(hub, request):
    yield from connected(hub, request.param)


def previewed(hub, action):
    return hub.run(hub.store.read(lambda tx: preview.as_received(tx, actions.must_get(tx, action["id"]))))


def test_the_format_goes_by_the_author_unless_it_is_given_and_cannot_be_edited(hub):
    text, lease = "**Hi** <b>,\n  see [this](https://example.com).", hub.take()
    made = [
        outreach(hub.owner, text=text),
        lease.reply(text, format="text", interim=True),
        outreach(hub.owner, text=text, format="markdown"),
        lease.reply(text),
    ]
    assert [each["format"] for each in made] == ["text", "text", "markdown", "markdown"]
    assert cannot(hub.owner, "edit", made[0], format="markdown") == "invalid_request"
    assert do(hub.owner, "edit", made[3], text=text)["format"] == "markdown"

    sent = {each.message["X-Letterlock-Action"]: each for each in hub.deliver()}
    for action in made:
        html, is_rendered = sent[action["id"]].message.get_body(("html",)).get_content(), action["format"] != "text"
        assert sent[action["id"]].text.splitlines() == text.splitlines()
        for each in (html, previewed(hub, action)):
            assert ("<strong>Hi</strong> &lt;b&gt;" if is_rendered else "**Hi** &lt;b&gt;") in each
    assert "this</a> <small>(https://example.com)</small>" in previewed(hub, made[3])
    assert "<br>&nbsp;&nbsp;see [this](<a " in previewed(hub, made[0])


def test_a_persons_text_arrives_in_chat_as_it_stands_also_when_edited(hub, chat):
    reply = chat.lease.reply("# Size\n**20*30*40** <i>", choices=["<Yes>"], interim=True)
    html = previewed(hub, reply)
    assert ("20*30*40" in html, "&lt;i&gt;" in html, "&lt;Yes&gt;" in html, "**" in html) == (True, True, True, False)
    shown(hub, chat)

    action = hub.owner.post("/outbox", {"conversation": chat.lease.conversation, "text": LITERAL}, key=new_key())
    # A client shows neither a zero-width space, nor the brackets in which Discord gets an address.
    assert re.sub(r"\u200b|<(http[^>]*)>", r"\1", shown(hub, chat)[-1]).replace("\xa0", " ") == LITERAL
    if hub.owner.get("/channels/chat")["kind"] != "imessage":
        do(hub.owner, "edit", action, text="*Sorry*, `one` more.")
        assert shown(hub, chat)[-1] == "*Sorry*, `one` more."
