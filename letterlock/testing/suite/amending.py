"""A kind that says `can_amend` changes and removes exactly the message that is meant."""

from letterlock.testing.suite.case import Case, Manual, channel_of, deliver_until, long_reply


class Amending(Case):
    def test_a_reply_is_edited_and_retracted_if_the_kind_can_amend(self, stage: Manual) -> None:
        action = stage.answer(long_reply(self.part_length))
        deliver_until(stage, stage.answer("Untouched"))
        path, channel = f"/outbox/{action['id']}", channel_of(stage)
        if not channel.connector.limits.can_amend:
            assert stage.hub.owner.request("POST", f"{path}/retract").json()["code"] == "cannot_amend"
            return

        edited = stage.hub.owner.post(f"{path}/edit", {"text": "In short"})
        deliver_until(stage, {"id": edited["amendment"]})
        assert stage.posted() == [(1, "In short"), (1, "Untouched")], "the edit must leave one part, reworded"

        stage.hub.owner.post(f"{path}/retract")
        deliver_until(stage, action, "retracted")
        assert stage.posted() == [(1, "Untouched")], "the retraction must remove it"

        stage.say("Thanks")  # By now any echo of the changes has come too.
        assert (stage.offered(), stage.hub.attention()) == (["Thanks"], [])
