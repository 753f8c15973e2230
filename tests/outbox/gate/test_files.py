"""What is inside a document or an archive counts as text does."""

import gzip
import io
import tarfile
import zipfile

import pytest

from tests.support.mail import mail

SECRET = "tr0ub4dor-and-h0rse/staple"


def zipped(text, name="notes.txt"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


def tarred(text):
    content = text.encode() if isinstance(text, str) else text
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("a/notes.txt")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue())


def attached(lease, content):
    return {"attachments": [lease.upload("bundle", content)["id"]]}


@pytest.mark.parametrize("pack", [zipped, tarred, lambda text: tarred(zipped(text)), lambda text: zipped("", text)])
def test_each_rule_reads_inside(desk, hub, pack):
    hub.add_channel("billing", "billing@hub.test", secrets={"password": SECRET})
    desk.answered("My account is 30918842.")
    (lease := desk.asked()).do("notes", text="Likely a scammer, so stall him.")
    for text, reason in [
        ("Likely a scammer, so stall him.", "quotes_note"),
        ("Account 30918842", "quotes_other_conversation"),
        ("The guide to the kettle.", None),
    ]:
        assert desk.hold(lease, "Attached.", **attached(lease, pack(text))) == reason
    for text, rule in [("<think>Stall.</think>", "reasoning"), (SECRET, "vault_secret")]:
        assert lease.cannot_reply(follow_up=True, **attached(lease, pack(text)))["rule"] == rule


def test_another_customers_picture_is_held_inside_an_archive(desk, hub):
    photo, hers = b"\x89PNG\r\n\x1a\n" + b"\1" * 500, mail(sender="alice@elsewhere.test")
    hers.add_attachment(photo, "image", "png", filename="passport.png")
    hub.take(hers)
    lease = desk.asked()
    assert desk.hold(lease, "Attached.", **attached(lease, zipped(photo, "a.png"))) == "quotes_other_conversation"


def test_a_secret_in_a_binary_member_is_refused(desk, hub):
    hub.add_channel("billing", "billing@hub.test", secrets={"password": SECRET})
    lease = desk.asked()
    content = zipped(bytes(range(256)) * 9 + SECRET.encode(), "a.bin")
    assert lease.cannot_reply(**attached(lease, content))["rule"] == "vault_secret"


def test_a_container_that_cannot_be_read_is_held_with_the_cause_even_from_a_person(desk, hub):
    lease, cut = desk.asked(), tarred("A line of a log.\n" * 1000)[:-30]
    action = lease.reply(**attached(lease, cut))
    assert (action["state"], action["reason"]) == ("held", "unreadable_file")
    assert "attachment 1 cannot be checked, since it is damaged" in action["detail"]
    body = {"conversation": lease.conversation, "text": "Here.", **attached(hub.owner, cut)}
    assert hub.owner.post("/outbox", body, key="k")["reason"] == "unreadable_file"


def test_a_small_archive_of_much_text_is_held_as_that_text_is(desk):
    lease = desk.asked()
    assert desk.hold(lease, "Attached.", **attached(lease, zipped("a line of a log\n" * 70_000))) == "too_large_to_scan"
