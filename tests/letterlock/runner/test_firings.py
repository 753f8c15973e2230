"""A scheduled task under the runner: it may stay silent, but a reminder that was only printed is not lost."""

import pytest

from tests.support.runner import manifests, run_once, script

pytestmark = pytest.mark.slow

AGENT = """
if "Quiet" in prompt.partition("# The scheduled task")[2].partition("<<<END")[0]:
    sys.exit()
assert "letterlock schedule add" in prompt and "owes no reply" in prompt
if '"Sent"' in prompt.partition("# The scheduled task")[2].partition("<<<END")[0]:
    reply("Walk the dog.")
print("Time to take the bread out.")
"""


def test_silence_completes_a_firing_and_printed_text_is_held(sqlite_hub, tmp_path):
    hub, lease = sqlite_hub, sqlite_hub.take()
    for delay, title in ((60, "Quiet"), (120, "Bread"), (180, "Sent")):
        lease.post("/schedules", {"title": title, "delay": delay})
    lease.do("complete", no_reply="Set.")
    ended = []
    for _ in range(3):
        hub.after(60)
        ended.append(run_once(hub, "--", *script(tmp_path, AGENT)))

    assert [(task["state"], len(manifests(hub, task))) for task in ended] == [("done", 1), ("done", 2), ("done", 1)]
    held, _ = hub.owner.items("/outbox")
    assert (held["state"], held["reason"], held["text"]) == ("held", "unsent_text", "Time to take the bread out.")


def test_a_reason_for_no_reply_stands_while_checks_are_still_to_run(sqlite_hub, tmp_path):
    hub, lease = sqlite_hub, sqlite_hub.take()
    lease.post("/schedules", {"delay": 60})
    lease.do("complete", no_reply="Set."), hub.after(60)
    agent = script(tmp_path, 'call(TASK + "/complete", no_reply="No news."); print("Nothing to send.")')

    task = run_once(hub, "--check", "fine=true", "--require", "fine", "--", *agent)

    assert (task["reason"], task["detail"], hub.owner.items("/outbox")) == ("no_reply", "No news.", [])
