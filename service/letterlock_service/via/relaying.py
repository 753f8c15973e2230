"""One call from start to end: read it, have it decided, make it, hand the answer on, and record the result.

No transaction is open while the service or the agent is waited for.
"""

from collections.abc import AsyncIterator
from contextlib import ExitStack, aclosing
from dataclasses import dataclass, replace
from functools import partial

from letterlock_client.models import CallState
from letterlock_hub.connections import rules
from letterlock_hub.connections import table as connections
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import CallFailed, CallUnknown, Forbidden, HubError, Refusal, Unauthenticated
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.calls import budgets
from letterlock_outbox.calls.request import Request
from letterlock_outbox.gate.findings import Finding
from letterlock_outbox.via import admitting, making
from letterlock_outbox.via.admitting import Admitted, Review
from letterlock_outbox.via.holding import Kept
from letterlock_service.connections import lending
from letterlock_service.metering.meter import Meter, meter_for
from letterlock_service.runtime.call_results import Write
from letterlock_service.runtime.hub import Call, Hub, authenticate
from letterlock_service.via import asking, headers, pushing, repeating, watching
from letterlock_service.via.client import Client, HungUp
from letterlock_service.via.scanning import Found
from letterlock_service.via.screening import Screen
from letterlock_service.via.turns import in_turn
from letterlock_service.via.watching import Ended, Watch

CALL_HEADER = "letterlock-call"


@dataclass(frozen=True)
class _Setting:
    caller: Caller
    connection: Connection
    lease_seconds: float
    screen: Screen


async def relay(hub: Hub, client: Client, traceparent: str | None) -> None:
    """An error may be raised after the answer has begun. Then that answer must be broken off."""
    if (token := headers.token_in(client.headers)) is None:
        raise Unauthenticated("Send the task's token where the service's key would go, or as git's password.")
    setting = await hub.store.read(_look_up, hub.vault, token, client)
    call, connection = Call(hub, setting.caller, traceparent), setting.connection
    assert call.caller.task_id
    with ExitStack() as stack:
        request, fault = asking.request_of(client, connection), None
        try:
            asking.check(client, request)
            stack.enter_context(hub.traffic.place(call.caller.task_id, connection.id))
            request = await asking.with_body(client, connection, request, hub.traffic, stack)
        except HubError as error:
            fault = error
        if not fault and pushing.is_probe(request):
            await pushing.answer_probe(client)
            return
        request, review = await setting.screen.review(hub.traffic, connection, pushing.with_push(request), fault)
        is_refused = review.fault or (review.finding and review.finding.refuses)
        if meter := None if is_refused else await meter_for(connection, request, may_ask=True):
            review = replace(review, expected=await meter.expected())
        waiter = stack.enter_context(hub.store.wakeups.listen(*watching.topics(call.caller)))
        admit = partial(_admit, call, client.name, request, review)
        admit = partial(in_turn, hub.store, client, connection.id, call.caller.task_id, admit)
        if isinstance(decision := await repeating.once_made(hub, admit), Refusal):
            await pushing.decline(client, request, decision.error)
            return
        if isinstance(decision, Kept):
            await repeating.hand_back(client, connection, request.url, decision)
            return
        watch = Watch(call, decision.call, waiter, setting.lease_seconds)
        await _Passage(call, client, decision, watch, setting.screen, meter).run()


async def _admit(call: Call, name: str, request: Request, review: Review) -> Admitted | Kept | Refusal:
    def decide(tx: Transaction, caller: Caller) -> Admitted | Kept | Refusal:
        for write in earlier_results:
            write(tx)
        decision = admitting.admit(tx, caller, call.hub.vault, name, request, review, call.hub.node.name)
        if not isinstance(decision, Admitted):
            return decision
        return replace(decision, secret=lending.if_at_hand(tx, call.hub, decision.connection, decision.loan))

    async with call.hub.traffic.results.taken_along(call.caller) as earlier_results:
        return await call.write(decide)


def _look_up(tx: Transaction, keys: Vault, token: str, client: Client) -> _Setting:
    caller = authenticate(tx, token)
    if caller.role != "task":
        raise Forbidden(f"This token's role is {caller.role}. A connection takes only the token of a claimed task.")
    seconds = watching.seconds_of_lease(tx, caller)
    connection = connections.find(tx, caller.workspace_id, client.name)
    is_prompt = rules.is_model_call(connection, client.method, client.path)
    return _Setting(caller, connection, seconds, Screen(tx, keys, caller, token, is_prompt=is_prompt))


