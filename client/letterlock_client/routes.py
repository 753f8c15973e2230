"""Each route's method, path and request model, for the typed client, the command line and MCP alike.

`hub.call(routes.fail_task(task_id, error="It is down."))` makes a call. The hub alone judges the values, so that bad
input reads the same from every entry point.
"""

from functools import cache, partial
from pkgutil import resolve_name
from typing import Any, NamedTuple
from urllib.parse import quote

from letterlock_client.calls import given
from letterlock_client.errors import ApiError


class Call(NamedTuple):
    method: str
    path: str
    fields: dict[str, Any]

    @property
    def parts(self) -> dict[str, Any]:
        """The fields as httpx takes them: the query of a GET or a DELETE, and otherwise the body."""
        return {"params" if self.method in ("GET", "DELETE") else "json": self.fields}


class Route(NamedTuple):
    method: str
    path: str
    model: str = "Nothing"
    """Named and not imported, so that a command which sends no body starts without the models."""

    def __call__(self, /, *ids: str, **fields: Any) -> Call:
        """`ids` fill the path. A field that is None is left out, except that PUT and PATCH send it to clear a value."""
        path, *rest = self.path.split("{}")
        for id, following in zip(ids, rest, strict=True):
            if id in ("", ".", "..") or "/" in id:  # It could lead to another route.
                raise ApiError("bad_id", "An id or name is empty, or is a path. Check it.")
            path += quote(id, safe="") + following
        if fields and self.method not in ("GET", "DELETE"):
            names = _names_on_the_wire(self.model)
            if unknown := fields.keys() - names.keys():
                raise TypeError(f"{self.model} has no field {min(unknown)!r}.")
            fields = {names[name]: value for name, value in fields.items()}
        return Call(self.method, path, fields if self.method in ("PUT", "PATCH") else given(**fields))

    def unchecked(self, **fields: Any) -> Call:
        """For a command that agents run all the time: checking the fields' names would load the models."""
        return self()._replace(fields=given(**fields))


@cache
def _names_on_the_wire(model: str) -> dict[str, str]:
    declared = resolve_name(f"letterlock_client.models:{model}").model_fields
    return {name: field.alias or name for name, field in declared.items()}


_get, _post, _put, _patch, _delete = (partial(Route, method) for method in ("GET", "POST", "PUT", "PATCH", "DELETE"))

create_task = _post("/tasks", "NewTask")
create_tasks = _post("/tasks/batch", "NewTasks")
create_each = _post("/tasks/each", "Creations")
create_chain = _post("/tasks/chain", "NewChain")
tasks = _get("/tasks")
task = _get("/tasks/{}")
link = _put("/tasks/{}/dependencies/{}")
unlink = _delete("/tasks/{}/dependencies/{}")
retry_task = _post("/tasks/{}/retry")
cancel_task = _post("/tasks/{}/cancel")
assign_task = _post("/tasks/{}/assign", "Assignment")
signal = _post("/tasks/{}/signals/{}", "Signal")

claim_task = _post("/tasks/claim", "ClaimRequest")
claim_tasks = _post("/tasks/claim-batch", "BatchClaimRequest")
end_poll = _delete("/tasks/polls/{}")
claim = _get("/tasks/{}/claim")
heartbeat = _post("/tasks/{}/heartbeat")
newer = _get("/tasks/{}/newer")
complete_task = _post("/tasks/{}/complete", "Completion")
complete_tasks = _post("/tasks/complete-batch", "Completions")
release_task = _post("/tasks/{}/release", "Release")
fail_task = _post("/tasks/{}/fail", "Failure")
escalate_task = _post("/tasks/{}/escalate", "Escalation")
wait = _post("/tasks/{}/wait", "Wait")
expect = _post("/tasks/{}/expect", "Expectation")
ask = _post("/tasks/{}/ask", "Question")
add_note = _post("/tasks/{}/notes", "NewNote")
notes = _get("/tasks/{}/notes")
begin_step = _post("/tasks/{}/steps/{}/begin", "StepBeginning")
finish_step = _put("/tasks/{}/steps/{}", "StepEnd")
steps = _get("/tasks/{}/steps")
add_check = _post("/tasks/{}/checks/{}", "NewCheck")
checks = _get("/tasks/{}/checks")
begin_run = _post("/tasks/{}/manifests", "NewManifest")
finish_run = _post("/manifests/{}/finish", "RunEnd")
manifests = _get("/tasks/{}/manifests")
manifest = _get("/manifests/{}")

add_schedule = _post("/schedules", "NewSchedule")
schedules = _get("/schedules")
schedule = _get("/schedules/{}")
change_schedule = _patch("/schedules/{}", "ScheduleChange")
pause_schedule, resume_schedule = _post("/schedules/{}/pause"), _post("/schedules/{}/resume")
run_schedule = _post("/schedules/{}/run")
delete_schedule = _delete("/schedules/{}")

memory = _get("/memory")
remembered = _get("/memory/{}")
remember, forget = _put("/memory/{}", "FactValue"), _delete("/memory/{}")
facts = _get("/facts")
edit_fact, delete_fact = _patch("/facts/{}", "FactChange"), _delete("/facts/{}")
link_person = _post("/people", "NewPerson")
people = _get("/people")
person = _get("/people/{}")
unlink_person, unlink_address = _delete("/people/{}"), _delete("/people/{}/addresses/{}")

