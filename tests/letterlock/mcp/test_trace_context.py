import pytest

TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


async def test_the_host_gets_a_tasks_trace_context_and_the_model_does_not(hub, connect):
    headers = {"Authorization": f"Bearer {hub.agent.token}", "traceparent": TRACEPARENT}
    hub.http.post("/v1/tasks", json={}, headers=headers).raise_for_status()

    async with connect(hub.agent.token) as model:
        result = await model.result("claim_task")

    assert result.meta["traceparent"] == TRACEPARENT
    assert TRACEPARENT not in result.content[0].text
