"""The API's outcomes, as charts."""

from datetime import UTC, datetime, timedelta

from fastapi import Response
from pydantic import Field

from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_service.outcomes import reporting
from letterlock_service.views import choices

pages = Pages()


class _Period(wire.Request):
    days: int = Field(30, ge=1, le=366)


@pages.get("/outcomes")
async def outcomes_page(context: RequestContext) -> Response:
    days = _Period.model_validate(context.asked("days")).days
    filters = context.asked("agent", "channel")
    until = datetime.fromtimestamp(await context.call.read(lambda tx, _: tx.now), UTC)
    since = until - timedelta(days)
    wanted = wire.OutcomeFilter.model_validate(filters | {"since": since, "until": until})
    found = await reporting.count(context.call, wanted)
    by_day = {each.day: each for each in found.days}
    dates = [since.date() + timedelta(number) for number in range(days + 1)]
    return await context.page(
        "outcomes.html",
        outcomes=found,
        calendar=[(day, by_day.get(day)) for day in dates],
        filters=filters | {"days": str(days)},
        **await context.call.read(choices.for_filters),
    )
