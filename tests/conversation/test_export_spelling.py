"""A correspondent's export finds her mail however its header spells her domain."""

from tests.erasure.test_export import lines
from tests.support.mail import mail


def test_a_domain_that_the_mail_spells_in_unicode_is_still_hers(hub):
    hub.take("From: zoe@bücher.test\r\n".encode() + mail("Hers", sender=None).as_bytes()).reply("Ours")
    hub.deliver()

    found = lines(hub, correspondent="zoe@bücher.test")

    assert [each["data"]["text"].strip() for each in found if each["type"] == "message"] == ["Hers", "Ours"]
