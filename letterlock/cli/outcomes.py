"""The `outcomes` command."""

from typing import Any

from letterlock.cli import terminal, views
from letterlock.cli.commands import command, group
from letterlock.cli.inputs import Only, Since
from letterlock_client import routes, units
from letterlock_client.connection import Connection

app = group()

_HEADINGS = ("", "tasks", "answered", "first reply", "needed a person", "rework", "failed sends", "cost")


def _figures(outcomes: views.Item) -> None:
    named = [(f"{kind} {each['name']}", each) for kind in ("agent", "channel") for each in outcomes[f"{kind}s"]]
    terminal.table(_HEADINGS, [[name, *_cells(figures)] for name, figures in [*named, ("all", outcomes["total"])]])
    if models := outcomes.get("models"):
        terminal.say()
        terminal.table(
            ("model", "calls", "estimated", "tokens in", "out", "cost"), [_of_model(each) for each in models]
        )
    terminal.remark(f"Since {views.value(outcomes, 'since')}.")


def _of_model(model: views.Item) -> list[str]:
    counts = (f"{model[name]:,}" for name in ("calls", "estimated_calls", "input_tokens", "output_tokens"))
    return [model["name"], *counts, "-" if model["cost"] is None else units.dollars(model["cost"])]


def _cells(figures: views.Item) -> list[str]:
    forms = {
        "tasks": "{}",
        "answered_share": "{:.1%}",
        "first_reply_median": "{:.1f} s",
        "needed_person_share": "{:.1%}",
        "reworked_share": "{:.1%}",
        "failed_sends": "{}",
    }
    cost = "-" if figures["cost"] is None else units.dollars(figures["cost"])
    return [*("-" if figures[name] is None else form.format(figures[name]) for name, form in forms.items()), cost]


@command(app, "outcomes", _figures)
def outcomes(hub: Connection, since: Since = None, agent: Only = None, channel: Only = None) -> Any:
    """Show how tasks and sends turned out, by default in the last 30 days."""
    return hub.call(routes.outcomes(since=since, agent=agent, channel=channel))
