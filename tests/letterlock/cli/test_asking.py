"""Choices, `--hold`, formats, sending back and an agent's policy, from the command line."""


def test_a_reply_with_choices_is_held_edited_sent_back_and_written_again(hub, owner, agent, task):
    reply = ("reply", "Which *one*?", "--choice", "Refund", "--choice", "Replace, now", "--format", "text")
    assert "is held (agent_asked).\nrefund of 59 EUR" in task(*reply, "--hold", "refund of 59 EUR")
    (draft,) = owner.json("outbox", "list")["items"]
    assert (draft["format"], "1. Refund | 2. Replace, now" in owner("outbox", "show", draft["id"])) == ("text", True)
    assert owner.json("outbox", "edit", draft["id"], "--choice", "Yes")["choices"] == ["Yes"]
    assert owner.json("outbox", "edit", draft["id"], "--no-choices")["choices"] == []

    reject = ("outbox", "reject", draft["id"], "--retry", "--reason", "Offer both.")
    assert "stale_digest" in owner.fails(*reject, "--digest", draft["digest"])
    assert "sent back to its agent" in owner(*reject)
    claim = agent.json("task", "claim")
    assert claim["sent_back"][0]["guidance"] == "Offer both."
    assert owner.using(claim["token"]).json(*reply, "--hold", "refund of 59 EUR")["id"] != draft["id"]


def test_a_person_sends_text_unless_they_ask_for_markdown(owner, lease):
    send = ("outbox", "send", "**Hi**", "--conversation", lease.conversation)
    assert [owner.json(*send, *more)["format"] for more in ((), ("--format", "markdown"))] == ["text", "markdown"]


def test_an_agents_policy_is_set_by_key_and_from_a_file(owner, tmp_path):
    owner("agent", "add", "careful", "--policy", "reply=hold")
    assert "Its own policy is reply=hold, outreach=deny." in owner(
        "agent", "set", "careful", "--policy", "outreach=deny"
    )
    assert "policy.reply" in owner.fails("agent", "set", "careful", "--policy", "reply=maybe")
    (file := tmp_path / "letterlock.toml").write_text('[[agents]]\nname = "careful"\npolicy = { reply = "deny" }\n')
    owner("apply", file)
    assert owner("agent", "list").rstrip().endswith("  reply=deny")
