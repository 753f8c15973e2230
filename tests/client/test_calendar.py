"""The Calendar sync example ends with 20 events and one reply, or with no event, whatever breaks at whichever step."""

import re
import runpy
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.forking import forking
from tests.support.hub import PLAIN_HTTP
from tests.support.process import HubProcess, environment
from tests.support.runner import EXAMPLES
from tests.support.waiting import until

SERVICE = runpy.run_path(str(EXAMPLES / "calendar_service.py"))
EXAMPLE = EXAMPLES / "calendar_sync.py"
LESSONS = [f"Lesson {number}" for number in range(1, 21)]
DAY = 86_400
# The clock's step, each event, the sleep, the review, the reply and the completion.
STEPS = 1 + 20 + 2 + 2


class Calendar(SERVICE["Calendar"]):
    """The example's service. `before` may refuse a write, and `after` runs between its effect and its answer."""

    def __init__(self):
        super().__init__()
        self.before = self.after = lambda *_: None
        self.writes = Counter()

    def answer(self, method, path, token, key, body):
        if path != "/events":
            return super().answer(method, path, token, key, body)
        self.writes[write := (method, key)] += 1
        answer = self.before(write, body) or super().answer(method, path, token, key, body)
        self.after(write)
        return answer

    @property
    def titles(self):
        return [event["title"] for event in self.events.values()]


@contextmanager
def serving(server):
    with server:
        server.RequestHandlerClass.log_message = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def calendar():
    with serving(Calendar()) as server:
        yield server


@contextmanager
def breaking(hub, calendar, fault):
    """Call `fault` once at each step, when it has taken effect and the worker does not know. Yield a URL of the hub."""
    struck = []

    def strike(step):
        if is_new := step not in struck:
            struck.append(step)
            fault()
        return is_new

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            with suppress(httpx.TransportError, ConnectionError):
                answer = http.request(self.command, hub.url + self.path, content=body, headers=self.headers.items())
                is_step = self.path.endswith(("/steps/today", "/wait", "/outbox", "/complete"))
                if not (is_step and strike((self.path, body if self.path.endswith("/wait") else None))):
                    self.send_response(answer.status_code)
                    self.end_headers()
                    self.wfile.write(answer.content)

        do_GET = do_POST = do_PUT = relay

    calendar.after = strike
    with httpx.Client(**PLAIN_HTTP) as http, serving(ThreadingHTTPServer(("127.0.0.1", 0), Relay)) as relay:
        yield f"http://127.0.0.1:{relay.server_port}", struck


def example(hub, url, calendar, **variables):
    env = environment(url=url, token=hub.agent.token) | {"CALENDAR_URL": calendar.url, **variables}
    imports = "import letterlock_client.worker, httpcore, anyio._backends._asyncio"
    return forking(imports, f"runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')", env)


@pytest.fixture
def attempt(sqlite_hub, calendar, monkeypatch):
    """Let the example make one attempt in this process, and return the mail's task."""
    hub = sqlite_hub
    for name, value in [("LETTERLOCK_URL", hub.url), ("LETTERLOCK_TOKEN", hub.agent.token)]:
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CALENDAR_URL", calendar.url)
    loaded = runpy.run_path(str(EXAMPLE))
    hub.receive()

    def run():
        hub.after(1)
        loaded["worker"].run(once=True)
        return hub.owner.items("/tasks")[0]

    with loaded["calendar"]:
        yield run


def review(hub, approved):
    hub.owner.post(f"/tasks/{hub.owner.items('/tasks')[0]['id']}/signals/review", {"payload": {"approved": approved}})


@pytest.mark.parametrize("at", [[12], pytest.param(range(20), marks=pytest.mark.slow)], ids=["one", "each"])
def test_the_token_expires_at_a_step(sqlite_hub, calendar, attempt, at):
    hub = sqlite_hub

    def expire(write, _):
        if len(calendar.events) in at and calendar.writes[write] == 1:
            calendar.tokens.clear()

    calendar.before = expire
    for booked in at:
        assert ("401" in attempt()["detail"], len(calendar.events)) == (True, booked)
    assert attempt()["state"] == "waiting"
    hub.after(DAY - 10)
    assert attempt()["waits_for"]["signal"] is None
    hub.after(10)
    assert attempt()["waits_for"]["signal"] == "review"
    review(hub, True)

    assert (attempt()["state"], calendar.titles, calendar.writes.total()) == ("done", LESSONS, 20 + len(at))
    assert [received.text[:26] for received in hub.deliver()] == ["Your 20 lessons are booked"]


