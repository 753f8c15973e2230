"""Which stretches the index keeps, and how it shares a database with the index of 0.1.0."""

import asyncio
import re
import string

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from letterlock_hub import ledger
from letterlock_hub.conversations.messages import messages
from letterlock_outbox.actions.table import actions
from letterlock_outbox.gate import details, fingerprints, folding, index, sources, writers
from letterlock_outbox.gate.excerpts import Excerpts
from letterlock_outbox.gate.fingerprints import PASSAGE
from letterlock_outbox.gate.quotes import Quotes
from letterlock_service.runtime import sequencing
from tests.erasure.marked import rows
from tests.outbox.gate.test_gate import PRIVATE, STANDARD, other, verdict

HELD, FREE = ("held", "quotes_other_conversation"), ("queued", None)

words = st.text(string.ascii_lowercase[:4] + "я語", max_size=150)
# One that repeats a few letters may have no anchor, or nothing else.
repeating = st.lists(st.tuples(st.text("abc", min_size=1, max_size=2), st.integers(1, 90)), max_size=4).map(
    lambda runs: "".join(letters * count for letters, count in runs)
)
around = words | repeating


@given(around, around, around, around, around)
def test_a_text_looks_up_a_kept_stretch_of_any_passage_that_it_shares(a, b, c, d, passage):
    passage = passage.ljust(PASSAGE, "語")[:PASSAGE]
    kept = {offset - len(a) for offset in fingerprints.kept(a + passage + b)}
    sought = {offset - len(c) for offset in fingerprints.sought(c + passage + d)}
    assert kept & sought & set(range(fingerprints.WINDOW))
    assert set(fingerprints.kept(a + passage + b)) <= set(fingerprints.sought(a + passage + b))


def test_the_recipes_are_those_of_stored_indexes():
    text = "mydaughterhasbeeninhospitalsincetheninthofmarchsopleasesendtheparceltowardsevenя語"
    kept = fingerprints.kept(text)
    assert dict(zip(kept, fingerprints.of(text, kept, b"key"), strict=True)) == {35: 11546941711024422}
    assert fingerprints.of_older_index(text, b"key") == {
        35: -4406745885415928683,
        41: -7838382611436048944,
        45: -6278398256718755726,
    }


@pytest.mark.parametrize(
    ("plain", "fold"), [(folding.PLAIN_LETTERS, folding._letters), (folding.PLAIN_VISIBLE, folding._visible)]
)
def test_a_fold_skips_only_what_it_would_leave(plain, fold):
    skipped = re.findall(f"[{plain}]", "".join(map(chr, range(0x10000))))
    assert list(map(fold, skipped)) == skipped


def index_as_the_older_release(hub):
    def rule(tx):
        cursor, key = index.cursors.get(tx, workspace), index.key_of(hub.services.vault, workspace)
        cursor = cursor or index.cursors.insert(tx, index.IndexCursor(workspace))
        for event in ledger.following(tx, workspace, cursor.position, 1000):
            source = sources.of_event(tx, event)
            for each in fingerprints.of_older_index(source.letters, key).values() if source else ():
                if not writers.OLDER.table.get(tx, each):
                    writers.OLDER.table.insert(tx, writers.FirstUse(each, event.position))
            index.cursors.update(tx, cursor, position=event.position)

    workspace = hub.owner.items("/workspaces")[0]["id"]
    hub.run(sequencing.sequence_events(hub.store, hub.services.vault))
    hub.run(hub.store.write(rule))


def finish(hub):
    hub.run(sequencing.sequence_events(hub.store, hub.services.vault))
    while hub.run(hub.services.indexer.step()):
        pass


def test_what_0_1_0_indexed_is_held_before_and_after_it_is_read_again_and_is_erased_from_both(hub):
    hub.take(other(PRIVATE))
    index_as_the_older_release(hub)
    ((_, left_at, *_),) = rows(hub.store, "first_use_cursors")
    assert (verdict(hub, PRIVATE[:100]), rows(hub.store, "first_writers")) == (HELD, [])
    finish(hub)
    assert verdict(hub, PRIVATE[:100]) == HELD
    assert rows(hub.store, "first_use_cursors")[0][1] == left_at  # Or 0.1.0 would skip what has come since.
    hub.erase(correspondent="bob@elsewhere.test")
    assert rows(hub.store, "first_writers") == rows(hub.store, "first_uses") == []


def test_after_going_back_and_forward_no_reply_waits_for_what_0_1_0_indexed(hub):
    hub.take(other(STANDARD, "carol@elsewhere.test"))
    finish(hub)
    hub.take(other(PRIVATE))
    index_as_the_older_release(hub)
    indexed = rows(hub.store, "first_writers")
    assert (verdict(hub, PRIVATE), rows(hub.store, "first_writers")) == (HELD, indexed)
    finish(hub)
    assert len(rows(hub.store, "first_writers")) > len(indexed)
    assert verdict(hub, PRIVATE) == HELD


