"""Routes for conversations and messages."""

from typing import Annotated

from fastapi import Query

from letterlock.api.guard import AsAnyone, as_for, guarded_router
from letterlock_client import models as wire
from letterlock_hub import access
from letterlock_service import asking, searching, serializers, task_admin
from letterlock_service.runtime.hub import Call

router = guarded_router("conversations")

MessageFilter = Annotated[wire.MessageFilter, Query()]


@router.get("/conversations")
async def list_conversations(
    call: AsAnyone, wanted: Annotated[wire.ConversationFilter, Query()]
) -> wire.Page[wire.Conversation]:
    return await searching.conversations(call, wanted)


@router.get("/conversations/{id}")
async def get_conversation(call: AsAnyone, id: str) -> wire.Conversation:
    return await call.read(
        lambda tx, caller: serializers.conversation_for(tx, caller, access.readable_conversation(tx, caller, id))
    )


@router.patch("/conversations/{id}")
async def change_conversation(
    call: Annotated[Call, as_for(task_admin.change_conversation)], id: str, body: wire.ConversationChange
) -> wire.Conversation:
    """Pause or resume it, or give it and its unclaimed tasks to another agent."""
    return serializers.conversation(await call.write(task_admin.change_conversation, id, body))


@router.get("/conversations/{id}/messages")
async def list_conversation_messages(
    call: Annotated[Call, as_for(searching.messages)], id: str, wanted: MessageFilter
) -> wire.Page[wire.Message]:
    await call.read(access.readable_conversation, id)
    return await searching.messages(call, wanted.model_copy(update={"conversation": id}))


@router.get("/messages")
async def list_messages(
    call: Annotated[Call, as_for(searching.messages)], wanted: MessageFilter
) -> wire.Page[wire.Message]:
    return await searching.messages(call, wanted)


@router.get("/messages/{id}")
async def get_message(call: Annotated[Call, as_for(searching.message)], id: str) -> wire.Message:
    return await call.read(searching.message, id)


@router.post("/messages/{id}/admit")
async def admit_message(
    call: Annotated[Call, as_for(task_admin.admit)], id: str, body: wire.Admission | None = None
) -> wire.Message:
    """Release a message that is quarantined or set aside, as though it arrived now."""
    return serializers.message(await call.write(task_admin.admit, id, body or wire.Admission()))


@router.post("/messages/{id}/assign")
async def assign_message(
    call: Annotated[Call, as_for(asking.assign)], id: str, body: wire.AnswerAssignment
) -> wire.Message:
    """Make a message that is quarantined or ignored the answer to a task's question."""
    return await call.write(asking.assign, id, body)
