"""A claim, as a model reads it."""

from collections.abc import Iterator

from letterlock.mcp import pages, wording
from letterlock.mcp.pages import Page, Piece
from letterlock_client import asking, borrowing, fences, situation
from letterlock_client.models import Action, Claim, TaskOutcome, Waking
from letterlock_client.viewpoint import Viewpoint

HISTORY_MESSAGES = 10
HISTORY_CHARACTERS = 1000

_PARTS_OF_HISTORY = [("history: ", ""), ("meanwhile: ", situation.MEANWHILE), ("later: ", situation.LATER)]
_CAUSES = {
    "timeout": "its time ran out",
    "signal": "the signal came",
    "message": "a message came",
    "tasks": "the tasks that it waited for have ended",
    "call": "the call that it waited for was decided",
    "answer": "the contact that it asked has answered",
    "not_sent": "its question did not reach the contact",
    "expected": "the mail that it expected came",
}


def brief(claim: Claim, offset: int, *opening: str) -> Page:
    task = claim.task
    what = f"{len(claim.messages)} message(s) to answer in {task.conversation}" if task.conversation else "a job"
    if situation.is_unprompted(claim):
        what = f"a scheduled task in {task.conversation}"
    page = Page(f"Task {task.id}, attempt {task.attempt}: {what}.", *opening, *_standing(claim))
    page.traceparent = claim.traceparent
    view = Viewpoint.of(claim)
    page.stretch(_pieces(claim, view), offset, "get_task")
    page.say(pages.remarks_on_files(claim, [*claim.messages, *asking.answers(claim)]))
    _add_history(page, claim, view)
    return page


