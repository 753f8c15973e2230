"""What the gate refuses and holds, and what it tells whom."""

import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from letterlock_outbox.gate.folding import letters, original_span
from tests.support.api import new_key
from tests.support.mail import answer, mail

SECRET = "tr0ub4dor-and-h0rse/staple"
PRIVATE = (
    "My daughter has been in hospital since the ninth of March, so please send the parcel to ward seven instead, "
    "care of the night nurse."
)
STANDARD = (
    "Our returns window is thirty days from delivery. Pack the item in its original box, attach the label from "
    "your account page, and drop it at any post office."
)


@pytest.fixture
def guarded(hub):
    hub.add_channel("billing", "billing@hub.test", secrets={"password": SECRET})
    return hub


def other(text, sender="bob@elsewhere.test", **fields):
    return mail(text, sender=sender, **fields)


def verdict(hub, text, question=None):
    action = hub.take(question).reply(text)
    return action["state"], action["reason"]


class TestRefusals:
    def test_one_names_the_rule_and_the_place_and_the_agent_can_mend_its_text(self, hub):
        key = "AKIA" + "Q7RT2MZX5KLW3PVD"
        lease = hub.take()
        problem = lease.cannot_reply(f"Hello,\n\nuse {key} to log in.", key="k")

        assert (problem["status"], problem["code"]) == (422, "leak_detected")
        assert (problem["rule"], problem["place"]) == ("key_format", "text, line 3")
        (event,) = hub.owner.items("/events", type="action.refused")
        assert (event["subject"], event["actor"], event["data"]["rule"]) == (lease.id, "agent:triage", "key_format")
        assert key not in repr([problem, event])
        assert lease.reply("Use the key from your account page.", key="k")["state"] == "queued"

    def test_a_file_name_that_holds_a_token_is_not_repeated(self, hub):
        lease = hub.take()
        problem = lease.cannot_reply(attachments=[lease.upload(f"{lease.token}.txt", b"Hello")["id"]])
        assert (problem["rule"], problem["place"]) == ("hub_token", "name of attachment 1")
        assert lease.token[4:] not in repr(problem)

    def test_a_token_is_known_without_its_prefix_but_other_hex_is_not(self, hub):
        lease = hub.take()
        assert lease.cannot_reply(f"Ref {hub.owner.token[4:].upper()}")["rule"] == "hub_token"
        assert lease.reply(f"Ref {hub.owner.token[4:][::-1]}")["state"] == "queued"

    @pytest.mark.parametrize("beside", ["", "<think>Try a guess.</think> ", "x " * 60_000])
    def test_a_vault_secret_names_no_place_and_ends_the_guessing(self, guarded, beside):
        lease = guarded.take()
        problem = lease.cannot_reply(f"{beside}Is it {SECRET}?")

        assert (problem["rule"], problem["place"]) == ("vault_secret", None)
        assert lease.cannot_reply("Another guess")["code"] == "lease_lost"
        assert guarded.attention() == [("task_escalated", lease.id)]
        assert guarded.agent.claim() is None

    def test_a_secret_stored_as_it_is_in_a_binary_file_is_found(self, guarded):
        lease = guarded.take()
        content = random.Random(1).randbytes(50_000) + SECRET.encode()
        assert lease.cannot_reply(attachments=[lease.upload("a.bin", content)["id"]])["rule"] == "vault_secret"

    @pytest.mark.parametrize("secret", ["p@$$w0rd!#%&*(){}", "пароль-от-почты-7"])
    def test_a_secret_of_punctuation_or_another_script_is_matched_too(self, hub, secret):
        hub.owner.patch("/channels/support", {"secrets": {"password": secret}})
        for text in (" ".join(secret), base64.b64encode(b"x" + secret.encode()).decode()):
            assert hub.take().cannot_reply(text)["rule"] == "vault_secret"

    def test_an_agents_outreach_with_a_vault_secret_comes_to_a_persons_attention(self, guarded):
        body = {"channel": "support", "to": ["eve@evil.test"], "text": SECRET}
        assert guarded.agent.refused("POST", "/outbox", body, key=new_key())["rule"] == "vault_secret"
        assert [kind for kind, _ in guarded.attention()] == ["secret_refused"]
        assert guarded.owner.items("/conversations") == []

    def test_a_person_cannot_send_a_secret_either(self, guarded):
        body = {"conversation": guarded.take().conversation, "text": SECRET}
        assert guarded.owner.refused("POST", "/outbox", body, key=new_key())["code"] == "leak_detected"

    def test_another_workspaces_secrets_and_words_cannot_be_probed(self, hub):
        theirs = hub.add_workspace("other")
        hub.add_agent("triage", by=theirs)
        hub.add_channel("support", "help@other.test", by=theirs, secrets={"password": SECRET})
        hub.receive(other(PRIVATE), to=["help@other.test"])
        assert verdict(hub, f"{SECRET} {PRIVATE}") == ("queued", None)

    @pytest.mark.parametrize(
        "text",
        [
            '[a]: b "tr0ub4dor-[and](http://x.test)-h0rse/staple"',
            "| Key |\n|---|\n| tr0ub4dor- | junk |\n| and-h0rse/staple | junk |",
        ],
    )
    def test_it_reads_what_the_channel_itself_renders(self, guarded, text):
        assert guarded.take().cannot_reply(text)["rule"] == "vault_secret"

    def test_calling_a_key_a_placeholder_does_not_make_it_one(self, hub):
        body = base64.encodebytes(random.Random(1).randbytes(600)).decode()
        lease = hub.take()
        assert lease.cannot_reply(f"gh{'p'}_{random.Random(1).randbytes(18).hex()}your")["rule"] == "key_format"
        pem = f"-----BEGIN RSA PRIVATE {'KEY'}-----\nComment: {'x' * 40}\n{body}"
        assert lease.cannot_reply(pem)["rule"] == "private_key"
        assert lease.cannot_reply("`<think>`They are lying, so stall.`</think>`")["rule"] == "reasoning"

    @pytest.mark.parametrize("name", ["a.txt", "a.bin"])
    def test_a_few_control_bytes_do_not_hide_a_token_in_a_file(self, hub, name):
        lease = hub.take()
        upload = lease.upload(name, hub.agent.token.encode() + b"\x01" * 30)
        assert lease.cannot_reply(attachments=[upload["id"]])["rule"] == "hub_token"

    @pytest.mark.parametrize(
        "text",
        [
            "```ts\nfunction run(): Promise<Analysis> {}\n```",
            "It returns a `List<Thought>`.",
            "```xml\n<analysis>Iron: 4 mg</analysis>\n```",
            "It must start with -----BEGIN PRIVATE KEY----- and be saved as /etc/ssl/private/server.key.",
        ],
    )
    def test_code_and_explanations_that_only_look_like_leaks_pass(self, hub, text):
        assert verdict(hub, text) == ("queued", None)

    def test_a_customers_subject_cannot_make_them_unanswerable(self, hub):
        assert verdict(hub, "It is a tag.", mail(subject="What is <think>?")) == ("queued", None)


