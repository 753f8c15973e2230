"""Keep the turns within a model's window. Text is cut only inside its fence, so that data stays marked as data."""

import json
import re
from collections.abc import Callable

from letterlock.agent import wording
from letterlock_client.chat import Turn

BYTES_IN_A_TOKEN = 3
"""Fewer than English has, since ids, numbers and other scripts take more tokens."""
IMAGE_TOKENS = 800
ROOMY_PIECE = 4000
SHORTEST_PIECE = 250
KEPT_TURNS = 4
"""Of the history. Long pieces are cut before these go."""

_FENCED = re.compile(r"(<<<DATA (\w+) [^\n]*>>>\n)(.*?)(\n<<<END \2>>>)", re.DOTALL)


def tokens(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) // BYTES_IN_A_TOKEN


def size(turns: list[Turn]) -> int:
    return sum(map(_size, turns))


def fitted(opening: list[Turn], work: list[Turn], room: int) -> list[Turn]:
    """`opening` is the system turn, the history and the task. `work` is what the model has done about it since."""
    system, *history, task = opening
    longest = room * BYTES_IN_A_TOKEN
    while True:
        turns = [system, *(_cut(turn, longest) for turn in [*history, task, *work])]
        if (excess := size(turns) - room) <= 0:
            return turns
        if len(history) > (KEPT_TURNS if longest > ROOMY_PIECE else 0):
            dropped = 2  # A question and its answer.
            while len(history) - dropped > KEPT_TURNS and size(turns[1 : dropped + 1]) < excess:
                dropped += 2
            history = history[dropped:]
        elif longest > SHORTEST_PIECE:
            longest = longest * 3 // 4
        elif later := [at for at, turn in enumerate(work) if at and turn["role"] == "assistant"]:
            work = work[later[0] :]
        else:
            return turns


def _size(turn: Turn) -> int:
    if isinstance(parts := turn["content"], list):
        return sum(tokens(part) if part["type"] == "text" else IMAGE_TOKENS for part in parts)
    return tokens(turn)


def _cut(turn: Turn, longest: int) -> Turn:
    def shortened(text: str) -> str:
        if (over := len(text) - longest) <= len(wording.CUT):
            return text
        head = longest * 3 // 4
        return f"{text[:head]}\n{wording.CUT.format(count=over)}\n{text[head + over :]}"

    if turn["role"] == "assistant":
        return _changed(turn, shortened)
    return _changed(turn, lambda text: _FENCED.sub(lambda found: found[1] + shortened(found[3]) + found[4], text))


def _changed(turn: Turn, change: Callable[[str], str]) -> Turn:
    if isinstance(content := turn["content"], list):
        parts = [part | {"text": change(part["text"])} if part["type"] == "text" else part for part in content]
        return turn | {"content": parts}
    return turn | {"content": content and change(content)}
