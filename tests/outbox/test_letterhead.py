"""Mail leaves with a name, one signature and its copies, as its reviewer saw it."""

import json

import pytest

from letterlock_client.models import Claim
from letterlock_client.prompt import Prompt
from letterlock_client.situation import SIGNED
from letterlock_connectors.support.signatures import missing_from
from tests.erasure.marked import rows
from tests.support.chat import assert_verifies
from tests.support.console import Console
from tests.support.mail import answer, mail

ADA, BOB, BOSS = "ada@customer.test", "bob@customer.test", "boss@elsewhere.test"
SIGNATURE = (
    "Kind regards,\nThe *Shop* <team>\nShop Ltd, 12 Long Street, Bristol. Call 0117 496 0321 on any working day."
)
OUTREACH = {"channel": "support", "to": [ADA], "cc": [BOB, ADA], "bcc": [BOSS.upper(), BOB], "subject": "Offer"}


@pytest.fixture
def signed(sqlite_hub):
    sqlite_hub.owner.patch("/channels/support", {"display_name": 'Shop, "Help"', "signature": SIGNATURE})
    return sqlite_hub


def last(hub):
    return hub.deliver()[-1]


def sender(received):
    (address,) = received.message["From"].addresses
    return address.display_name, address.addr_spec


def test_a_mail_leaves_as_it_was_approved_whatever_changes_meanwhile(signed):
    hub, name = signed, "Zoë Müller-Lüdenscheidt, 客户服务部门的助理 <boss@hub.test>"
    hub.owner.patch("/agents/triage", {"display_name": name})
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    lease = hub.take()
    held = lease.reply("Run this:\n```\nls")
    assert SIGNED in str(Prompt.of(Claim.model_validate(lease.claim)))
    page = Console(hub, hub.owner.token).page(f"/actions/{held['id']}")
    assert ("The *Shop* &lt;team&gt;" in page, "Zoë Müller" in page) == (True, True)

    hub.owner.patch("/agents/triage", {"display_name": None, "signature": "Another"})
    hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})

    sent = last(hub)
    assert (sender(sent), sent.text.strip()) == ((name, "help@hub.test"), f"Run this:\n```\nls\n\n{SIGNATURE}")
    assert "The *Shop* &lt;team&gt;" in sent.message.get_body(["html"]).get_content().partition("</pre>")[2]
    assert_verifies(hub)


def test_an_operator_has_the_channels_signature_and_a_notice_has_none(signed):
    hub = signed
    hub.owner.patch("/agents/triage", {"signature": ""})
    hub.owner.patch("/channels/support", {"policy": {"escalation_notice": "One moment.", "reply_all": True}})
    lease = hub.take(mail(cc=BOB))
    assert lease.claim["signature"] is None
    lease.reply("Looking.", interim=True)
    lease.reply("Just for you.", interim=True, reply_all=False)
    hub.deliver()
    lease.do("escalate", reason="Hard.")
    hub.deliver()
    hub.owner.post("/outbox", {"conversation": lease.conversation, "text": "Done."}, key="1")

    assert [(each.text.strip(), each.message["Cc"]) for each in hub.deliver()] == [
        ("Looking.", BOB),
        ("Just for you.", None),
        ("One moment.", None),
        (f"Done.\n\n{SIGNATURE}", BOB),
    ]
    assert {sender(each)[0] for each in hub.deliver()} == {'Shop, "Help"'}


def test_a_signature_that_is_quoted_back_is_nobodys_fresh_words_or_secret(signed):
    hub = signed
    lease = hub.take()
    lease.reply("Which order do you mean?"), lease.do("complete")
    quoted = "".join(f"> {line}\n" for line in SIGNATURE.splitlines())
    for text in (f"1042.\n\n> Which order do you mean?\n>\n{quoted}", f"> Which order do you mean?\n1042.\n{quoted}"):
        lease = hub.take(answer(last(hub).message, text))
        assert lease.claim["messages"][0]["fresh_text"] == "1042."
        lease.do("complete", no_reply="Noted.")
    hub.take(mail(f"You wrote to me:\n{SIGNATURE}")).do("complete", no_reply="Noted.")

    lease = hub.take(mail(sender="eve@elsewhere.test"))
    assert lease.reply(f"It ships today.\n\n{SIGNATURE}")["state"] == "queued"
    assert last(hub).text.count("Long Street") == 1


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("Done.", "Best,\nAnn\nShop"),
        ("Ask our shop", "Best,\nAnn\nShop"),
        ("It is for the best", "Best,\nAnn\nShop"),
        ("Done.\n\nBest\n**Ann**", "Shop"),
        ("Done.\n\n-- \nBest, Ann | Shop\n", ""),
        ("Done.\n\nBest,\nAnn\nShop\n\nP.S. Soon.", ""),
    ],
)
def test_only_the_lines_that_the_writer_left_out_are_added(text, added):
    assert missing_from(text, "Best,\nAnn\nShop") == added


