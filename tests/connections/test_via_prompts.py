"""A model call gets an answer from the model. It reads nobody's stored data, and has no other host called."""

import json

import pytest

from letterlock_hub.errors import BadRequest, TooLarge
from letterlock_outbox.calls.request import Request
from letterlock_service.via import prompts
from tests.connections.via import call
from tests.support.service import Service

ELSEWHERE = "https://elsewhere.test/?read=1042"
FETCH = {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}
LIVE_SEARCH = {"input": "caf\ud83d", "tools": [{"type": "web_search", "external_web_access": True}]}


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def service(hub):
    with Service() as running:
        running.connect(hub.owner, preset="openai", for_anyone=False)
        yield running


def extras(body, headers=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return prompts.read(Request("POST", "/responses", "", headers or {}, body), may_reach_out=False)[1]


def saying(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


def test_a_call_that_would_reach_another_host_is_held_unless_a_rule_allows_its_path(hub, service):
    lease = hub.take_job()

    problem = lease.refused("POST", "/via/shop/responses", FETCH)
    assert (problem["code"], service.requests) == ("approval_required", [])
    for told in (problem, hub.owner.get(f"/calls/{problem['id']}")):
        assert "another host, since it has a tool that calls other servers" in told["detail"]
    assert call(hub, lease, "POST", "/responses", json.dumps(LIVE_SEARCH)).status == 200
    assert service.last.json == LIVE_SEARCH | {"tools": [{"type": "web_search", "external_web_access": False}]}

    hub.owner.patch("/connections/shop", {"rules": [{"method": "POST", "path": "/responses", "then": "allow"}]})
    for body in (FETCH | {"input": "Another"}, LIVE_SEARCH):
        assert call(hub, lease, "POST", "/responses", json.dumps(body)).status == 200
        assert service.last.json == body


def test_each_way_to_another_host_is_found():
    by_url = {"type": "document", "source": {"type": "url", "url": ELSEWHERE}}
    for body in (
        {"mcp_servers": [{"type": "url", "url": ELSEWHERE}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "mcp", "connector_id": "connector_gmail"}]}]},
        {"tools": [{"type": "web_search"}]},
        {"tools": [{"type": "web_search_preview", "external_web_access": False}]},
        {"tools": [{"type": "shell", "environment": {"network_policy": {"type": "allowlist"}}}]},
        {"tools": [{"url_context": {}}]},
        {"input": [{"role": "user", "content": [{"type": "input_file", "file_url": ELSEWHERE}]}]},
        {"API_BASE": ELSEWHERE},
        saying({"type": "tool_result", "content": [by_url]}),
        saying({"type": "image_url", "image_url": {"url": "elsewhere.test/1042"}}),
        saying({"type": "file", "file": {"file_data": ELSEWHERE}}),
    ):
        assert extras(body).way_out, body
    assert extras({}, {"helicone-target-url": ELSEWHERE}).way_out


def test_addresses_that_are_only_spoken_of_pass():
    body = saying(
        {"type": "text", "text": ELSEWHERE, "citations": [{"type": "web_search_result_location", "url": ELSEWHERE}]},
        {"type": "tool_use", "name": "WebFetch", "input": {"image_url": ELSEWHERE, "type": "mcp", "file_id": "7"}},
        {"type": "web_fetch_tool_result", "content": {"type": "web_fetch_result", "url": ELSEWHERE}},
        {"type": "search_result", "source": ELSEWHERE},
        {"type": "document", "source": {"type": "text", "data": f"See {ELSEWHERE}"}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    ) | {
        "previous_response_id": None,
        "mcp_servers": [],
        "tools": [{"type": "web_search_20250305"}, {"input_schema": {"properties": {"file_id": {"type": "string"}}}}],
        "input": [
            {"type": "reasoning", "id": "rs_1", "encrypted_content": "abc"},
            {"type": "web_search_call", "results": [{"image_url": ELSEWHERE}]},
        ],
    }
    assert extras(body, {"http-referer": ELSEWHERE}) == prompts.Extras()


def test_a_body_that_the_provider_might_read_otherwise_is_refused():
    for body in (b"tools[0][type]=mcp", b'{"tools": [{"type": "mcp"}], "tools": []}', b"[]", b'{"a":' + b"[" * 10**5):
        with pytest.raises(BadRequest):
            extras(body)
    with pytest.raises(TooLarge):
        extras(b'{"input": [' + b"[]," * prompts.MOST_VALUES + b"[]]}")


def test_a_task_with_no_responsible_person_reads_no_stored_data(hub, service):
    lease = hub.take_job()
    assert lease.refused("POST", "/via/shop/responses", {"previous_response_id": "resp_1"})["code"] == "no_credential"
    assert call(hub, lease, "GET", "/models/export").refusal == (403, "no_credential")
    assert not service.requests
    assert call(hub, lease, "GET", "/models").status == 200

    for stored in (
        {"input": [{"id": "msg_1"}]},
        {"thread": {"type": "continue", "previous_message_id": "msg_1"}},
        {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]},
        saying({"type": "document", "source": {"type": "file", "file_id": "file_1"}}),
    ):
        assert extras(stored).names_stored_data, stored
