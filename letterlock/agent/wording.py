"""What the built-in agent tells its model, beyond the prompt that every agent gets. Small models read it each turn."""

from letterlock_client import situation
from letterlock_client.models import Claim

_A_CONVERSATION = (
    "Answer the messages under `To answer` helpfully, in their language. Your reply is final and ends the task, so do "
    "the work first. It holds only what the sender should read."
)
_A_JOB = "Do the job. It has no conversation, so there is nobody to reply to."

BY_TOOL = "Only tool calls count, and any other text reaches nobody. To answer, call `send_reply`."
JOB_BY_TOOL = "Only tool calls count. When you are done, call `complete_task` with the `result`."
BY_FIELD = 'Write one JSON object and nothing else. To answer, write {"reply": "your answer"}.'
JOB_BY_FIELD = 'Write one JSON object and nothing else. When you are done, write {"result": "the result"}.'
NO_TOOLS = "You have no tools, so promise no action."
SILENT_BY_FIELD = "If there is nothing to say, leave `reply` empty."
TOOLS_BY_FIELD = 'Only if you cannot answer without one of these tools, write {"tool": "name", "arguments": {...}}:'

SEND_REPLY = "Send your whole and final answer to the sender. This ends the task."
WAIT = (
    "Put the task aside until a time, the sender's next message, or a decision on a held call. You then go on from "
    "here. First tell the sender, with send_progress."
)

NOT_EXPLICIT = "That was not passed on, and nobody has seen it. Give it again, in the form that the rules ask for."
UNHEARD = (
    "Not done: the sender has seen none of your plain text. Send what is meant for them with `send_reply`, or with "
    "`send_progress` before a wait. If nothing is, make this call again."
)
NO_SUCH_TOOL = "Unknown tool. You have: {names}."
ONLY_THOUGHTS = "Nothing was sent: the text was empty, or held only your reasoning. Give the answer itself."
NO_RESULT = "Nothing was done. A job needs its `result`."
SKIPPED = "Not done, since a call before it failed or ended the task."
WRAP_UP = "You have no more calls for other tools. Finish now with what you have, and say what you could not do."
WOKEN = "The wait is over. The task above is shown as it is now. Go on from here."
INTERRUPTED = "You were interrupted here, and this call may not have been made."
NO_SERVER = "Some of your tools are out of reach just now. If you need them, say so, and do not guess."
CUT = "[… {count} characters are left out here, since they do not fit. Do not guess what they say. …]"

STILL_WORKING = "I am still working on this."
NO_ANSWER = "The model {model} did not finish the task in {count} calls. Its last words are in manifest {manifest}."


def rules(claim: Claim) -> str:
    if claim.task.conversation is None:
        return _A_JOB
    return "" if situation.is_unprompted(claim) else _A_CONVERSATION
