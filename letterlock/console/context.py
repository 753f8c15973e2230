"""One request from a browser: who it is from, what it sent, and the ways to answer it."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData, UploadFile

from letterlock.console import rendering
from letterlock_hub.errors import NotFound
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_service import attention, chatting
from letterlock_service.runtime.hub import Call, Hub
from letterlock_service.views import choices, editable


@dataclass
class PublicContext:
    """Anyone, signed in or not."""

    request: Request
    form: FormData = field(default_factory=FormData)
    labels: dict[str, str] = field(default_factory=dict)
    """What the form calls its fields, for an error to name them by."""

    @property
    def hub(self) -> Hub:
        hub: Hub = self.request.app.state.hub
        return hub

    @property
    def cookie_name(self) -> str:
        """Cookies know no ports, and two hubs may share a host."""
        return f"letterlock-{self.hub.vault.digest('cookie')[:8]}"

    @property
    def csrf(self) -> str:
        return self.hub.vault.digest("csrf", self.request.cookies.get(self.cookie_name))

    @property
    def here(self) -> str:
        """The page that is asked for, or that a form was sent from."""
        if self.request.method == "POST":
            return local(self.text("back"))
        query = [each for each in self.request.query_params.multi_items() if each[0] not in ("done", "about")]
        return local(f"{self.request.scope['raw_path'].decode('latin-1')}?{urlencode(query)}".removesuffix("?"))

    def text(self, name: str) -> str:
        value = self.form.get(name)
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def uploads(self) -> list[UploadFile]:
        return [each for each in self.form.getlist("file") if isinstance(each, UploadFile) and each.filename]

    def asked(self, *names: str) -> dict[str, str]:
        """The query's values, without the empty ones that a form sends for whatever is not chosen."""
        return {name: value for name in names if (value := self.request.query_params.get(name))}

    def render(self, template: str, *, status: int = 200, **values: Any) -> Response:
        known = {"here": self.here, "csrf": self.csrf, "done": self.request.query_params.get("done")}
        return HTMLResponse(rendering.render(template, known | values), status)

    def go(self, done: str | None = None, to: str | None = None, *, about: str | None = None) -> Response:
        """Go to a page, by default the one that the form was on. `done` is a key of `wording.DONE`.

        `about` is the id of the action that it was done to, or the number of items.
        """
        parts = urlsplit(to or self.here)
        added = [(name, value) for name, value in (("done", done), ("about", about)) if value is not None]
        query = urlencode([*parse_qsl(parts.query), *added])
        return RedirectResponse(parts._replace(query=query).geturl(), 303)


@dataclass(kw_only=True)
class RequestContext(PublicContext):
    """The request of an operator who is signed in."""

    call: Call

    async def page(self, template: str, *, status: int = 200, **values: Any) -> Response:
        frame = await self.call.read(_frame, self.request.query_params.get("about", ""))
        return self.render(template, status=status, me=self.call.caller, **frame, **values)


def _frame(tx: Transaction, caller: Caller, about: str) -> dict[str, Any]:
    return {
        "about": _name(tx, caller, about),
        "now": tx.now,
        "has_chat": bool(chatting.channels_of(tx, caller)),
        "workspace": choices.workspace_name(tx, caller),
        "waiting": attention.count(tx, caller, most=rendering.MOST_COUNTED + 1),
    }


def _name(tx: Transaction, caller: Caller, about: str) -> str:
    """Anyone can write a link, so its words never reach the page."""
    if re.fullmatch(r"[0-9]{1,9}", about):
        return f"{int(about):,}"
    try:
        return editable.recipient(tx, caller, about) if re.fullmatch(r"act_\w+", about) else ""
    except NotFound:
        return ""


def local(address: str) -> str:
    """An address that was handed in is followed only within this hub."""
    is_plain = address.isascii() and address.isprintable() and "\\" not in address
    return address if is_plain and address.startswith("/") and not address.startswith("//") else "/"
