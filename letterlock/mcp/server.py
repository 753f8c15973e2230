"""The tools that one token is offered, as a server of the official SDK."""

from typing import TYPE_CHECKING, Any

import structlog
from pydantic import ValidationError

from letterlock.mcp import calling, memory, newer, reading, schedules, sending, tasks, wording
from letterlock.mcp.tool import Listing, Session, Tool
from letterlock_client.errors import ApiError
from letterlock_hub.installed import VERSION

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server

log = structlog.get_logger(__name__)

TOOLS: list[type[Tool]] = [
    tasks.ClaimTask,
    tasks.GetTask,
    reading.ReadConversation,
    reading.ReadAttachment,
    reading.SearchMessages,
    calling.CallService,
    tasks.AddNote,
    memory.Remember,
    memory.Forget,
    sending.SendProgress,
    sending.SendReply,
    sending.CancelReply,
    sending.SendMessage,
    tasks.CompleteTask,
    tasks.FailTask,
    tasks.Escalate,
    tasks.Wait,
    tasks.Expect,
    tasks.Ask,
    tasks.CreateTask,
    schedules.CreateSchedule,
    schedules.ListSchedules,
    schedules.ChangeSchedule,
    schedules.CancelSchedule,
]
PROBLEMS_NAMED = 5
LONGEST_NAME = 80


def tools_for(session: Session) -> list[Listing]:
    return [tool.offer(session) for tool in _offered(session).values()]


async def use(session: Session, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    offered, call, refused = _offered(session), None, None
    try:
        if (tool := offered.get(name)) is None:
            raise ApiError("no_such_tool", f"This token has only these tools: {', '.join(offered)}.")
        call = _parsed(tool, arguments, session)
        page = await call.run(session)
    except ApiError as error:
        refused = error
    except Exception:  # Over HTTP, the API's own faults arrive here.
        log.exception("mcp.crashed", tool=name)
        refused = ApiError("internal_error", "")
    if refused:
        page = wording.refusal(refused, name, can_claim=not session.task_id)
    is_unread = session.is_a_workers and not refused and isinstance(call, sending.SendReply) and not call.interim
    # Asking a hub that is away would only double the wait.
    if not (is_unread or (refused and refused.is_transient)):
        token = call.task_token if call else str(arguments.get("task_token") or "") or None
        try:
            await newer.add_to(page, session, token, refused.messages if refused else [])
        except Exception:  # The call has taken effect, so its result must reach the model.
            log.exception("mcp.crashed", tool=name)
    return page.result(is_error=refused is not None)


def server_for(session: Session) -> "Server[Any]":
    # These are large, and the built-in agent uses the tools without them.
    import mcp_types
    from mcp.server.lowlevel import Server

    def listed(tool: Listing) -> mcp_types.Tool:
        hints = mcp_types.ToolAnnotations(read_only_hint=tool.only_reads)
        return mcp_types.Tool(
            name=tool.name, description=tool.description, input_schema=tool.input_schema, annotations=hints
        )

    async def list_tools(_context: object, _params: object) -> mcp_types.ListToolsResult:
        return mcp_types.ListToolsResult(tools=list(map(listed, tools_for(session))))

    async def call_tool(_context: object, params: mcp_types.CallToolRequestParams) -> mcp_types.CallToolResult:
        return mcp_types.CallToolResult.model_validate(await use(session, params.name, params.arguments or {}))

    return Server(
        "letterlock",
        version=VERSION,
        instructions=wording.FOR_A_TASK if session.task_id else wording.FOR_AN_AGENT,
        get_tool_input_schema=lambda _: None,  # No argument is mirrored in a header, so a call need not list tools.
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _offered(session: Session) -> dict[str, type[Tool]]:
    return {tool.tool_name(): tool for tool in TOOLS if not session.task_id or tool.task_token_is != "not taken"}


def _parsed(tool: type[Tool], arguments: dict[str, Any], session: Session) -> Tool:
    """An error repeats no value, since one of them is a token."""
    arguments = {name: value for name, value in arguments.items() if not _is_left_empty(tool, name, value)}
    problems = [f"{name}: leave it out" for name in tool.withheld(session) if name in arguments]
    try:
        if not problems:
            return tool.model_validate(arguments)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, each['loc']))[:LONGEST_NAME]}: {each['msg']}" for each in error.errors()]
    raise ApiError("invalid_request", f"Nothing was done. Mend the arguments: {'; '.join(problems[:PROBLEMS_NAMED])}.")


def _is_left_empty(tool: type[Tool], name: str, value: Any) -> bool:
    """Some models fill in every argument. An empty `sender`, taken at its word, would match no message.

    Claude Code can send a null as the word, which as `no_reply` would be a reason to leave the sender unanswered.
    """
    if (field := tool.model_fields.get(name)) is None or field.is_required():
        return False
    if field.annotation is Any:
        return bool(value == "null")
    return value in (None, "", [], "null", ["null"])
