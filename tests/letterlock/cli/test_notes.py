"""Notes for the agent and for the team, on the command line."""

from tests.support.mail import answer


def test_a_note_says_who_can_read_it_and_the_next_claim_shows_the_agents(hub, owner, agent):
    question = hub.receive()
    lease = hub.agent.claim()
    task = owner.using(lease.token)

    assert "Operators and the agent can" in owner("task", "note", lease.id, "I already refunded her.")
    assert "Only operators can" in owner("task", "note", lease.id, "A fraud?", "--audience", "team")
    assert "Only operators can" in task("note", "Another fraud?", "--audience", "team")
    assert task.run("note", "Hello", "--audience", "all").exit_code == 2
    assert [shell("task", "notes", lease.id).count("fraud") for shell in (owner, agent, task)] == [2, 0, 0]

    lease.do("complete", no_reply="Refunded by hand.")
    hub.receive(answer(question))
    _, handed_on = agent("task", "claim").split("Notes from the conversation's other tasks:")
    assert "I already refunded her." in handed_on
    assert "fraud" not in handed_on
