"""Every page of the console with its filters, and the API's calls behind them, each with what it must show."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

RARE_CONVERSATIONS = 5
EXCHANGES_IN_THE_THREAD = 10
HELD = 10

_RARE, _FULL = 2 * RARE_CONVERSATIONS, 25
_SEARCHES: dict[str, tuple[str, int | None]] = {
    "a common word": ("regards", _FULL),
    "a rare word": ("zeppelin", _RARE),
    "a word that is nowhere": ("xylophone", 0),
    "common words that never meet": ("kindly apple pear", 0),
    "a common and a rare word": ("regards zeppelin", _RARE),
    "the start of a common word": ("reg", _FULL),
    "the start of many words": ("eta", None),
    "starts of words that never meet": ("eta sho appl pear", 0),
    "a common phrase": ('"apple regards"', _FULL),
    "a phrase of common words that is nowhere": ('"regards kindly"', 0),
    "a common emoji": ("👍", _FULL),
    "a rare emoji": ("🦩", _RARE),
    "a rare word of common CJK characters": ("東京", _RARE),
    "common punctuation": ("?", _FULL),
    "rare punctuation": ("?!?", _RARE),
    "a number": ("INV-1042", _RARE),
    "a common address": ("first@customer.test", _FULL),
    "a rare address": ("grace@rare.test", _RARE),
}
_PLAIN = (
    *("agents", "channels", "channels/help", "new-channel/email", "chat", "connections", "new-connection/github"),
    *("write", "notifications", "schedules", "search"),
)


@dataclass(frozen=True)
class Page:
    path: str
    sign: str = ""
    count: int | None = 0
    """How often it must show the sign. None for at least once."""
    token: str = ""


@dataclass(frozen=True)
class Filled:
    tokens: dict[str, str]
    thread: str
    newest: dict[str, str]
    tasks: int


def every_page(hub: Filled) -> dict[str, Page]:
    def search(count: int | None, **asked: str) -> Page:
        return Page(f"/search?{urlencode(asked)}", '/place"', count)

    def api(path: str, count: int, by: str = "owner", **asked: object) -> tuple[str, Page]:
        sign = {"messages": '"id":"msg_', "conversations": '"id":"cnv_'}[path]
        page = Page(f"/v1/{path}?{urlencode(asked | {'limit': _FULL})}", sign, count, hub.tokens[by])
        shown = " ".join(name if name == "since" else f"{name}={value}" for name, value in asked.items())
        return f"API, as {by}: `{path}` {shown}", page

    now = datetime.now(UTC)
    lately, long_ago = (f"{now + timedelta(days):%FT%TZ}" for days in (1, -366))
    lists = {
        "conversations": 50,
        "conversations?agent=worker&channel=help": 50,
        "conversations?agent=retired": RARE_CONVERSATIONS,
        "conversations?channel=retired": RARE_CONVERSATIONS,
        **{f"conversations?only={only}": 0 for only in ("open", "paused", "not_let_in")},
        "board": 8,
        "board?state=ended": 60,
        "board?agent=retired": RARE_CONVERSATIONS,
        "board?state=failed": 0,
    }
    periods = ("outcomes", "outcomes?days=1", "outcomes?days=366", "outcomes?days=7&agent=worker&channel=help")
    return {
        "The first page": Page("/", "Approve and send", HELD),
        "A thread": Page(f"/conversations/{hub.thread}", 'class="bubble', 2 * EXCHANGES_IN_THE_THREAD),
        "A message": Page(f"/messages/{hub.newest['messages']}"),
        "A task": Page(f"/tasks/{hub.newest['tasks']}"),
        "An action": Page(f"/actions/{hub.newest['outbox']}"),
        **{f"`/{path}`": Page(f"/{path}") for path in _PLAIN},
        **{f"`/{path}`": Page(f"/{path}", "data-item", count) for path, count in lists.items()},
        **{f"`/{path}`": Page(f"/{path}", 'id="charts"', 1) for path in periods},
        "API: a year's outcomes": Page(
            f"/v1/outcomes?since={long_ago}", f'"total":{{"tasks":{hub.tasks},', 1, hub.tokens["owner"]
        ),
        **{f"Search: {name}": search(count, q=query) for name, (query, count) in _SEARCHES.items()},
        "Search: a common word in a small channel": search(_RARE, q="regards", channel="retired"),
        "Search: a common word, sent": search(_FULL, q="regards", direction="out"),
        **dict(
            [
                api("messages", _FULL, q="regards"),
                api("messages", _RARE, "retired", q="regards"),
                api("messages", _FULL, "worker", q="regards"),
                api("messages", _RARE, "retired"),
                api("messages", _RARE, sender="old@customer.test"),
                api("messages", _RARE, channel="retired", order="desc"),
                api("messages", 0, status="ignored"),
                api("messages", 0, q="regards", status="quarantined"),
                api("messages", 0, q="regards", since=lately),
                api("conversations", _FULL, q="regards"),
                api("conversations", _FULL, q="regards", order="desc"),
                api("conversations", 0, q="apple pear"),
                api("conversations", RARE_CONVERSATIONS, q="regards", agent="retired"),
                api("conversations", 0, q="regards", paused="true"),
                api("conversations", RARE_CONVERSATIONS, "retired"),
                api("conversations", RARE_CONVERSATIONS, sender="old@customer.test"),
                api("conversations", RARE_CONVERSATIONS, channel="retired"),
                api("conversations", 0, since=lately),
            ]
        ),
    }
