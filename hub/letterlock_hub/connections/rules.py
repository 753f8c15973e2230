"""Whether a call is allowed, held or denied. A path is encoded as it is sent, and has no query.

Services differ in how they read a path. So it is judged in each usual reading, and the strictest outcome counts.
"""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple, cast
from urllib.parse import unquote

from letterlock_client.models import RuleOutcome
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import BadRequest

MOST_ENCODINGS = 4

_STRICTNESS: tuple[RuleOutcome, ...] = ("allow", "hold", "deny")
_UNSAFE = re.compile(r"[\x00-\x1f\x7f\\]")
_DOTS = re.compile(r"/ *\.[. ]*(?:[/;?#]|$)")
_GIT_ENDS = r"(?:/info/refs|/git-upload-pack|/git-receive-pack|\.git/info/lfs/.+)"
# GitHub's API may be below the address of its git server, so no deeper path may pass for git's.
_GIT_PATHS = {"github": re.compile(rf"(?:/[\w.-]+){{1,2}}{_GIT_ENDS}"), "git": re.compile(rf"[^;]*{_GIT_ENDS}")}


class _Readings(NamedTuple):
    by_segments: str
    """An encoded slash is part of a name, as in GitLab's `group%2Fproject`."""
    decoded: str
    loose: str
    """Decoded again and again, without letter case, `;` parameters, repeated slashes or a slash at the end."""


def check(path: str) -> None:
    """Refuse a path that some service would take for one outside the base URL."""
    plain = _fully_decoded(path)
    if unquote(plain) != plain or _UNSAFE.search(plain) or "\ufffd" in unquote(path):
        raise BadRequest("The path holds a backslash, a control character or a broken encoding. Take that out.")
    if _DOTS.search(plain):
        raise BadRequest("The path has a `.` or `..` segment, which could lead above the base URL. Write it without.")


def decide(connection: Connection, method: str, path: str) -> RuleOutcome:
    is_usual = (
        method in ("GET", "HEAD") or is_fetch(connection, method, path) or is_model_call(connection, method, path)
    )
    return _decide(connection, method, path, "allow" if is_usual else "hold")


def is_allowed_by_a_rule(connection: Connection, method: str, path: str) -> bool:
    """By one of the owner's, and not just by default."""
    return _decide(connection, method, path, "hold") == "allow"


def _decide(connection: Connection, method: str, path: str, otherwise: RuleOutcome) -> RuleOutcome:
    methods = ("*", method, "GET" if method == "HEAD" else method)
    if not (rules := [rule for rule in connection.rules if rule["method"] in methods]):
        return otherwise
    outcomes = (
        next((rule["then"] for rule in rules if _fits(rule["path"], path, reading)), otherwise)
        for reading in _Readings._fields
    )
    return max((cast(RuleOutcome, outcome) for outcome in outcomes), key=_STRICTNESS.index)


def is_model_call(connection: Connection, method: str, path: str) -> bool:
    """A compatible API may keep anything below `/models/`, such as an export of every model's prompt."""
    if method == "GET" and connection.url != connection.usual.url and path not in ("/models", "/v1/models"):
        return False
    return _is_among(connection.usual.model_calls, method, path)


def is_git(connection: Connection, path: str) -> bool:
    """Whether the request goes to the connection's `git_url`."""
    pattern = _GIT_PATHS.get(connection.preset or "")
    return bool(pattern and pattern.fullmatch(path)) and not set(_fully_decoded(path)) & set("?#;")


def is_fetch(connection: Connection, method: str, path: str) -> bool:
    return method == "POST" and path.endswith("/git-upload-pack") and is_git(connection, path)


def base_url(connection: Connection, path: str) -> str:
    return (connection.git_url if is_git(connection, path) else None) or connection.url


def matches(pattern: str, text: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


@lru_cache(maxsize=64)
def _is_among(calls: tuple[tuple[str, str], ...], method: str, path: str) -> bool:
    return any(
        method == known and all(_fits(pattern, path, reading) for reading in _Readings._fields)
        for known, pattern in calls
    )


def _fits(pattern: str, path: str, reading: str) -> bool:
    wanted, text = getattr(_read(pattern), reading), getattr(_read(path or "/"), reading)
    return matches(wanted, text) or (reading == "loose" and matches(wanted, f"{text}/"))


@lru_cache(maxsize=512)
def _read(path: str) -> _Readings:
    by_segments = "/".join(unquote(segment).replace("/", "%2F") for segment in path.split("/"))
    segments = re.split("[?#]", _fully_decoded(path).casefold())[0].split("/")
    names = [segment.partition(";")[0].rstrip(". ") for segment in segments]
    return _Readings(by_segments, unquote(path), "/".join([*names[:1], *filter(None, names[1:])]))


def _fully_decoded(path: str) -> str:
    for _ in range(MOST_ENCODINGS):
        path = unicodedata.normalize("NFKC", unquote(path))
    return path
