"""The lean routes answer as FastAPI's own handler does, and whatever is added to the app applies to them."""

import re

import httpx
import pytest
from fastapi import Depends, FastAPI

from letterlock.api import lean, problems, routing, tasks
from letterlock.api.guard import guarded_router

BODIES = [b"", b"{}", b"null", b"[", b"[]", b'{"unknown": 1}', b'{"result": NaN}', b"\xef\xbb\xbf{}", b'{"wait": -1}']


def seen(response):
    headers = {name: value for name, value in response.headers.items() if name not in ("date", "content-length")}
    return response.status_code, headers, re.sub(r"[a-z]{3}_[0-9a-f]{27,}", "ID", response.text)


@pytest.mark.parametrize("route", ["", "/claim", "/{id}/complete", "/{id}/heartbeat"])
def test_a_dependency_of_the_app_runs_and_changes_no_answer(sqlite_hub, route):
    hub, calls = sqlite_hub, []
    app = FastAPI(dependencies=[Depends(lambda: calls.append(route))])
    app.state.hub = hub.services
    problems.install(app)
    lean.install(app)
    in_full = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://hub.test")
    for number, body in enumerate(BODIES):
        answers = []
        for way, post in enumerate([hub.http.post, lambda path, **sent: hub.run(in_full.post(path, **sent))]):
            lease = hub.take_job() if "{id}" in route else None
            if route == "/claim":
                hub.job()
            headers = {"Authorization": f"Bearer {(lease or hub.agent).token}", "Idempotency-Key": f"{way}-{number}"}
            path = f"/v1/tasks{route}".format(id=lease and lease.id)
            answers.append([seen(post(path, content=body, headers=headers)) for _ in range(2)])
        assert answers[0] == answers[1], body
    assert calls


def test_a_body_that_comes_in_pieces_is_read_whole_whichever_route_answers(sqlite_hub):
    app = FastAPI()
    app.state.hub = sqlite_hub.services
    problems.install(app)
    lean.install(app)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://hub.test")

    def post(body):
        async def pieces():
            yield body[:5]
            yield body[5:]

        headers = {"Authorization": f"Bearer {sqlite_hub.agent.token}", "Content-Length": str(len(body))}
        return sqlite_hub.run(client.post("/v1/tasks", content=pieces(), headers=headers)).json()

    assert post(b'{"title": "Count"}')["title"] == "Count"
    assert [each["field"] for each in post(b'{"titel": "Count"}')["errors"]] == ["titel"]


def test_a_cached_token_ends_like_any_other(hub):
    lease = hub.take_job()
    hub.owner.post("/agents/triage/rotate")

    for path in ("/tasks", "/tasks/claim", f"/tasks/{lease.id}/complete"):
        for body in ({}, {"unknown": 1}):
            assert hub.agent.refused("POST", path, body)["code"] == "unauthenticated"
    assert [lease.cannot(verb) for verb in ("heartbeat", "complete")] == ["lease_lost"] * 2


def test_a_revoked_token_gets_at_the_writer_only_once(sqlite_hub, monkeypatch):
    hub, writes = sqlite_hub, []
    hub.job()
    hub.owner.post("/agents/triage/rotate")
    write = hub.store.write
    monkeypatch.setattr(hub.store, "write", lambda rule: writes.append(rule) or write(rule))

    assert [hub.agent.refused("POST", "/tasks", {})["code"] for _ in range(3)] == ["unauthenticated"] * 3
    assert len(writes) == 1


def test_a_route_for_tasks_keeps_its_own_options(monkeypatch):
    router, guard, app = guarded_router("tasks"), Depends(lambda: None), FastAPI()
    router.post("/tasks", dependencies=[guard], deprecated=True)(tasks.create_task)
    monkeypatch.setattr(tasks, "router", router)
    lean.install(app)
    routing.complete(app)

    (route,) = (each for each in app.routes if each.path == "/v1/tasks")
    assert (route.dependencies, route.deprecated) == ([guard], True)