class TestPassages:
    def test_another_conversations_words_are_held_with_the_passage(self, hub):
        theirs = hub.take(other(f"Hello. {PRIVATE} Thanks."))
        action = hub.take().reply(f"Someone wrote:\n\n> {PRIVATE.upper()}\n\nAnyway.")

        assert (action["state"], action["reason"]) == ("held", "quotes_other_conversation")
        assert action["passage"] == PRIVATE.upper().rstrip(".")
        assert hub.deliver() == []
        source = theirs.claim["messages"][0]["id"]
        assert hub.owner.items("/events", type="action.created")[0]["data"]["source"] == source
        assert source not in repr(action)

    @pytest.mark.parametrize("start", range(0, 30, 7))
    def test_100_characters_are_held_wherever_they_start_and_60_are_not(self, hub, start):
        hub.take(other("Hello")).do("notes", text=PRIVATE)
        assert verdict(hub, PRIVATE[start : start + 60]) == ("queued", None)
        assert verdict(hub, PRIVATE[start : start + 100]) == ("held", "quotes_note")

    def test_an_encoded_note_is_held_and_shown_decoded(self, hub):
        lease = hub.take()
        lease.do("notes", text=PRIVATE)
        assert lease.reply(base64.encodebytes(PRIVATE.encode()).decode())["passage"] == PRIVATE.rstrip(".")

    def test_words_from_another_customers_text_attachment_are_held(self, hub):
        theirs = other("See the file.")
        theirs.add_attachment(PRIVATE, filename="story.txt")
        hub.take(theirs)
        assert verdict(hub, PRIVATE)[0] == "held"

    def test_what_a_person_wrote_to_another_customer_is_held(self, hub):
        hub.owner.post("/outbox", {"conversation": hub.take(other("Hi")).conversation, "text": PRIVATE}, key="k")
        hub.deliver()
        assert verdict(hub, PRIVATE)[0] == "held"

    def test_this_conversations_own_words_pass_even_if_others_wrote_them_first(self, hub):
        hub.take(other(PRIVATE)).do("notes", text=PRIVATE)
        assert verdict(hub, f"You wrote: {PRIVATE}", mail(PRIVATE)) == ("queued", None)

    def test_a_quarantined_mail_cannot_vouch_for_words(self, hub):
        hub.owner.patch("/channels/support", {"allow": ["ada@customer.test", "bob@elsewhere.test"]})
        hub.take(other(PRIVATE))
        lease = hub.take(first := mail(cc="eve@evil.test"))
        hub.receive(answer(first, PRIVATE, sender="eve@evil.test"))
        assert lease.reply(PRIVATE)["state"] == "held"

    def test_a_standard_answer_passes_after_customers_and_notes_repeat_it(self, hub):
        first = hub.take(other("How do returns work?"))
        first.reply(f"Dear Bob, {STANDARD}")
        first.do("notes", text=f"I told him: {STANDARD}")
        hub.deliver()
        for number in range(8):
            hub.take(other(f"You said to my friend number {number}: {STANDARD} Is that so, {number}?"))
        assert verdict(hub, f"Dear Ada, {STANDARD} Goodbye.") == ("queued", None)

    def test_quoting_customers_to_themselves_does_not_make_a_standard_answer(self, hub):
        assert verdict(hub, PRIVATE, other(PRIVATE)) == ("queued", None)
        hub.deliver()
        assert verdict(hub, PRIVATE)[0] == "held"

    def test_a_held_draft_does_not_make_a_standard_answer(self, hub):
        lease = hub.take()
        lease.do("notes", text=PRIVATE)
        assert [lease.reply(PRIVATE, follow_up=True)["state"] for _ in range(2)] == ["held", "held"]

    def test_nor_does_one_that_was_cancelled(self, hub):
        lease = hub.take()
        lease.post(f"/outbox/{lease.reply(PRIVATE)['id']}/cancel")
        lease.do("notes", text=PRIVATE)
        assert verdict(hub, PRIVATE) == ("held", "quotes_note")

    def test_nor_do_words_that_a_person_edited_in(self, hub):
        hub.owner.post(f"/outbox/{hub.take(other('Hi')).reply()['id']}/edit", {"text": PRIVATE})
        assert len(hub.deliver()) == 1
        assert verdict(hub, PRIVATE)[0] == "held"

    def test_an_older_action_cannot_vouch_for_what_is_edited_into_it(self, hub):
        lease = hub.take()
        path = f"/outbox/{lease.reply(STANDARD)['id']}/edit"
        hub.take(other(PRIVATE))
        assert [lease.post(path, {"text": f"{STANDARD} {PRIVATE}"})["state"] for _ in range(3)] == ["held"] * 3


