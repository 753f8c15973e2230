"""When a schedule fires. These are pure functions of a time.

A time of day that daylight saving skips fires when the clocks have gone forward, and one that it repeats fires the
first time. A cron expression for every hour, and `every`, go by the time that has passed instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from math import floor
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from letterlock_client.units import DAY, HOUR
from letterlock_hub.errors import Invalid

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = "minute, hour, day of the month, month and day of the week"
_UNITS = (("week", 7 * DAY), ("day", DAY), ("hour", HOUR), ("minute", 60))
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Timing:
    """It has one of `at`, `every` and `cron`."""

    tz: str
    at: float | None = None
    every: float | None = None
    counted_from: float = 0
    cron: str | None = None

    def after(self, moment: float) -> Iterator[float]:
        if self.cron:
            for each in _matches(self.cron, ZoneInfo(self.tz), moment):
                if each > moment:
                    yield (moment := each)
        elif self.every:
            steps = count(max(1, floor((moment - self.counted_from) / self.every)))
            times = (round(self.counted_from + step * self.every, 6) for step in steps)
            yield from (each for each in times if each > moment)
        elif self.at is not None and self.at > moment:
            yield self.at

    def next_after(self, moment: float) -> float | None:
        return next(self.after(moment), None)

    @property
    def is_at_most_hourly(self) -> bool:
        return len(_parsed(self.cron).minutes) == 1 if self.cron else (self.every or HOUR) >= HOUR

    def in_words(self) -> str:
        if self.cron:
            return _parsed(self.cron).explain() + f" ({self.tz})" * depends_on_zone(self.cron)
        if self.every:
            unit, seconds = next((each for each in _UNITS if self.every % each[1] == 0), ("second", 1))
            return f"Every {unit}" if self.every == seconds else f"Every {self.every / seconds:,.15g} {unit}s"
        return f"Once, on {in_words(self.at or 0, self.tz)}"


def in_words(moment: float, tz: str) -> str:
    local = datetime.fromtimestamp(moment, ZoneInfo(tz))
    return f"{local:%A} {local.day} {local:%B %Y at %H:%M}{f':{local:%S}' if local.second else ''} ({tz})"


def check_cron(cron: str) -> None:
    # Libraries disagree on where a sixth field stands, so none is guessed at.
    if len(_expanded(cron).split()) != 5:
        raise Invalid(("cron", f"must have five fields, as in `0 9 * * mon-fri`: {_FIELDS}"))
    try:
        first = next(_parsed(cron), None)
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        raise Invalid(("cron", f"has a {field} that is malformed or never comes")) from None
    except (TypeError, ValueError):
        raise Invalid(("cron", f"is malformed. Its fields are: {_FIELDS}")) from None
    if first is None:
        raise Invalid(("cron", "never fires"))


def depends_on_zone(cron: str) -> bool:
    return set(_expanded(cron).split()[1:]) != {"*"}


def _placed(local: datetime, zone: ZoneInfo) -> float:
    """The first moment at which the zone's clocks show this time, or have passed it."""
    while (shown := local.replace(tzinfo=zone, fold=0)) != shown.astimezone(UTC).astimezone(zone):
        local = local.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return shown.timestamp()


def _matches(cron: str, zone: ZoneInfo, moment: float) -> Iterator[float]:
    start, expression = datetime.fromtimestamp(moment, zone), _expanded(cron)
    if expression.split()[1] == "*":
        return (each.timestamp() for each in CronSim(expression, start))
    # Given the zone, the library would skip or repeat the times of `*/30 2 * * *`, as Debian's cron does.
    return (_placed(each, zone) for each in CronSim(expression, start.replace(tzinfo=None)))


def _parsed(cron: str) -> CronSim:
    return CronSim(_expanded(cron), _ANY_TIME)


def _expanded(cron: str) -> str:
    return _NICKNAMES.get(cron.strip().lower(), cron)
