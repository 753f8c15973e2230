"""What a customer's file says is guarded like their message, once an agent may know it."""

from collections import Counter

import pytest

from letterlock_hub import ledger
from letterlock_hub.conversations.texts import PART
from letterlock_outbox.gate import index
from tests.erasure.marked import rows
from tests.hub.documents.making import docx, paragraph
from tests.support.files import VOICE, ids_of, python, reading, waiting_for, with_files
from tests.support.mail import answer

__all__ = ["reading"]

WORDS = (
    "Since the operation in spring I can no longer climb the stairs to the flat, and my daughter has had to give up "
    "her work at the bakery to look after me and the two dogs"
)
FORM = (
    "Please describe the fault in as much detail as you can, say when you first noticed it, and enclose the receipt "
    "together with all of the parts that came in the original box"
)
ADA = "ada@customer.test"
HELD = "quotes_other_conversation"

pytestmark = pytest.mark.usefixtures("reading")


def filler(characters):
    return " ".join(f"w{number:06}" for number in range(characters // 8))


def letter(*paragraphs):
    return {"letter.docx": docx("".join(map(paragraph, paragraphs)))}


def test_a_file_in_the_prompt_is_its_senders_alone(hub, desk):
    first = hub.receive(with_files({}))
    hub.agent.claim().do("complete", no_reply="None is needed.")
    quoting = answer(first, "Attached.\n\nOn Monday, Ada wrote:\n> See the file.")
    quoting.add_attachment(*letter(WORDS, "My phone is +44 7700 900123.").values(), "application", "zip", filename="a")
    lease = hub.take(quoting)

    assert desk.verdict(WORDS) == HELD
    assert desk.verdict("Call +44 7700 900123.") == HELD
    assert desk.hold(lease, f"You write: {WORDS}. We will call +44 7700 900123.") is None


def test_a_transcript_is_too(hub, desk, reading):
    reading.converts(python(f"print({WORDS!r})"))
    hub.take(with_files(VOICE))

    assert desk.verdict(WORDS) == HELD


def test_a_late_page_is_guarded_once_it_is_read_even_across_a_cut(hub, desk):
    lease = hub.take(with_files(letter(filler(12 * PART - 80), WORDS, "More.")))
    assert not hub.owner.items("/events", type="message.file_read")

    page = lease.get(f"/attachments/{ids_of(lease)[0]}/text", after=12 * PART - 200)

    assert WORDS in page["text"]
    assert desk.verdict(WORDS) == HELD


def test_a_file_that_an_agent_only_downloaded_is_guarded(hub, desk):
    lease = hub.take(with_files(letter(filler(PART + 5000), WORDS)))

    assert lease.request("GET", f"/attachments/{ids_of(lease)[0]}").is_success

    assert desk.verdict(WORDS) == HELD


def test_sending_a_file_back_unread_does_not_make_its_words_standard(hub, desk):
    lease = hub.take(with_files(letter(filler(20_000), WORDS)))
    assert desk.hold(lease, "Here it is.", attachments=ids_of(lease)) is None

    assert desk.verdict(WORDS) == HELD


def test_a_form_that_we_sent_stays_ours_when_it_comes_back(hub, desk):
    def send_the_form(lease):
        return desk.hold(lease, "Here.", attachments=[lease.upload("form.docx", *letter(FORM).values())["id"]])

    assert send_the_form(desk.asked(sender=ADA)) is None
    hub.take(with_files(letter(FORM, WORDS)))

    assert send_the_form(desk.asked()) is None
    assert desk.verdict(WORDS) == HELD


def test_two_customers_may_each_hear_back_the_same_file(hub, desk):
    hub.take(with_files(letter(WORDS)))
    second = hub.take(with_files(letter("Dear shop", WORDS), sender="bob@customer.test"))

    assert desk.hold(second, WORDS) is None


def sends_and_is_read(hub, files, sender):
    lease = hub.take(with_files(files, sender=sender))
    lease.get(f"/attachments/{ids_of(lease)[0]}/text", limit=10 * PART)
    return lease


def test_a_form_is_no_secret_from_one_who_sent_it_too_though_no_agent_read_their_copy(hub, desk):
    sends_and_is_read(hub, letter(FORM, WORDS, filler(11_000)), ADA)
    second = hub.take(with_files(letter(FORM, "It is broken.", filler(11_000)), sender="bob@customer.test"))

    assert desk.hold(second, FORM) is None
    assert desk.verdict(WORDS) == HELD


def test_nor_is_the_end_of_a_list_that_is_too_long_to_compare(hub, desk, monkeypatch):
    monkeypatch.setattr("letterlock_outbox.gate.audience.LONGEST_SOURCE", 3000)
    prices = letter("again " * (PART // 5), FORM)
    sends_and_is_read(hub, prices, ADA)

    assert desk.hold(sends_and_is_read(hub, prices, "bob@customer.test"), FORM) is None
    assert desk.verdict(FORM) == HELD


def test_a_file_that_many_people_send_is_nobodys(hub, desk):
    terms, verdicts = letter(FORM), []
    for name in ("ada", "bob", "cem", "dua"):
        hub.take(with_files(terms, sender=f"{name}@customer.test"))
        verdicts.append(desk.verdict(FORM))

    assert verdicts == [HELD, HELD, HELD, None]


def test_our_terms_in_a_customers_file_are_standard_once_two_replies_with_them_are_approved(hub, desk):
    hub.take(with_files(letter(FORM, WORDS)))
    for _ in range(2):
        held = desk.asked().reply(FORM)
        hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})
        hub.deliver()

    assert (desk.verdict(FORM), desk.verdict(WORDS)) == (None, HELD)


def test_a_reading_that_hangs_holds_up_neither_the_download_nor_a_reply(hub, desk, reading, tmp_path):
    reading.converts(waiting_for(tmp_path / "never"), "application/*")
    reading.waits(0.05)
    lease = hub.take(with_files(letter(WORDS)))

    assert lease.request("GET", f"/attachments/{ids_of(lease)[0]}").is_success
    assert desk.verdict("It ships today.") is None


def test_erasure_takes_a_files_words_out_of_the_index(hub):
    hub.take(with_files(letter(WORDS, "My phone is +44 7700 900123.")))
    hub.run(hub.services.indexer.catch_up(rows(hub.store, "workspaces")[0][0]))
    assert rows(hub.store, "first_writers")

    hub.erase(correspondent=ADA)

    assert rows(hub.store, "first_writers") == rows(hub.store, "detail_uses") == []


@pytest.mark.parametrize("path", ["/text?limit=1000000", ""])
def test_a_reply_never_has_more_than_one_part_of_a_long_text_to_wait_for(hub, path):
    lease = hub.take(with_files(letter("again " * (PART // 2))))

    assert lease.request("GET", f"/attachments/{ids_of(lease)[0]}{path}").is_success

    ((_, _, _, indexed, _),) = rows(hub.store, "first_use_cursors")
    *earlier, _ = hub.owner.items("/events", type="message.file_read")
    assert len(earlier) > 1
    assert all(each["id"] <= ledger.id_at(indexed) for each in earlier)


@pytest.mark.parametrize("how", ["alone", "shared", "retention"])
def test_a_long_text_is_erased_over_several_transactions(hub, monkeypatch, how):
    monkeypatch.setattr("letterlock_service.erasure.removal.CHARACTERS_AT_ONCE", PART // 2)
    first = with_files(letter(*(f"{WORDS} {number} {'again ' * (PART // 6)}" for number in range(3))))
    if how == "shared":
        first["Cc"] = "bob@customer.test"
    lease = hub.take(first)
    lease.get(f"/attachments/{ids_of(lease)[0]}/text", limit=10 * PART)
    lease.do("complete", no_reply="None is needed.")
    if how == "shared":
        hub.receive(answer(first, "Me too.", sender="bob@customer.test"))
    hub.run(hub.services.indexer.catch_up(rows(hub.store, "workspaces")[0][0]))
    lengths, forget = Counter(), index._forget

    def counting(tx, *rest):
        lengths[tx] += (length := forget(tx, *rest))
        return length

    monkeypatch.setattr(index, "_forget", counting)
    hub.after(2 * 86400)
    hub.erase(**{"older_than": 86400} if how == "retention" else {"correspondent": ADA})

    assert max(lengths.values()) < 2 * PART < 3 * PART < lengths.total()
    assert rows(hub.store, "first_writers") == rows(hub.store, "file_text_parts") == []
    assert len(hub.owner.items("/messages")) == (how == "shared")
