"""Finding messages, one message in full, and downloads."""

import asyncio
import re

from fastapi import Response
from markupsafe import Markup

from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock.console.rendering import address
from letterlock.web import as_download
from letterlock_client import models as wire
from letterlock_hub import access
from letterlock_hub.conversations import timeline
from letterlock_hub.identity.caller import Caller
from letterlock_hub.search.words import Terms
from letterlock_hub.store import Transaction
from letterlock_service import searching, why
from letterlock_service.files import reading, transfer
from letterlock_service.views import choices

pages = Pages()

RESULTS = 25
LONGEST_QUERY = 900
BEFORE_A_MATCH = 80
EXCERPT = 280


@pages.get("/search")
async def search_page(context: RequestContext) -> Response:
    filters = context.asked("channel", "direction")
    query = context.request.query_params.get("q", "").replace("\0", " ")[:LONGEST_QUERY]
    found, typed = None, re.findall(r'[^\s"“”„]+', query)
    if Terms.of(query):
        asked = filters | context.asked("after") | {"q": query, "order": "desc", "limit": RESULTS}
        found = await searching.messages(context.call, wire.MessageFilter.model_validate(asked))
    return await context.page(
        "search.html",
        query=query,
        filters=filters,
        found=found,
        typed=typed,
        excerpts={each.id: _excerpt(each.text, typed) for each in (found.items if found else ())},
        **await context.call.read(choices.for_filters),
    )


def _excerpt(text: str, typed: list[str]) -> str:
    first = re.search("|".join(map(re.escape, typed)), text[:100_000], re.IGNORECASE)
    start = max(0, first.start() - BEFORE_A_MATCH) if first else 0
    return "…" * (start > 0) + text[start : start + EXCERPT] + "…" * (start + EXCERPT < len(text))


@pages.get("/messages/{id}")
async def message_page(context: RequestContext, id: str) -> Response:
    from letterlock_connectors.email.mime.formatted import formatted

    message, html = await context.call.read(searching.message, id), None
    if has_raw := message.action is None:
        raw = await context.call.read(transfer.raw_message, id)
        html = await asyncio.to_thread(formatted, raw)
    explained = await why.explain(context.call, id)
    return await context.page(
        "message.html", message=message, html=html and Markup(html), has_raw=has_raw, why=explained
    )


@pages.get("/messages/{id}/place")
async def go_to_message(context: RequestContext, id: str) -> Response:
    def place(tx: Transaction, caller: Caller) -> str:
        message = access.message(tx, caller, id)
        page = address(f"/conversations/{message.conversation_id}", {"after": timeline.page_of(tx, message)})
        return f"{page}#{message.action_id or message.id}"

    return context.go(to=await context.call.read(place))


@pages.get("/messages/{id}/raw")
async def download_message(context: RequestContext, id: str) -> Response:
    return as_download(await context.call.read(transfer.raw_message, id), id)


@pages.get("/files/{id}")
async def download_file(context: RequestContext, id: str) -> Response:
    """Always as plain bytes: under its own type, a mailed script would pass the content security policy."""
    file, content = await reading.download(context.call, id)
    return as_download(content, file.filename or file.id)


@pages.get("/files/{id}/text")
async def file_page(context: RequestContext, id: str) -> Response:
    file, read, problem = await context.call.read(access.attachment, id), None, None
    try:
        read = await reading.text(context.call, id, wire.TextPaging.model_validate(context.asked("after")))
    except reading.Unreadable as error:
        problem = error.detail
    return await context.page("file.html", file=file, read=read, problem=problem)
