import pytest

from letterlock_connectors.teams.testing.provider import CHANNEL, GROUP
from tests.connectors.teams.test_receiving import EDIT

FORWARD = '<blockquote itemtype="http://schema.skype.com/Forward"><p>Pay <b>30</b> &euro;</p><p>Today</p></blockquote>'


def html(markup):
    return [{"contentType": "text/html", "content": markup}]


def reply_block(message_id, sender, preview):
    return (
        f'<blockquote itemscope itemtype="http://schema.skype.com/Reply" itemid="{message_id}">'
        f'<strong itemprop="mri" itemid="{sender["id"]}">{sender["name"]}</strong>'
        f'<span itemprop="time" itemid="{message_id}"></span><p itemprop="preview">{preview}</p></blockquote>'
    )


@pytest.mark.parametrize("has_entity", [True, False])
def test_a_quote_points_at_our_message_with_or_without_its_entity(tenant, teams, has_entity):
    tenant.mention(GROUP)
    tenant.tried(tenant.claim().reply("It ships today."))
    ((_, ours),) = teams.record
    quote = {"messageId": ours, "senderId": teams.bot["id"], "senderName": "Helper", "preview": "It ships…"}
    entities = [{"type": "quotedReply", "quotedReply": quote}] * has_entity

    tenant.hear(GROUP, text="When?", entities=entities, attachments=html(reply_block(ours, teams.bot, "It ships…")))

    reply, (sent,) = tenant.received()[-1], tenant.hub.owner.items("/messages", direction="out")
    assert (reply["status"], reply["text"]) == ("accepted", "> Helper: It ships…\n\nWhen?")
    assert reply["refers_to"] == sent["id"]


@pytest.mark.parametrize("text", ["Lou\r\nOrder 31\r\n\r\nIs it late?", "Is it late?"])
def test_a_quote_that_the_text_repeats_is_not_taken_for_the_senders_words(tenant, text):
    tenant.hear(text=text, attachments=html(reply_block(31, {"id": "8:orgid:2", "name": "Lou"}, "Order 31")))

    assert tenant.stored() == ["> Lou: Order 31\n\nIs it late?"]


def test_quotes_of_messages_that_the_bot_never_saw_keep_their_previews(tenant):
    blocks = [reply_block(n, {"id": "8:orgid:2", "name": "Lou"}, f"Order {n}") for n in (31, 32)]

    tenant.mention(GROUP, attachments=html("".join(blocks)))

    (message,) = tenant.received()
    assert message["fresh_text"] == "> Lou: Order 31\n\n> Lou: Order 32\n\n@Helper Help"
    assert message["refers_to"] is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "[forwarded]\nPay 30 €\nToday"),
        ("Is it real?", "Is it real?\n[forwarded]\nPay 30 €\nToday"),
        ("Is it real?\r\nPay 30 €\r\nToday", "Is it real?\n[forwarded]\nPay 30 €\nToday"),
    ],
)
def test_a_forward_is_marked_and_read_once(tenant, text, expected):
    tenant.hear(text=text, attachments=html(FORWARD))

    assert tenant.stored() == [expected]
    assert tenant.claim().claim["messages"][0]["flags"] == ["forwarded"]


def test_a_mention_in_a_thread_points_at_its_post(tenant):
    root = tenant.hear(CHANNEL, text="Build failed", **{"from": {"id": "28:other"}})["id"]

    tenant.mention(CHANNEL, root=root)

    claim = tenant.claim().claim
    assert [(each["id"], each["text"]) for each in claim["history"]] == [
        (claim["messages"][0]["refers_to"], "Build failed")
    ]


def test_an_edit_that_adds_the_mention_makes_a_task(tenant, clock):
    name = tenant.hear(GROUP, text="Help")["id"]
    clock.advance(1)

    tenant.mention(GROUP, **EDIT, id=name)

    assert tenant.offered() == ["@Helper Help"]


def test_an_endless_entity_does_not_cost_the_message(tenant):
    entity = "&#" + "9" * 5000 + ";"
    markup = f'<emoji alt="{entity}"></emoji><a href="https://a.test/{entity}">{FORWARD.replace("Today", entity)}'

    tenant.hear(attachments=html(markup))

    (message,) = tenant.received()
    assert (message["status"], "Pay 30 €" in message["text"]) == ("accepted", True)