def _add_history(page: Page, claim: Claim, view: Viewpoint) -> None:
    history = situation.history(claim)
    fitting = min(HISTORY_MESSAGES, page.room // (HISTORY_CHARACTERS + 2 * pages.FENCE_CHARACTERS))
    ids = [message.id for part in history for message in part]
    pointed_at = {message.refers_to for message in claim.messages}
    chosen = sorted(ids, key=pointed_at.__contains__)[-fitting:] if fitting > 0 else []  # Then the latest.
    for part, (role, lead) in zip(history, _PARTS_OF_HISTORY, strict=True):
        shown = [message for message in part if message.id in chosen]
        page.say(lead if shown else "")
        for message in shown:
            page.excerpt(message, view, HISTORY_CHARACTERS, role=role)
            page.files(claim, message, HISTORY_CHARACTERS - len(message.fresh_text))
    if len(chosen) < len(ids):
        page.say("The conversation has more history, which read_conversation shows.")


def _standing(claim: Claim) -> Iterator[str]:
    """Our own words, which stand outside the fences."""
    yield situation.facts(claim)
    if claim.connections:
        yield f"{borrowing.connections(claim)} To use one, call call_service."
    if claim.contacts:
        yield f"{asking.contacts(claim)} To do that, call ask."
    if claim.asks:
        yield asking.ASKS
    if claim.calls:
        yield f"This task has {len(claim.calls)} held or decided call(s), shown below. {borrowing.HELD_CALLS}"
    if claim.task.undoes:
        yield f"This job is to take back what {claim.task.undoes} did. Undo the steps below, in the order shown."
    if claim.woken_by:
        yield f"This task has waited, and was woken because {_CAUSES[claim.woken_by.kind]}."
    if claim.expected:
        yield situation.EXPECTED
    if replies := situation.own_actions(claim):
        yield " ".join([f"This task has made {len(replies)} reply(s) already.", *map(wording.fate, replies[-3:])])
    if claim.sent_back:
        yield situation.SENT_BACK
    if claim.refused:
        yield f"This task has {len(claim.refused)} refused reply(s), shown below. {situation.REFUSED}"
    if claim.unsent:
        yield (
            f"This conversation has {len(claim.unsent)} unsent reply(s), shown below. {situation.UNSENT} "
            "If one is no longer right, call cancel_reply."
        )
    if claim.schedules:
        yield (
            f"There are {len(claim.schedules)} schedule(s) or waiting task(s), shown below. {situation.SCHEDULES} "
            "To do that, call cancel_schedule."
        )
    if situation.memory(claim):
        yield f"Your memory of the sender is shown below. {situation.MEMORY}"
    if handed_on := situation.handed_on(claim):
        yield f"There are {len(handed_on)} note(s) from other tasks, shown below. {situation.HANDED_ON}"
    if claim.requires:
        yield f"It has {len(claim.requires)} check(s) to pass before it is done. Whoever runs you records them."


def _pieces(claim: Claim, view: Viewpoint) -> Iterator[Piece]:
    task = claim.task
    if task.title and (task.schedule or not task.conversation):  # Otherwise it is the subject, which messages show.
        yield Piece("the task's title", task.title)
    if task.input is not None:
        yield Piece("the task's input", fences.as_json(task.input))
    # Before the messages, which may fill the first page.
    for quote in [*situation.sent_back(claim), *borrowing.held_calls(claim)]:
        yield Piece(quote.label, quote.text)
    for message in claim.messages:
        yield pages.of_message(message, view, role="to answer: " if task.conversation else "expected: ")
        yield from pages.of_files(claim, message)
    for message in claim.expected:
        yield pages.of_message(message, view, role="expected: ")
    for ask in claim.asks:
        question = asking.question(ask)
        yield Piece(question.label, question.text)
        for message in ask.answers:
            yield pages.of_message(message, view, role=f"answer to {ask.id}: ")
            yield from pages.of_files(claim, message)
    for quote in [
        *situation.chat_name(claim),
        *situation.memory(claim),
        *situation.refused(claim),
        *situation.unsent(claim),
    ]:
        yield Piece(quote.label, quote.text)
    for quote in situation.schedules(claim.schedules):
        yield Piece(quote.label, quote.text)
    yield from _long_work(claim)
    for action in situation.own_actions(claim):
        yield _of_reply(action)
    for quote in [*situation.handed_on(claim), *situation.own_notes(claim)]:
        yield Piece(quote.label, quote.text)
    if task.detail:
        yield Piece("what the last attempt said as it ended", task.detail)


def _long_work(claim: Claim) -> Iterator[Piece]:
    """Names go inside the fences too: an agent that obeyed a message may have chosen them."""
    if claim.woken_by:
        yield from _of_waking(claim.woken_by)
    for dependency in claim.dependencies:
        yield _of_outcome("it depends on", dependency)
    if claim.steps:
        yield Piece("finished steps, not to be done again", fences.as_json(claim.steps))
    for step in claim.to_undo:
        how = "finished" if step.finished_at else "which may or may not have taken effect"
        facts = step.model_dump(include={"name", "undo", "key", "input", "result", "action"})
        yield Piece(f"step to undo, {how}", fences.as_json(facts))
    if claim.requires:
        yield Piece("the checks that must pass", fences.as_json(claim.requires))
    for check in claim.checks:
        if not check.passed:
            yield Piece("a check that failed", fences.as_json(check.model_dump(include={"name", "evidence"})))


def _of_waking(waking: Waking) -> Iterator[Piece]:
    if waking.kind == "signal":
        yield Piece("the signal", fences.as_json(waking.model_dump(include={"signal", "payload"})))
    for task in waking.tasks:
        yield _of_outcome("it waited for", task)


def _of_outcome(role: str, task: TaskOutcome) -> Piece:
    facts = task.model_dump(include={"title", "reason", "result"})
    return Piece(f"{role} {task.id} ({task.state})", fences.as_json(facts))


def _of_reply(action: Action) -> Piece:
    remark = f"\n\nRemark on its state: {action.detail}" if action.detail else ""
    what = "the hub's notice" if action.notice else f"your {'interim ' * action.interim}reply"
    return Piece(f"{what} {action.id} ({action.state})", fences.with_choices(action.text, action.choices) + remark)
