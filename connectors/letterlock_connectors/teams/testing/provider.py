"""A local Teams, for tests: Microsoft's login, its signing keys, the bot service and a file store.

As Teams does, it signs each activity, keeps none for a hub that is down, has no history, and posts a repeated send
twice. A chat with a positive number is that user's personal chat; `GROUP` and `CHANNEL` are the others.
"""

import asyncio
import html
import json
import re
import secrets
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from aiohttp import ClientError, web
from markdown_it import MarkdownIt

from letterlock_connectors.chat.pressing import ButtonServer
from letterlock_connectors.teams.cards import CONTENT_TYPE, words_in
from letterlock_connectors.teams.testing.identity import Identity, Json
from letterlock_connectors.teams.testing.pushing import Pusher, post

GROUP, CHANNEL = -1, -2

_ROOMS = {GROUP: ("19:group@thread.v2", "groupChat"), CHANNEL: ("19:general@thread.tacv2", "channel")}
_LARGEST_MESSAGE = 100_000
_MOST_ACTIONS = 6
"""Of one set. Any more are not shown."""
_MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")
_BLOCK_END = re.compile(r"</(?:p|pre|li|h\d)>")


def user(number: int) -> Json:
    return {"id": f"29:user-{number}", "name": f"User {number}", "aadObjectId": str(uuid.UUID(int=number))}


def room(chat: int) -> str:
    return _ROOMS[chat][0] if chat in _ROOMS else f"a:chat-{chat}"


