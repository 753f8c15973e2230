"""Find the connection that leads to the model, or make it, before any task is claimed."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from letterlock_client import routes
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError
from letterlock_client.loopback import is_loopback
from letterlock_client.models import NewConnection
from letterlock_hub.errors import CannotStart

KEY_VARIABLE = "MODEL_API_KEY"
OWNER_VARIABLE = "LETTERLOCK_OWNER_TOKEN"


def named(agents: Mapping[str, Connection], name: str, option: str = "--connection") -> str:
    for agent, hub in agents.items():
        if (found := next((each for each in hub.items("/connections") if each["name"] == name), None)) is None:
            raise CannotStart(
                f"{option} {name}: there is no such connection, or {agent} is not among its `agents`. "
                "`letterlock connection list` shows those that it may use."
            )
        if found["warnings"] and option == "--connection":  # Every task would spend its attempts.
            raise CannotStart(f"The connection {name}: {' '.join(found['warnings'])}")
    return name


def at(agents: Mapping[str, Connection], url: str) -> str:
    """The one with that URL that all these agents may use. With an owner's token at hand, it is made or shared."""
    try:
        url = NewConnection(name="model", url=url.strip().rstrip("/").removesuffix("/chat/completions")).url or ""
    except ValidationError as error:
        raise CannotStart(f"--model-url {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    usable = [{each["name"] for each in hub.items("/connections") if each["url"] == url} for hub in agents.values()]
    if shared := set.intersection(*usable):
        return named(agents, min(shared))
    key, name = os.environ.get(KEY_VARIABLE, "").strip(), _name_for(url)
    if token := os.environ.get(OWNER_VARIABLE, "").strip():
        with Connection(next(iter(agents.values())).url, token) as owner:
            return named(agents, _provide(owner, name, url, key, list(agents)))
    needs_key = key or not is_loopback(urlsplit(url).hostname or "")
    words = ["letterlock", "connection", "add", name, "--preset", "openai", "--url", url]
    words += ["--secret", KEY_VARIABLE] if needs_key else ["--auth", "none"]
    raise CannotStart(
        f"No connection to {url} is open to {', '.join(agents)}. With an owner's token, run "
        f"`{shlex.join([*words, '--agent', ','.join(agents)])}`. Or put that token in {OWNER_VARIABLE}, and run this "
        "again."
    )


def _provide(owner: Connection, name: str, url: str, key: str, agents: list[str]) -> str:
    try:
        for each in owner.items("/connections"):
            if each["url"] == url and each["preset"] == "openai" and "agents" in each:
                everyone = [*each["agents"], *agents]
                owner.call(routes.change_connection(each["name"], agents=everyone, revision=each["revision"]))
                return str(each["name"])
        how: dict[str, Any] = {"secret": key} if key else {"auth": "none"}
        owner.call(routes.add_connection(name=name, preset="openai", url=url, agents=agents, **how))
    except ApiError as error:
        raise CannotStart(f"The connection to {url} could not be made with {OWNER_VARIABLE}. {error}") from None
    return name


def _name_for(url: str) -> str:
    return "model-" + re.sub(r"[^a-z0-9]+", "-", urlsplit(url).netloc.lower()).strip("-")[:50]
