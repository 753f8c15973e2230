"""Work out what to set up, and test all of it. Nothing is stored: a hub that does not exist yet is not even made."""

import os
from collections.abc import Iterator, Mapping
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvloop
from pydantic import ValidationError

from letterlock.cli import terminal
from letterlock.cli.failure import Failure
from letterlock.serve import IsolatedSettings
from letterlock.up import endpoint as model_api
from letterlock.up.endpoint import KEY_VARIABLE, KeyRefused
from letterlock.up.plan import Plan
from letterlock.up.questions import Questions
from letterlock_client import models as wire
from letterlock_connectors.email.settings import EmailSettings
from letterlock_connectors.loading import registry
from letterlock_hub.connections.table import origin
from letterlock_hub.errors import HubError, Invalid
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.validation import invalid
from letterlock_ops import database, home
from letterlock_ops.settings import Settings
from letterlock_service import channel_checks, first_agent
from letterlock_service.first_agent import Endpoint, Wanted
from letterlock_service.runtime.hub import Call, Hub

AGENT = "assistant"
CHAT_PAGE = "web"
_EXAMPLES = "Ollama's is http://127.0.0.1:11434/v1, llama.cpp's http://127.0.0.1:8080/v1, and OpenAI's https://api.openai.com/v1."


class _Rehearsed(Exception):
    """Rolls the transaction back."""


def variable_of(kind: str, secret: str) -> str:
    return f"{kind}_{secret}".upper().replace("-", "_")


@contextmanager
def as_owner(settings: Settings, *, exists: bool) -> Iterator[Call]:
    """Of the hub or, if there is none yet, of an empty one that is thrown away."""
    if exists:
        with database.starting(settings), closing((hub := home.unlock(settings)).store):
            if call := _as_owner(hub):
                yield call
                return
    with TemporaryDirectory(prefix="letterlock-") as folder:
        hub, _ = home.open_hub(IsolatedSettings(home=Path(folder)))
        with closing(hub.store):
            call = _as_owner(hub)
            assert call
            yield call


def _as_owner(hub: Hub) -> Call | None:
    caller = hub.store.submit_read(first_agent.owner).result()
    return Call(hub, caller) if caller else None


