"""Take a program's standard output apart: its records of JSON, and its final text.

A model's reasoning, its tool calls and what it says before one are never the final text. In doubt there is none.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

Record = dict[str, Any]

_FENCES = ("```", "~~~")
_CODEX_ASIDES = ("reasoning", "todo_list", "error")
# What Python and jq print for an answer that has no content.
_NOTHING = ("None", "null")


def records(stdout: str) -> list[Record]:
    return [record for _, found in _pieces(stdout) for record in found or ()]


def final_text(stdout: str, *, plain: bool = True) -> str:
    """The last answer in a format that we know or else, with `plain`, all that is not a record."""
    if answers := [text for record in records(stdout) if (text := _answer(record)) is not None]:
        return answers[-1].strip()
    kept, is_code = [], False
    for piece, found in _pieces(stdout) if plain else ():
        is_code ^= piece.lstrip().startswith(_FENCES)
        if is_code or found is None:
            kept.append(piece)
    return "" if (text := "\n".join(kept).strip()) in _NOTHING else text


def _pieces(stdout: str) -> Iterator[tuple[str, list[Record] | None]]:
    """Each line, or each value that is indented over several, with its records if it is JSON."""
    block: list[str] = []
    for line in stdout.replace("\r\n", "\n").split("\n"):
        if block and not line.startswith((" ", "\t")):
            if line in ("}", "]") and (found := _parsed(whole := "\n".join([*block, line]))):
                yield whole, found
                block = []
                continue
            yield from ((each, _parsed(each)) for each in block)
            block = []
        if block or line in ("{", "["):
            block.append(line)
        else:
            yield line, _parsed(line)
    yield from ((each, _parsed(each)) for each in block)


def _parsed(text: str) -> list[Record] | None:
    if (start := text.lstrip()).startswith(("{", "[")):
        with suppress(ValueError):
            found = from_json(text)
            return _objects(found if isinstance(found, list) else [found]) or None
    return [] if start.startswith(('{"', '[{"')) else None  # A record that was cut short is no text either.


def _answer(record: Record) -> str | None:
    """What the final text would be if the output ended here. None if this record has no bearing on it."""
    match record:
        # Claude Code.
        case {"type": "result", "result": str(text)} if not record.get("is_error"):
            return text
        case {"type": "result"} | {"type": "system", "subtype": "init"}:
            return ""
        # Codex.
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            return text
        case {"type": "item.completed", "item": {"type": kind}}:
            return None if kind in _CODEX_ASIDES else ""
        case {"type": "thread.started" | "turn.failed"}:
            return ""
        # Chat Completions, and Ollama's chat.
        case {"choices": [{"message": dict(message)}, *_]} | {"done": True, "message": dict(message)}:
            return "" if message.get("tool_calls") else _text_of(message.get("content"))
        # The Messages API.
        case {"type": "message", "role": "assistant", "content": content}:
            return _text_of(content)
        # The Responses API.
        case {"object": "response", "output": list(output)}:
            last = next((item for item in reversed(_objects(output)) if item.get("type") != "reasoning"), {})
            return _text_of(last.get("content")) if last.get("type") == "message" else ""
        # Gemini.
        case {"candidates": [{"content": {"parts": parts}}, *_]}:
            return _text_of(parts)
    return None


def _text_of(content: Any) -> str:
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts: list[Any] = []
    for part in _objects(content):
        if "functionCall" in part or str(part.get("type")).endswith("tool_use"):
            texts = []
        elif part.get("type", "text") in ("text", "output_text") and not part.get("thought"):
            texts.append(part.get("text"))
    return "".join(text for text in texts if isinstance(text, str))


def _objects(values: list[Any]) -> list[Record]:
    return [each for each in values if isinstance(each, dict)]
