"""Tell from a command's words how its model can reach the hub, so that the prompt names the right way."""

import re
from collections.abc import Sequence
from typing import Literal, cast, get_args

from letterlock_hub.errors import CannotStart

MCP_PLACEHOLDER = "{mcp_config}"

Way = Literal["shell", "mcp", "both", "own"]
"""The `letterlock` command, the hub's MCP tools, either, or tools that the program itself gives its model."""

# The example of 0.1.0, of which people have copies.
_EXAMPLE = re.compile(r"\bmodel_agent\b")
# Also behind `npx`, `env` or `sh -c`. Its sandbox has no network, unless it is turned off.
_CODEX = re.compile(r"(?:^|[ /])codex(?:@\S+)? (?:.* )?(?:exec|e)(?: |$)")
# A harness, or a script named after one, may have the hub's tools from a configuration of its own.
_MAY_HAVE_TOOLS = re.compile(r"(?:^|[ /])(?:claude|codex)[^ /]*(?: |$)| --\S*mcp")
_NO_SHELL = re.compile(r"--disable[ =]shell_tool|features\.shell_tool ?= ?false")
_NO_SANDBOX = re.compile(
    r"danger-full-access|--dangerously-bypass-approvals-and-sandbox|--yolo|network_access ?= ?true"
)


def of_each(commands: Sequence[Sequence[str]], said: Sequence[str], *, writes_mcp_config: bool = False) -> list[Way]:
    """`said` is what --reply-with gave: nothing, one way for all commands, or one for each."""
    if any(each not in ("auto", *get_args(Way)) for each in said):
        raise CannotStart(f"--reply-with takes one of: auto, {', '.join(get_args(Way))}.")
    if len(said) not in (0, 1, len(commands)):
        raise CannotStart("Give --reply-with once for all commands, or once for the command and each --fallback.")
    each_said = said if len(said) > 1 else [*said, "auto"][:1] * len(commands)
    return [
        _guessed(" ".join(command), writes_mcp_config) if way == "auto" else cast(Way, way)
        for command, way in zip(commands, each_said, strict=True)
    ]


def _guessed(line: str, writes_mcp_config: bool) -> Way:
    if MCP_PLACEHOLDER in line or (_CODEX.search(line) and (_NO_SHELL.search(line) or not _NO_SANDBOX.search(line))):
        return "mcp"
    if _EXAMPLE.search(line):
        return "own"
    return "both" if writes_mcp_config or _MAY_HAVE_TOOLS.search(line) else "shell"
