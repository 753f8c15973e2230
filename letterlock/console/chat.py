"""The page on which an operator talks to an agent, through a channel of kind `web`."""

from fastapi import Response
from pydantic import BaseModel, Field

from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_hub.conversations.messages import LAST_POSITION
from letterlock_service import chatting
from letterlock_service.files import transfer
from letterlock_service.views import chat

pages = Pages()


class _Wanted(BaseModel):
    before: int | None = Field(None, ge=1, le=LAST_POSITION)


@pages.get("/chat")
@pages.get("/chat/{name}")
async def chat_page(context: RequestContext, name: str | None = None) -> Response:
    before = _Wanted.model_validate(context.asked("before")).before
    return await context.page("chat.html", before=before, **await context.call.read(chat.read, name, before))


@pages.post("/chat/{name}", files=True)
async def say(context: RequestContext, name: str) -> Response:
    context.labels = {"text": "Message"}
    files = [transfer.as_file(each.filename, each.content_type, await each.read()) for each in context.uploads()]
    await chatting.say(context.call, name, context.text("key"), context.text("text"), files)
    return context.go()


@pages.post("/chat/{name}/choose")
async def choose(context: RequestContext, name: str) -> Response:
    await chatting.choose(context.call, name, context.text("key"), context.text("offer"), context.text("choice"))
    return context.go()
