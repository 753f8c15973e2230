"""The prompt names only the ways to reply that its command has."""

import re
import shlex
from pathlib import Path

import pytest

from letterlock.runner import ways

PAGE = (Path(__file__).parents[3] / "docs/runner.md").read_text().replace("\\\n", " ")


def way(line, *said, writes_mcp_config=False):
    (found,) = ways.of_each([shlex.split(line)], said, writes_mcp_config=writes_mcp_config)
    return found


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_the_recipes_are_told_of_tools(program):
    assert way(re.search(rf"-- +({program} .*)", PAGE)[1]) == "mcp"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("/srv/agent.sh", "shell"),
        ("/opt/codex/agent.sh exec", "shell"),
        ("claude -p --allowedTools Bash", "shell"),
        ("claude -p --mcp-config mine.json", "mcp"),
        ("npx @openai/codex@0.177.3 exec -", "mcp"),
        ("sh -c 'cd /srv && codex -m small exec -'", "mcp"),
        ("/bin/codex exec --sandbox danger-full-access -", "shell"),
        ("python examples/model_agent.py", "own"),
    ],
)
def test_a_command_is_known_by_its_words(line, expected):
    assert way(line) == way(line, "auto") == expected
    assert way(line, "both") == "both"


def test_a_command_that_is_given_an_mcp_configuration_is_told_of_tools():
    assert way("python agent.py", writes_mcp_config=True) == "mcp"
