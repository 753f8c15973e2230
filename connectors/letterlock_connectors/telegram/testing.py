"""A local Bot API server, for tests and the demo.

As Telegram does, it keeps an update until an offset passes it or a day is over, has no history, serves one poller at a
time, and posts a repeated send twice. A press of a button is kept for only 150 seconds.
"""

import asyncio
import itertools
import json
import secrets
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aiohttp import web

from letterlock_client.units import DAY
from letterlock_connectors.chat.pressing import ButtonServer, Press
from letterlock_connectors.chat.serving import on_loop

Json = dict[str, Any]

_BY_REQUEST_ONLY = ("message_reaction", "message_reaction_count", "chat_member")
_PRESS_KEPT_SECONDS = 150


def user(number: int, **more: Any) -> Json:
    return {"id": number, "is_bot": False, "first_name": f"User {number}", **more}


class LocalTelegram(ButtonServer):
    click_seconds = 10.0

    def __init__(self, clock: Callable[[], float] = time.time, *, bot_id: int = 7_000_000_001) -> None:
        super().__init__()
        self.clock = clock
        self.token = f"{bot_id}:{secrets.token_urlsafe(26)}"
        self.me = {"id": bot_id, "is_bot": True, "first_name": "Helper", "username": "helper_bot"}
        self.webhook = ""
        self.privacy_mode = False
        """While it is on, the bot is given of a group only the commands for it and the replies to it."""
        self.calls: list[tuple[str, Json]] = []
        """Each method called with the right token, and its parameters."""
        self.chats: dict[int, Json] = {}
        """Those that the bot may write to. A private one must have written first."""
        self.blocked: set[int] = set()
        self.migrated: dict[int, int] = {}
        self.files: dict[str, bytes] = {}
        self.next_update = 1000
        self._queue: list[tuple[float, Json]] = []
        self._allowed: list[str] = []
        self._numbers: defaultdict[int, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
        self._sent: dict[tuple[int, int], tuple[float, Json]] = {}
        self._newest: Json = {}
        self._presses: dict[str, Press] = {}
        self._poll: asyncio.Future[str | None] | None = None

    def channel(self) -> Json:
        return {"kind": "telegram", "settings": {"api_url": self.url}, "secrets": {"bot_token": self.token}}

    def say(self, text: str, *, chat: int = 1) -> None:
        self.write(chat, text=text)

    @on_loop
    def write(self, chat: int, /, **fields: Any) -> Json:
        """Have a message of any shape written, and return it. A chat with a negative id is a group."""
        private = {"id": chat, "type": "private", "first_name": f"User {chat}"}
        self.chats.setdefault(chat, private if chat > 0 else {"id": chat, "type": "supergroup", "title": "Team"})
        self._newest = self._message(chat, {"from": user(max(chat, 1)), **fields})
        if chat > 0 or not self.privacy_mode or self._is_for_the_bot(self._newest):
            self.push(message=self._newest)
        return self._newest

    def reply(self, text: str, *, post: int = -1) -> None:
        key = self.key_of_post(post)
        self.write(key[0], text=text, reply_to_message=dict(self._sent[key][1]))

    async def press(self, key: tuple[int, int], button: Json, by: int) -> str:
        self._presses[name := str(secrets.randbits(63))] = press = Press(self.click_seconds)
        query = {"id": name, "from": user(by), "message": dict(self._sent[key][1]), "chat_instance": str(key[0])}
        self.push(callback_query={**query, "data": button["callback_data"]})
        return await press.line()

    def paste(self, *blocks: Json, chat: int = 1) -> Json:
        """Have a formatted message written. It has no `text`."""
        return self.write(chat, rich_message={"blocks": list(blocks)})

    def sent(self, chat: int) -> Json:
        """Return the bot's newest message in a chat, as a reply's `reply_to_message` has it."""
        return self.call(lambda: self._sent[max(key for key in self._sent if key[0] == chat)][1])

    @on_loop
    def push(self, **update: Any) -> None:
        """Queue an update, unless the bot has not asked for its type."""
        (name,) = update
        if name in self._allowed if self._allowed else name not in _BY_REQUEST_ONLY:
            self._queue.append((self.clock(), {"update_id": self.next_update, **update}))
            self.next_update += 1
            self._end_poll()

    def redeliver(self) -> None:
        self.push(message=self._newest)

    def say_out_of_order(self, first: str, second: str, *, chat: int = 1) -> None:
        """One queue, read by one poller, allows no disorder."""
        self.say(first, chat=chat)
        self.say(second, chat=chat)

    def retry_now(self) -> None:
        """Telegram makes no retries of its own: any poll gets what is unconfirmed."""
        self.call(self._end_poll)

    @property
    def unconfirmed(self) -> list[Json]:
        return self.call(lambda: [update for at, update in self._queue if self.clock() - at < _kept_for(update)])

    @property
    def is_polled(self) -> bool:
        return self.call(lambda: self._poll is not None and not self._poll.done())

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", "/bot{token}/{method}", self._method), web.get("/file/bot{token}/{id:.+}", self._file)]

    def throttled(self) -> web.Response:
        refusal = _refusal(429, "Too Many Requests: retry after 2", retry_after=2)
        refusal.headers["Retry-After"] = "2"
        return refusal

    async def _method(self, request: web.Request) -> web.StreamResponse:
        given: Json = {**request.query, **await request.post()}
        if request.match_info["token"] != self.token:
            return _refusal(401, "Unauthorized")
        if isinstance(upload := given.get("document"), web.FileField):
            given["document"] = (upload.filename, upload.file.read())
        self.calls.append((method := request.match_info["method"], given))
        match method:
            case "getMe":
                return _result(
                    {**self.me, "can_join_groups": True, "can_read_all_group_messages": not self.privacy_mode}
                )
            case "getWebhookInfo":
                waiting = len(self.unconfirmed)
                return _result({"url": self.webhook, "has_custom_certificate": False, "pending_update_count": waiting})
            case "getUpdates":
                return await self._updates(given)
            case "getFile":
                return self._describe_file(given["file_id"])
            case "sendMessage" | "sendDocument":
                refusal = self._chat_refusal(given) or _content_refusal(given)
                return refusal or await self.post(request, lambda: self._store(given))
            case "editMessageText":
                return self._chat_refusal(given) or _content_refusal(given) or self._edit(given)
            case "deleteMessage":
                return self._chat_refusal(given) or self._delete(given)
            case "answerCallbackQuery":
                return self._answer_press(given)
            case "sendChatAction":
                return self._chat_refusal(given) or _result(True)
        return _refusal(404, "Not Found")

    async def _updates(self, given: Json) -> web.Response:
        if self.webhook:
            return _refusal(409, "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook")
        self._end_poll("Conflict: terminated by other getUpdates request; make sure that only one bot is running")
        if "allowed_updates" in given:
            self._allowed = json.loads(given["allowed_updates"])
        if (offset := int(given.get("offset", 0))) <= self.next_update + 10:
            self._queue = [(at, update) for at, update in self._queue if update["update_id"] >= offset]
        if not self.unconfirmed:
            self._poll = asyncio.get_running_loop().create_future()
            with suppress(TimeoutError):
                if conflict := await asyncio.wait_for(self._poll, int(given.get("timeout", 0))):
                    return _refusal(409, conflict)
        return _result(self.unconfirmed[: min(int(given.get("limit", 100)), 100)])

    def _answer_press(self, given: Json) -> web.Response:
        press = self._presses.get(given["callback_query_id"])
        if press is None or press.is_late or press.is_acknowledged:
            return _refusal(400, "Bad Request: query is too old and response timeout expired or query ID is invalid")
        if len(line := given.get("text", "")) > 200:
            return _refusal(400, "Bad Request: MESSAGE_TOO_LONG")
        press.show(line)
        press.acknowledge()
        return _result(True)

    def _is_for_the_bot(self, message: Json) -> bool:
        first = message.get("text", "").partition(" ")[0]
        is_command = first.startswith("/") and first.endswith(f"@{self.me['username']}")
        return bool(is_command or message.get("reply_to_message", {}).get("from") == self.me)

    def _end_poll(self, conflict: str | None = None) -> None:
        if self._poll and not self._poll.done():
            self._poll.set_result(conflict)

    def _describe_file(self, file_id: str) -> web.Response:
        if file_id not in self.files:
            return _refusal(400, "Bad Request: invalid file_id")
        if len(self.files[file_id]) > 20 * 2**20:
            return _refusal(400, "Bad Request: file is too big")
        return _result({"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"})

    async def _file(self, request: web.Request) -> web.Response:
        content = self.files.get(request.match_info["id"].removeprefix("documents/"))
        if content is None or request.match_info["token"] != self.token:
            return _refusal(404, "Not Found")
        return web.Response(body=content)

    def _chat_refusal(self, given: Json) -> web.Response | None:
        chat = int(given["chat_id"])
        if chat in self.migrated:
            moved = "Bad Request: group chat was upgraded to a supergroup chat"
            return _refusal(400, moved, migrate_to_chat_id=self.migrated[chat])
        if chat in self.blocked:
            return _refusal(403, "Forbidden: bot was blocked by the user")
        return None if chat in self.chats else _refusal(400, "Bad Request: chat not found")

    def _message(self, chat: int, fields: Json) -> Json:
        return {"message_id": next(self._numbers[chat]), "date": int(self.clock()), "chat": self.chats[chat], **fields}

    def _store(self, given: Json) -> web.Response:
        chat = int(given["chat_id"])
        if "document" in given:
            file_id = secrets.token_hex(8)
            name, self.files[file_id] = given["document"]
            fields: Json = {"document": {"file_id": file_id, "file_unique_id": file_id, "file_name": name}}
        else:
            fields = _text(given)
        if "message_thread_id" in given:
            fields |= {"message_thread_id": int(given["message_thread_id"]), "is_topic_message": True}
        message = self._message(chat, {"from": self.me, **fields})
        self._sent[chat, message["message_id"]] = self.clock(), message
        self.note((chat, message["message_id"]), chat, message.get("text", ""), _buttons(message))
        return _result(message)

    def _edit(self, given: Json) -> web.Response:
        if (key := (int(given["chat_id"]), int(given["message_id"]))) not in self._sent:
            return _refusal(400, "Bad Request: message to edit not found")
        _, message = self._sent[key]
        if "text" not in message:
            return _refusal(400, "Bad Request: there is no text in the message to edit")
        if _text(given).items() <= message.items() and _buttons(_text(given)) == _buttons(message):
            return _refusal(400, "Bad Request: message is not modified: specified new message content is the same")
        message.pop("reply_markup", None)
        message.update(_text(given), edit_date=int(self.clock()))
        self.note(key, key[0], message["text"], _buttons(message))
        return _result(message)

    def _delete(self, given: Json) -> web.Response:
        if (key := (int(given["chat_id"]), int(given["message_id"]))) not in self._sent:
            return _refusal(400, "Bad Request: message to delete not found")
        if self.clock() - self._sent[key][0] > 2 * DAY:
            return _refusal(400, "Bad Request: message can't be deleted for everyone")
        del self._sent[key], self.record[key]
        return _result(True)


def _kept_for(update: Json) -> float:
    return _PRESS_KEPT_SECONDS if "callback_query" in update else DAY


def _text(given: Json) -> Json:
    markup = {"reply_markup": json.loads(given["reply_markup"])} if "reply_markup" in given else {}
    return {"text": given["text"].strip(), "entities": json.loads(given.get("entities", "[]")), **markup}


def _buttons(message: Json) -> list[tuple[str, Json]]:
    """Telegram drops those beyond 8 in a row and 100 in all."""
    rows = message.get("reply_markup", {}).get("inline_keyboard", [])
    return [(button["text"], button) for row in rows for button in row[:8]][:100]


def _content_refusal(given: Json) -> web.Response | None:
    if "document" in given:
        return None if given["document"][1] else _refusal(400, "Bad Request: file must be non-empty")
    if not (text := given.get("text", "")).strip():
        return _refusal(400, "Bad Request: message text is empty")
    if len(text) > 4096:
        return _refusal(400, "Bad Request: message is too long")
    units = len(text.encode("utf-16-le")) // 2
    if any(entity["offset"] + entity["length"] > units for entity in _text(given)["entities"]):
        return _refusal(400, "Bad Request: can't parse entities: entity ends after the end of the text")
    if any(not 1 <= len(button.get("callback_data", "").encode()) <= 64 for _, button in _buttons(_text(given))):
        return _refusal(400, "Bad Request: BUTTON_DATA_INVALID")
    return None


def _result(result: object) -> web.Response:
    return web.json_response({"ok": True, "result": result})


def _refusal(status: int, description: str, **parameters: int) -> web.Response:
    more = {"parameters": parameters} if parameters else {}
    return web.json_response({"ok": False, "error_code": status, "description": description, **more}, status=status)
