"""Agents and people, and their tokens. A token is shown once, in the answer to the form that made it."""

from typing import Any

from fastapi import Response

from letterlock import contacts
from letterlock.console import conflicts, deleting, rendering
from letterlock.console.conflicts import Value
from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_hub.errors import Invalid
from letterlock_hub.identity.caller import Caller
from letterlock_hub.identity.principals import Principal
from letterlock_hub.store import Transaction
from letterlock_service import dependents, roles, setup
from letterlock_service.views import choices

pages = Pages()


@pages.get("/agents")
async def agents_page(context: RequestContext) -> Response:
    return await _page(context, None)


async def _page(context: RequestContext, issued: wire.Issued | None) -> Response:
    people, named = await context.call.read(choices.people), await context.call.read(dependents.of_agents)
    agents = [each for each in people["everyone"] if each.kind == "agent"]
    return await context.page(
        "agents.html",
        here="/agents",
        issued=issued,
        everyone=people["everyone"],
        timezone=_timezone(people["timezone"]),
        values={each.name: _values(each) for each in agents},
        dependents=named,
        at_stake=deleting.at_stake,
        version=conflicts.version,
    )


def _timezone(name: str) -> Value:
    return Value("timezone", "Time zone", name)


def _values(agent: Principal) -> dict[str, Value]:
    """What its forms show, by the names of their fields."""
    waits = "" if agent.retry is None else ", ".join(map(rendering.number, agent.retry)) or "none"
    policy = wire.AgentPolicy.model_validate(agent.policy)
    shown = [
        Value("outreach_per_day", "Recipients of outreach in a day", str(agent.outreach_per_day)),
        Value("retry", "Seconds to wait after each failed attempt", waits),
        Value("priority", "Priority of its conversations", "" if agent.priority is None else str(agent.priority)),
        Value("contacts", "Its contacts", "\n".join(contacts.written(agent.contacts))),
        Value("reply", "Its replies", policy.reply),
        Value("outreach", "Its outreach", policy.outreach),
        Value("display_name", "Display name", _shown(agent.display_name)),
        Value("signature", "Signature", _shown(agent.signature)),
    ]
    return {each.name: each for each in shown}


def _shown(own: str | None) -> str:
    return "" if own is None else own or "none"


async def _change(context: RequestContext, name: str, fields: list[str], change: dict[str, Any]) -> Response:
    def save(tx: Transaction, caller: Caller) -> None:
        values = _values(choices.agent(tx, caller, name))
        conflicts.check(context, [values[each] for each in fields], {each: context.text(each) for each in fields})
        setup.change_agent(tx, caller, name, wire.AgentChange.model_validate(change))

    await conflicts.write(context, save)
    return context.go("saved")


@pages.post("/workspace/timezone")
async def change_timezone(context: RequestContext) -> Response:
    roles.check(context.call.caller, setup.change_workspace)
    wanted = wire.WorkspaceChange(timezone=context.text("timezone"))

    def save(tx: Transaction, caller: Caller) -> None:
        conflicts.check(context, [_timezone(choices.people(tx, caller)["timezone"])], {"timezone": wanted.timezone})
        setup.change_workspace(tx, caller, choices.workspace_name(tx, caller), wanted)

    await conflicts.write(context, save)
    return context.go("saved")


@pages.post("/agents")
async def add_agent(context: RequestContext) -> Response:
    return await _page(
        context, await context.call.write(setup.add_agent, wire.NewAgent(name=context.text("name").strip()))
    )


@pages.post("/agents/{name}/budget")
async def change_agent(context: RequestContext, name: str) -> Response:
    return await _change(context, name, ["outreach_per_day"], {"outreach_per_day": context.text("outreach_per_day")})


@pages.post("/agents/{name}/policy")
async def change_policy(context: RequestContext, name: str) -> Response:
    policy = {each: context.text(each) for each in ("reply", "outreach")}
    return await _change(context, name, list(policy), {"policy": policy})


@pages.post("/agents/{name}/retry")
async def change_retries(context: RequestContext, name: str) -> Response:
    typed = context.text("retry").replace(",", " ").lower().split()
    return await _change(context, name, ["retry"], {"retry": [] if typed == ["none"] else typed or None})


@pages.post("/agents/{name}/priority")
async def change_priority(context: RequestContext, name: str) -> Response:
    return await _change(context, name, ["priority"], {"priority": context.text("priority").strip() or None})


@pages.post("/agents/{name}/signature")
async def change_signature(context: RequestContext, name: str) -> Response:
    typed = {each: context.text(each).strip() for each in ("display_name", "signature")}
    change = {each: "" if text == "none" else text or None for each, text in typed.items()}
    return await _change(context, name, list(change), change)


@pages.post("/agents/{name}/contacts")
async def change_contacts(context: RequestContext, name: str) -> Response:
    roles.check(context.call.caller, setup.change_agent)
    try:
        typed = contacts.parsed(line for line in context.text("contacts").splitlines() if line.strip())
    except ValueError as error:
        raise Invalid(("contacts", str(error))) from None
    return await _change(context, name, ["contacts"], {"contacts": typed})


@pages.post("/agents/{name}/rotate")
async def rotate_agent(context: RequestContext, name: str) -> Response:
    return await _page(context, await context.call.write(setup.rotate, "agent", name))


@pages.post("/agents/{name}/delete")
async def delete_agent(context: RequestContext, name: str) -> Response:
    heir = context.text("heir") or None

    def delete(tx: Transaction, caller: Caller) -> None:
        conflicts.check(context, [deleting.at_stake(dependents.of_agent(tx, caller, name))], {deleting.AT_STAKE: ""})
        setup.remove(tx, caller, "agent", name, heir)

    await conflicts.write(context, delete)
    return context.go("deleted_and_handed_over" if heir else "deleted")


@pages.post("/agents/{name}/hand-over")
async def hand_over(context: RequestContext, name: str) -> Response:
    await context.call.write(dependents.hand_over, name, wire.HandOver(to=context.text("agent")))
    return context.go("handed_over")


@pages.post("/operators")
async def add_operator(context: RequestContext) -> Response:
    wanted = wire.NewOperator.model_validate({"name": context.text("name").strip(), "role": context.text("role")})
    return await _page(context, await context.call.write(setup.add_operator, wanted))


@pages.post("/operators/{name}/rotate")
async def rotate_operator(context: RequestContext, name: str) -> Response:
    issued = await context.call.write(setup.rotate, "operator", name)
    if issued.id == context.call.caller.principal_id:  # That ended this sign-in too.
        return context.render("own_token.html", issued=issued)
    return await _page(context, issued)


@pages.post("/operators/{name}/delete")
async def delete_operator(context: RequestContext, name: str) -> Response:
    await context.call.write(setup.remove, "operator", name)
    return context.go("deleted")