class Preparation:
    """It completes the plan with what it asks and finds."""

    def __init__(self, call: Call, plan: Plan, given: Mapping[str, Any], fields: dict[str, Any]) -> None:
        self._call, self._plan, self._given, self._fields = call, plan, given, fields
        self._questions = Questions()
        hub = call.hub
        self._existing = hub.store.submit_read(lambda tx: first_agent.existing(tx, call.caller, hub.vault)).result()

    def run(self) -> Wanted:
        plan, questions, endpoint = self._plan, self._questions, None
        if plan.agent is None and AGENT in self._existing.agents:
            raise Failure(
                f"This hub has an agent {AGENT} already. Give --agent another name, or --agent {AGENT} "
                "to run that one, which replaces its token."
            )
        self._require_connections("--connection", plan.connection)
        self._require_connections("--mcp", [each for each in plan.mcp if not each.startswith(("http://", "https://"))])
        if plan.command:
            self._check_command()
        else:
            endpoint = questions.until_right(self._model)
        if plan.channel is None and questions.asked:
            terminal.remark(f"Where will you talk to it? `{CHAT_PAGE}` is a page of the console, and needs no account.")
            plan.channel = questions.until_right(self._kind)
        wanted = questions.until_right(lambda: self._channel(plan.channel or CHAT_PAGE, endpoint))
        plan.agent, plan.channel = wanted.agent, wanted.channel
        return wanted

    def needs_listener(self, wanted: Wanted) -> bool:
        """Whether mail comes to the hub's own SMTP port."""
        mail = {name: each.settings for name, each in self._existing.channels.items()}
        reads = {name: each.imap for name, each in mail.items() if isinstance(each, EmailSettings)}
        if wanted.kind == "email":
            reads[wanted.channel] = wanted.fields.get("settings", {}).get("imap") or reads.get(wanted.channel)
        return not all(reads.values())

    def _require_connections(self, flag: str, names: list[str]) -> None:
        agent, known = self._plan.agent or AGENT, self._existing.connections
        if not all(name in known and known[name].is_open_to(agent) for name in names):
            takes = "an http:// or https:// URL, or the name" if flag == "--mcp" else "the name"
            raise Failure(
                f"{flag} takes {takes} of a connection that {agent} may use. `letterlock connection add` makes one, "
                f"and --clear {flag.removeprefix('--')} forgets that of an earlier run."
            )

    def _check_command(self) -> None:
        from letterlock.runner.setup import Environment

        if not (folder := self._plan.folder or Path.cwd()).is_dir():
            raise Failure(f"The command ran in {folder}, which has gone. Give `-- COMMAND` again where it should run.")
        with chdir(folder):
            Environment.of(self._plan.env).command(self._plan.command)

    def _model(self) -> Endpoint:
        plan, questions, stored = self._plan, self._questions, self._existing.endpoint
        if (url := self._given["model_url"] or (stored.url if stored else None)) is None:
            if not questions.can_ask:
                raise Failure(f"Give --model-url URL and --model NAME, or `-- COMMAND`. Of the URLs, {_EXAMPLES}")
            terminal.remark(f"The agent needs the URL of a model's API. {_EXAMPLES}")
            url = questions.text("Model URL")
        endpoint = self._endpoint(url, os.environ.get(KEY_VARIABLE, "").strip())
        try:
            plan.model = self._check_model(endpoint)
        except KeyRefused as refusal:
            if not questions.can_ask:
                raise
            terminal.remark(str(refusal))
            endpoint = self._endpoint(url, questions.text("Or type the key (not shown)", is_secret=True))
            plan.model = self._check_model(endpoint)
        return replace(endpoint, networks=model_api.private_networks(endpoint.url))

    def _endpoint(self, url: str, key: str) -> Endpoint:
        try:
            checked = wire.ConnectionChange(url=url, secret=key or None)
        except ValidationError as error:
            field, problem = invalid(error.errors()).problems[0]
            raise Failure(f"{'--model-url' if field == 'url' else KEY_VARIABLE} {problem}.") from None
        url, stored = checked.url or url, self._existing.endpoint
        # A stored key goes to no other host.
        return Endpoint(url, checked.secret or (stored.key if stored and origin(stored.url) == origin(url) else None))

    def _check_model(self, endpoint: Endpoint) -> str:
        names, name = model_api.offered(endpoint), self._plan.model
        if name is None and names and len(names) == 1:
            name = names[0]
        elif name is None and self._questions.can_ask and names != []:
            name = self._questions.one_of("Model", sorted(names or ())[: model_api.MOST_NAMED])
        elif name is None:
            cure = "Check --model-url, and give --model." if names is None else model_api.choices(names, "--model")
            raise Failure(f"Which model of {endpoint.url}? {cure}")
        model_api.require_model(endpoint, name, names, "--model")
        for fallback in self._plan.fallback_model:
            model_api.require_model(endpoint, fallback, names, "--fallback-model")
        if endpoint != self._existing.endpoint:
            model_api.require_key(endpoint, name)
        return name

    def _kind(self) -> str:
        name = self._questions.one_of("Channel", sorted(registry.current().kinds), CHAT_PAGE)
        self._require_kind(name)
        return name

    def _require_kind(self, name: str) -> None:
        if name not in (known := registry.current()).kinds:
            kinds = ", ".join(dict.fromkeys([*sorted(known.kinds), *self._existing.channels]))
            raise Failure(f"--channel {known.problem_of(name) or f'must be one of: {kinds}'}".rstrip(".") + ".")

    def _channel(self, name: str, endpoint: Endpoint | None) -> Wanted:
        agent, known = self._plan.agent or AGENT, self._existing.channels.get(name)
        if known is None:
            self._require_kind(name)
        elif (other := known.rules.agent) not in (None, agent) and not self._given["agent"]:
            raise Failure(
                f"The channel {name} belongs to the agent {other}. Give --agent {other} to run that one, "
                f"which replaces its token, or --agent {agent} to move the channel."
            )
        kind_name = known.kind if known else name
        kind = known.connector if known else registry.current().find(name)
        found = {each: os.environ.get(variable_of(kind_name, each), "").strip() for each in kind.secrets}
        secrets = {each: value for each, value in found.items() if value} | self._fields.get("secrets", {})
        settings = dict(self._fields.get("settings", {}))
        if known is None:
            self._questions.account(kind, settings, secrets)
        wanted = Wanted(agent, name, kind_name, self._fields | {"settings": settings, "secrets": secrets}, endpoint)
        variables = " or ".join(variable_of(kind_name, each) for each in sorted(kind.secrets))
        where = f"Secrets come from {variables}, or from --secret KEY=VARIABLE." if variables else ""
        try:
            checks = uvloop.run(self._test(wanted, is_new=known is None))
        except (HubError, ValidationError) as error:
            raise Failure(_explained(error, where)) from None
        # The hub's own listener is not up yet.
        if failed := [each for each in checks if not each.passed and each.name != "receiving"]:
            raise Failure(f"The channel {name} fails at {failed[0].name}: {failed[0].detail} {where}".rstrip())
        if kind.secrets and checks and checks[0].passed:
            terminal.remark(f"{name}: {checks[0].detail}")  # It names the bot.
        return wanted

    async def _test(self, wanted: Wanted, *, is_new: bool) -> list[wire.ChannelCheck]:
        call = self._call

        def rehearse(tx: Transaction, caller: Caller) -> None:
            first_agent.install(tx, caller, call.hub.vault, wanted)
            raise _Rehearsed

        with suppress(_Rehearsed):
            await call.write(rehearse)
        trial = wire.ChannelTrial(settings=wanted.fields["settings"], secrets=wanted.fields["secrets"])
        if is_new:
            return (await channel_checks.check_new_channel(call, wanted.kind, trial)).checks
        return (await channel_checks.check_channel(call, wanted.channel, trial)).checks


def _explained(error: HubError | ValidationError, where_secrets_come_from: str) -> str:
    """The hub names the fields of its API."""
    refusal = invalid(error.errors()) if isinstance(error, ValidationError) else error
    if not isinstance(refusal, Invalid):
        return refusal.detail
    field, problem = refusal.problems[0]
    table, _, key = field.partition(".")
    if table == "secrets":
        return f"{problem[:1].upper()}{problem[1:]}. {where_secrets_come_from}".rstrip()
    if table == "connections[0]":
        return f"The connection {first_agent.CONNECTION}: {key} {problem}."
    flag = {"settings": "setting", "name": "agent"}.get(table, table.partition("[")[0])
    return f"--{flag}{f' {key}' if key else ''}: {problem}."