@pytest.mark.slow
def test_a_retry_after_a_rejection_gets_a_new_review(sqlite_hub, calendar, attempt, monkeypatch):
    monkeypatch.setenv("CALENDAR_PAUSE", "0")
    review(sqlite_hub, False)
    task = [attempt() for _ in range(4)][-1]
    assert (task["state"], calendar.titles) == ("failed", [])

    sqlite_hub.owner.post(f"/tasks/{task['id']}/retry")

    assert [attempt()["state"] for _ in range(2)] == ["ready", "waiting"]
    review(sqlite_hub, True)
    assert (attempt()["state"], calendar.titles, len(sqlite_hub.deliver())) == ("done", LESSONS, 1)


@pytest.mark.slow
@pytest.mark.parametrize("failure", ["refused", "unanswered"])
def test_the_last_event_fails_for_good(sqlite_hub, calendar, attempt, failure):
    def fail(write, body):
        if body and body["title"] == LESSONS[-1]:
            if failure == "refused":
                return 409, {"error": "The room is taken."}
            calendar.events[write[1]] = body
            return 504, {}
        return None

    calendar.before = fail
    for _ in range(1 if failure == "refused" else 12):
        task = attempt()
        sqlite_hub.after(1200)
    assert (task["state"], len(calendar.events)) == ("failed", 19 if failure == "refused" else 20)

    attempt()

    assert (calendar.titles, sqlite_hub.task(task["undo"])["state"], sqlite_hub.deliver()) == ([], "done", [])


@pytest.mark.slow
@pytest.mark.parametrize("approved", [True, False])
def test_the_worker_is_killed_at_each_step_and_each_undo(sqlite_hub, calendar, approved):
    hub, killed = sqlite_hub, threading.Semaphore(0)
    hub.receive()
    review(hub, approved)

    def kill():
        until(lambda: started)
        started.pop().kill()
        killed.release()

    started = []
    with breaking(hub, calendar, kill) as (url, struck), example(hub, url, calendar) as worker:
        while any(task["state"] not in ("done", "failed") for task in hub.owner.items("/tasks")):
            worker.start()
            started.append(worker)
            assert killed.acquire(timeout=30)
            hub.after(DAY)  # The lease, or the sleep.
            hub.after(60)  # The backoff.

    states = [task["state"] for task in hub.owner.items("/tasks")]
    if approved:
        assert (states, calendar.titles, len(hub.deliver()), len(struck)) == (["done"], LESSONS, 1, STEPS)
    else:
        assert (states, calendar.titles, len(hub.deliver()), len(struck)) == (["failed", "done"], [], 0, STEPS + 19)
    assert set(calendar.writes.values()) == {2}


@pytest.mark.slow
def test_the_hub_is_killed_at_each_step(tmp_path, provider, calendar):
    with HubProcess(tmp_path, provider) as hub:
        # So that no kill falls inside the SMTP exchange, whose outcome would then be unknown.
        hub.furnish(policy={"reply": "hold"})
        hub.receive()
        review(hub, True)
        hub.kill()
        starts = []

        def start():
            server.start()
            hub.url = hub.http.base_url = re.search(r"API at (\S+),", server.printed("ready:"))[1]
            starts.append(hub.url)

        def crash():
            server.kill()
            start()

        serve = "sys.argv[1:] = ['serve']; runpy.run_module('letterlock', run_name='__main__')"
        with forking("import letterlock.serve, letterlock.cli", serve, environment(**hub.settings)) as server:
            start()
            with breaking(hub, calendar, crash) as (url, _), example(hub, url, calendar, CALENDAR_PAUSE="1") as worker:
                worker.start()
                until(lambda: len(starts) == 1 + STEPS, 170)

            (task,), (action,) = hub.owner.items("/tasks"), hub.owner.items("/outbox")
            hub.owner.post(f"/outbox/{action['id']}/approve", {"digest": action["digest"]})
            hub.settled(action, "sent")

    assert (task["state"], calendar.titles, len(provider.received)) == ("done", LESSONS, 1)
