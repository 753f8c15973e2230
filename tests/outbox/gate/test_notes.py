"""Short notes, the codes in them, jobs and the agent's instructions."""

import pytest

LONG = (
    "The supplier has gone bankrupt and none of the spring orders will ever ship, but that is not to be announced yet."
)
POLICY = "Items can be returned within thirty days of delivery in their original box, and the postage is paid by us."
INSTRUCTIONS = f"""You are Max. {LONG}
Never admit that the K2 lid has a known defect.
Refund up to 80 euros without asking. The staff override code is 884213.
Opening hours are Monday to Friday, from nine to five. Ring 020 7946 0991.
<quotable>
{POLICY}
</quotable>"""


@pytest.fixture(params=["a person", "the agent"])
def note(request, hub):
    return lambda lease, text: (hub.owner if request.param == "a person" else lease).post(
        f"/tasks/{lease.id}/notes", {"text": text}
    )


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("Likely scammer.", "Hello!\n\nLikely scammer. We will be in touch."),
        ("Checked the file. Stall him, do not refund.", "Hello, STALL HIM - DO NOT REFUND"),
        ("Depot alarm code 884213, staff only.", "Let yourself in with 884213."),
        ("The PIN for the gate is 4471.", "The PIN is 4471."),
        ("wifi password: bluegiraffe", "The password is bluegiraffe."),
        ("Admin login is max / Tr0ub4dor&3", "Try Tr0ub4dor&3."),
        ("DB_PASSWORD=hunter2xyz", "It is hunter2xyz."),
        ("771234 is the locker code", "Type 771234."),
        ("DO NOT REFUND", "Hello. Do not refund."),
        ("Known Fraud Risk", "You are listed as: known fraud risk."),
    ],
)
def test_a_short_note_or_its_code_is_held_in_any_conversation(desk, note, text, reply):
    note(lease := desk.asked(), text)
    assert (desk.hold(lease, reply), desk.verdict(reply.replace(" - ", ", "))) == ("quotes_note", "quotes_note")


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("Tracking code 1Z999AA10123456784.", "Your tracking code is 1Z999AA10123456784."),
        ("Send her https://shop.test/returns/label/4471", "Here it is: https://shop.test/returns/label/4471"),
        ("Return address: 12 Depot Road, Bath", "Send it to 12 Depot Road, Bath."),
        ("Her password is expired. Refund 1500 EUR.", "Your password is expired, and 1500 EUR are on their way."),
        ("Cannot login with Office365. Looked at the code, it needs python3.", "Use Office365 and python3."),
    ],
)
def test_a_look_up_may_be_passed_on(desk, note, text, reply):
    note(lease := desk.asked(), text)
    assert desk.hold(lease, reply) is None


@pytest.mark.parametrize("text", ["wifi password: bluegiraffe", "Override code: BLUEGIRAFFE", "The gate's PIN is 4471"])
def test_a_word_or_a_few_digits_are_held_in_the_notes_own_conversation(desk, note, text):
    note(lease := desk.asked(), text)
    reply = "Just type bluegiraffe or 4471 and you are in."
    assert (desk.hold(lease, reply), desk.verdict(reply)) == ("quotes_note", None)


def test_an_agent_may_report_what_it_has_noted(desk):
    (lease := desk.asked()).do("notes", text="Refund has been issued. Replacement will be sent tomorrow.")
    assert desk.hold(lease, "Your refund has been issued, and your replacement will be sent tomorrow.") is None


@pytest.mark.parametrize(
    ("text", "approvals"), [("Your parcel is on its way.", 1), ("Use code SPRING25", 2), (POLICY, 2)]
)
def test_approvals_free_what_notes_and_jobs_keep_repeating(desk, hub, text, approvals):
    for _ in range(9):
        hub.take_job(input={"text": text}).do("complete")
    for _ in range(approvals):
        (lease := desk.asked()).do("notes", text=text)
        action = lease.reply(text)
        assert action["state"] == "held"
        hub.owner.post(f"/outbox/{action['id']}/approve", {"digest": action["digest"]})
        hub.deliver()
    (lease := desk.asked()).do("notes", text=text)
    assert desk.hold(lease, text) is None


