"""A period's figures: in total, and by agent, channel, day and model."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

from letterlock_client import models as wire
from letterlock_client.units import DAY
from letterlock_hub.errors import Invalid
from letterlock_hub.identity.caller import OPERATORS, Caller
from letterlock_hub.store import Transaction
from letterlock_service.outcomes import summing
from letterlock_service.outcomes.tally import OF_A_MODEL, Tally
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call

DEFAULT_DAYS = 30
MOST_MODELS = 50


@requires(OPERATORS)
async def count(call: Call, wanted: wire.OutcomeFilter) -> wire.Outcomes:
    async with call.hub.long_read:
        return await call.read(_count_all, wanted)


def _count_all(tx: Transaction, caller: Caller, wanted: wire.OutcomeFilter) -> wire.Outcomes:
    until = wanted.until.timestamp() if wanted.until else tx.now
    since = wanted.since.timestamp() if wanted.since else until - DEFAULT_DAYS * DAY
    if since > until:
        raise Invalid(("since", "must not be after `until`, which is now unless it is given"))
    total, days = Tally(), defaultdict[int, Tally](Tally)
    agents, channels = defaultdict[str, Tally](Tally), defaultdict[str, Tally](Tally)
    for (day, agent, channel), tally in summing.of_period(
        tx, caller.workspace_id, ["tasks", "sends"], since, until
    ).items():
        if wanted.agent in (None, agent) and wanted.channel in (None, channel):
            for each in (total, agents[agent], days[day], *([channels[channel]] if channel else [])):
                each.add(tally)
    models = [{"name": name, **dict(zip(OF_A_MODEL, each, strict=True))} for name, each in total.models.items()]
    models.sort(key=lambda each: (-(each["cost"] or 0), -each["calls"], each["name"]))
    return wire.Outcomes.model_validate(
        {
            "since": datetime.fromtimestamp(since, UTC),
            "until": datetime.fromtimestamp(until, UTC),
            "total": total.figures(),
            "agents": [{"name": name, **agents[name].figures()} for name in sorted(agents)],
            "channels": [{"name": name, **channels[name].figures()} for name in sorted(channels)],
            "models": models[:MOST_MODELS],
            "days": [{"day": date(1970, 1, 1) + timedelta(day), **days[day].figures()} for day in sorted(days)],
        }
    )
