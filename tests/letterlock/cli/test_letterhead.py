"""Names, signatures and copies, from the command line and the client."""

from letterlock_client import Client
from tests.support.mail import mail

FILE = """
[[agents]]
name = "triage"
display_name = "Tria"
signature = "Tria\\nShop"
"""


def test_they_are_set_and_used(hub, owner, tmp_path):
    (path := tmp_path / "hub.toml").write_text(FILE)
    owner("apply", path)
    owner("channel", "set", "support", "--display-name=Shop", "--signature=Shop Ltd", "--policy=reply_all=true")
    assert "Its mail comes from Tria." in owner("agent", "set", "triage", "--signature=default")

    task = owner.using(hub.take(mail(cc="bob@customer.test")).token)
    assert task.json("reply", "Soon.", "--interim", "--no-reply-all")["cc"] == []
    reply = task.json("reply", "Done.")
    assert (reply["cc"], reply["display_name"], reply["signature"]) == (["bob@customer.test"], "Tria", "Shop Ltd")
    copies = ["--to=a@x.test", "--cc=b@x.test", "--bcc=c@x.test"]
    assert "Blind copies: c@x.test" in owner("outbox", "send", "Hi.", "--channel=support", *copies)
    with Client(hub.url, hub.agent.token) as client:
        sent = client.send("Hi.", channel="support", to="a@x.test", cc="b@x.test", bcc=["c@x.test"])
    assert (sent.cc, sent.bcc) == (["b@x.test"], ["c@x.test"])

    operator = hub.owner.items("/operators")[0]["id"]
    owner("channel", "add", "desk", "--kind=web", "--agent=triage", "--signature=Shop Ltd")
    assert "only for mail" in owner.fails(
        "outbox", "send", "Hi.", "--channel=desk", f"--to={operator}", "--cc=b@x.test"
    )
