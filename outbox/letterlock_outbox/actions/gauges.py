"""Counts and waiting times of open actions, for metrics. See `letterlock_hub.gauges`."""

from letterlock_hub import gauges
from letterlock_outbox.actions.states import OPEN_ACTIONS
from letterlock_outbox.actions.table import IS_CALL, QUEUED_SINCE, actions

open_actions = gauges.counting(actions, "channel", OPEN_ACTIONS, ~IS_CALL)
waits_to_be_sent = gauges.timing(actions, "channel", "queued", QUEUED_SINCE, ~IS_CALL)