class _Passage:
    """A call that was allowed."""

    def __init__(
        self, call: Call, client: Client, admitted: Admitted, watch: Watch, screen: Screen, meter: Meter | None
    ) -> None:
        self._call, self._client, self._admitted, self._watch = call, client, admitted, watch
        self._screen, self._meter = screen, meter
        self._finding: Finding | None = None
        self._status: int | None = None
        self._is_recorded = False
        self._push = pushing.Report(admitted.attempt) if admitted.attempt else None

    async def run(self) -> None:
        row = self._admitted.call
        try:
            try:
                async with self._watch.over(self._client):
                    await self._exchange()
            except Ended as ended:
                if self._finding:
                    raise await self._cut_off(self._finding) from None
                self._record("failed" if ended.is_incomplete else admitting.unanswered(row.method), ended.reason)
                kind = CallFailed if admitting.unanswered(row.method) == "failed" else CallUnknown
                raise ended.error or kind(ended.reason, ended.detail) from None
        except HubError as error:
            reason = error.reason if isinstance(error, CallFailed | CallUnknown) else error.code
            self._record("unknown" if isinstance(error, CallUnknown) else "failed", reason)
            error.call_id = row.id
            if isinstance(error, CallUnknown):
                asked = (self._admitted.connection, row.method, self._admitted.request.path)
                error.is_harmless = rules.is_model_call(*asked) or rules.is_fetch(*asked)
            raise
        finally:
            self._record(admitting.unanswered(row.method), "interrupted")

    async def _exchange(self) -> None:
        from letterlock_service.via import upstream

        hub, client, meter = self._call.hub, self._client, self._meter
        connection, request = self._admitted.connection, self._admitted.request
        secret = self._admitted.secret or await lending.secret_of(hub, connection, self._admitted.loan)
        stream, length = None if request.is_whole else self._body(), asking.declared_length(client)
        if meter and meter.body:
            request = replace(request, body=meter.body)
        exchange = upstream.exchange(
            hub, connection, request, secret, stream=stream, length=length, may_repeat_a_read=True
        )
        async with exchange as answer, aclosing(answer.chunks()) as chunks:
            refusal = await anext(chunks, b"") if meter and meter.body and answer.status in (400, 422) else b""
            if meter and meter.stops_asking(refusal):
                return await self._exchange()
            self._status = answer.status
            if answer.status == 401:
                await lending.note_rejection(hub, connection, self._admitted.loan, secret)
            via_url = f"{client.hub_url}/v1/via/{connection.name}"
            handed_on = headers.leading_back(answer.headers, connection, request.url, via_url)
            if meter and meter.body:
                handed_on = [each for each in handed_on if each[0] != "content-length"]
            await client.begin(answer.status, [*handed_on, (CALL_HEADER, self._admitted.call.id)])
            if refusal:
                await client.send(refusal)
            async for chunk in chunks:
                self._watch.note_progress()
                if self._push:
                    self._push.feed(chunk)
                await client.send(meter.feed(chunk) if meter else chunk)
        rest = meter.rest() if meter else b""
        self._record("sent", None)
        return await client.send(rest, is_last=True)

    async def _body(self) -> AsyncIterator[bytes]:
        """If it raises, the service is hung up on, and so cannot take a part of the body for the whole."""
        client, traffic = self._client, self._call.hub.traffic
        try:
            yield self._screen.beginning
            while not client.has_sent_all:
                piece = await asking.next_piece(client)
                self._watch.note_progress()
                yield await self._screen.more(traffic, piece, is_last=client.has_sent_all)
        except (Found, HungUp, HubError) as cause:
            self._finding = cause.finding if isinstance(cause, Found) else None
            error = cause if isinstance(cause, HubError) else None
            self._watch.end(Ended(error.code if error else "hung_up", "The body broke off.", error, is_incomplete=True))
            raise

    async def _cut_off(self, finding: Finding) -> HubError:
        keys, row = self._call.hub.vault, self._admitted.call
        return await self._call.write(lambda tx, _: admitting.cut_off(tx, keys, row, finding))

    def _record(self, state: CallState, reason: str | None) -> None:
        """Only the first result counts. Once the service has answered, the call is `sent`, whatever comes after."""
        if not self._is_recorded:
            self._is_recorded = True
            hub, preparing = self._call.hub, self._result("sent" if self._status else state, reason)
            # The task's next call may go to another node, which cannot take the result along.
            hub.traffic.results.add(self._call.caller, preparing, at_once=hub.node.sees_another("node"))

    async def _result(self, state: CallState, reason: str | None) -> Write:
        usage = await self._meter.usage(self._status) if self._meter and state != "failed" else None

        def finish(tx: Transaction) -> None:
            if self._push:
                making.finish(tx, self._push.attempt, self._push.outcome(state, reason, self._status))
            elif not admitting.finish(tx, self._admitted.call.id, state, reason, self._status, usage):
                budgets.charge(tx, replace(self._admitted.call, state=state), usage)  # Erased, but paid for.

        return finish
