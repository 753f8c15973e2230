"""What keeps nodes from doing one thing twice, and one flood from starving the rest."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from letterlock_connectors.contract import Accepted, Deferred, Unknown
from letterlock_hub.channels import table
from letterlock_hub.channels.relays import SENDS_AT_ONCE
from letterlock_hub.cluster import node_locks
from letterlock_hub.errors import Unavailable
from letterlock_hub.tasks import offers
from letterlock_ops import home
from letterlock_outbox.delivery import attempts, schedule
from letterlock_service import claims
from letterlock_service.runtime.credentials import CredentialStore
from letterlock_service.runtime.node import Lost, Node
from letterlock_workers import supervisor
from letterlock_workers.delivery import DeliveryWorker
from letterlock_workers.sink import ChannelSink, Superseded
from tests.promises.overlap import overlapping
from tests.support.hub import hub_settings
from tests.support.mail import mail
from tests.support.waiting import until


def write(hub, rule, *arguments):
    return hub.run(hub.store.write(rule, *arguments))


def the_channel(hub):
    return hub.run(hub.store.read(table.every_channel))[0]


def test_of_several_nodes_one_gets_a_hold_and_a_former_holder_writes_nothing(hub):
    taken = overlapping(hub, *[lambda node=node: write(hub, node_locks.take, "it", node, 10) for node in "abc"])
    (first,) = filter(None, taken)
    hub.clock.advance(11)
    assert write(hub, node_locks.renew, first.node, {first.fence}, 10) == {first.fence}
    assert write(hub, node_locks.take, "it", "d", 10) is None
    sink = ChannelSink(hub.services, the_channel(hub), first)
    hub.run(sink.alive())

    hub.clock.advance(10)
    second = write(hub, node_locks.take, "it", "d", 10)

    with pytest.raises(Superseded):
        hub.run(sink.alive())
    write(hub, node_locks.give_up, first)
    assert (write(hub, node_locks.renew, first.node, {first.fence}, 10), write(hub, node_locks.stands, second)) == (
        set(),
        True,
    )


def test_a_holder_is_stopped_when_its_hold_is_taken(sqlite_hub):
    hub, node = sqlite_hub, Node(sqlite_hub.store)
    node.seconds = 0.6

    async def hold_on():
        async with node.holding("it"):
            hub.clock.advance(1)
            await hub.store.write(node_locks.take, "it", "other", 10)
            await asyncio.Future()

    with pytest.raises(Lost):
        hub.run(hold_on())


def test_a_channel_is_attended_again_after_a_fault_outside_its_receiver(sqlite_hub, monkeypatch):
    hub, take, faults = sqlite_hub, node_locks.take, [ValueError()]

    def failing_once(*arguments):
        if faults:
            raise faults.pop()
        return take(*arguments)

    monkeypatch.setattr(node_locks, "take", failing_once)
    monkeypatch.setattr(supervisor, "FIRST_RETRY_SECONDS", 0)
    hub.supervise()

    until(lambda: not faults and hub.run(hub.store.read(node_locks.named, "receiver:")))


def test_one_node_at_a_time_renews_a_channels_tokens(hub):
    channel, inside = the_channel(hub), []

    async def renew(number):
        async with CredentialStore(hub.store, hub.vault, Node(hub.store)).of(channel).renewing():
            inside.append(number)
            await hub.store.write(lambda tx: None)
            inside.append(number)

    for each in [hub.start(renew(number)) for number in range(3)]:
        each.result(30)

    assert inside[::2] == inside[1::2]


def test_a_job_that_runs_on_many_nodes_sends_once_and_a_channels_limit_holds_for_all_together(hub):
    actions = [hub.take().reply()["id"] for _ in range(SENDS_AT_ONCE + 2)]
    stalls = [hub.provider.stall("stored") for _ in range(SENDS_AT_ONCE)]
    couriers = [DeliveryWorker(hub.store, hub.services.credentials, f"node-{number}") for number in range(3)]

    jobs = [hub.start(delivery_worker.deliver(action)) for action in actions for delivery_worker in couriers]
    until(lambda: sum(not job.done() for job in jobs) == len(hub.provider.received) == SENDS_AT_ONCE)
    assert len(hub.owner.items("/outbox", state="queued")) == 2
    for stall in stalls:
        stall.release()
    for job in jobs:
        job.result(30)
    for delivery_worker in couriers:
        hub.run(delivery_worker.stop())

    assert len({each.message["Message-ID"] for each in hub.deliver()}) == len(hub.provider.received) == len(actions)


def test_a_try_whose_commit_was_not_confirmed_is_no_doubt(sqlite_hub):
    hub = sqlite_hub
    action = hub.take().reply()

    class CutAtTheCommit:
        async def write(self, rule, *arguments):
            await hub.store.write(rule, *arguments)
            if rule is attempts.begin_all:
                raise Unavailable

    with pytest.raises(Unavailable):
        hub.run(DeliveryWorker(CutAtTheCommit(), hub.services.credentials, "node").deliver(action["id"]))

    hub.after(1)
    assert (len(hub.deliver()), hub.action(action)["state"]) == (1, "sent")


@pytest.mark.parametrize("later", [Accepted(("1",)), Deferred("throttled", "Wait.", 1, whole_channel=True)])
def test_a_send_that_was_already_in_flight_does_not_shorten_a_providers_retry_after(sqlite_hub, later):
    hub = sqlite_hub
    first, second = (write(hub, attempts.begin, hub.take().reply()["id"], node) for node in "ab")
    third = hub.take().reply()
    write(hub, attempts.finish, first, Deferred("throttled", "Wait.", 60, whole_channel=True))
    write(hub, attempts.finish, second, later)

    hub.after(59)
    assert hub.deliver() == []
    hub.after(1)
    hub.deliver()
    assert (hub.action(third)["state"], hub.attention()) == ("sent", [])


def test_a_flood_on_one_channel_starves_none_of_its_agents_others(hub):
    hub.add_channel("sales", "sales@hub.test")
    turn = offers.CLAIMS_IN_A_TURN
    for _ in range(3 * turn + 1):
        hub.receive(mail("Flood"))
    hub.receive(mail("Urgent", to="sales@hub.test"), to=["sales@hub.test"])
    hub.job()
    hub.after(offers.BACKLOG_SECONDS + 1)

    first = [hub.agent.claim().texts for _ in range(3 * turn)]

    assert (["Urgent"] in first, [] in first) == (True, True)


def test_one_workspaces_flood_to_a_stuck_provider_holds_up_no_other_workspaces_trip(hub):
    other = hub.add_workspace("other")
    agent = hub.add_agent("triage", other)
    hub.add_channel("support", "help@other.test", other)
    for _ in range(3 * SENDS_AT_ONCE):
        hub.take().reply()
    stalls = [hub.provider.stall("stored") for _ in range(SENDS_AT_ONCE)]
    sending = hub.start(hub.delivery_worker.run())
    until(lambda: all(stall.reached.is_set() for stall in stalls))

    hub.receive(mail(to="help@other.test"), to=["help@other.test"])
    reply = agent.claim().reply()

    until(lambda: other.get(f"/outbox/{reply['id']}")["state"] == "sent")
    assert len(hub.owner.items("/outbox", state="queued")) == 2 * SENDS_AT_ONCE
    sending.cancel()
    for stall in stalls:
        stall.release()


def test_a_burst_reaches_every_poll_that_waits_in_line(hub, monkeypatch):
    monkeypatch.setattr(claims, "SAFETY_NET_SECONDS", 600)
    with ThreadPoolExecutor(5) as pool:
        polls = [pool.submit(hub.agent.claim, wait=300) for _ in range(5)]
        until(lambda: sum(map(len, hub.store.wakeups._lines.values())) == 5)
        first = hub.agent.post("/tasks", {"title": "First"})
        lease = next(as_completed(polls)).result()
        for _ in range(4):
            hub.job(depends_on=[first["id"]])

        lease.do("complete")

        assert len({poll.result(30).id for poll in polls}) == 5


def test_a_node_keeps_its_name_and_a_copy_of_its_home_gets_another(tmp_path):
    def name(folder):
        with home.sole_server(hub_settings(tmp_path / folder, "postgresql://hub@127.0.0.1/hub")) as node:
            return node

    first = name("first")
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    assert name("first") == first != name("copy") == name("copy")


def test_many_doubts_on_one_channel_hold_up_no_look_on_another(sqlite_hub):
    hub = sqlite_hub
    sales = hub.add_channel("sales", "sales@hub.test")
    for to in ["help@hub.test"] * (SENDS_AT_ONCE + 1) + ["sales@hub.test"]:
        hub.receive(mail(to=to), to=[to])
        attempt = write(hub, attempts.begin, hub.agent.claim().reply()["id"], "node")
        write(hub, attempts.finish, attempt, Unknown("no_answer", "It hung up."))
    hub.clock.advance(60)

    channels = [channel for channel, _ in hub.run(hub.store.read(schedule.due, {})).probes]

    assert (len(channels), channels.count(sales["id"])) == (SENDS_AT_ONCE + 1, 1)
