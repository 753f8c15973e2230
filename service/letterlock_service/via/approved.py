"""Make a call that a person has approved, for the delivery worker."""

import asyncio
from contextlib import aclosing

from letterlock_connectors.contract import CancelledUnsent, Deferred, Refused, Unknown
from letterlock_hub.errors import CallFailed, CallUnknown, HubError, NoCredential
from letterlock_outbox.calls.request import Request
from letterlock_outbox.delivery import attempts
from letterlock_outbox.via.making import CALL_SECONDS, LARGEST_ANSWER, Answered, CallAttempt, CallOutcome
from letterlock_service.connections import lending
from letterlock_service.metering.meter import meter_for
from letterlock_service.runtime.services import Services

_LASTING = ("address_refused", "tls_failed", "bad_credential")
_NEVER_LEFT = (*_LASTING, "name_not_found", "connection_failed")
"""After any other fault even a GET is in doubt, since a rule may hold it because it writes."""


async def make(hub: Services, attempt: CallAttempt) -> CallOutcome:
    try:
        secret = await lending.secret_of(hub, attempt.connection, attempt.loan)
        if not await hub.store.read(attempts.is_current, attempt.action_id, attempt.number):
            return Deferred("deadline", "The hub was held up before any of it was sent.")
    except asyncio.CancelledError:
        raise CancelledUnsent from None
    except HubError as error:
        return _unsent(error)
    try:
        async with asyncio.timeout(CALL_SECONDS):
            return await _exchange(hub, attempt, secret)
    except TimeoutError:
        return Unknown("deadline", f"The service did not answer within {CALL_SECONDS:.0f} seconds.")
    except (CallFailed, CallUnknown) as error:
        return _unsent(error) if error.reason in _NEVER_LEFT else Unknown(error.reason, error.detail)
    except Exception as error:  # Its text may quote a header.
        return Unknown("sender_crashed", f"The hub raised {type(error).__name__} while it made the call.")


def _unsent(error: HubError) -> Deferred | Refused:
    """For an error that leaves no doubt that the service changed nothing."""
    reason = error.reason if isinstance(error, CallFailed) else error.code
    return (Refused if reason in _LASTING or isinstance(error, NoCredential) else Deferred)(reason, error.detail)


async def _exchange(hub: Services, attempt: CallAttempt, secret: str | None) -> Answered:
    from letterlock_service.via import upstream

    call, held, body = attempt.call, attempt.request, bytearray()
    request = Request(call.method, held.path, call.url, held.headers, held.body)
    meter = await meter_for(attempt.connection, request, may_ask=False)  # It must go exactly as it was approved.
    async with (
        upstream.exchange(hub, attempt.connection, request, secret) as answer,
        aclosing(answer.chunks()) as chunks,
    ):
        if answer.status == 401:
            await lending.note_rejection(hub, attempt.connection, attempt.loan, secret)
        async for chunk in chunks:
            body += meter.feed(chunk) if meter else chunk
            if len(body) > LARGEST_ANSWER:
                break
    if not (is_cut := len(body) > LARGEST_ANSWER) and meter:
        meter.rest()
    usage = await meter.usage(answer.status) if meter else None
    return Answered(answer.status, answer.headers, bytes(body[:LARGEST_ANSWER]), is_cut, usage=usage)
