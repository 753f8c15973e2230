"""Search finds the same with its index and without, and outlives any damage to it."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from letterlock_client.models import MessageFilter
from letterlock_hub.conversations.messages import messages
from letterlock_hub.inbox import changes
from letterlock_hub.search import candidates, feeding, finding, index
from letterlock_hub.search.index import Damaged, Mark
from letterlock_hub.store import Statement
from letterlock_service.runtime.hub import authenticate
from letterlock_service.runtime.search_indexer import Searcher
from tests.support.mail import answer, mail
from tests.support.waiting import until

TEXTS = [
    "Refunds for INV-1042 are late",
    "Café Größe ﬁne 👍",
    "東京に行きます。 1042 inv",
    "NOT this AND that* (x:y) it's \\ " + "z" * 3000,
    "नमस्ते दुनिया, привет",
]
FOUND = {
    "refund": [0],
    '"refund"': [],
    "funds": [],
    "inv-1042": [0],
    "inv 1042": [0, 2],
    '"are late"': [0],
    "“late are”": [],
    "cafe GRÖSSE fine": [1],
    "👍": [1],
    "👍👍": [],
    ":": [3],
    "(:": [],
    "\\": [3],
    "for inv-104": [0],
    "for-inv-104": [0],
    "東京": [2],
    "京東": [],
    "NOT": [3],
    "that* AND": [3],
    "x:y (": [3],
    "it's": [3],
    "z" * 100: [3],
    "नमस्ते": [4],
    "ПРИВЕТ": [4],
    "ada@customer.test la": [],
}


def found(api, q, **more):
    return [each["id"] for each in api.items("/messages", q=q, **more)]


def without_the_index(hub, q):
    def read(tx):
        return finding.message_page(tx, authenticate(tx, hub.owner.token), MessageFilter(q=q), None).items

    return [each.id for each in hub.run(hub.store.read(read))]


@pytest.fixture(params=[2, index.MOST_RECENT], ids=["sealed", "recent"])
def segments(request, monkeypatch):
    monkeypatch.setattr(index, "MOST_RECENT", request.param)


def test_words_are_found_alike_with_the_index_and_without(hub, segments):
    for text in TEXTS:
        hub.receive(mail(text))
    ids = found(hub.owner, None)

    for q, numbers in FOUND.items():
        assert found(hub.owner, q) == without_the_index(hub, q) == [ids[number] for number in numbers], q

    @settings(max_examples=40)
    @given(st.lists(st.sampled_from([*"\"'*:()&|!\\-^ ", "NEAR", "OR", "late", "東", "\u0301", "²"]), max_size=6))
    def any_text_is_a_search(pieces):
        q = "".join(pieces) + " ada"
        assert found(hub.owner, q) == without_the_index(hub, q)

    any_text_is_a_search()
    assert hub.owner.items("/events", type="search.*") == []


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_pages_skip_and_repeat_nothing(hub, order, monkeypatch):
    for module, name in [(index, "MOST_RECENT"), (candidates, "NAMED_AT_ONCE"), (finding, "READ_AT_ONCE")]:
        monkeypatch.setattr(module, name, 2)
    for first in [hub.receive(mail("Needle 👍")) for _ in range(3)]:
        hub.receive(answer(first, "Hay")), hub.receive(answer(first, "Needle 👍")), hub.receive(mail("Hay"))

    def walk(path, q, **after):
        page = hub.owner.get(path, q=q, limit=2, order=order, **after)
        return [each["id"] for each in page["items"]] + (walk(path, q, after=page["next"]) if page["next"] else [])

    wanted = [each for each in hub.owner.items("/messages", order=order) if "Needle" in each["text"]]
    for q in ("needle", "👍"):
        assert walk("/messages", q) == [each["id"] for each in wanted]
        assert walk("/conversations", q) == list(dict.fromkeys(each["conversation"] for each in wanted))


def test_an_edit_and_a_reply_are_found_and_deleted_words_are_not(hub, segments):
    lease = hub.take(mail("Zebra"))
    lease.do("notes", text="Okapi")
    lease.reply("Giraffe")
    assert [len(found(hub.owner, q)) for q in ("zebra", "okapi", "giraffe")] == [1, 0, 0]
    hub.deliver()

    hub.run(hub.store.write(lambda tx: changes.blank_out(tx, messages.must_get(tx, lease.claim["messages"][0]["id"]))))

    assert [len(found(hub.owner, q)) for q in ("zebra", "okapi", "giraffe")] == [0, 0, 1]


def with_a_file(name, **fields):
    message = mail("Hay", **fields)
    message.add_attachment(b".", "application", "pdf", filename=name)
    return message


def test_a_message_is_found_by_its_files_and_its_recipients(hub):
    hub.receive(mail("Hay"))
    hub.receive(with_a_file('Größen_"2027".pdf', to="help@hub.test, bo@partner.test", cc="cy@lawyer.test"))
    _, wanted = found(hub.owner, None)

    for q in ("grossen", "Größen_2027.pdf", "bo@partner.test", "lawyer hay"):
        assert found(hub.owner, q) == without_the_index(hub, q) == [wanted], q
        assert len(hub.owner.items("/conversations", q=q)) == 1
    assert found(hub.owner, "filename") == found(hub.owner, "application") == []


def test_an_erased_recipient_leaves_the_index_of_the_messages_that_stay(hub, segments):
    lease = hub.take(mail("Hay", cc="okapi@partner.test"))
    lease.reply("Straw", reply_all=True)
    lease.do("complete")
    hub.deliver()

    def indexed():
        def read(tx):
            with hub.services.search_index.beside(tx) as own:
                return [own.tuples(index.sql(own, f"SELECT * FROM {{_}}{name}")) for name in index.TABLES]

        return "okapi" in repr(hub.run(hub.store.read(read)))

    assert (len(found(hub.owner, "okapi")), indexed()) == (2, True)
    hub.erase(correspondent="okapi@partner.test")
    assert (indexed(), len(found(hub.owner, "help"))) == (False, 2)
    hub.run(hub.services.searcher.audit())
    assert hub.attention() == []


def as_the_release_before_left_it(hub):
    hub.services.search_index.begin(replace(hub.run(hub.store.read(feeding.first_mark)), built_through=None, format=1))


def test_what_the_release_before_indexed_is_indexed_again_with_no_alarm(hub):
    hub.receive(with_a_file("lease.pdf"))
    (wanted,) = found(hub.owner, "hay")
    as_the_release_before_left_it(hub)

    assert found(hub.owner, "lease") == [wanted]
    until(lambda: hub.run(hub.services.searcher.current()))
    assert found(hub.owner, "lease") == [wanted]
    assert (hub.attention(), hub.owner.items("/events", type="search.*")) == ([], [])

    as_the_release_before_left_it(hub)  # An old node is still running, so it is left that index for a while.
    assert (found(hub.owner, "lease"), hub.services.search_index.mark().format) == ([wanted], 1)
    assert hub.run(hub.services.searcher.catch_up())  # But no erasure waits for that.


def damage(hub, how):
    search = hub.services.search_index
    if how == "foreign":
        return search.add([], search.mark(), Mark(1, "another ledger's", None))
    if not hasattr(search, "path"):
        sql = {
            "gone": "DROP TABLE search_entries",
            "garbled": "ALTER TABLE search_entries DROP COLUMN number CASCADE",
            "emptied": "TRUNCATE search_entries",
            "thinned": "DELETE FROM search_entries WHERE id = (SELECT max(id) FROM search_entries)",
        }[how]
        return hub.run(hub.store.write(lambda tx: tx.run(Statement(sa.text(sql)))))
    if how == "gone":
        return search.path.unlink()
    if how == "garbled":
        return search.path.write_bytes(b"\xde\xad" * 40_000)
    with closing(sqlite3.connect(search.path)) as database, database:
        return database.execute("DELETE FROM buckets" + " WHERE number > 0" * (how == "thinned"))


@pytest.mark.parametrize("how", ["gone", "garbled", "emptied", "thinned", "foreign"])
def test_a_damaged_index_is_shown_done_without_and_rebuilt(hub, how, monkeypatch):
    monkeypatch.setattr(feeding, "MESSAGES_AT_ONCE", 1)
    monkeypatch.setattr(index, "MOST_RECENT", 2)
    for _ in range(3):
        hub.receive(mail("Needle"))
    ids = found(hub.owner, "needle")

    damage(hub, how)
    if how == "thinned":  # Only reading all of it shows that.
        hub.run(hub.services.searcher.audit())

    assert found(hub.owner, "needle") == ids == found(hub.owner, None)
    assert [kind for kind, _ in hub.attention()] == ["search_damaged"]
    while hub.run(hub.services.searcher.current()) is None:
        assert found(hub.owner, "needle") == ids
    assert (found(hub.owner, "needle"), hub.attention()) == (ids, [])
    hub.run(hub.services.searcher.audit())
    assert [each["type"] for each in hub.owner.items("/events", type="search.*")] == [
        "search.damaged",
        "search.rebuilt",
    ]


@pytest.mark.slow
def test_mail_flows_while_the_index_is_damaged_again_and_again(hub):
    searcher, mails = hub.services.searcher, 200
    working = hub.start(searcher.run())
    try:
        with ThreadPoolExecutor(4) as senders:
            sent = []
            for how in ("garbled", "gone", "emptied", "garbled"):
                hub.receive(mail("Hay"))
                until(lambda: hub.run(searcher.current()))
                sent += [senders.submit(hub.receive, mail("Needle")) for _ in range(mails // 4)]
                sent[-mails // 5].result()
                damage(hub, how)
                assert len(found(hub.owner, "needle", limit=1000)) > len(sent) - mails // 4
            for each in sent:
                each.result()
        until(lambda: hub.run(searcher.current()))
    finally:
        working.cancel()

    hub.run(searcher.audit())
    assert len(set(found(hub.owner, "needle", limit=1000))) == len(hub.owner.items("/tasks", limit=1000)) - 4 == mails
    assert (hub.attention(), bool(hub.owner.items("/events", type="search.damaged"))) == ([], True)


def test_a_search_misses_nothing_when_another_has_the_index_thrown_away_under_it(hub, monkeypatch):
    hub.receive(mail("Needle"))
    searcher = hub.services.searcher
    current = searcher.current

    async def overtaken():
        whole = await current()
        await searcher.discard(index.Damaged("unreadable"))
        return whole

    monkeypatch.setattr(searcher, "current", overtaken)

    assert len(found(hub.owner, "needle")) == 1


def test_a_search_that_meets_another_nodes_rebuild_still_finds(hub, monkeypatch):
    hub.receive(mail("Needle"))
    searcher, other = (
        hub.services.searcher,
        Searcher(hub.store, hub.vault, hub.services.search_index, hub.services.large_work),
    )
    current = searcher.current

    async def overtaken():
        index = await current()
        await (other if hub.settings.database_url else searcher).discard(Damaged("unreadable"))
        return index

    monkeypatch.setattr(searcher, "current", overtaken)
    assert len(found(hub.owner, "needle")) == 1
