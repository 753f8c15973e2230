"""Long work from a shell."""

from datetime import datetime


def claimed(agent, *options):
    claim = agent.json("task", "claim", *options)
    return claim, agent.using(claim["token"])


def test_a_chain_with_a_step_a_wait_and_a_check(owner, agent):
    fix, merge = owner.ids("task", "chain", "fix", "merge", "--agent", "triage", "--require", "fix=tests")
    _, task = claimed(agent)
    assert [task("task", "step", "branch", "--result", name).strip() for name in ('"one"', '"two"')] == ['"one"'] * 2
    assert "is waiting" in task("task", "wait", "--signal", "review")
    owner("task", "signal", fix, "review", "--payload", '"go ahead"')

    shown = agent("task", "claim", "--require", "lint")

    assert all(words in shown for words in ("go ahead", "branch", "tests, lint"))
    task = agent.using(shown.split("LETTERLOCK_TOKEN=")[1].split()[0])
    assert task.fails("task", "complete").endswith("(contract_unmet)")
    for name in ("tests", "lint"):
        agent("task", "check", fix, name, "--passed", "--evidence", "-", stdin="3 passed\x1b[2J")
    task("task", "complete", "--result", "7")
    assert "3 passed\\x1b[2J" in owner("task", "checks", fix)
    assert "branch" in owner("task", "steps", fix)
    claim, _ = claimed(agent)
    assert (claim["task"]["id"], claim["requires"], claim["dependencies"][0]["result"]) == (merge, [], 7)


def test_links_and_an_expectation(owner, agent):
    first = agent.json("task", "create", "first")["id"]
    second = agent.json("task", "create", "second", "--depends-on", first)["id"]
    assert f"{first} -> {second} -> {first}" in owner.fails("task", "link", first, second)
    assert "is ready" in owner("task", "unlink", second, first)
    assert owner.run("task", "chain", "a", "--require", "b=tests").exit_code == 2

    waiting = claimed(agent)[1].json("task", "expect", "--from", "*@service.test", "--timeout", "60")

    assert waiting["waits_for"]["expects"] == "*@service.test"


def test_a_step_is_begun_and_undone_and_attention_offers_only_retries_that_work(owner, agent):
    first, second = owner.ids("task", "chain", "book", "pay", "--agent", "triage")
    _, task = claimed(agent)
    key = task("task", "begin-step", "room", "--undo", "cancel room", "--input", "7").strip()
    task("task", "fail", "--error", "Full.", "--no-retry")
    undo, task = claimed(agent)
    task("task", "fail", "--error", "Shut.", "--no-retry")

    shown = owner("attention", "list")

    assert [(step["key"], step["undo"], step["input"]) for step in undo["to_undo"]] == [(key, "cancel room", 7)]
    assert [f"task retry {each}" in shown for each in (first, second, undo["task"]["id"])] == [True, False, True]
    assert (shown.count("task_failed ("), shown.count("Retry that one, unlink it")) == (2, 1)


def test_a_jobs_options_are_flags(agent):
    flags = ["--delay", "2h", "--expires-in", "30", "--priority", "-3", "--retry", "10,1m", "--lock", "a"]
    job = agent.json("task", "create", "later", *flags)
    assert (job["priority"], job["retry"], job["lock"]) == (-3, [10, 60], "a")
    made, due, expires = (datetime.fromisoformat(job[name]) for name in ("created_at", "run_at", "expires_at"))
    assert [round((due - made).total_seconds()), round((expires - due).total_seconds())] == [7200, 30]
    _, wanted = (agent.json("task", "create", title, "--run-at", "2001-01-01T00:00Z")["id"] for title in "ab")
    assert agent.json("task", "claim", "--title", "b")["task"]["id"] == wanted
