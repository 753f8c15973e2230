"""A git push that needs approval. Its ref updates are held, and its pack passes only when the task repeats it."""

from contextlib import suppress
from dataclasses import replace

from letterlock_client.models import CallState
from letterlock_connectors.contract import Accepted, Deferred, Refused, Unknown
from letterlock_hub.errors import ApprovalRequired, CallRejected, HubError, LeakDetected
from letterlock_outbox.actions import held
from letterlock_outbox.calls.request import Request
from letterlock_outbox.via.making import LARGEST_ANSWER, Answered, CallAttempt, CallOutcome
from letterlock_service.via import asking, git_protocol, packs
from letterlock_service.via.client import Client
from letterlock_service.via.git_protocol import RESULT_TYPE, Commands, Malformed
from letterlock_service.via.headers import Headers
from letterlock_service.via.inflating import Inflater, Unreadable, is_encoded

MOST_REFS = 1000


def is_to_receive_pack(request: Request) -> bool:
    return request.method == "POST" and request.path.endswith("/git-receive-pack")


def is_probe(request: Request) -> bool:
    return is_to_receive_pack(request) and request.is_whole and request.body == git_protocol.PROBE


async def answer_probe(client: Client) -> None:
    """It changes nothing, and asks only whether the task's token will do."""
    await _answer(client, b"")


def with_push(request: Request) -> Request:
    """One whose updates cannot be read, such as a signed push, stays an ordinary call."""
    if (read := _read(request)) is None:
        return request
    commands, pack = read
    commits = packs.commits_in(pack, commands.id_bytes, [each["new"] for each in commands.refs])
    return replace(request, push={"refs": commands.refs, "options": commands.options, "commits": commits})


async def decline(client: Client, request: Request, error: HubError) -> None:
    """Tell a git client that pushes in its own protocol. For any other, raise the error."""
    read = _read(request) if RESULT_TYPE in request.headers.get("accept", "") else None
    reason = {ApprovalRequired.code: "held for approval", CallRejected.code: "rejected by a person"}
    said = ": ".join(filter(None, [reason.get(error.code, error.code), error.call_id]))
    if read is None or (report := git_protocol.refusal(read[0], said, error.detail)) is None:
        raise error
    length = len(request.body)
    while not client.has_sent_all:  # Git reads no answer until it has sent its pack.
        asking.require_within(length := length + len(await asking.next_piece(client)), asking.MOST_BODY_BYTES)
    named = [("letterlock-call", error.call_id)] if error.call_id else []
    await _answer(client, report, named)


async def _answer(client: Client, report: bytes, headers: Headers = ()) -> None:
    await client.begin(200, [("content-type", RESULT_TYPE), ("content-length", str(len(report))), *headers])
    await client.send(report, is_last=True)


class Report:
    """What came of an approved push. A git server says 200 also when it declines."""

    def __init__(self, attempt: CallAttempt) -> None:
        self.attempt, self._body = attempt, bytearray()

    def feed(self, chunk: bytes) -> None:
        self._body += chunk[: LARGEST_ANSWER - len(self._body)]

    def outcome(self, state: CallState, reason: str | None, status: int | None) -> CallOutcome:
        """Takes what would be recorded of a call that was allowed."""
        if status is not None:
            return Answered(status, [], bytes(self._body), verdict=self._verdict(status))
        if state != "failed":
            return Unknown(reason or "answer_lost", "The server's answer to the push was lost.")
        if reason == LeakDetected.code:
            return Refused(reason, "The gate found a secret in its commits, and cut it off.")
        return Deferred(reason or "interrupted", "It did not reach the server. It passes if its task pushes again.")

    def _verdict(self, status: int) -> Accepted | Refused | Unknown:
        if status >= 300:
            return (Unknown if status >= 500 else Refused)("push_refused", f"The server answered with {status}.")
        with suppress(Malformed):
            updated, declined = git_protocol.report_in(bytes(self._body))
            refused = tuple(git_protocol.printable(each)[:200] for each in declined)
            if updated:
                return Accepted(refused=refused)
            if refused:
                return Refused("push_refused", held.declined(refused))
        return Unknown("answer_lost", "The server broke off before it said what it had done.")


def _read(request: Request) -> tuple[Commands, bytes] | None:
    """Its commands, and the beginning of its pack."""
    if not is_to_receive_pack(request):
        return None
    with suppress(Malformed, Unreadable):
        body = request.body
        if is_encoded(encoding := request.headers.get("content-encoding", "")):
            body = b""
            for piece in Inflater(encoding).feed(request.body):
                if len(body := body + piece) > asking.WHOLE_BYTES:
                    break
        if len((commands := git_protocol.commands_in(body)).refs) <= MOST_REFS:
            return commands, body[commands.pack_at :]
    return None
