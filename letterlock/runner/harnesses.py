"""Keep Claude Code and Codex from the user's saved logins, and give each run a folder of settings in their place.

The whole usual folder is closed, since a login that is renewed during a run is a new file, which nothing would cover.
"""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_CODEX_CONFIG = """\
model_provider = "letterlock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
shell_environment_policy.ignore_default_excludes = true
features = {{ plugins = false, apps = false }}

[model_providers.letterlock]
name = "Letterlock"
base_url = {model}
env_key = "OPENAI_API_KEY"

[mcp_servers.letterlock]
url = {mcp}
bearer_token_env_var = "LETTERLOCK_TOKEN"
required = true
default_tools_approval_mode = "approve"
"""


@dataclass(frozen=True)
class Harness:
    program: str
    variable: str
    """It names the folder of settings."""
    folder: str
    """The usual one, in the user's home. Files beside it whose names begin the same way belong to it."""
    login: str
    programs: tuple[str, ...]
    """Where in that folder an installer may have put the program itself."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    furnish: Callable[[Path, str, str], None] = lambda _folder, _hub_url, _via_url: None

    def closed(self, given: Mapping[str, str]) -> list[Path]:
        """A folder that the user gives the commands stays open, but for its login."""
        usual = self._usual(given)
        beside = [Path(f"{each}.json") for each in usual]
        beside += [copy for file in beside for copy in file.parent.glob(f"{file.name}.*")]
        if not (chosen := given.get(self.variable)):
            return [*usual, *beside]
        own = Path(chosen).resolve()
        return [own / self.login, *beside, *(each for each in usual if not own.is_relative_to(each.resolve()))]

    def readable(self, given: Mapping[str, str]) -> list[Path]:
        return [each / name for each in self._usual(given) for name in self.programs]

    def prepare(self, private: Path, hub_url: str, via_url: str, given: Mapping[str, str]) -> dict[str, str]:
        found = {name: value for name, value in self.defaults.items() if name not in given}
        if not given.get(self.variable):
            (folder := private / self.folder).mkdir(0o700)
            self.furnish(folder, hub_url, via_url)
            found[self.variable] = str(folder)
        return found

    def _usual(self, given: Mapping[str, str]) -> list[Path]:
        homes = filter(None, [os.environ.get("HOME"), given.get("HOME")])
        folders = [Path(home, self.folder) for home in homes]
        folders += map(Path, filter(None, [os.environ.get(self.variable)]))
        return list(dict.fromkeys(each.absolute() for each in folders))


def _configure_codex(folder: Path, hub_url: str, via_url: str) -> None:
    """Codex reads no variable for its base URL, and its own provider would try WebSockets first."""
    config = _CODEX_CONFIG.format(model=json.dumps(via_url), mcp=json.dumps(f"{hub_url}/mcp"))
    (folder / "config.toml").write_text(config)


CLAUDE = Harness(
    "claude",
    "CLAUDE_CONFIG_DIR",
    ".claude",
    ".credentials.json",
    ("local",),
    {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
)
BY_PRESET = {
    "anthropic": CLAUDE,
    "openai": Harness("codex", "CODEX_HOME", ".codex", "auth.json", ("bin", "packages"), furnish=_configure_codex),
}
