"""A real hub, killed again and again, leaves no event undelivered and no follower with a gap."""

import json
import random
import signal
import socket
import subprocess

import pytest

from tests.support.process import LETTERLOCK, HubProcess, environment, popen
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_the_standard_library_verifies_every_event_across_kills(tmp_path, database_url, provider, endpoint):
    chance = random.Random(6)
    with HubProcess(tmp_path, provider, database_url=database_url) as server:
        server.furnish()
        until(lambda: server.owner.get("/channels/support")["health"]["status"] == "ok")  # That is an event too.
        start = server.everything("/events")[-1]["id"]
        webhook = endpoint.subscribe(server.owner, url=f"{endpoint.url}?key=hushhush")
        for round_ in range(6):
            # In turn: killed with tries in flight, with retries waiting, and with events not yet in the feed.
            endpoint.instead, endpoint.status = None, 500 if round_ == 1 else 204
            if round_ % 3 == 0:
                endpoint.hang()
            tried = len(endpoint.posts)
            for _ in range(chance.randint(5, 15)):
                server.receive()
            if round_ % 3 != 2:
                until(lambda tried=tried: len(endpoint.posts) > tried)
            server.crash()
        path = f"/webhooks/{webhook['id']}"
        server.owner.patch(path, {})  # Or it would wait out the backoff.
        feed = {event["id"]: event for event in server.everything("/events") if event["id"] > start}
        until(lambda: set(endpoint.accepted) >= set(feed), 20)  # Sooner than a dead hub's claims lapse.
        log = server.log

    assert len(feed) > 60
    assert len(endpoint.posts) > len(feed)
    for post in endpoint.posts:
        event = post.verify(webhook["secret"])
        assert (post.id, event) == (f"{webhook['id']}_{event['id']}", feed.get(event["id"], event))
    assert "hushhush" not in log


def test_a_hub_loads_no_http_client_until_it_has_a_webhook(tmp_path, monkeypatch, endpoint):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")  # Python then names each import on standard error.
    with HubProcess(tmp_path) as server:
        server.owner.get("/events")
        assert " httpx\n" not in server.log
        endpoint.subscribe(server.owner)
        until(lambda: endpoint.posts)
        assert " httpx\n" in server.log


def test_following_rides_out_a_kill_and_a_stop_and_ends_with_its_token(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with HubProcess(tmp_path, http=address) as server:
        viewer = server.add_operator("eve", "viewer")
        command = [*LETTERLOCK, "events", "--follow", "--json", "--type", "agent.*", "--after", "evt_0"]
        env = environment(url=server.url, token=viewer.token)
        with popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as follower:
            try:
                for name, ending in [("ann", signal.SIGKILL), ("bob", signal.SIGTERM), ("cy", None)]:
                    server.add_agent(name)
                    assert json.loads(follower.stdout.readline())["data"]["name"] == name
                    if ending:
                        server.stop(ending)
                        server.start()
                server.owner.delete("/operators/eve")
                printed, complaint = follower.communicate(timeout=10)
            finally:
                follower.kill()
        assert "timeout graceful shutdown exceeded" not in server.log

    assert (follower.returncode, printed) == (1, "")
    assert "(unauthenticated)" in complaint
