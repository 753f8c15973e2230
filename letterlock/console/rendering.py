"""The templates, and how they write times, sizes and outside text."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from html import unescape
from importlib.resources import files
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode
from uuid import uuid4

from markupsafe import Markup, escape

from letterlock.console import wording
from letterlock_client.units import DAY, dollars, size
from letterlock_connectors.contract.console import ChatsInConsole
from letterlock_connectors.loading import registry
from letterlock_hub.identity.caller import OWNERS, REVIEWERS
from letterlock_service.wording import because, ref_update, whose_credential

if TYPE_CHECKING:
    from jinja2 import Environment

MOST_COUNTED = 99

# Control characters; those that turn the text after them around, as in a file's name that hides its ending; and
# tags, which spell words invisibly.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_TAG = re.compile(r'(<(?:[^>"]|"[^"]*")*>)')


def render(template: str, values: dict[str, Any]) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    """A hub whose console is never opened does not load it."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("letterlock.console"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_visible,
    )
    filters: list[Callable[..., Any]] = [when, duration, number, size, share, dollars, counted, who, words, marked]
    environment.filters |= {
        each.__name__: each for each in (*filters, in_words, marked_html, as_json, without_ids, around_task_ids)
    }
    environment.globals |= {
        "wording": wording,
        "because": because,
        "ref_update": ref_update,
        "whose_credential": whose_credential,
        "address": address,
        "asset": asset,
        "is_in_console": lambda kind: isinstance(registry.current().find(kind), ChatsInConsole),
        "new_key": lambda: uuid4().hex,
        "OWNERS": OWNERS,
        "REVIEWERS": REVIEWERS,
    }
    return environment


def _visible(value: Any) -> Any:
    """A form's own value goes through `|e`, and so is left exactly as it is."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSEEN.sub("\ufffd", value)
    return "" if value is None else value


def asset(name: str) -> str:
    """The folder's name changes with any file in it, so a browser never mixes cached scripts of two versions."""
    return f"/static/{_edition()}/{name}"


@cache
def _edition() -> str:
    contents = sorted(each.read_bytes() for each in files("letterlock.console").joinpath("static").iterdir())
    return sha256(b"".join(contents)).hexdigest()[:10]


def address(path: str, query: dict[str, Any], /, **changes: Any) -> str:
    given = {name: value for name, value in (query | changes).items() if value is not None}
    return f"{path}?{urlencode(given)}".removesuffix("?")


def when(time: datetime | float) -> Markup:
    """The page's script rewrites it in the reader's own zone."""
    moment = time.astimezone(UTC) if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    return Markup('<time datetime="{:%Y-%m-%dT%H:%M:%SZ}">{:%d %b %Y, %H:%M} UTC</time>').format(moment, moment)


def in_words(time: datetime) -> str:
    """In the zone that it comes with, which no script rewrites."""
    return f"{time:%A} {time.day} {time:%B %Y at %H:%M:%S}".removesuffix(":00")


def duration(seconds: float) -> str:
    for length, unit in ((DAY, "d"), (3600, "h"), (60, "min"), (1, "s")):
        if seconds >= length:
            return f"{seconds / length:.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds * 1000:.0f} ms"


def number(value: float) -> str:
    return str(value).removesuffix(".0")


def share(part: float) -> str:
    """Never 100% while one is missing, nor 0% while there is one."""
    return f"{part:.0%}" if part in (0, 1) else f"{min(0.99, max(0.01, part)):.0%}"


def counted(count: int) -> str:
    return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count)


def who(actor: str) -> str:
    kind, _, name = actor.partition(":")
    return {"agent": f"{name} (agent)", "operator": name, "hub": "the hub"}.get(kind, "")


def words(code: str) -> str:
    return code.replace("_", " ")


def without_ids(sentence: str) -> str:
    sentence = re.sub(r", with act_\w{27}\b", "", sentence)
    return re.sub(r"^(Message|Task|Action|Schedule) \w{3}_\w{27}\b", lambda found: f"The {found[1].lower()}", sentence)


def around_task_ids(sentence: str) -> list[str]:
    return re.split(r"\b(tsk_\w{27})\b", sentence)


def marked(text: str, *parts: str | None) -> Markup:
    """The text, with each place where one of the parts stands in it marked."""
    shown = _visible(text)
    if not (wanted := sorted({re.escape(_visible(part)) for part in parts if part}, key=len, reverse=True)):
        return escape(shown)
    pieces = re.split(f"({'|'.join(wanted)})", shown, flags=re.IGNORECASE)
    return Markup("").join(Markup("<mark>{}</mark>").format(each) if n % 2 else each for n, each in enumerate(pieces))


def marked_html(html: str, part: str | None) -> Markup:
    """The same, in HTML that has been cleaned already."""
    pieces = _TAG.split(html)
    return Markup("").join(
        Markup(_visible(each)) if n % 2 else marked(unescape(each), part) for n, each in enumerate(pieces)
    )


def as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
