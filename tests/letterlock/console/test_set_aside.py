import re

from tests.support.mail import mail


def test_a_reviewer_sees_whose_mail_is_set_aside_and_admits_it(hub, console_of):
    console = console_of(hub, hub.add_operator("desk", "reviewer").token)
    hub.receive(mail(subject="<b>Invoice</b>", precedence="bulk"))

    page = console.page("/")

    assert "1 from <bdi>ada@customer.test" in page
    assert "&lt;b&gt;Invoice" in page
    path = re.search(r'action="(/messages/\w+/admit)"', page)[1]
    assert path in console.page(path.removesuffix("/admit"))
    assert console.submit(path, edited=console.field("/", "edited"), remember="yes").status_code == 303
    assert hub.owner.get("/channels/support")["accept_from"] == ["ada@customer.test"]
    assert hub.agent.claim().texts == ["Where is my order?"]
    assert "Nothing needs you" in console.page("/")


def test_one_button_hears_a_group(hub, console_of):
    console = console_of(hub, hub.add_operator("desk", "reviewer").token)
    for sender in ("ada@customer.test", "bo@customer.test"):
        hub.receive(mail(sender=sender, list_post="<mailto:info@hub.test>"))

    page = console.page("/")

    assert "2 came through the group <bdi>info@hub.test" in page
    path = re.search(r'action="(/messages/\w+/admit)"', page)[1]
    assert console.submit(path, edited=console.field("/", "edited"), group="yes").status_code == 303
    assert len(hub.owner.items("/tasks")) == 2


def test_a_dismissal_does_not_cover_mail_that_came_after_the_page(sqlite_hub, console_of):
    hub, console = sqlite_hub, console_of(sqlite_hub, sqlite_hub.owner.token)
    hub.receive(mail(precedence="bulk"))
    (item,), seen = hub.owner.items("/attention"), console.field("/", "seen")
    hub.receive(mail(sender="bo@customer.test", precedence="bulk"))

    console.submit(f"/attention/{item['id']}/dismiss", seen=seen)

    assert [each["address"] for each in hub.owner.items("/attention")[0]["senders"]] == ["bo@customer.test"]
