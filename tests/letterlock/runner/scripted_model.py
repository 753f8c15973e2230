"""A model on loopback that follows a script, in the three protocols that the recipes and the example speak."""

import itertools
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

THOUGHT = "Privately, I doubt this customer."
_numbers = itertools.count(1)


@dataclass
class Turn:
    """What the model says, and the tool that it then calls with `text`. It always thinks first."""

    say: str | None = None
    tool: str | None = None
    text: str | None = None


@contextmanager
def scripted(script):
    """`script` gets the body of each request as text, and returns a `Turn` or an HTTP status. Yields the URL."""

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
            answer = _PROTOCOLS.get(self.path.partition("?")[0])
            if isinstance(turn := script(asked) if answer else 404, int):
                self.send_response(turn)
                self.end_headers()
                self.wfile.write(b'{"error": {"message": "The script says no."}}')
                return
            self.send_response(200)
            self.send_header("Content-Type", "application/json" if answer is _completion else "text/event-stream")
            self.end_headers()
            self.wfile.write(answer(turn, f"n{next(_numbers)}").encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _completion(turn, name):
    message = {"role": "assistant", "content": turn.say, "reasoning_content": THOUGHT}
    if turn.tool:
        message["tool_calls"] = [{"id": name, "function": {"name": turn.tool, "arguments": _arguments(turn)}}]
    usage = {"prompt_tokens": 100, "completion_tokens": 5}
    return json.dumps({"model": "scripted", "usage": usage, "choices": [{"message": message}]})


def _messages(turn, name):
    blocks = [({"type": "thinking", "thinking": ""}, {"type": "thinking_delta", "thinking": THOUGHT})]
    if turn.say:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": turn.say}))
    if turn.tool:
        call = {"type": "tool_use", "id": f"toolu_{name}", "name": f"mcp__letterlock__{turn.tool}", "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": _arguments(turn)}))
    message = {"id": name, "role": "assistant", "model": "scripted", "content": [], "usage": {"input_tokens": 100}}
    events = [{"type": "message_start", "message": message}]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    end = {"delta": {"stop_reason": "tool_use" if turn.tool else "end_turn"}, "usage": {"output_tokens": 5}}
    return _stream([*events, {"type": "message_delta", **end}, {"type": "message_stop"}])


def _responses(turn, name):
    items = [{"type": "reasoning", "id": f"rs_{name}", "summary": [{"type": "summary_text", "text": THOUGHT}]}]
    if turn.say:
        content = [{"type": "output_text", "text": turn.say}]
        items.append({"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content})
    if turn.tool:  # Codex lists no MCP tool. Its model must look for one, from JavaScript.
        code = (
            f"const found = ALL_TOOLS.find(each => /letterlock.*{turn.tool}$/.test(each.name));"
            f"text(await tools[found.name]({_arguments(turn)}));"
        )
        items.append({"type": "custom_tool_call", "call_id": name, "name": "exec", "input": code})
    usage = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    return _stream(
        [
            {"type": "response.created", "response": {"id": name}},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {"id": name, "usage": usage}},
        ]
    )


def _arguments(turn):
    return json.dumps({} if turn.text is None else {"text": turn.text})


def _stream(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


_PROTOCOLS = {"/v1/chat/completions": _completion, "/v1/messages": _messages, "/v1/responses": _responses}