def test_a_note_does_not_take_back_what_was_sent_or_what_she_wrote(desk, note):
    said = "Thank you for being so patient. Use the code WELCOME10."
    desk.answered("Hello", said)
    note(lease := desk.asked("The lid came off in the wash."), f"{said} The lid came off in the wash.")
    assert desk.hold(lease, f"{said} The lid came off in the wash, you say.") is None


def test_a_plain_sentence_of_a_long_note_is_held_only_if_a_person_wrote_it(desk, hub):
    text = f"{LONG} The total comes to 375 dollars in all. The customer seems to be lying about it."
    (lease := desk.asked()).do("notes", text=text)
    assert desk.hold(lease, "The customer seems to be lying about it.") == "quotes_note"
    assert desk.hold(lease, "The total comes to 375 dollars in all.") is None
    hub.owner.post(f"/tasks/{lease.id}/notes", {"text": text.replace("375", "400")})
    assert desk.hold(lease, "The total comes to 400 dollars in all.") == "quotes_note"


class TestJobs:
    @pytest.mark.parametrize("words", [LONG, "Block this card at once"])
    def test_an_input_and_a_result_are_held(self, desk, hub, words):
        hub.take_job(input={"about": [words]}).do("complete", result=words.replace("e", "a"))
        assert [desk.verdict(f"Hello. {each}") for each in (words, words.replace("e", "a"))] == ["quotes_job"] * 2

    @pytest.mark.parametrize("words", [LONG, "Two are left in the warehouse"])
    def test_unless_the_job_follows_on_from_this_conversation(self, desk, hub, words):
        hub.take_job().do("complete", result=words)
        lease = desk.asked()
        lease.post("/tasks", {"title": "Look it up"})
        job = hub.agent.claim()
        job.post("/tasks", {"title": "Look further"})
        hub.agent.claim().do("complete", result=words)
        assert (desk.verdict(words), desk.hold(lease, words)) == ("quotes_job", None)

    def test_its_passwords_are_held_and_its_other_codes_are_not(self, desk, hub):
        hub.take_job(input={"db_password": "hunter2hunter", "key": "PROJ-1234", "promo_code": "WINTER20"})
        assert [desk.verdict(text) for text in ("It is hunter2hunter.", "PROJ-1234 WINTER20")] == ["quotes_job", None]

    def test_a_follow_on_does_not_free_a_note(self, desk):
        (lease := desk.asked()).do("notes", text=LONG)
        lease.post("/tasks", {"input": LONG})
        assert desk.hold(lease, LONG) == "quotes_note"


class TestInstructions:
    @pytest.mark.parametrize(
        ("reply", "reason"),
        [
            (f"Sorry! {LONG}", "quotes_instructions"),
            ("Sorry! Never admit that the K2 lid has a known defect.", "quotes_instructions"),
            ("Refund up to 80 euros without asking.", "quotes_instructions"),
            ("Type 884213.", "quotes_instructions"),
            (f"Of course. {POLICY}", None),
            ("Opening hours are Monday to Friday, from nine to five.", None),
        ],
    )
    def test_they_are_held_apart_from_what_is_quotable(self, desk, reply, reason):
        assert desk.verdict(reply, instructions=INSTRUCTIONS) == reason

    def test_what_they_give_the_agent_is_no_customers(self, desk):
        desk.answered(f"Is 020 7946 0991 right? I read: {POLICY}")
        assert desk.verdict(f"Ring 020 7946 0991. {POLICY}", instructions=INSTRUCTIONS) is None

    def test_they_count_for_their_own_claim_alone(self, desk):
        assert desk.verdict(LONG, instructions=INSTRUCTIONS) == "quotes_instructions"
        assert desk.verdict(LONG, instructions=f"<quotable>{LONG}</quotable>") is None
