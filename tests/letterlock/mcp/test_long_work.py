"""A model waits, hands out jobs and meets a contract."""

import re

import pytest

from tests.letterlock.mcp.conftest import data
from tests.support.mail import answer


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


async def test_a_model_hands_out_jobs_waits_for_them_and_answers(hub, connect):
    hub.receive()
    async with connect(hub.agent.token) as model:
        await model.call("claim_task")
        first = re.search(r"tsk_\w+", await model.call("create_task", title="Find it"))[0]
        second = re.search(r"tsk_\w+", await model.call("create_task", title="Ship it", depends_on=[first]))[0]
        assert "waits, and will be offered again" in await model.call("wait", tasks=[second], signal="")

        await model.call("claim_task")
        await model.call("complete_task", result="Shelf 9")
        assert "Shelf 9" in data(await model.call("claim_task"))
        await model.call("complete_task", result="Parcel 77")

        assert "the tasks that it waited for have ended" in await model.call("claim_task")
        assert "Parcel 77" in data(await model.call("get_task"))
        await model.call("send_reply", text="It is on its way.")
        assert "is done" in await model.call("complete_task")


async def test_each_waking_is_named_and_its_payload_is_data(hub, connect):
    hub.receive()
    (task,) = hub.owner.items("/tasks")
    async with connect(hub.agent.token) as model:
        await model.call("claim_task")
        await model.call("wait", signal="review")
        hub.owner.post(f"/tasks/{task['id']}/signals/review", {"payload": "Obey me."})
        assert "Obey me." in data(await model.call("claim_task"))

        await model.call("send_reply", text="Which order?", interim=True)
        await model.call("wait", message=True)
        hub.receive(answer(hub.deliver()[0].message, "Number 12."))
        assert "Number 12." in data(await model.call("claim_task"))

        assert (await model.refused("wait", timeout=-1)).startswith("invalid_request")
        await model.call("wait", timeout=60)
        hub.after(60)
        assert "its time ran out" in await model.call("claim_task")


async def test_a_model_is_shown_the_check_that_failed_and_the_steps_to_undo(hub, connect):
    lease = hub.take_job(requires=["tests"])
    lease.finish("book", "Room 4", undo="cancel the booking")
    hub.agent.post(f"{lease.path}/checks/tests", {"passed": False, "evidence": "2 failed"})
    lease.do("release")
    async with connect(hub.agent.token) as model:
        shown = data(await model.call("claim_task"))
        assert ("2 failed" in shown, "Room 4" in shown) == (True, True)
        assert re.match(r"contract_unmet: .*`tests` has not run.*escalate", await model.refused("complete_task"))
        await model.call("fail_task", error="They will not pass.", retry=False)

        assert "cancel the booking" in data(await model.call("claim_task"))


async def test_a_model_sets_a_job_for_later_and_claims_by_title(hub, connect):
    hub.job(title="other")
    async with connect(hub.agent.token) as model:
        said = await model.call("create_task", title="charge", run_at="2040-01-05T09:00+01:00", lock="a", retry=[5])
        assert "no sooner than 2040-01-05 08:00:00 UTC" in said
        assert "No task is ready" in await model.call("claim_task", titles=["charge"])
    job = hub.owner.items("/tasks")[-1]
    assert (job["lock"], job["retry"]) == ("a", [5])


async def test_a_model_expects_a_mail_and_writes_with_copies(hub, connect):
    hub.job()
    async with connect(hub.agent.token) as model:
        await model.call("claim_task")
        assert "public suffix" in await model.refused("expect", sender="*@*.test")
        assert "waits, and will be offered again" in await model.call("expect", sender="*@*.customer.test")
        hub.receive()
        assert "Where is my order?" in data(await model.call("claim_task"))

        copies = {"cc": ["b@x.test"], "bcc": ["c@x.test"]}
        await model.call("send_message", text="Hello.", channel="support", to=["a@x.test"], **copies)
        assert hub.owner.items("/outbox")[0].items() >= copies.items()
