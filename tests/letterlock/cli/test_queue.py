"""`task batch` and `task result`."""

import json

import pytest


def test_a_file_of_jobs_is_queued_once_and_each_ending_has_its_exit_status(hub, agent, owner, tmp_path):
    text = (
        '\ufeff{"title": "a\u2028b", "input": 1}\r\n\r\n{"title": "b", "agent": null}\r\n{}\r\n{"expires_in": 5}\r\n{}'
    )
    (file := tmp_path / "jobs.jsonl").write_bytes(text.encode())

    jobs = owner.ids("task", "batch", file, "--agent", agent_name := hub.agent.get("/me")["name"], "--key", "k")
    assert (
        owner.json("task", "batch", "-", "--agent", agent_name, "--key", "k", stdin=text)["items"][0]["id"] == jobs[0]
    )
    hub.agent.claim().do("complete", result={"cents": 19})
    hub.agent.claim().do("fail", error="Declined.", retry=False)
    owner("task", "cancel", jobs[2])
    hub.after(6)

    ended = [agent.run("task", "result", job, "--wait", 0.05) for job in jobs]
    assert [(each.exit_code, each.stdout) for each in ended] == [
        (0, '{"cents": 19}\n'),
        *((n, "") for n in (3, 4, 5, 6)),
    ]
    assert ended[1].stderr == f"letterlock: {jobs[1]} has failed (error). Declined.\n"
    assert json.loads(agent.run("task", "result", jobs[1], "--json").stdout)["detail"] == "Declined."
    assert "(not_found)" in agent.fails("task", "result", "tsk_none", "--wait", 30)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{}\n\n{"title": "a",}', "line 3, column"),
        ('[{"title": "a"}]', "line 1: begins an array"),
        ('{"input": NaN}', "line 1: holds NaN"),
        ('{}\n\n{"titel": "a"}', "line 3, titel"),
        ('{}\n\n{"depends_on": ["tsk_none"]}', "line 3"),
        ("\n", "has no jobs"),
        ("{}\n" * 1001, "has 1,001 jobs"),
    ],
    ids=["syntax", "array", "nan", "field", "rule", "empty", "long"],
)
def test_a_bad_line_is_named_and_nothing_is_queued(hub, agent, text, cause):
    assert cause in agent.fails("task", "batch", "-", stdin=text)
    assert hub.owner.items("/tasks") == []
