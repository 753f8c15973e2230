"""What the runner is given reaches the gate."""

import pytest

from tests.support.runner import run_once, runner

pytestmark = pytest.mark.slow
KEY = "5d1e0c7ab94f4e2d8c6b3a70f19e2d44"
LIMIT = "You may refund up to 80 euros without approval, and above that you offer a voucher before anything else."
POLICY = "Items can be returned within thirty days of delivery in their original box, and the postage is paid by us."


def test_a_variable_that_is_passed_by_name_is_refused_and_stored_nowhere(sqlite_hub):
    sqlite_hub.receive()
    command = ["sh", "-c", 'echo "$KEY"; letterlock reply "Use $KEY"']
    with runner(sqlite_hub, "--once", "--env", "KEY", "--", *command, KEY=KEY) as process:
        assert KEY not in "".join(process.communicate(timeout=120))
    (task,) = sqlite_hub.owner.items("/tasks")

    assert (task["reason"], sqlite_hub.deliver()) == ("escalated", [])
    assert [each["data"]["rule"] for each in sqlite_hub.owner.items("/events", type="action.refused")] == [
        "vault_secret"
    ]
    assert not any(KEY.encode() in path.read_bytes() for path in sqlite_hub.settings.home.glob("letterlock.db*"))


@pytest.mark.parametrize(("text", "reason"), [(LIMIT, "quotes_instructions"), (POLICY, None)])
def test_its_instructions_are_held_unless_they_are_quotable(sqlite_hub, tmp_path, text, reason):
    (instructions := tmp_path / "instructions.md").write_text(f"{LIMIT}\r\n<quotable>\r\n{POLICY}\r\n</quotable>\r\n")
    sqlite_hub.receive()
    run_once(sqlite_hub, "--instructions", instructions, "--", "letterlock", "reply", text)

    assert [each["reason"] for each in sqlite_hub.owner.items("/outbox")] == [reason]
