"""What `--connection` gives a command: the variables that lead its SDKs to the hub, and the task token as their key."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from letterlock.runner import git_config, harnesses
from letterlock_client import routes, via
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError
from letterlock_client.models import UsableConnection
from letterlock_client.presets import NO_PRESET, PRESETS
from letterlock_hub.errors import CannotStart
from letterlock_ops.confinement import Confinement

_SHORTEST_KEY = 8
"""Anything shorter is a placeholder, such as `ollama`."""


@dataclass(frozen=True)
class Variables:
    """Those that a preset's programs read."""

    urls: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()
    """They would hold a real key, or lead past the hub."""


_BY_PRESET = {
    "openai": Variables(("OPENAI_BASE_URL",), ("OPENAI_API_KEY",), ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN")),
    "anthropic": Variables(
        ("ANTHROPIC_BASE_URL",), ("ANTHROPIC_API_KEY",), ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
    ),
    "github": Variables(
        ("GITHUB_API_URL",), ("GITHUB_TOKEN",), ("GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
    ),
}


def url_variable(name: str) -> str:
    return f"LETTERLOCK_VIA_{re.sub('[^A-Z0-9]', '_', name.upper())}"


@dataclass(frozen=True)
class Connections:
    each: Sequence[UsableConnection]
    given: Mapping[str, str]
    """The commands' other variables."""

    @classmethod
    def asked(cls, hub: Connection, names: Sequence[str], given: Mapping[str, str]) -> "Connections":
        found = [_looked_up(hub, name) for name in dict.fromkeys(names)]
        for one, other in combinations(found, 2):
            if shared := next((each for each in _settings(one) if each in _settings(other)), None):
                raise CannotStart(
                    f"The connections {one.name} and {other.name} would both set {shared}. Leave one out: commands "
                    "can still call it, at $LETTERLOCK_URL/v1/via/NAME."
                )
        for each in found:
            known = _variables(each)
            if name := next((name for name in (*known.urls, *known.keys, *known.rivals) if name in given), None):
                raise CannotStart(f"Leave out --env {name}. With --connection {each.name}, the hub adds the real key.")
            if each.git_url:
                git_config.count(given)
            if each.warnings and _is_a_model(each):  # Every task would spend its attempts.
                raise CannotStart(f"--connection {each.name}: {' '.join(each.warnings)}")
        return cls(found, given)

    def require_no_key(self, commands: Sequence[Sequence[str]]) -> None:
        """The runner's own key might be passed on under another name."""
        handed = [*self.given.values(), *(word for words in commands for word in words)]
        for each in self.each:
            known = _variables(each)
            for name in (*known.keys, *known.rivals):
                if len(key := os.environ.get(name, "").strip()) >= _SHORTEST_KEY and any(key in it for it in handed):
                    raise CannotStart(
                        f"That would hand a command your {name}, in an --env or an argument. Leave it out. "
                        f"With --connection {each.name}, the hub adds the real key."
                    )

    def require_models(self, commands: Sequence[Sequence[str]]) -> None:
        """For commands that can reach the hub alone."""
        if any("/v1/via/" in text for texts in (*commands, self.given.values()) for text in texts):
            return  # The user leads them to a model.
        programs = {Path(words[0]).name for words in commands}
        for preset, harness in harnesses.BY_PRESET.items():
            if harness.variable in self.given or any(each.preset == preset for each in self.each):
                continue
            keys = [f"A command with --env {name}" for name in _BY_PRESET[preset].keys if name in self.given]
            if who := next(iter([*programs & {harness.program}, *keys]), None):
                raise CannotStart(
                    f"{who} could not reach its model, since --connection closes the network. Add a connection with "
                    f"--preset {preset} and name it too, or open the model's host with --allow-port HOST:443."
                )

    @property
    def has_a_model(self) -> bool:
        return any(map(_is_a_model, self.each))

    @property
    def git_urls(self) -> list[str]:
        return [each.git_url for each in self.each if each.git_url]

    @property
    def replaces_claudes_folder(self) -> bool:
        return any(each.preset == "anthropic" for each in self.each) and not self.given.get(harnesses.CLAUDE.variable)

    def close_logins(self, confinement: Confinement) -> None:
        for each in self.each:
            if harness := harnesses.BY_PRESET.get(each.preset or ""):
                confinement.denied += harness.closed(self.given)
                confinement.readable += harness.readable(self.given)

    def variables(self, hub_url: str, token: str, folder: Path) -> dict[str, str]:
        """For one run, whose private `folder` gets the settings of git, Claude Code and Codex."""
        found: dict[str, str] = {}
        settings: list[git_config.Setting] = []
        for each in self.each:
            url, known = via.base_url(hub_url, each.name), _variables(each)
            found |= dict.fromkeys((url_variable(each.name), *known.urls), url) | dict.fromkeys(known.keys, token)
            if harness := harnesses.BY_PRESET.get(each.preset or ""):
                found |= harness.prepare(folder, hub_url, url, self.given)
            if each.git_url:
                settings += git_config.through(url, each.git_url)
        if settings:
            found |= git_config.put_first(settings, folder / "gitconfig", self.given)
            found |= git_config.as_variables([*settings, *git_config.for_hub(hub_url)], self.given)
        return found


def _looked_up(hub: Connection, name: str) -> UsableConnection:
    try:
        return UsableConnection.model_validate(hub.call(routes.connection(name)))
    except ApiError as error:
        if error.code not in ("not_found", "forbidden", "invalid_request", "bad_id"):
            raise
        raise CannotStart(
            f"--connection {name}: there is no such connection, or this agent is not among its `agents`. "
            "`letterlock connection list` shows those that it may use."
        ) from None


def _is_a_model(connection: UsableConnection) -> bool:
    return bool(PRESETS.get(connection.preset or "", NO_PRESET).model_calls)


def _variables(connection: UsableConnection) -> Variables:
    return _BY_PRESET.get(connection.preset or "", Variables())


def _settings(connection: UsableConnection) -> list[str]:
    for_git = [f"git's way to {connection.git_url.rstrip('/')}"] if connection.git_url else []
    return [*_variables(connection).urls, *for_git, url_variable(connection.name)]