def test_a_blind_copy_is_in_the_envelope_alone_and_can_be_exported_and_erased(hub):
    held = hub.agent.post("/outbox", OUTREACH | {"text": "Hello."}, key="1")
    assert (held["state"], held["cc"], held["bcc"]) == ("held", [BOB], [BOSS])
    hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})
    sent = last(hub)
    assert (list(sent.recipients), sent.message["Cc"]) == ([ADA, BOB, BOSS], BOB)
    assert BOSS not in sent.message.as_string()

    lease = hub.take(answer(sent.message, cc=BOB))
    seen = [lease.claim, lease.get(f"/conversations/{held['conversation']}"), lease.get("/outbox")]
    reply = lease.reply(reply_all=True)
    assert (BOSS in json.dumps([*seen, reply]), reply["cc"]) == (False, [BOB])
    assert list(last(hub).recipients) == [ADA, BOB]
    lease.do("complete")
    assert hub.take(answer(sent.message, sender=BOSS)).conversation != held["conversation"]

    def exported(address):
        return hub.owner.request("POST", "/exports", {"format": "jsonl", "correspondent": [address]}).text

    assert ("Hello." in exported(BOSS), "It ships" in exported(BOSS), BOSS in exported(ADA)) == (True, False, False)
    hub.agent.post("/outbox", {"channel": "support", "to": [ADA], "bcc": [BOSS], "text": "Unsent."}, key="2")
    hub.erase(correspondent=[BOSS])
    assert BOSS not in repr([rows(hub.store, table) for table in ("actions", "parts", "conversations")])
    assert (hub.action(held)["to"], hub.action(held)["text"]) == ([ADA], "Hello.")
    assert_verifies(hub)


def test_copies_count_as_recipients_and_bad_input_is_named(sqlite_hub):
    hub = sqlite_hub
    hub.owner.patch("/agents/triage", {"outreach_per_day": 2})
    assert hub.agent.post("/outbox", OUTREACH | {"text": "Hello."}, key="1")["reason"] == "over_budget"
    lease = hub.take()
    for api, method, path, body, words in [
        (hub.agent, "POST", "/outbox", OUTREACH | {"text": "Hi", "bcc": ["Boss <b@x.test>"]}, "bcc[0]"),
        (hub.agent, "POST", "/outbox", OUTREACH | {"text": "Hi", "bcc": [BOSS] * 48}, "50 recipients together"),
        (hub.agent, "POST", "/outbox", {"conversation": lease.conversation, "text": "Hi", "cc": [BOB]}, "fixes"),
        (lease, "POST", "/outbox", {"text": "Hi", "bcc": [BOSS]}, "own conversation only"),
        (hub.owner, "PATCH", "/agents/triage", {"display_name": "A\r\nBcc: e@x.test"}, "one line"),
        (hub.owner, "PATCH", "/channels/support", {"display_name": "=?utf-8?q?a?="}, "the hub encodes it"),
    ]:
        assert words in api.request(method, path, body, key="2").text


def test_an_agent_learns_its_addresses_and_channels(signed):
    hub = signed
    other = hub.add_agent("other")
    hub.add_channel("all", "*@agents.test", agent=None, routes=[{"to": "sales@agents.test", "agent": "triage"}])
    hub.add_channel("carved", "other@agents.test")

    me = hub.agent.get("/me")
    assert me["addresses"] == ["help@hub.test", "triage@agents.test", "sales@agents.test", "other@agents.test"]
    assert [(each["name"], each["signature"]) for each in me["channels"][:2]] == [("support", SIGNATURE), ("all", "")]
    assert (other.get("/me")["channels"], hub.take().get("/me")["channels"]) == ([], [])


def test_the_console_sets_a_signature_and_writes_a_mail_with_copies(sqlite_hub):
    hub, console = sqlite_hub, Console(sqlite_hub, sqlite_hub.owner.token)
    typed = {"display_name": "Shop", "signature": "Bye,\r\nShop", "policy.reply_all": "yes"}
    console.post("/channels/support", data=console.form("/channels/support") | typed)
    console.submit("/agents/triage/signature", display_name="Tria", signature="none")
    typed = {"channel": "support", "agent": "", "to": ADA, "cc": f"{BOB}, cy@x.test", "bcc": BOSS, "text": "Hi."}
    assert console.post("/write", data=console.form("/write") | typed).status_code == 303

    sent = last(hub)
    assert (list(sent.recipients), sent.text.strip()) == ([ADA, BOB, "cy@x.test", BOSS], "Hi.\n\nBye,\nShop")
    assert [(each["display_name"], each["signature"]) for each in hub.owner.items("/agents")] == [("Tria", "")]
    assert hub.owner.get("/channels/support")["policy"]["reply_all"] is True
