"""A call's span, with the names of OpenTelemetry's conventions for HTTP and generative AI. It has no path or body."""

from urllib.parse import urlsplit

from letterlock_hub import traces
from letterlock_hub.connections.table import connections
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import spans
from letterlock_hub.tasks.table import tasks
from letterlock_hub.tasks.usage import Usage
from letterlock_outbox.calls.table import CallRow


def ended(tx: Transaction, call: CallRow, usage: Usage | None = None) -> None:
    if tx.tracer is None:
        return
    task, connection = tasks.get(tx, call.task_id), connections.get(tx, call.connection_id)
    name = f"{call.method} {call.connection}"
    standard: dict[str, str | float | None] = {
        "http.request.method": call.method,
        "http.response.status_code": call.status,
        "server.address": urlsplit(call.url).hostname,
    }
    facts = {"call": call.id, "task": call.task_id, "agent": call.agent, "connection": call.connection}
    if usage:
        name = f"{usage.operation} {usage.requested_model or usage.model or call.connection}"
        standard |= {
            "gen_ai.operation.name": usage.operation,
            "gen_ai.provider.name": (connection and connection.preset) or call.connection,
            "gen_ai.agent.name": call.agent,
            "gen_ai.conversation.id": call.conversation_id,
            "gen_ai.request.model": usage.requested_model,
            "gen_ai.response.model": usage.model,
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
            "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens or None,
            "letterlock.cost": usage.cost,
            "letterlock.estimated": usage.estimated,
        }
    refused = str(call.status) if (call.status or 0) >= 400 else None
    traces.record(
        tx,
        name,
        "call",
        call,
        parent=spans.of_attempt(tx, task) if task else None,
        since=call.created_at,
        error=refused if call.state == "sent" else call.reason or call.state,
        facts={**facts, "state": call.state, "reason": call.reason},
        standard=standard,
    )
