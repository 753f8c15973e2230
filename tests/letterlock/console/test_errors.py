"""A refused form says what is wrong in the form's own words."""

import pytest

from letterlock.console import wording
from letterlock_client.units import size
from letterlock_hub.errors import Conflict, Invalid
from tests.support.console import problem_of


@pytest.mark.parametrize(
    ("count", "said"),
    [(0, "0 bytes"), (1, "1 byte"), (1536, "1.5 KB"), (18874368, "18 MB"), (2**20 - 1, "1,024 KB"), (2**31, "2 GB")],
)
def test_a_size_is_written_as_people_do(count, said):
    assert size(count) == said


def test_a_field_is_named_by_its_label_and_no_id_is_shown():
    labels = {"routes": "Routes", "settings.smtp": "Outgoing server", "secrets.password": "Password"}
    some_id = "act_" + "0" * 27
    errors = {
        "Reject it, or edit it.": Conflict("Reject it without `retry`, or edit it."),
        "“Routes” (entry 2, agent) is required.": Invalid(("routes[1].agent", "is required")),
        "“Outgoing server”: give a URL.": Invalid(("settings.smtp", "give a URL")),
        "“Api url” must be short. Set the “Password” secret.": Invalid(
            ("settings.api_url", "must be short"), ("secrets", "set the `password` secret")
        ),
        "Only a reply has one. An edit of it is held.": Conflict(
            f"Only an action has one. An edit of it, {some_id}, is held."
        ),
    }

    assert [wording.problem(error, labels) for error in errors.values()] == list(errors)


def test_the_forms_refuse_in_sentences(sqlite_hub, console_of):
    hub = sqlite_hub
    console, lease = console_of(hub, hub.owner.token), hub.take()
    forms = {
        "“Name” must have at most 64 characters.": ("/agents", {"name": "a" * 65}),
        "“Role” must be 'owner', 'reviewer' or 'viewer'.": ("/operators", {"name": "ann", "role": "boss"}),
        "“Text” must not be blank.": (f"{lease.path}/notes", {"text": " "}),
        "The reply is queued. Only a held one can be rejected.": (f"/actions/{lease.reply()['id']}/reject", {}),
    }

    assert [problem_of(console.submit(path, **fields)) for path, fields in forms.values()] == list(forms)
