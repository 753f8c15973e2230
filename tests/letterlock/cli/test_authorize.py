import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.process import LETTERLOCK, environment, popen
from tests.support.token_server import CLIENT_SECRET, TokenServer

DONE = "Authorized support. Try it with `letterlock channel test support`.\n"


@pytest.fixture
def tokens(hub, clock):
    with TokenServer(clock) as server:
        change = {"settings": {"oauth": server.settings()}, "secrets": {"client_secret": CLIENT_SECRET}}
        hub.owner.patch("/channels/support", change)
        yield server


@contextmanager
def authorizing(hub, stdin=subprocess.PIPE):
    """Yield the running command, and the link that it printed."""
    command, env = [*LETTERLOCK, "channel", "authorize", "support"], environment(url=hub.url, token=hub.owner.token)
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with popen(command, env=env, text=True, **pipes) as process:
        try:
            _, link, _ = (process.stderr.readline().strip() for _ in range(3))
            yield process, link
        finally:
            process.kill()


def ending(process):
    return process.wait(60), process.stdout.read(), process.stderr.read()


def has_consent(hub):
    return "refresh_token" in hub.owner.get("/channels/support")["secrets"]


def test_a_browser_on_this_machine_completes_it_and_a_stray_call_does_not(hub, tokens):
    with authorizing(hub) as (process, link):
        redirected_to = tokens.consent(link)
        assert hub.http.get(f"{redirected_to}x").status_code == 404
        assert hub.http.get(redirected_to).status_code == 200

        assert ending(process) == (0, DONE, "")
    assert has_consent(hub)


def test_the_address_can_be_pasted(hub, tokens):
    with authorizing(hub) as (process, link):
        print(f"\n {tokens.consent(link)} ", file=process.stdin, flush=True)

        assert ending(process) == (0, DONE, "")
    assert has_consent(hub)


def test_denied_consent_is_one_line(hub, tokens):
    with authorizing(hub, subprocess.DEVNULL) as (process, link):
        hub.http.get(tokens.consent(link, error="access_denied"))

        status, printed, remarks = ending(process)
    assert (status, printed, len(remarks.splitlines()), has_consent(hub)) == (1, "", 1, False)
    assert remarks.startswith("letterlock: Consent was not given; run `letterlock channel authorize support`")


def test_a_second_run_can_finish_it(hub, tokens, owner):
    link = hub.owner.post("/channels/support/authorize", {"port": 8080})["url"]

    assert owner("channel", "authorize", "support", "--redirected-to", tokens.consent(link)) == DONE
    assert has_consent(hub)


def test_a_channel_without_oauth_and_a_taken_port_are_named(owner):
    assert "set `oauth`" in owner.fails("channel", "authorize", "support")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in owner.fails("channel", "authorize", "support", "--port", taken.getsockname()[1])
