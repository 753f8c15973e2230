"""What becomes of the final text of a command that was reminded, and still sent no reply."""

from letterlock.runner import wording
from letterlock.runner.runs import Run
from letterlock.runner.setup import OnPlainText
from letterlock_client import situation
from letterlock_client.errors import ApiError
from letterlock_client.models import Claim
from letterlock_client.redaction import BLANK, as_reason
from letterlock_client.work import AsyncWork
from letterlock_outbox.gate.patterns import without_keys

LONGEST_DRAFT = 15_000


def better(last: Run, first: Run) -> Run:
    """The last, unless the first has more to show."""
    return max(last, first, key=lambda run: (bool(run.words) or run.is_too_long, bool(run.end.stdout.strip())))


def left_unsent(claim: Claim, run: Run, earlier: Run | None) -> ApiError | None:
    """A firing owes no reply, so the hub would complete it, and a reminder that was only printed would be lost."""
    is_undecided = situation.is_unprompted(claim) and claim.answer is None and not claim.completion_kept
    if is_undecided and (run.words or run.is_too_long or earlier):
        return ApiError("reply_owed", "It printed text, and sent none.")
    return None


def shown(run: Run) -> str:
    """For the reminder and for a person, never for the sender: its final text, or else the end of its output."""
    return run.words or without_keys(run.end.stdout).strip()[-LONGEST_DRAFT:] or "Nothing."


async def settle(work: AsyncWork, run: Run, choice: OnPlainText) -> None:
    """Put the text in the outbox, or else end the lease: with an escalation, or to start again on newer words."""
    if choice == "escalate":
        await escalate(work, run, "")
    elif obstacle := _obstacle(run):
        await escalate(work, run, obstacle)
    else:
        try:
            await work.reply(run.words, unsent_text=choice == "hold")
        except ApiError as error:
            if error.code == "newer_message":
                await work.fail(wording.SUPERSEDED)
            elif error.code == "lease_lost" or error.is_transient:
                raise
            elif error.code != "overtaken":  # Then a person has answered, and no reply is owed.
                await escalate(work, run, f"The hub refused its text: {error}")


async def escalate(work: AsyncWork, run: Run, obstacle: str) -> None:
    draft = without_keys(shown(run))[-LONGEST_DRAFT:]
    await work.escalate(as_reason(f"{wording.forgot(obstacle, run.manifest)}\n\n{draft}"))


def _obstacle(run: Run) -> str | None:
    if run.is_too_long:
        return "Its text is too long to have been kept whole."
    if not run.words:
        return "It left no final text."
    # The gate would have refused the secret, and cannot know its blank.
    return "Its text held a secret." if BLANK in run.words else None
