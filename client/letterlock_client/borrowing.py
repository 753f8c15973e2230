"""What a model is told of its connections and its held calls, in the same words in a prompt and over MCP."""

from letterlock_client.models import Claim, HeldCall
from letterlock_client.situation import Quote

HELD_CALLS = (
    "These calls of this task needed a person's approval. Each label says what became of the call, and what to do. A "
    "reviewer's reason is private: tell the sender only what is meant for them."
)

_STANDINGS = {
    "held": "still waits for a person, and has not been made; do not reword it to get past the hold",
    "queued": "approved, and about to be made by the hub; wait for it",
    "sending": "approved, and being made by the hub; wait for it",
    "sent": "approved and made; repeat exactly the same request to read the kept answer, which does not make it again",
    "failed": "approved, but it failed, and took no effect",
    "unknown": "approved, but its answer was lost, so it may have taken effect; do not make it again",
}
_OF_A_PUSH = {
    "queued": "APPROVED, but not pushed yet; push exactly these commits again, with `git push REMOTE COMMIT:REF`",
    "sending": "approved, and being pushed",
    "sent": "approved and pushed; fetch to see whether the server took it",
}
_NOT_MADE = "rejected or cancelled, and never made; do not try it again, or by another way"


def connections(claim: Claim) -> str:
    """An owner chooses the names and URLs, so they need no fence."""
    if not claim.connections:
        return ""
    listed = ", ".join(f"`{each.name}` ({each.url})" for each in claim.connections)
    if person := claim.task.responsible:
        behalf = f"You act on behalf of the operator {person}, and each call is recorded as made for them."
    else:
        behalf = "No operator is responsible for this task, so a connection may have no credential for it."
    return f"The hub lends you credentials for these connections: {listed}. {behalf}"


def held_calls(claim: Claim) -> list[Quote]:
    return [Quote(_described(each), each.id, f"call {each.id} ({_standing(each)})") for each in claim.calls]


def _standing(call: HeldCall) -> str:
    return ((_STANDINGS | _OF_A_PUSH) if call.refs else _STANDINGS).get(call.state, _NOT_MADE)


def _described(call: HeldCall) -> str:
    lines = [f"{call.method} {call.url}, through {call.connection}"]
    lines += [f"Push of {each.new} to {each.ref}" for each in call.refs]
    facts = {"The service's status": call.status, "Reason": call.reason, "Detail": call.detail}
    return "\n".join([*lines, *(f"{name}: {value}" for name, value in facts.items() if value)])
