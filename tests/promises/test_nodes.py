"""The promises hold across real processes, whichever of them, or Redis, fails."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from letterlock_connectors.slack.testing.provider import LocalSlack
from tests.support.endpoint import Endpoint
from tests.support.mail import mail
from tests.support.nodes import Nodes, frozen, name_of
from tests.support.process import run
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture
def nodes(_postgres, tmp_path, provider):
    with _postgres().database(migrated=True) as url, Nodes(tmp_path, provider, url) as nodes:
        yield nodes


def trip(inbound, api, text):
    """Mail comes in at one node, and a poll that was already waiting at another answers it."""
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(api.agent.claim, wait=30)
        inbound.receive(mail(text))
        lease = poll.result()
    action = lease.reply(text)
    lease.do("complete")
    return api.settled(action, "sent")


def sent_by(node):
    return node.log.count('"action.tried"')


def test_any_node_takes_any_part_of_a_trip_with_redis_well_flushed_frozen_or_gone(nodes, provider):
    first, second = nodes.serve(), nodes.serve(smtp="off")
    trip(first, second, "No worker yet.")
    workers = [nodes.worker(), nodes.worker()]
    until(lambda: nodes.holder("upkeep") in map(name_of, workers))
    before = sent_by(first) + sent_by(second)
    with Endpoint() as endpoint:
        endpoint.subscribe(second.owner, events=["action.sent"])
        trip(first, second, "Well.")
        with ThreadPoolExecutor(1) as pool:
            job = second.agent.post("/tasks", {})["id"]
            ending = pool.submit(first.owner.get, f"/tasks/{job}", wait=30)
            assert first.owner.get(f"/tasks/{job}", wait=0.1)["state"] == "ready"
            second.agent.claim().do("complete")
            assert ending.result(4)["state"] == "done"  # Before it would look again by itself.
        nodes.redis.command("FLUSHALL")
        trip(first, second, "Flushed.")
        with frozen(nodes.redis.process):
            trip(first, second, "Frozen.")
        nodes.redis.stop()
        trip(first, second, "Gone.")
        connected = {each: each.log.count("redis.connected") for each in workers}
        nodes.redis.start()
        until(lambda: all(each.log.count("redis.connected") > before for each, before in connected.items()))
        trip(first, second, "Back.")
        until(lambda: len(set(endpoint.accepted)) == 5)

    assert (sent_by(first) + sent_by(second), sum(map(sent_by, workers))) == (before, 5)
    assert (second.owner.get("/channels/support")["health"]["status"], second.attention()) == ("ok", [])
    assert run("worker", "--check", **workers[0].settings).returncode == 0
    for worker in workers:
        worker.process.send_signal(signal.SIGTERM)
    assert [worker.process.wait(30) for worker in workers] == [0, 0]
    assert run("worker", "--check", **workers[0].settings).returncode == 1
    trip(first, second, "No worker again.")
    assert len({each.text for each in provider.received}) == len(provider.received) == 7


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_a_receiver_is_taken_over_and_its_old_node_adds_nothing(nodes, fault):
    with LocalSlack() as slack:
        first = nodes.serve()
        channel = first.owner.post("/channels", {"name": "chat", "agent": "triage", "allow": ["*"], **slack.channel()})
        until(lambda: first.owner.get("/channels/chat")["health"]["status"] == "ok")
        second, hold = nodes.serve(), f"receiver:{channel['id']}"
        assert nodes.holder(hold) == name_of(first)

        with frozen(first.process):
            slack.say("Meanwhile.")
            if fault == "killed":
                first.kill()
            until(lambda: nodes.holder(hold) == name_of(second))
            until(lambda: second.owner.items("/messages"))
            assert '"name": "chat", "event": "receiver.started"' in second.log
        if fault == "frozen":
            until(lambda: hold in first.log)
        slack.say("Afterwards.")

        until(lambda: len(second.owner.items("/messages")) >= 2)
        assert [each["text"] for each in second.owner.items("/messages")] == ["Meanwhile.", "Afterwards."]
        assert nodes.holder(hold) == name_of(second)


@pytest.mark.parametrize(("fault", "state"), [("killed", "unknown"), ("frozen", "sent")])
def test_a_send_whose_worker_falls_silent_is_in_doubt_and_never_repeated(nodes, provider, fault, state):
    hub, worker = nodes.serve(), nodes.worker()
    until(lambda: nodes.holder("upkeep") == name_of(worker))
    stall = provider.stall("stored")
    hub.receive()
    lease = hub.agent.claim(wait=30)
    action = lease.reply("First.")
    provider.wait_for(1)

    with frozen(worker.process):
        if fault == "killed":
            worker.kill()
        hub.settled(action, "unknown")
        until(lambda: f'"node": "{name_of(worker)}", "in_flight": ["{action["id"]}"], "event": "node.died"' in hub.log)
        hub.settled(lease.reply("Second.", follow_up=True), "sent")
        stall.release()

    hub.settled(action, state)
    assert [each.text.strip() for each in provider.received] == ["First.", "Second."]


def test_a_node_without_the_vault_key_or_postgresql_says_so(nodes, tmp_path):
    nodes.serve()
    for command, lacking, words in [
        ("worker", "vault_key", "vault key is missing"),
        ("serve", "vault_key", "vault key is missing"),
        ("worker", "database_url", "needs PostgreSQL"),
        ("serve", "database_url", "need PostgreSQL"),
    ]:
        settings = nodes.settings | {lacking: None, "home": tmp_path / "other", "http": "127.0.0.1:0", "smtp": "off"}
        refusal = run(command, **settings)
        assert (refusal.returncode, words in refusal.stderr) == (1, True), refusal.stderr
