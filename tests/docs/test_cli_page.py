"""The docs keep up with the command line."""

import re
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from letterlock.cli import app
from tools.reference.cli import leaves

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/cli.md").read_text()


@pytest.fixture(scope="module")
def commands():
    return dict(leaves(typer.main.get_command(app), "letterlock"))


def test_every_command_on_every_page_exists_with_its_options(commands):
    """Some need a provider or a live hub, so no test can follow their page."""
    pages = "\n".join(each.read_text() for each in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    blocks = "".join(re.findall(r"```(?:sh|bash)\n(.*?)```", pages, re.DOTALL)).replace("\\\n", " ")
    written = re.findall(r"(?:^|[ (])(?<!-u )(letterlock [a-z].*?)(?= -- | [|&>#]|[();]|$)", blocks, re.MULTILINE)

    assert len(written) > 100
    for line in written:
        (command,) = [each for name, each in commands.items() if f"{line} ".startswith(f"{name} ")] or [None]
        assert command, line
        known = {option for each in command.params for option in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r" (--[a-z-]+)", line)) <= known | {"--help"}, line


def test_every_client_command_takes_json(commands):
    without = {name for name, command in commands.items() if not any("--json" in each.opts for each in command.params)}

    assert without == {f"letterlock {name}" for name in ("serve", "worker", "demo", "mcp", "via")}


def test_the_pages_toml_applies(hub, tmp_path):
    (file := tmp_path / "hub.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    variables = {"LETTERLOCK_URL": hub.url, "LETTERLOCK_TOKEN": hub.owner.token, "HELP_SMTP_PASSWORD": "s3cret"}

    result = CliRunner().invoke(app, ["apply", str(file)], env=variables)

    assert result.exit_code == 0, result.output
    assert hub.owner.get("/channels/help")["routes"] == [{"subject": "invoice", "agent": "billing"}]