class LocalTeams(ButtonServer):
    click_seconds = 10.0

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        super().__init__()
        self.clock = clock
        self.client_id, self.tenant_id = str(uuid.uuid4()), str(uuid.uuid4())
        self.bot = {"id": f"28:{self.client_id}", "name": "Helper"}
        self.identity = Identity(self.client_id, self.tenant_id, clock)
        self.chats: dict[str, int] = {}
        """Those that the app is in, by id."""
        self.calls: list[tuple[str, str, Json]] = []
        """The method, the conversation and the body of each call that had a good token."""
        self.downloads: list[dict[str, str]] = []
        """The headers of each."""
        self._pusher = Pusher(lambda: self.identity.sign(self.service_url))
        self._files: dict[str, bytes] = {}
        self._newest: Json = {}
        self._roots: dict[str, str] = {}
        """By the id of a message of the bot's, the first post of its thread."""
        self._last_id = 0

    @property
    def service_url(self) -> str:
        return f"{self.url}/amer/"

    def channel(self) -> Json:
        urls = {"login_url": self.url, "keys_url": f"{self.url}/{self.tenant_id}/keys"}
        settings = {"client_id": self.client_id, "tenant_id": self.tenant_id, **urls}
        return {"kind": "teams", "settings": settings, "secrets": {"client_secret": self.identity.client_secret}}

    def connect(self, hook_url: Callable[[], str], smtp_address: Callable[[], tuple[str, int]]) -> None:
        self._pusher.hook_url = hook_url

    def say(self, text: str, *, chat: int = 1) -> None:
        self._newest = self.activity(chat, text=text)
        self.redeliver()

    def reply(self, text: str, *, post: int = -1) -> None:
        chat, name = key = self.key_of_post(post)
        preview = self.record[key].text[:200]
        quote = {"messageId": name, "senderId": self.bot["id"], "senderName": self.bot["name"], "preview": preview}
        self._newest = self.activity(
            chat,
            root=self._roots[name],
            text=f'<quoted messageId="{name}"/>{text}',
            entities=[{"type": "quotedReply", "quotedReply": quote}],
        )
        self.redeliver()

    async def press(self, key: tuple[int, str], button: Json, by: int) -> str:
        if self._pusher.hook_url is None:
            raise RuntimeError("call `connect` first")
        try:
            async with asyncio.timeout(self.click_seconds):
                invoke, token = self.invoke(key, button, by), self.identity.sign(self.service_url)
                status, answer = await post(self._pusher.hook_url(), invoke, token)
        except ClientError:
            status = 502
        if status != 200:
            raise TimeoutError(f"Teams is unable to reach the app: status {status}")
        return str(json.loads(answer)["value"])

    def invoke(self, key: tuple[int, str], button: Json, by: int) -> Json:
        """Make the activity of a press, without delivering it."""
        chat, name = key
        fields = {"type": "invoke", "name": "adaptiveCard/action", "id": f"f:{uuid.uuid4()}", "replyToId": name}
        return self.activity(
            chat, by=by, root=self._roots[name], value={"action": button, "trigger": "manual"}, **fields
        )

    def redeliver(self) -> None:
        self.call(lambda: self._pusher.push(self._newest))

    def say_out_of_order(self, first: str, second: str, *, chat: int = 1) -> None:
        late = self.activity(chat, text=first)
        self.say(second, chat=chat)
        self.call(lambda: self._pusher.push(late))

    def retry_now(self) -> None:
        self.call(self._pusher.retry)

    def activity(self, chat: int, /, *, by: int | None = None, root: str | None = None, **fields: Any) -> Json:
        """Make a message, or what `type` says, without delivering it. In the channel, `root` names its thread."""
        self.chats[room(chat)] = chat
        name, kind = self.call(self._next_id), _ROOMS[chat][1] if chat in _ROOMS else "personal"
        thread = f";messageid={root or name}" if chat == CHANNEL else ""
        return {
            "type": "message",
            "id": name,
            "timestamp": datetime.fromtimestamp(self.clock(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%f0Z"),
            "channelId": "msteams",
            "serviceUrl": self.service_url,
            "from": user(by or max(chat, 1)),
            "recipient": self.bot,
            "conversation": {"id": room(chat) + thread, "conversationType": kind, "tenantId": self.tenant_id},
            **fields,
            "channelData": {"tenant": {"id": self.tenant_id}, **fields.get("channelData", {})},
        }

    def deliver(self, activity: object, token: str | None = None) -> tuple[int, str]:
        """Make one attempt, and return the hub's answer."""
        if self._pusher.hook_url is None:
            raise RuntimeError("call `connect` first")
        token = self.identity.sign(self.service_url) if token is None else token
        return self.run(post(self._pusher.hook_url(), activity, token))

    def upload(self, name: str, content: bytes) -> Json:
        """Return the attachment by which a message offers a file."""
        self._files[pass_ := secrets.token_hex(12)] = content
        where = {"downloadUrl": f"{self.url}/download?tempauth={pass_}", "uniqueId": str(uuid.uuid4())}
        return {"contentType": "application/vnd.microsoft.teams.file.download.info", "name": name, "content": where}

    def routes(self) -> list[web.RouteDef]:
        activities = "/amer/v3/conversations/{conversation}/activities"
        return [
            web.get("/{tenant}/keys", self.identity.keys),
            web.post("/{tenant}/oauth2/v2.0/token", self.identity.token),
            web.get("/download", self._download),
            web.post(activities, self._serve_activity),
            web.put(activities + "/{id}", self._serve_activity),
            web.delete(activities + "/{id}", self._serve_activity),
        ]

    def throttled(self) -> web.Response:
        refusal = _refusal(429, "Throttled")
        refusal.headers["Retry-After"] = "2"
        return refusal

    async def _download(self, request: web.Request) -> web.Response:
        self.downloads.append(dict(request.headers))
        if (content := self._files.get(request.query.get("tempauth", ""))) is None:
            return web.Response(status=401)
        if "stored" not in request.query:  # SharePoint sends its client on to where the bytes are.
            raise web.HTTPFound(request.rel_url.update_query(stored=1))
        return web.Response(body=content)

    async def _serve_activity(self, request: web.Request) -> web.StreamResponse:
        body: Json = await request.json() if request.can_read_body else {}
        if not self.identity.admits(request):
            return web.json_response({"message": "Authorization has been denied for this request."}, status=401)
        self.calls.append((request.method, conversation := request.match_info["conversation"], body))
        if (chat := self.chats.get(conversation.partition(";")[0])) is None:
            return _refusal(403, "BotNotInConversationRoster")
        if body.get("type") == "typing":
            return web.Response(status=202)
        if request.method != "DELETE" and (refusal := _content_refusal(body)):
            return refusal
        if request.method == "POST":
            return await self.post(request, lambda: self._create(chat, conversation, body))
        if (key := (chat, request.match_info["id"])) not in self.record:
            return _refusal(404, "ActivityNotFoundInConversation")
        if request.method == "PUT":
            return self._store(*key, body, 200)
        del self.record[key]
        return web.Response()

    def _create(self, chat: int, conversation: str, body: Json) -> web.Response:
        name = self._next_id()
        self._roots[name] = conversation.partition(";messageid=")[2] or name
        return self._store(chat, name, body, 201)

    def _store(self, chat: int, name: str, body: Json, status: int) -> web.Response:
        if blocks := _card_in(body):
            actions = [each for block in blocks for each in block.get("actions", [])[:_MOST_ACTIONS]]
            text = words_in([block for block in blocks if block["type"] == "RichTextBlock"])
            self.note((chat, name), chat, text, [(each["title"], each) for each in actions])
        else:
            self.note(
                (chat, name), chat, body["text"] if body.get("textFormat") == "plain" else shown(body["text"]), []
            )
        return web.json_response({"id": name}, status=status)

    def _next_id(self) -> str:
        self._last_id = max(self._last_id + 1, int(self.clock() * 1000))
        return str(self._last_id)


def _card_in(body: Json) -> list[Json]:
    cards = [each["content"] for each in body.get("attachments") or () if each["contentType"] == CONTENT_TYPE]
    return cards[0]["body"] if cards else []


def _content_refusal(body: Json) -> web.Response | None:
    if blocks := _card_in(body):
        if body.get("text"):  # Teams would post two messages, which can then be neither named nor changed.
            return _refusal(400, "BadSyntax")
        size = len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")).encode("utf-16-le"))
        return _refusal(413, "MessageSizeTooBig") if size > _LARGEST_MESSAGE else None
    if body.get("type") != "message" or not body.get("text", "").strip():
        return _refusal(400, "BadSyntax")
    return _refusal(413, "MessageSizeTooBig") if len(body["text"].encode("utf-16-le")) > _LARGEST_MESSAGE else None


def _refusal(status: int, code: str) -> web.Response:
    return web.json_response({"error": {"code": code, "message": code}}, status=status)


def as_html(markdown: str) -> str:
    parsed = _MARKDOWN.parse(markdown)
    for child in (child for token in parsed for child in token.children or []):
        if child.type == "softbreak":
            child.type, child.content = "text", " "
    return str(_MARKDOWN.renderer.render(parsed, _MARKDOWN.options, {}))


def shown(markdown: str) -> str:
    """What a reader sees of a bot's Markdown. As in Teams, HTML in it is obeyed, and a bare newline is a space."""
    blocks = (re.sub(r"<[^<>]*>", "", block).strip("\n") for block in _BLOCK_END.split(as_html(markdown)))
    return html.unescape("\n\n".join(filter(None, blocks)))
