"""Jobs that are made, claimed and completed many at a time."""


def test_jobs_go_through_in_batches(hub):
    made = hub.agent.post("/tasks/batch", {"tasks": [{"input": number} for number in range(5)]})["items"]

    first, rest, none = (hub.agent.post("/tasks/claim-batch", {"limit": 3})["items"] for _ in range(3))
    items = [{"token": claim["token"], "result": claim["task"]["input"] * 2} for claim in first + rest]
    outcomes = hub.agent.post("/tasks/complete-batch", {"items": items})["items"]

    assert (len(first), len(rest), none) == (3, 2, [])
    assert [(each["task"]["id"], each["task"]["result"], each["error"]) for each in outcomes] == [
        (task["id"], task["input"] * 2, None) for task in made
    ]
    assert hub.agent.get(f"/tasks/{made[0]['id']}?wait=30")["state"] == "done"
    assert hub.agent.get(f"/tasks/{hub.job()}?wait=0.01")["state"] == "ready"