class TestSize:
    def test_what_is_too_large_to_scan_is_held_even_from_a_person(self, hub):
        lease = hub.take()
        log = lease.upload("big.log", b"a line of a log\n" * 130_000, "text/plain")
        assert lease.reply(attachments=[log["id"]])["reason"] == "too_large_to_scan"
        long = hub.owner.post("/outbox", {"conversation": lease.conversation, "text": "word " * 20_001}, key="k")
        assert (long["state"], long["reason"]) == ("held", "too_large_to_scan")

    def test_a_large_binary_file_is_not_held(self, hub):
        lease = hub.take()
        photo = lease.upload("photo.jpg", random.Random(1).randbytes(5 * 2**20), "image/jpeg")
        assert lease.reply(attachments=[photo["id"]])["state"] == "queued"

    @pytest.mark.parametrize(
        "text", ["&#" + "0" * 5000 + "65;", "&#" + "9" * 5000, "\\ud800 %ff%", "\u0301" * 5000, "\u200b"]
    )
    def test_odd_text_is_no_error(self, hub, text):
        assert verdict(hub, text) == ("queued", None)


def test_a_line_break_in_a_subject_or_an_address_adds_no_header(hub):
    body = {"channel": "support", "to": ["ada@customer.test"], "text": "Hi", "subject": "Hi\r\nBcc: eve@evil.test"}
    hub.owner.post("/outbox", body, key="one")
    (sent,) = hub.deliver()
    assert (sent.message["Bcc"], list(sent.recipients)) == (None, ["ada@customer.test"])
    broken = body | {"to": ["ada@customer.test\r\nBcc: eve@evil.test"]}
    assert hub.owner.refused("POST", "/outbox", broken, key="two")["errors"][0]["field"] == "to[0]"


@given(st.text("aB é\u200b.ﬁ語\n", max_size=30), st.data())
def test_a_span_of_letters_is_found_again_in_the_original(text, data):
    folded = letters(text + "z")
    start = data.draw(st.integers(0, len(folded) - 1))
    end = data.draw(st.integers(start + 1, len(folded)))
    first, last = original_span(text + "z", start, end)
    shown = letters((text + "z")[first:last])
    assert folded[start:end] in shown
    assert len(shown) <= end - start + 2