def test_a_standard_answer_that_only_0_1_0_indexed_outlives_its_erasure(hub):
    hub.take(other("How do returns work?")).reply(STANDARD)
    hub.deliver()
    hub.take(other(f"You told a friend: {STANDARD}", "friend@elsewhere.test"))
    hub.take(other(PRIVATE, "carol@elsewhere.test"))
    index_as_the_older_release(hub)
    hub.erase(correspondent="bob@elsewhere.test")
    finish(hub)
    assert (verdict(hub, STANDARD), verdict(hub, PRIVATE)) == (FREE, HELD)


@pytest.mark.parametrize("is_indexed", [False, True])
def test_after_going_back_the_next_writer_owns_what_0_1_0_erased(hub, is_indexed):
    def erase_as_the_older_release(tx):
        tx.digest, message = None, messages.get(tx, first.claim["messages"][0]["id"])
        messages.delete(tx, message)
        ledger.record(tx, "message.erased", message)

    first = hub.take(other(PRIVATE))
    hub.take(other(STANDARD, "carol@elsewhere.test"))
    finish(hub)
    hub.run(hub.store.write(erase_as_the_older_release))
    hub.run(hub.store.write(ledger.sequence, hub.services.vault))
    if is_indexed:
        index_as_the_older_release(hub)
    hub.take(other(PRIVATE, "dan@elsewhere.test"))
    assert (verdict(hub, PRIVATE), verdict(hub, STANDARD)) == (HELD, HELD)


def test_a_standard_answer_outlives_its_erasure_wherever_a_quotation_of_it_begins(hub):
    hub.take(other("How do returns work?")).reply(STANDARD)
    hub.deliver()
    finish(hub)
    hub.erase(correspondent="bob@elsewhere.test")
    for start in range(0, 40, 8):
        hub.take(other(f"You told a friend: {STANDARD[start:]}", f"friend{start}@elsewhere.test"))
    assert verdict(hub, STANDARD) == FREE


@pytest.mark.parametrize("came_before_the_upgrade", [False, True])
def test_an_agent_that_repeated_erased_words_has_not_made_them_a_standard_answer(hub, came_before_the_upgrade):
    lease = hub.take(other(PRIVATE))
    if came_before_the_upgrade:
        index_as_the_older_release(hub)
    lease.reply(f"You wrote: {PRIVATE}")
    hub.deliver()
    hub.run(hub.services.indexer.catch_up(rows(hub.store, "workspaces")[0][0]))
    hub.erase(correspondent="bob@elsewhere.test")
    hub.take(other(PRIVATE, "dan@elsewhere.test"))
    assert verdict(hub, PRIVATE) == HELD


PIECES = """12 221b 2026 12.50 1,000 12/11/2026 10:30 +44 (020) 7946 88421399 $ € % eur dollars - GB29 NWBK 6016 1331
    9268 a@b.co Elm Baker Street St rue Paix Hauptstraße Berliner Str. Via Roma
    SW1A 1AA K1A 0B1 ٣٤٥٦٧٨٩ 语言 AB-12345 and"""


@given(st.lists(st.tuples(st.sampled_from(PIECES.split()), st.sampled_from([*"    \n-", "", ", "])), max_size=12))
@example([(word, " ") for word in ("GB29", "NWBK", "6016", "1331", "9268", "and", "$", "7946")])
@example([("12", " "), ("Elm", " "), ("St", "\n"), ("12", "-"), ("Via", " "), ("Roma", " "), ("12", "")])
def test_the_excerpts_have_every_detail_of_the_whole_text(pieces):
    text = "".join(word + space for word, space in pieces)
    whole = Excerpts("")
    vars(whole).update(_text=text, joined=text, _spans=[(0, len(text))], may_have_an_address=True)
    assert list(details.identifiers(text)) == list(details.in_excerpts(whole))


def test_replies_that_wait_together_share_a_write_that_begins_after_they_came(hub, monkeypatch):
    indexer, workspace, writes = hub.services.indexer, hub.owner.items("/workspaces")[0]["id"], []
    add_if_little = index.add_if_little
    monkeypatch.setattr(index, "add_if_little", lambda *args: writes.append(1) or add_if_little(*args))

    async def eight():
        await asyncio.gather(*(indexer.catch_up(workspace) for _ in range(8)))

    hub.run(eight())
    assert len(writes) == 2  # The first had begun when the others came, so it may lack their events.


def passage_is_held(hub, *texts):
    def rule(tx):
        quotes = Quotes(tx, index.key_of(hub.services.vault, action.workspace_id), action, "", "")
        return [bool(quotes._passage(text, text)) for text in texts]

    action_id = hub.take().reply("Hello")["id"]
    action = hub.run(hub.store.read(actions.get, action_id))
    return hub.run(hub.store.read(rule))


def test_every_passage_of_a_text_that_repeats_itself_is_held(hub):
    line = "Payment received with thanks for the monthly subscription of the flat let to the tenant named"
    names = "Abara Brennan Castellanos Dubois Eriksen Fontaine Gallagher Horvath Ishikawa Jovanovic".split()  # noqa: SIM905
    hub.take(other(text := "\n".join([*(f"{line} {name}" for name in names), "ha" * 90, PRIVATE])))
    folded = folding.letters(text)
    assert all(passage_is_held(hub, *(folded[at : at + PASSAGE] for at in range(len(folded) - PASSAGE))))
