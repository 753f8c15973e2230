"""A file is read once, and its text goes when it does."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from letterlock_hub.conversations import files, messages
from letterlock_hub.inbox import changes
from letterlock_service.runtime.file_reader import Reader
from letterlock_service.runtime.node import Node
from tests.erasure.marked import rows
from tests.hub.documents.making import pdf
from tests.support.chat import assert_verifies
from tests.support.files import VOICE, ids_of, python, stored, waiting_for, with_files
from tests.support.waiting import until

DAY = 86400


@pytest.fixture
def runs(tmp_path):
    (path := tmp_path / "runs").touch()
    return path


def counting(runs, then="print('Hello.')"):
    return python(f"import sys, time; open({str(runs)!r}, 'a').write('x'); {then}")


def cached(hub):
    return len(rows(hub.store, "file_texts")), len(rows(hub.store, "file_text_parts"))


def test_readers_at_one_time_and_later_share_one_reading(hub, reading, runs):
    reading.converts(counting(runs, "time.sleep(0.2); print('Hello.')"))
    (file,) = stored(hub, VOICE)

    with ThreadPoolExecutor(6) as pool:
        texts = list(pool.map(lambda _: hub.agent.get(f"/attachments/{file}/text")["text"], range(12)))

    assert (texts, runs.read_text()) == (["Hello."] * 12, "x")


def test_two_nodes_share_one_reading(hub, reading, runs):
    reading.converts(counting(runs, "time.sleep(0.2); print('Hello.')"))
    file = hub.run(hub.store.read(files.attachments.get, *stored(hub, VOICE)))

    async def read_on_a_node_of_its_own():
        reader = Reader(hub.store, node := Node(hub.store))
        reader.converters, node._others = hub.services.reader.converters, {"node"}
        return (await reader.begin(file)).characters

    both = [hub.start(read_on_a_node_of_its_own()) for _ in range(2)]

    assert ([each.result(60) for each in both], runs.read_text()) == ([6, 6], "x")


def test_only_a_lasting_refusal_is_kept_and_only_for_its_reader(hub, reading, runs):
    path = f"/attachments/{stored(hub, VOICE)[0]}/text"
    assert "no converter" in hub.agent.refused("GET", path)["detail"]

    reading.converts(counting(runs, "sys.exit(1)"))
    assert all("status 1. Try again" in hub.agent.refused("GET", path)["detail"] for _ in range(2))
    assert runs.read_text() == "xx"

    reading.converts(counting(runs, "sys.exit(65)"))
    assert all(hub.agent.refused("GET", path)["detail"].endswith("status 65.") for _ in range(2))
    assert runs.read_text() == "xxx"

    reading.converts(counting(runs))
    assert hub.agent.get(path)["text"] == "Hello."


@pytest.mark.parametrize("how", ["erasure", "retention"])
def test_the_text_goes_with_its_file(hub, reading, how):
    lease = hub.take(with_files({"a.pdf": pdf("Private words")}))
    upload = lease.upload("b.txt", b"More of them")["id"]
    lease.get(f"/attachments/{upload}/text")
    lease.do("complete", no_reply="None is needed.")
    assert cached(hub) == (2, 2)

    hub.after(2 * DAY)
    hub.erase(**{"correspondent": "ada@customer.test"} if how == "erasure" else {"older_than": DAY})

    assert cached(hub) == (0, 0)
    assert hub.owner.refused("GET", f"/attachments/{ids_of(lease)[0]}/text")["status"] == 404
    assert_verifies(hub)


def test_a_file_that_is_erased_while_it_is_read_leaves_no_text(hub, reading, tmp_path):
    reading.converts(waiting_for(tmp_path / "go"))
    (file,) = stored(hub, VOICE)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(hub.owner.refused, "GET", f"/attachments/{file}/text")
        until((tmp_path / "begun").exists)
        hub.erase(correspondent="ada@customer.test")
        (tmp_path / "go").touch()

    assert (answer.result()["status"], cached(hub)) == (404, (0, 0))


def test_the_next_erasure_removes_a_text_whose_file_an_older_release_erased(hub):
    (file,) = stored(hub, {"a.txt": b"Private words"})
    hub.owner.get(f"/attachments/{file}/text")
    hub.run(hub.store.write(lambda tx: files.attachments.delete(tx, files.attachments.get(tx, file))))

    hub.erase(correspondent="ada@customer.test")

    assert cached(hub) == (0, 0)


def test_a_deleted_message_closes_its_text_to_agents(hub, reading):
    lease = hub.take(with_files({"a.pdf": pdf("Private words")}))
    message = lease.claim["messages"][0]["id"]

    hub.run(hub.store.write(lambda tx: changes.blank_out(tx, messages.messages.get(tx, message))))

    for caller in (lease, hub.agent):
        assert caller.refused("GET", f"/attachments/{ids_of(lease)[0]}/text")["status"] == 404
    assert lease.get(f"{lease.path}/claim")["files"] == []
    hub.erase(correspondent="ada@customer.test")
    assert (cached(hub), rows(hub.store, "first_writers")) == ((0, 0), [])


def test_an_export_has_the_transcript_and_why_tells_who_was_given_it(hub, reading, runs):
    reading.converts(counting(runs))
    lease = hub.take(with_files(VOICE))

    lines = [json.loads(each) for each in hub.owner.request("POST", "/exports", {"format": "jsonl"}).text.splitlines()]
    events = hub.owner.get(f"/why/{lease.claim['messages'][0]['id']}")["events"]

    assert [each["data"]["transcript"] for each in lines if each["type"] == "file"] == ["Hello."]
    assert [each["actor"] for each in events if each["type"] == "message.file_read"] == ["agent:triage"]
