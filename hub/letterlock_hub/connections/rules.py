"""Whether a call is allowed, held or denied. A path is decoded, begins with a slash, and has no query."""

from fnmatch import fnmatchcase
from typing import cast

from letterlock_client.models import RuleOutcome
from letterlock_hub.connections.table import Connection


def decide(connection: Connection, method: str, path: str) -> RuleOutcome:
    for rule in connection.rules:
        if rule["method"] in ("*", method) and matches(rule["path"], path):
            return cast(RuleOutcome, rule["then"])
    is_a_fetch = connection.usual.serves_git and method == "POST" and path.endswith("/git-upload-pack")
    return "allow" if method in ("GET", "HEAD") or is_a_fetch or is_model_call(connection, method, path) else "hold"


def is_model_call(connection: Connection, method: str, path: str) -> bool:
    return any(method == known and matches(pattern, path) for known, pattern in connection.usual.model_calls)


def matches(pattern: str, text: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))
