"""Whether a model call asks for something that the provider keeps for the key, and so perhaps for somebody else."""

import json
from typing import Any

_OF_THE_CALL = ("previous_response_id", "conversation", "container", "cached_content", "data_sources")
_OF_A_PART = ("file_id", "file_ids", "vector_store_ids", "container_id")
_ITS_OWN_WORDS = ("input", "parameters", "input_schema", "schema")
"""A tool's arguments and their schemas may have fields of any name."""


def is_named_in(body: bytes) -> bool:
    try:
        call = json.loads(body)
        if not isinstance(call, dict):
            return False
        if any(map(call.get, _OF_THE_CALL)) or isinstance(call.get("prompt"), dict):
            return True
        items = call["input"] if isinstance(call.get("input"), list) else []
        return any(map(_is_a_reference, items)) or _names_a_file(
            [call.get(name) for name in ("input", "messages", "system", "tools")]
        )
    except RecursionError:
        return True
    except ValueError:
        return body.lstrip().startswith(b"{")  # The provider's parser may forgive more than ours.


def _is_a_reference(item: Any) -> bool:
    if not isinstance(item, dict) or not item.get("id"):
        return False
    return item.get("type") == "item_reference" or not (item.get("type") or item.get("role"))


def _names_a_file(part: Any) -> bool:
    if isinstance(part, list):
        return any(map(_names_a_file, part))
    if not isinstance(part, dict):
        return False
    if any(map(part.get, _OF_A_PART)) or isinstance(part.get("container"), str):
        return True
    return any(_names_a_file(value) for name, value in part.items() if name not in _ITS_OWN_WORDS)
