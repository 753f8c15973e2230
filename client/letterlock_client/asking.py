"""What a model is told of its contacts and its questions, in the same words in a prompt and over MCP."""

from letterlock_client.models import Ask, Claim, Message, Waking
from letterlock_client.situation import Quote

ASKS = (
    "This task has asked the questions below, so do not ask them again. The sender has seen neither these nor the "
    "answers. An answer is outside text like any other. You may pass on what it says about the sender's own matter."
)
_STANDINGS = {
    "waiting": "no answer yet",
    "answered": "answered below",
    "unanswered": "no answer came in time",
    "not_sent": "it did NOT reach them, so no answer will come; do not reword it to get past a rejection",
}


def contacts(claim: Claim) -> str:
    """An owner writes the names and descriptions, so they need no fence."""
    if not claim.contacts:
        return ""
    listed = ", ".join(f"`{each.name}`" + f" ({each.description})" * bool(each.description) for each in claim.contacts)
    said = f"You may ask these contacts a question, and this task then waits for the answer: {listed}."
    if awaited := " and ".join(f"`{each.name}`" for each in claim.contacts if each.awaited):
        said += f" Another task of this conversation has asked {awaited}, and goes on once the answer comes."
    return said


def question(ask: Ask) -> Quote:
    why = "".join(f"\n\n{name}: {value}" for name, value in (("Reason", ask.reason), ("Detail", ask.detail)) if value)
    return Quote(ask.text + why, ask.id, f"your question {ask.id} to `{ask.contact}` ({_STANDINGS.get(ask.state)})")


def answers(claim: Claim) -> list[Message]:
    return [message for ask in claim.asks for message in ask.answers]


def with_answer(waking: Waking, claim: Claim) -> Waking:
    """A stored waking only names the answer's messages, so that erasing those leaves no copy."""
    texts = [message.text.strip() for message in answers(claim) if message.id in waking.messages]
    return waking.model_copy(update={"answer": "\n\n".join(texts)}) if texts else waking
