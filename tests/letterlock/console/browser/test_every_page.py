"""Every page, full of an outsider's markup and empty, wide and light and narrow and dark."""

from contextlib import closing
from email.headerregistry import Address
from html import escape

import pytest
from playwright.sync_api import expect

from letterlock.console.app import PAGES
from tests.support.chat_page import Chatter, add_chat
from tests.support.mail import answer, mail

pytestmark = pytest.mark.slow

MARKUP = """"'></textarea></title><img data-planted src=x onerror=alert(1)>{{7*7}}""" + "W" * 70
HTML = f"""<p style="position:fixed">{MARKUP}<img src="http://tracker.test/p.gif"><a href="javascript:alert(1)">Go</a>
<link rel=stylesheet href="http://tracker.test/s.css"><form action="/agents"><input data-planted></form>"""
LOOKS = [({"width": 1280, "height": 800}, "light"), ({"width": 360, "height": 700}, "dark")]
LISTS = ["/", "/conversations", "/board", "/outcomes", "/channels", "/new-channel/email", "/agents", "/search?q=img"]
LISTS += ["/notifications", "/schedules", "/write", "/connections", "/chat"]


def hostile(address="ada@customer.test"):
    message = mail(
        MARKUP,
        sender=Address("<img data-planted src=x>", addr_spec=address),
        subject=MARKUP,
        cc='"<b data-planted>"@x.test',
    )
    message.add_alternative(HTML, subtype="html")
    message.add_attachment(f"<script>alert(1)</script>{escape(MARKUP)}".encode(), "text", "html", filename=MARKUP)
    return message


def fill(hub):
    """An agent that obeys a mail repeats its markup wherever it can write. Return the pages of single things."""
    hub.owner.patch("/channels/support", {"allow": ["*@customer.test"]})
    label = MARKUP.replace("/", "")
    lease = hub.take(hostile())
    run = hub.agent.post(f"{lease.path}/manifests", {"lease": lease.claim["lease"], "command": [MARKUP]})
    end = {"outcome": "failed", "stdout": MARKUP, "stderr": MARKUP, "model": MARKUP, "cost": 1}
    hub.agent.post(f"/manifests/{run['id']}/finish", end)
    hub.agent.post(f"{lease.path}/checks/{label}", {"passed": False, "evidence": {MARKUP: 1, "output": MARKUP}})
    lease.begin(label, input=MARKUP, undo=label), lease.finish(label, MARKUP), lease.do("notes", text=MARKUP)
    lease.reply(MARKUP, interim=True), hub.deliver()
    hub.provider.refuse("rcpt", f"550 {MARKUP}")
    lease.reply(MARKUP, interim=True), hub.deliver()
    hub.provider.hang_up("stored")
    lease.reply(MARKUP, interim=True), hub.deliver()
    held = lease.reply(MARKUP, reply_all=True, attachments=[lease.upload(label, b"x")["id"]])
    job = lease.post("/tasks", {"title": MARKUP, "input": MARKUP, "requires": [label]})
    schedule = lease.post("/schedules", {"title": MARKUP, "input": MARKUP, "every": 3600})
    shop = {"name": "shop", "url": "http://127.0.0.1:9", "auth": "none", "agents": ["triage"], "for_anyone": True}
    hub.owner.post("/connections", shop)
    call = lease.request("POST", "/via/shop/" + "W" * 90, content=MARKUP, params={"q": MARKUP}).json()["id"]
    lease.do("escalate", reason=MARKUP)
    hub.agent.claim().do("wait", signal=label)
    hub.take(hostile()).do("fail", error=MARKUP, retry=False)
    hub.job(title=MARKUP, depends_on=[hub.owner.items("/tasks", state="failed")[0]["id"]])
    corrected = hub.take(question := hostile())
    hub.receive(answer(question, MARKUP)), corrected.cannot_reply(MARKUP)
    stale = corrected.reply(MARKUP, unsent_text=True)
    hub.receive(answer(question, MARKUP))
    hub.receive(hostile("eve@stranger.test"))
    hub.receive(b"{not a mail}")
    hub.owner.post("/operators/owner/links", {"address": "boss@staff.test"})
    rules, oauth = [{"path": f"/{MARKUP}", "then": "deny"}], {"client_id": "<b/data-planted>"}
    crm = {"url": "http://127.0.0.1:9", "rules": rules, "prices": {MARKUP: {"input": 1, "output": 2}}, "oauth": oauth}
    hub.owner.post("/connections", {"name": "crm", "preset": "github", "secret": "a-long-password", **crm})
    share = hub.owner.post(f"/conversations/{lease.conversation}/shares")["url"]
    fill_chat(hub, label)
    things = [f"/conversations/{lease.conversation}", f"/messages/{lease.claim['messages'][0]['id']}", lease.path]
    things += [corrected.path, f"/actions/{stale['id']}", f"/schedules/{schedule['id']}"]
    things += ["/chat/desk", f"/calls/{call}", f"/files/{lease.claim['messages'][0]['attachments'][0]['id']}/text"]
    return [*things, f"/tasks/{job['id']}", f"/actions/{held['id']}", share.removeprefix(hub.url)]


def fill_chat(hub, label):
    agent = hub.add_agent("desk")
    add_chat(hub, "desk")
    with closing(Chatter(hub, hub.owner.token)) as me:
        me.say(MARKUP, {"file": (label, b"x")})
    lease = agent.claim()
    lease.reply(f"# {MARKUP}\n![x](http://tracker.test/p.gif)", interim=True, choices=[MARKUP[:70]]), hub.deliver()
    lease.reply(MARKUP, hold=MARKUP)


def faults_of(page, path, axe):
    page.goto(path)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.evaluate(axe)
    found = page.evaluate("axe.run().then(result => result.violations)")
    faults = [
        f"{each['id']}: {each['nodes'][0]['html'][:200]}" for each in found if each["impact"] in ("serious", "critical")
    ]
    faults += ["an outsider's element"] * page.locator("[data-planted], [style], [href^=javascript]").count()
    faults += ["it scrolls sideways"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return [f"{path}: {fault}" for fault in faults]


@pytest.mark.parametrize(("size", "scheme"), LOOKS, ids=["wide", "narrow"])
def test_markup_stays_text_and_axe_finds_nothing_serious(hub, open_page, axe, size, scheme):
    things = fill(hub)
    paths = [
        *LISTS,
        *things,
        "/channels/support",
        "/connections/crm",
        "/new-connection/github",
        "/sign-in",
        "/tasks/none",
        "/restore-hold",
    ]
    page, empty = (
        open_page(api.token, viewport=size, color_scheme=scheme) for api in (hub.owner, hub.add_workspace("new"))
    )

    faults = [fault for path in paths for fault in faults_of(page, path, axe)]
    faults += [fault for path in LISTS for fault in faults_of(empty, path, axe)]

    assert not faults, "\n".join(faults)
    for path in ["/", "/conversations", "/board", "/schedules", "/search?q=img", *things]:
        page.goto(path)
        expect(page.locator("main")).to_contain_text("<img data-planted src=x onerror=alert(1)>{{7*7}}")
    pages = [route for route in PAGES if route.name.endswith("_page")]
    assert [
        each.path for each in pages if not any(each.path_regex.match(path.partition("?")[0]) for path in paths)
    ] == []
