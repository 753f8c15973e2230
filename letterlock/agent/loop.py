"""pydantic-ai's loop of model calls and tool calls, joined to one attempt's model and tools.

Its own OpenAI model and MCP toolset are not used: with their SDKs, the hub and the agent would pass 200 MB.
"""

from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Any, Protocol

import pydantic_ai
from pydantic_ai import Agent, ModelRetry, RunContext, Tool, UsageLimits
from pydantic_ai.exceptions import UnexpectedModelBehavior, UsageLimitExceeded
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    RetryPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings
from pydantic_ai.toolsets import FunctionToolset
from pydantic_ai.usage import RequestUsage

from letterlock.agent import wording
from letterlock.agent.endpoint import Answer

pydantic_ai.BANNER_ENABLED = False

MOST_MODEL_CALLS = 20
MOST_SLIPS = 4
"""Answers in plain text, or bad calls of one tool."""


class OutOfCalls(Exception):
    """For `ask` to raise."""


class Work(Protocol):
    """Either method ends the loop by raising."""

    async def ask(self) -> Answer: ...

    async def use(self, call: str, name: str, arguments: dict[str, Any]) -> str: ...

    def correct(self, call: str, words: str) -> None:
        """Tell the model what was wrong with a call."""


class _Model(Model):
    def __init__(self, work: Work) -> None:
        """The library's own, and a profile with no window, would each load its list of prices, which takes 6 MB."""
        self.work, self._profile = work, ModelProfile(context_window=None)

    @property
    def model_name(self) -> str:
        return "connection"

    @property
    def system(self) -> str:
        return "letterlock"

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        for part in messages[-1].parts:
            if isinstance(part, RetryPromptPart) and part.tool_name:
                self.work.correct(part.tool_call_id, part.model_response())
            elif isinstance(part, ToolReturnPart):  # Only of a call that the library answered by itself.
                self.work.correct(part.tool_call_id, part.model_response_str())
        answer = await self.work.ask()
        calls = [ToolCallPart(it.name, "?" if it.arguments is None else it.arguments, it.id) for it in answer.calls]
        # The hub counts the tokens and their cost. Without figures here, the library would work them out too.
        usage = RequestUsage(output_tokens=1, cost=Decimal(0))
        return ModelResponse([*calls] if calls else [TextPart(answer.text or "…")], usage=usage)


async def run(work: Work, tools: Sequence[str]) -> None:
    """Return only if the model has used up its calls."""
    model, limits = _Model(work), UsageLimits(request_limit=MOST_MODEL_CALLS + 1)
    try:
        await _agent(tuple(tools)).run("The task.", model=model, deps=work, usage_limits=limits, infer_name=False)
    except (OutOfCalls, UsageLimitExceeded, UnexpectedModelBehavior):
        return


@cache
def _agent(tools: tuple[str, ...]) -> Agent[Work, str]:
    toolset = FunctionToolset(list(map(_tool, tools)), max_retries=MOST_SLIPS)
    agent = Agent[Work, str](toolsets=[toolset], retries=MOST_SLIPS, deps_type=Work)
    agent.instrument = False

    @agent.output_validator
    async def refuse(_: str) -> str:
        raise ModelRetry(wording.NOT_EXPLICIT)

    return agent


def _tool(name: str) -> Tool[Work]:
    """Its server checks the arguments."""

    async def use(context: RunContext[Work], /, **arguments: Any) -> str:
        return await context.deps.use(context.tool_call_id or "", name, arguments)

    return Tool.from_schema(use, name, None, {"type": "object"}, takes_ctx=True, sequential=True)
