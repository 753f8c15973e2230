"""What a model call asks of its provider besides an answer: to read stored data, or to reach another host.

It knows the fields of OpenAI, Anthropic and the usual gateways. It cannot know what a model does unasked.
"""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from letterlock_hub.errors import BadRequest, TooLarge
from letterlock_outbox.calls.request import Request

MOST_VALUES = 2_000_000
"""Parsing takes up to 80 bytes for each, and holds up the event loop even from a thread."""

_STORED_OF_THE_CALL = ("previous_response_id", "conversation", "container", "cached_content", "data_sources")
_STORED_OF_A_PART = {"file_id", "file_ids", "vector_store_ids", "container_id", "previous_message_id"}
_ITS_OWN_WORDS = {
    *("input", "arguments", "parameters", "input_schema", "output_schema", "input_examples", "schema"),
    *("metadata", "client_metadata"),
}
"""A tool's arguments and their schemas may have fields of any name."""
_PASSED_OVER = {*_ITS_OWN_WORDS, "type", "role", "text", "name", "description", "id", "cache_control"}
_REMOTE_TOOL = re.compile(r"mcp(?:_toolset)?|(?:\w+:)?web_fetch\w*|web_search_preview\w*|browser_search|url_context")
_SEARCH = re.compile(r"web_search(?:_\d{4}_\d\d_\d\d)?")
"""OpenAI's can open any page. Anthropic's, whose date has no `_` in it, only asks a search engine."""
_LIVE = "external_web_access"
_REMOTE_FIELDS = {"mcp_servers", "url_context", "urlcontext", "api_base"}
_OF_A_FILE = {"source", "file_data", "file_id", "data", "image", "video", "audio"}
_ADDRESS = re.compile(r"\s*(?:https?:|[a-z][a-z0-9+.-]{0,20}://)", re.IGNORECASE)
_ONLY_NAME_THE_CALLER = ("referer", "http-referer", "origin", "user-agent")


@dataclass
class Extras:
    names_stored_data: bool = False
    """The provider keeps it for the key, and so perhaps for somebody else."""
    way_out: str | None = None
    """What would have the provider reach another host."""


def read(request: Request, *, may_reach_out: bool) -> tuple[Request, Extras]:
    """Unless it may reach out, a live search becomes one of the provider's cache. Codex asks for one in every call."""
    reader = _Reader(may_reach_out)
    if any("://" in text for name, text in request.headers.items() if name not in _ONLY_NAME_THE_CALLER):
        reader.found.way_out = "an address in a header"
    if request.body:
        try:
            reader.read(call := _parsed(request.body))
        except RecursionError:
            raise BadRequest("The body of this model call is nested too deeply to be checked.") from None
        if reader.has_changed_it:
            request = replace(request, body=json.dumps(call, separators=(",", ":")).encode())
    return request, reader.found


class _Reader:
    def __init__(self, may_reach_out: bool) -> None:
        self._may_reach_out = may_reach_out
        self.found = Extras()
        self.has_changed_it = False

    def read(self, call: dict[str, Any]) -> None:
        items = call["input"] if isinstance(call.get("input"), list) else []
        self.found.names_stored_data = (
            any(map(call.get, _STORED_OF_THE_CALL))
            or isinstance(call.get("prompt"), dict)
            or any(map(_is_a_reference, items))
        )
        self._walk([call, call.get("input")])

    def _walk(self, part: Any) -> None:
        if isinstance(part, list):
            for each in part:
                self._walk(each)
        elif isinstance(part, dict) and (kind := part.get("type")) != "web_search_call":  # That lists what it found.
            if isinstance(kind, str):
                self._read_kind(kind, part)
            for name, value in part.items():
                if name not in _PASSED_OVER and value not in (None, "", []):
                    self._read_field(name.lower(), value)
                    self._walk(value)

    def _read_kind(self, kind: str, part: dict[str, Any]) -> None:
        if _REMOTE_TOOL.fullmatch(kind) and not kind.endswith(("result", "error")):
            self.found.way_out = "a tool that calls other servers"
        elif _SEARCH.fullmatch(kind) and part.get(_LIVE) is not False:
            if part.get(_LIVE) is True and not self._may_reach_out:
                part[_LIVE], self.has_changed_it = False, True
            else:
                self.found.way_out = f"a web search without `{_LIVE}: false`"

    def _read_field(self, name: str, value: Any) -> None:
        if name in _STORED_OF_A_PART or (name == "container" and isinstance(value, str)):
            self.found.names_stored_data = True
        if name in _REMOTE_FIELDS:
            self.found.way_out = f"`{name}`"
        elif name == "network_policy" and value != {"type": "disabled"}:
            self.found.way_out = "a container with a network"
        elif (name.endswith(("_url", "_uri")) or name in _OF_A_FILE) and _is_remote(name, value):
            self.found.way_out = "a file or a server that is given by its URL"


def _is_remote(name: str, value: Any) -> bool:
    """Where a URL is expected, all is remote but a `data:` URL and bare base64, which has no colon or dot."""
    if name in _OF_A_FILE and isinstance(value, str):
        return name != "source" and bool(_ADDRESS.match(value))  # A `source` that is text only labels a passage.
    url = value.get("url") if isinstance(value, dict) else value
    return isinstance(url, str) and not url.startswith("data:") and (":" in url or "." in url)


def _is_a_reference(item: Any) -> bool:
    if not isinstance(item, dict) or not item.get("id"):
        return False
    return item.get("type") == "item_reference" or not (item.get("type") or item.get("role"))


def _parsed(body: bytes) -> dict[str, Any]:
    """Strictly, since the provider's parser may forgive more than ours, or take the other of two fields."""
    if len(body) > MOST_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MOST_VALUES:
        raise TooLarge(f"The body of a model call may have {MOST_VALUES:,} commas and brackets. Send less.")
    try:
        if isinstance(call := json.loads(body.decode(), object_pairs_hook=_without_repeats), dict):
            return call
    except ValueError:
        pass
    raise BadRequest("The body of a model call must be a JSON object in UTF-8 that repeats no field.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError
    return fields
