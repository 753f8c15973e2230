"""A reading in Prometheus's format. Each label's value is a word of ours, or a name that an owner chose."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import get_args

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from letterlock_hub.installed import VERSION
from letterlock_hub.tasks.states import OPEN_TASKS
from letterlock_ops.telemetry.readings import MOST_ATTENTION, Reading
from letterlock_outbox.actions.states import OPEN_ACTIONS
from letterlock_service.attention import SOURCES
from letterlock_service.runtime.node import Role

_NAMING = ("agent", "channel", "connection")
# A series that began at 1 would hide its first increase.
_EVENTS_FROM_ZERO = (
    *("message.received", "task.created", "task.claimed", "task.completed", "task.attempt_failed", "task.failed"),
    *("action.created", "action.sent", "action.deferred", "action.failed", "action.unknown", "action.bounced"),
    *("task.over_budget", "connection.over_budget"),
)

Values = Iterable[tuple[tuple[str, ...], float]]


def page(reading: Reading, *, with_names: bool) -> bytes:
    return generate_latest(_Page(reading, with_names))


class _Page(Collector):
    def __init__(self, reading: Reading, with_names: bool) -> None:
        self._reading, self._with_names = reading, with_names

    def collect(self) -> Iterator[Metric]:
        yield from self._work()
        yield from self._channels()
        yield from self._connections()
        yield from self._hub()
        yield from PROCESS_COLLECTOR.collect()

    def _work(self) -> Iterator[Metric]:
        reading = self._reading
        # The totals are there even while the hub has no agent or channel.
        agents = reading.agents if self._with_names else [""]
        channels = [channel.name for channel in reading.channels] if self._with_names else [""]
        yield self._gauge(
            "tasks",
            "Tasks that have not ended.",
            ("agent", "state"),
            [*((key, 0) for key in product(agents, OPEN_TASKS)), *reading.tasks.items()],
        )
        yield self._gauge(
            "oldest_task_wait_seconds",
            "The longest that a ready task has waited for a claim.",
            ("agent",),
            _by_one_label(reading.task_waits, agents),
            max,
        )
        yield self._gauge(
            "actions",
            "Actions that have not ended.",
            ("channel", "state"),
            [*((key, 0) for key in product(channels, OPEN_ACTIONS)), *reading.actions.items()],
        )
        yield self._gauge(
            "oldest_action_wait_seconds",
            "The longest that a due action has waited to be sent.",
            ("channel",),
            _by_one_label(reading.action_waits, channels),
            max,
        )

    def _channels(self) -> Iterator[Metric]:
        now, channels = self._reading.now, [((each.name, each.kind), each) for each in self._reading.channels]
        yield self._gauge(
            "channels",
            "Channels, by whether they can receive.",
            ("channel", "kind", "health"),
            (
                ((*key, health), channel.health == health)
                for key, channel in channels
                for health in ("ok", "unknown", "failing")
            ),
        )
        yield self._gauge(
            "channel_silence_seconds",
            "The longest that a channel has gone without proof that it can receive.",
            ("channel", "kind"),
            ((key, max(0, now - (channel.proof_at or channel.created_at))) for key, channel in channels),
            max,
        )
        yield self._gauge(
            "channels_unable_to_send",
            "Channels whose actions wait, since they cannot send.",
            ("channel", "kind"),
            ((key, channel.paused or channel.send_reason is not None) for key, channel in channels),
        )

    def _connections(self) -> Iterator[Metric]:
        now, rows = self._reading.now, [((row.connection,), row) for row in self._reading.spending]
        counter = partial(self._gauge, family_of=CounterMetricFamily, digits=9)
        yield counter(
            "calls", "Calls made through connections.", ("connection",), ((key, row.calls) for key, row in rows)
        )
        yield counter(
            "model_tokens",
            "Tokens of calls to models.",
            ("connection", "type"),
            (((*key, side), getattr(row, f"{side}_tokens")) for key, row in rows for side in ("input", "output")),
        )
        yield counter("model_cost_dollars", "Their cost.", ("connection",), ((key, row.cost) for key, row in rows))
        yield self._gauge(
            "model_cost_today_dollars",
            "Their cost since midnight in the workspace's time zone.",
            ("connection",),
            ((key, row.today(now)) for key, row in rows),
            digits=9,
        )

    def _hub(self) -> Iterator[Metric]:
        reading = self._reading
        yield self._gauge(
            "attention_items",
            f"Items on the attention list, up to {MOST_ATTENTION} of a kind.",
            ("kind",),
            _by_one_label(reading.attention, (source.kind.name for source in SOURCES)),
        )
        yield self._gauge(
            "nodes", "Processes that are there, by role.", ("role",), _by_one_label(reading.nodes, get_args(Role))
        )
        yield self._gauge("build_info", "The version of the node that answers.", ("version",), [((VERSION,), 1)])
        meaning = "The ledger's events, from all nodes, since this one was first asked."
        events = CounterMetricFamily("letterlock_events", meaning, labels=["type"])
        for type in sorted({*_EVENTS_FROM_ZERO, *reading.events}):
            events.add_metric([type], reading.events[type])
        yield events

    def _gauge(
        self,
        name: str,
        meaning: str,
        labels: tuple[str, ...],
        values: Values,
        combine: Callable[[list[float]], float] = sum,
        family_of: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily,
        digits: int = 3,
    ) -> Metric:
        """Values with equal labels are combined, as are those that only a hidden name tells apart."""
        hidden = int(labels[0] in _NAMING and not self._with_names)
        series: dict[tuple[str, ...], list[float]] = {}
        for key, value in values:
            series.setdefault(key[hidden:], []).append(value)
        family = family_of(f"letterlock_{name}", meaning, labels=labels[hidden:])
        for key in sorted(series):
            family.add_metric(key, round(combine(series[key]), digits))
        return family


def _by_one_label(found: Mapping[str, float], expected: Iterable[str]) -> Values:
    return [((name,), found.get(name, 0)) for name in {*expected, *found}]
