"""Take a program's standard output apart: its records of JSON, and its final text.

A model's reasoning, its tool calls and what it says before one are never the final text. In doubt there is none.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

Record = dict[str, Any]

_FENCES = ("```", "~~~")
_CODEX_ASIDES = ("reasoning", "todo_list", "error")
_ASIDES = ("thought", "thinking", "reasoning", "tool_call", "tool_use", "tool_result")
# What Python and jq print for an answer that has no content.
_NOTHING = ("None", "null")
_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
# As tags, as `ollama run` prints it, and as gpt-oss does once its special tokens are dropped.
_THINKING = re.compile(r"<think(?:ing)?>|^Thinking\.\.\.$", re.IGNORECASE | re.MULTILINE)
_THOUGHT = re.compile(r"</think(?:ing)?>|^\.\.\.done thinking\.$|assistantfinal", re.IGNORECASE | re.MULTILINE)
_ONE_FENCE = re.compile(r"(```|~~~)[^\n]*\n(.*)\1", re.DOTALL)
_EVENT = "data:"
"""Starts a line of a streamed answer, and is the one key of that line's record."""
_LAST_EVENT = {_EVENT: "[DONE]"}


def records(stdout: str) -> list[Record]:
    return [record for _, found in _pieces(stdout) for record in found or ()]


def final_text(stdout: str, *, is_whole: bool = True) -> str:
    """The last answer in a format that we know, or else the plain text.

    Unless the output `is_whole`, plain text and streams do not count, since their start may be missing.
    """
    stdout = _ANSI.sub("", stdout)
    if answers := list(_answers(records(stdout), is_whole)):
        return _for_a_reader(_ANSI.sub("", answers[-1]))
    kept, is_code = [], False
    for piece, found in _pieces(stdout) if is_whole else ():
        is_code ^= piece.lstrip().startswith(_FENCES)
        if is_code or not any("usage" in record or record.get("type") in _ASIDES for record in found or ()):
            kept.append(piece)
    return _for_a_reader("\n".join(kept))


def _for_a_reader(text: str) -> str:
    text = _THOUGHT.split(text)[-1].strip()
    return "" if text in _NOTHING or _THINKING.search(text) or _is_json(text) else text


def _is_json(text: str) -> bool:
    """Wholly: one value or a line for each, bare or in one code fence. A bare number may be an answer."""
    text = fenced[2].strip() if (fenced := _ONE_FENCE.fullmatch(text)) else text
    with suppress(ValueError):
        return isinstance(from_json(text), dict | list | str)
    return all(found is not None for piece, found in _pieces(text) if piece.strip())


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
    if text.startswith(_EVENT):
        data = text.removeprefix(_EVENT).strip()
        return [{_EVENT: each} for each in ([data] if data == "[DONE]" else _parsed(data) or ())] or None
    if (start := text.lstrip()).startswith(("{", "[")):
        with suppress(ValueError):
            found = from_json(text)
            return _objects(found if isinstance(found, list) else [found]) or None
    return [] if start.startswith(('{"', '[{"')) else None  # A record that was cut short is no text either.


def _answers(found: list[Record], is_whole: bool) -> Iterator[str]:
    """What the final text would be if the output ended there, for each record that bears on it."""
    chunks: list[Record] = []
    for record in found:
        if (chunk := _chunk(record)) is not None:
            chunks.append(chunk)
            is_last = record.get("done") or record == _LAST_EVENT
            yield _said(chunks) if is_last and (is_whole or len(chunks) == 1) else ""
            chunks = [] if is_last else chunks
        elif (text := _answer(record)) is not None:
            yield text


def _chunk(record: Record) -> Record | None:
    """A part of a message, from a stream of Chat Completions or of Ollama."""
    match record:
        case {"data:": {"choices": [{"delta": dict(chunk)}, *_]}} | {"done": bool(), "message": dict(chunk)}:
            return chunk
        case {"done": bool(), "response": str(text)}:
            return {"content": text}
    return {} if record == _LAST_EVENT else None


def _said(chunks: list[Record]) -> str:
    if any(chunk.get("tool_calls") for chunk in chunks):
        return ""
    return "".join(_text_of(chunk.get("content")) for chunk in chunks)


def _answer(record: Record) -> str | None:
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
        # Chat Completions.
        case {"choices": [{"message": dict(message)}, *_]}:
            return _said([message])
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
        # Any other part of a stream.
        case {"data:": {"type": _} | {"choices": _} | {"candidates": _}}:
            return ""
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
