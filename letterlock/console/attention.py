"""The first page: whatever needs a person, each item with what it is about."""

from typing import Any

from fastapi import Response

from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_hub.attention import GROUPS
from letterlock_hub.errors import NotFound
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_service import bulk
from letterlock_service.views import cards, choices

pages = Pages()

FIRST_OF_A_GROUP = 10
PAGE_OF_A_GROUP = 50
_FIRST = wire.AttentionFilter(limit=FIRST_OF_A_GROUP)


@pages.get("/")
async def attention_page(context: RequestContext) -> Response:
    asked = context.asked("group", "after")
    if (chosen := asked.pop("group", None)) and chosen not in GROUPS:
        raise NotFound("group")
    wanted = wire.AttentionFilter.model_validate(asked | {"limit": PAGE_OF_A_GROUP}) if chosen else _FIRST

    def read(tx: Transaction, caller: Caller) -> dict[str, Any]:
        groups = [cards.group(tx, caller, name, wanted) for name in ([chosen] if chosen else GROUPS)]
        shown = [group for group in groups if group.cards]
        return {"groups": shown, "held": [] if shown else cards.held(tx, caller), **choices.of(tx, caller)}

    return await context.page("attention.html", chosen=chosen, **await context.call.read(read))


@pages.post("/selection")
async def act_on_selection(context: RequestContext) -> Response:
    def pairs(name: str) -> dict[str, str]:
        return dict(str(each).partition(" ")[::2] for each in context.form.getlist(name))

    kinds = pairs("through") if context.text("all") else {}
    selection = bulk.Selection(pairs("item"), [wire.BulkDismissal(kind=kind, through=id) for kind, id in kinds.items()])
    if context.text("do") == "admit":
        return context.go("admitted", about=str(await context.call.write(bulk.admit, selection)))
    return context.go("dismissed", about=str(await context.call.write(bulk.dismiss, selection)))
