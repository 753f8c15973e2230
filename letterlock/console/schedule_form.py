"""The fields of a schedule's form: what they show, and which change they ask for."""

import json
from typing import Any
from zoneinfo import ZoneInfo

from letterlock.console import conflicts, rendering
from letterlock.console.conflicts import Value
from letterlock.console.context import RequestContext
from letterlock_client import models as wire
from letterlock_client.units import DAY, HOUR
from letterlock_hub.errors import Invalid

UNITS = {"days": DAY, "hours": HOUR, "minutes": 60, "seconds": 1}
LABELS = {
    "title": "Title",
    "input": "Input",
    "agent": "Agent",
    "at": "Once, at",
    "every": "Every",
    "cron": "Cron expression",
    "tz": "Time zone",
    "missed": "After a downtime",
}
_TIMING = ("at", "every", "cron")


def blank(timezone: str) -> dict[str, str]:
    return dict.fromkeys(LABELS, "") | {"format": "text", "unit": "hours", "tz": timezone, "missed": "once"}


def fields(schedule: wire.Schedule) -> dict[str, str]:
    """What the form's controls hold at first."""
    at = schedule.at and schedule.at.astimezone(ZoneInfo(schedule.tz))
    unit = next((name for name, length in UNITS.items() if (schedule.every or HOUR) % length == 0), "seconds")
    return {
        "title": schedule.title,
        "input": "" if schedule.input is None else rendering.as_json(schedule.input),
        "format": "text" if schedule.input is None or isinstance(schedule.input, str) else "json",
        "agent": schedule.agent,
        "at": f"{at:%Y-%m-%dT%H:%M:%S}".removesuffix(":00") if at else "",
        "every": rendering.number(schedule.every / UNITS[unit]) if schedule.every else "",
        "unit": unit,
        "cron": schedule.cron or "",
        "tz": schedule.tz,
        "missed": schedule.missed,
    }


def version(schedule: wire.Schedule) -> str:
    return conflicts.version(_values(fields(schedule)))


def new(context: RequestContext) -> wire.NewSchedule:
    typed = _typed(context)
    asked = {name: _parsed(typed, name) for name in LABELS if typed[name]}
    if len(timings := [name for name in _TIMING if name in asked]) > 1:
        raise Invalid((timings[1], f"cannot be given with `{timings[0]}`. Empty one of them"))
    return wire.NewSchedule.model_validate(asked | {"conversation": context.text("conversation") or None})


def change(context: RequestContext, schedule: wire.Schedule) -> wire.ScheduleChange:
    """Only what was edited, so that a new title does not restart an interval. A new timing replaces the old one."""
    typed, shown = _typed(context), context.text("version").split(".")
    mine = {each.name: each.text for each in _values(typed) if each.mark not in shown}
    if "tz" in mine and typed["at"] and not mine.keys() & _TIMING:  # That time is read in the zone beside it.
        mine["at"] = typed["at"]
    if mine.keys() & _TIMING:
        mine = dict.fromkeys(_TIMING, "") | {"tz": typed["tz"]} | mine
    asked = {name: _parsed(typed, name) for name, text in mine.items() if text or name in ("title", "input")}
    conflicts.check(context, _values(fields(schedule)), mine)
    return wire.ScheduleChange.model_validate(asked)


def _typed(context: RequestContext) -> dict[str, str]:
    context.labels = LABELS
    typed = {name: context.text(name).strip() for name in (*LABELS, "format", "unit")}
    if not any(typed[name] for name in _TIMING):
        raise Invalid(("", "Fill in one of `at`, `every` and `cron`"))
    return typed


def _values(held: dict[str, str]) -> list[Value]:
    """A browser changes line ends, and drops them from a field of one line. That is no edit."""
    texts = {name: "".join(held[name].splitlines()).strip() for name in LABELS}
    texts |= {"input": held["input"].strip(), "every": held["every"] and f"{held['every']} {held['unit']}"}
    states = {"input": (held["format"], texts["input"].splitlines())}
    return [Value(name, label, texts[name], states.get(name)) for name, label in LABELS.items()]


def _parsed(typed: dict[str, str], name: str) -> Any:
    try:
        if name == "every":
            return float(typed[name]) * UNITS[typed["unit"]]
        if name == "input":
            return (json.loads if typed["format"] == "json" else str)(typed[name]) if typed[name] else None
    except (KeyError, ValueError, RecursionError):
        raise Invalid((name, "must be a number" if name == "every" else "is not valid JSON")) from None
    return typed[name]