create_action = _post("/outbox", "NewAction")
actions = _get("/outbox")
action = _get("/outbox/{}")
approve_action = _post("/outbox/{}/approve", "Approval")
reject_action = _post("/outbox/{}/reject", "Rejection")
edit_action = _post("/outbox/{}/edit", "ActionEdit")
cancel_action = _post("/outbox/{}/cancel")
retract_action = _post("/outbox/{}/retract")
resolve_action = _post("/outbox/{}/resolve", "Resolution")

calls = _get("/calls")
call = _get("/calls/{}")
approve_call = _post("/calls/{}/approve", "Approval")
reject_call = _post("/calls/{}/reject", "CallRejection")
resolve_call = _post("/calls/{}/resolve", "Resolution")
cancel_call = _post("/calls/{}/cancel")

add_connection = _post("/connections", "NewConnection")
connections = _get("/connections")
connection = _get("/connections/{}")
change_connection = _patch("/connections/{}", "ConnectionChange")
delete_connection = _delete("/connections/{}")
set_credential = _put("/connections/{}/credentials/{}", "NewCredential")
revoke_credential = _delete("/connections/{}/credentials/{}")
authorize_connection = _post("/connections/{}/authorize", "ConnectionConsentRequest")
consent_to_connection = _post("/connections/{}/consent", "ConnectionConsent")

conversations = _get("/conversations")
conversation = _get("/conversations/{}")
change_conversation = _patch("/conversations/{}", "ConversationChange")
conversation_messages = _get("/conversations/{}/messages")
timeline = _get("/conversations/{}/timeline")
share = _post("/conversations/{}/shares", "NewShare")
shares = _get("/conversations/{}/shares")
unshare = _delete("/shares/{}")
messages = _get("/messages")
message = _get("/messages/{}")
raw_message = _get("/messages/{}/raw")
admit_message = _post("/messages/{}/admit", "Admission")
assign_message = _post("/messages/{}/assign", "AnswerAssignment")
upload = _post("/attachments")
attachment = _get("/attachments/{}")
attachment_text = _get("/attachments/{}/text")
attachment_image = _get("/attachments/{}/image")

apply = _post("/apply", "Setup")
add_channel = _post("/channels", "NewChannel")
channels = _get("/channels")
channel = _get("/channels/{}")
change_channel = _patch("/channels/{}", "ChannelChange")
delete_channel = _delete("/channels/{}")
channel_dependents = _get("/channels/{}/dependents")
check_channel = _post("/channels/{}/test", "ChannelTrial")
authorize_channel = _post("/channels/{}/authorize", "ConsentRequest")
give_consent = _post("/channels/{}/consent", "Consent")
begin_round_trip = _post("/channels/{}/round-trips", "NewRoundTrip")
round_trip = _get("/channels/{}/round-trips/{}")
end_round_trip = _post("/channels/{}/round-trips/{}/end")
plugins = _get("/plugins")
reload_plugins = _post("/plugins/reload")

me = _get("/me")
sign_in_link = _post("/me/sign-in-link")
add_agent = _post("/agents", "NewAgent")
change_agent = _patch("/agents/{}", "AgentChange")
add_operator = _post("/operators", "NewOperator")
add_workspace = _post("/workspaces", "NewWorkspace")
change_workspace = _patch("/workspaces/{}", "WorkspaceChange")
agents, operators, workspaces = _get("/agents"), _get("/operators"), _get("/workspaces")
rotate_agent, delete_agent = _post("/agents/{}/rotate"), _delete("/agents/{}")
agent_dependents, hand_over = _get("/agents/{}/dependents"), _post("/agents/{}/hand-over", "HandOver")
rotate_operator, delete_operator = _post("/operators/{}/rotate"), _delete("/operators/{}")
rotate_workspace, delete_workspace = _post("/workspaces/{}/rotate"), _delete("/workspaces/{}")
link_code = _post("/operators/{}/link", "NewLinkCode")
link_mail = _post("/operators/{}/links", "NewMailLink")
operator_links = _get("/operators/{}/links")
change_operator_link = _patch("/operators/{}/links/{}", "LinkChange")
unlink_channel, unlink_operator = _delete("/operators/{}/links/{}"), _delete("/operators/{}/link")

attention = _get("/attention")
dismiss = _post("/attention/{}/dismiss")
dismiss_all = _post("/attention/dismiss", "BulkDismissal")
events = _get("/events")
event_stream = _get("/events/stream")
why = _get("/why/{}")
outcomes = _get("/outcomes")
restore_hold = _get("/restore-hold")
lift_restore_hold = _post("/restore-hold/lift")

add_webhook = _post("/webhooks", "NewWebhook")
webhooks = _get("/webhooks")
webhook = _get("/webhooks/{}")
change_webhook = _patch("/webhooks/{}", "WebhookChange")
delete_webhook = _delete("/webhooks/{}")
rotate_webhook = _post("/webhooks/{}/rotate", "WebhookRotation")
replay_webhook = _post("/webhooks/{}/replay", "WebhookReplay")
webhook_deliveries = _get("/webhooks/{}/deliveries")

erase = _post("/erasures", "NewErasure")
erasures = _get("/erasures")
erasure = _get("/erasures/{}")
copies = _get("/copies")
remove_copies = _post("/copies/remove", "CopyRemoval")
retention = _get("/retention")
set_retention = _put("/retention", "RetentionChange")
export = _post("/exports", "NewExport")
