"""A scripted turn in each protocol. Each function gives the whole answer, and the events of the same as a stream."""

import itertools
import json
import re

_numbers = itertools.count(1)


def _chat(turn, asked):
    name, thought = _name(), {"reasoning_content": turn.think} if turn.think else {}
    message = {"role": "assistant", "content": turn.say, **thought}
    deltas = [{"role": "assistant", "content": "", **thought}, *({"content": word} for word in _words(turn.say))]
    if turn.tool:
        function = {"name": turn.tool, "arguments": json.dumps(turn.tool_input)}
        message["tool_calls"] = [call := {"id": name, "type": "function", "function": function}]
        deltas.append({"tool_calls": [{"index": 0, **call}]})
    end = {"finish_reason": "tool_calls" if turn.tool else "stop"}
    parts = [*({"delta": delta, "finish_reason": None} for delta in deltas), {"delta": {}, **end}]
    return _choices(turn, asked, ("chat.completion", "chat.completion.chunk"), {"message": message, **end}, parts)


def _completions(turn, asked):
    parts = [*({"text": word} for word in _words(turn.say)), {"text": "", "finish_reason": "stop"}]
    return _choices(turn, asked, ("text_completion",) * 2, {"text": turn.say, "finish_reason": "stop"}, parts)


def _choices(turn, asked, kinds, choice, parts):
    head = {"id": _name(), "created": 1, "model": _model(turn, asked)}
    usage = _openai_usage(turn, "prompt", "completion")
    is_wanted = usage and (asked.get("stream_options") or {}).get("include_usage")
    chunk = {**head, "object": kinds[1], **({"usage": None} if is_wanted else {})}
    events = [{**chunk, "choices": [{"index": 0, **part}]} for part in parts]
    if is_wanted:
        events.append({**chunk, "choices": [], **usage})
    return {**head, "object": kinds[0], "choices": [{"index": 0, **choice}], **usage}, [*events, "[DONE]"]


def _embeddings(turn, asked):
    texts = asked["input"] if isinstance(asked["input"], list) else [asked["input"]]
    data = [{"object": "embedding", "index": index, "embedding": [0.25] * 256} for index in range(len(texts))]
    usage = _usage(turn, {"prompt_tokens": turn.input_tokens, "total_tokens": turn.input_tokens})
    return {"object": "list", "data": data, "model": _model(turn, asked), **usage}, []


def _messages(turn, asked):
    name, blocks = _name(), []
    if turn.think:
        whole = {"type": "thinking", "thinking": turn.think, "signature": "signed"}
        blocks.append((whole, {"thinking": ""}, [{"type": "thinking_delta", "thinking": turn.think}]))
    if turn.say:
        words = [{"type": "text_delta", "text": word} for word in _words(turn.say)]
        blocks.append(({"type": "text", "text": turn.say}, {"text": ""}, words))
    if turn.tool:  # Claude Code gives the hub's tools a prefix.
        tool = turn.tool if _offers(asked, turn.tool) else f"mcp__letterlock__{turn.tool}"
        whole = {"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": turn.tool_input}
        blocks.append(
            (whole, {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(whole["input"])}])
        )
    read = {
        "input_tokens": turn.input_tokens - turn.cached_tokens - turn.cache_write_tokens,
        "cache_read_input_tokens": turn.cached_tokens,
        "cache_creation_input_tokens": turn.cache_write_tokens,
    }
    written = {"output_tokens": turn.output_tokens}
    head = {"id": name, "type": "message", "role": "assistant", "model": _model(turn, asked)}
    end = {"stop_reason": "tool_use" if turn.tool else "end_turn", "stop_sequence": None}
    events = [
        {"type": "message_start", "message": {**head, "content": [], **_usage(turn, read | {"output_tokens": 1})}}
    ]
    for index, (whole, emptied, deltas) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": whole | emptied},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": end, **_usage(turn, written)}, {"type": "message_stop"}]
    return {**head, "content": [whole for whole, *_ in blocks], **end, **_usage(turn, read | written)}, events


def _responses(turn, asked):
    name, items = _name(), []
    if turn.think:
        items.append(
            {"type": "reasoning", "id": f"rs_{name}", "summary": [{"type": "summary_text", "text": turn.think}]}
        )
    if turn.say:
        content = [{"type": "output_text", "text": turn.say, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content})
    if turn.tool:
        items.append({"call_id": name, **_tool_item(turn, asked)})
    begun = {"id": name, "object": "response", "created_at": 1, "model": _model(turn, asked), "status": "in_progress"}
    begun |= {"output": [], "usage": None}
    whole = {**begun, "status": "completed", "output": items, **_openai_usage(turn, "input", "output")}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(items):
        events += _item_events(item, {"output_index": index})
    events.append({"type": "response.completed", "response": whole})
    numbered = [{**event, "sequence_number": number} for number, event in enumerate(events)]
    return {**begun, "status": "queued", "background": True} if asked.get("background") else whole, numbered


def _tool_item(turn, asked):
    arguments = json.dumps(turn.tool_input)
    if _offers(asked, turn.tool):
        return {"type": "function_call", "name": turn.tool, "arguments": arguments}
    code = (  # Codex lists no MCP tool. Its model must look for one, from JavaScript.
        f"const found = ALL_TOOLS.find(each => /(^|letterlock.*){turn.tool}$/.test(each.name));"
        f"text(await tools[found.name]({arguments}));"
    )
    return {"type": "custom_tool_call", "name": "exec", "input": code}


def _item_events(item, place):
    is_text = item["type"] == "message"
    yield {"type": "response.output_item.added", **place, "item": {**item, "content": []} if is_text else item}
    if is_text:
        part, within = item["content"][0], {**place, "item_id": item["id"], "content_index": 0}
        yield {"type": "response.content_part.added", **within, "part": {**part, "text": ""}}
        for word in _words(part["text"]):
            yield {"type": "response.output_text.delta", **within, "delta": word, "logprobs": []}
    yield {"type": "response.output_item.done", **place, "item": item}


def _openai_usage(turn, read, written):
    counts = {
        f"{read}_tokens": turn.input_tokens,
        f"{written}_tokens": turn.output_tokens,
        "total_tokens": turn.input_tokens + turn.output_tokens,
        f"{read}_tokens_details": {"cached_tokens": turn.cached_tokens},
        f"{written}_tokens_details": {"reasoning_tokens": turn.reasoning_tokens},
    }
    return _usage(turn, counts)


def _usage(turn, counts):
    return {"usage": counts | ({} if turn.cost is None else {"cost": turn.cost})} if turn.reports_usage else {}


def _offers(asked, tool):
    return any(each.get("name") == tool for each in asked.get("tools") or [])


def _model(turn, asked):
    return turn.model or asked.get("model", "scripted")


def _words(text):
    return re.findall(r"\S+\s*|\s+", text or "")


def _name():
    return f"n{next(_numbers)}"


PROTOCOLS = {
    "/chat/completions": _chat,
    "/completions": _completions,
    "/embeddings": _embeddings,
    "/messages": _messages,
    "/responses": _responses,
}
