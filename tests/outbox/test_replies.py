"""Making a reply: one decision, one action, fixed recipients."""

from tests.support.mail import answer, mail


class TestKeys:
    def test_a_key_is_required(self, hub):
        lease = hub.take()
        for key in (None, "", "k" * 256):
            problem = lease.refused("POST", "/outbox", {"text": "Hi"}, key=key)
            assert (problem["status"], problem["code"]) == (400, "idempotency_key_required")

    def test_nine_repeats_send_once(self, hub):
        lease = hub.take()
        answers = [lease.request("POST", "/outbox", {"text": "Hi"}, key="k") for _ in range(8)]
        hub.deliver()
        answers.append(lease.request("POST", "/outbox", {"interim": False, "text": "Hi"}, key='"k"'))

        assert [each.status_code for each in answers] == [201] + [200] * 8
        assert len({each.json()["id"] for each in answers}) == len(hub.deliver()) == 1

    def test_the_same_key_with_another_body_is_refused(self, hub):
        lease = hub.take()
        lease.reply("One", key="k")
        problem = lease.cannot_reply("Two", key="k", follow_up=True)
        assert (problem["status"], problem["code"]) == (422, "idempotency_key_reused")

    def test_a_key_outlives_the_lease_but_not_the_task_or_a_retry(self, hub):
        first = hub.take()
        action = first.reply(key="k", follow_up=True)
        first.do("release")
        second = hub.agent.claim()
        assert second.reply(key="k", follow_up=True)["id"] == action["id"]
        second.do("complete")

        hub.owner.post(f"{first.path}/retry")
        assert hub.agent.claim().reply(key="k", follow_up=True)["id"] != action["id"]
        assert hub.take().reply(key="k", follow_up=True)["id"] != action["id"]

    def test_a_refusal_uses_up_no_key(self, hub):
        lease = hub.take()
        lease.reply()
        assert lease.cannot_reply("More", key="k")["code"] == "already_replied"
        assert lease.reply("More", key="k", follow_up=True)["state"] == "queued"


def test_a_model_that_redoes_a_task_cannot_answer_twice_by_rewording(hub):
    action = hub.take().reply("It ships today.")
    hub.after(60)
    hub.after(1)
    again = hub.agent.claim()

    problem = again.cannot_reply("Your parcel leaves today.")

    assert (problem["status"], problem["code"]) == (409, "already_replied")
    assert action["id"] in problem["detail"]
    assert again.do("complete")["reason"] == "replied"
    assert len(hub.deliver()) == 1


def test_interim_replies_leave_room_for_the_answer(hub):
    lease = hub.take()
    lease.reply("Looking.", interim=True)
    lease.reply("Found it.")
    assert [each.text.strip() for each in hub.deliver()] == ["Looking.", "Found it."]


def test_a_reply_needs_words_or_a_file(hub):
    assert hub.take().cannot_reply(" \n")["code"] == "invalid_request"


class TestRecipients:
    def test_a_reply_goes_to_the_sender_and_reply_all_adds_the_others(self, hub):
        lease = hub.take(mail(to="help@hub.test, bob@customer.test", cc="cy@customer.test"))
        lease.reply()
        lease.reply(follow_up=True, reply_all=True)
        plain, to_all = hub.deliver()
        assert list(plain.recipients) == ["ada@customer.test"]
        assert list(to_all.recipients) == ["ada@customer.test", "bob@customer.test", "cy@customer.test"]

    def test_everyone_whose_message_is_in_the_task_is_answered(self, hub):
        first = hub.receive(mail(cc="bob@customer.test"))
        action = hub.take(answer(first, sender="bob@customer.test", cc="ada@customer.test")).reply()
        assert action["to"] == ["bob@customer.test", "ada@customer.test"]

    def test_mail_that_comes_later_does_not_change_them(self, hub):
        lease = hub.take(first := mail(cc="bob@customer.test"))
        hub.receive(answer(first, sender="bob@customer.test", cc="eve@evil.test"))
        lease.reply(reply_all=True)
        assert list(hub.deliver()[0].recipients) == ["ada@customer.test", "bob@customer.test"]

    def test_reply_to_is_followed_only_as_the_channel_says(self, hub):
        assert hub.take(mail(reply_to="eve@evil.test")).reply()["to"] == ["ada@customer.test"]
        hub.owner.patch("/channels/support", {"settings": {"reply_to": "always"}})
        assert hub.take(mail(reply_to="form@customer.test")).reply()["to"] == ["form@customer.test"]

    def test_a_mail_from_nobody_cannot_be_answered(self, hub):
        problem = hub.take(mail(sender=None)).cannot_reply()
        assert problem["code"] == "cannot_reply"
        assert "no_reply" in problem["detail"]


class TestAttachments:
    def test_files_travel_both_ways_byte_for_byte(self, hub):
        photo, invoice = bytes(range(256)) * 40, b"%PDF\r\n.\r\n\x00\xff"
        question = mail()
        question.add_attachment(photo, maintype="image", subtype="png", filename="schäden.png")
        lease = hub.take(question)
        (listed,) = lease.claim["messages"][0]["attachments"]
        assert (listed["filename"], listed["content_type"], listed["size"]) == ("schäden.png", "image/png", len(photo))
        assert lease.request("GET", f"/attachments/{listed['id']}").content == photo

        upload = lease.upload("../../Rechnung №7.pdf", invoice, "application/pdf")
        lease.reply(attachments=[upload["id"], listed["id"]])

        sent = [(part.get_filename(), part.get_content()) for part in hub.deliver()[0].message.iter_attachments()]
        assert sent == [("Rechnung №7.pdf", invoice), ("schäden.png", photo)]
        (ours,) = lease.items("/messages", direction="out")
        assert lease.request("GET", f"/attachments/{ours['attachments'][0]['id']}").content == invoice

    def test_another_conversations_file_cannot_be_sent(self, hub):
        theirs = hub.take().upload("theirs.txt", b"private")
        assert hub.take().cannot_reply(attachments=[theirs["id"]])["status"] == 404

    def test_a_download_never_renders_in_a_browser(self, hub):
        upload = hub.owner.upload('a"\r\nX: y.html', b"<script>", "text/html")
        headers = hub.owner.request("GET", f"/attachments/{upload['id']}").headers
        assert headers["content-disposition"].startswith("attachment;")
        assert headers["x-content-type-options"] == "nosniff"
        assert "x" not in headers

    def test_more_than_the_channel_can_carry_is_refused_at_once(self, hub):
        lease = hub.take()
        upload = lease.upload("big.bin", b"\xff" * (18 * 2**20 + 1))
        assert lease.cannot_reply(attachments=[upload["id"]])["code"] == "too_large"
