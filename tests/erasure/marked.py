"""One person's dealings with a hub, with a marked word in every place that takes one, and a search for the marks."""

import base64
import re
import subprocess
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from letterlock_hub.store import Statement
from letterlock_ops.schema import metadata
from tests.support.dns import DnsServer
from tests.support.mail import answer, delivery_report, mail
from tests.support.postgres import programs
from tests.support.service import Service
from tests.support.signing import key_record, signed
from tests.support.waiting import until

MARK = "zqxmark"
ADA = f"ada.{MARK}@{MARK}.test"
BOB = "bob@customer.test"
PRIVATE = " ".join(f"the {MARK}private{number} account is overdrawn" for number in range(8))

# FTS5 stores only how each word differs from the one before, and a mail may have it in base64.
_SPELLINGS = [MARK.encode(), b"endofmark", base64.b64encode(MARK.encode())[:8]]
_ANY = re.compile(b"|".join(re.escape(form) for each in _SPELLINGS for form in (each, each.hex().encode())), re.I)


def word(place):
    return f"{MARK}{place}endofmark"


def from_ada(place, **headers):
    return mail(word(place), **{"sender": f"{word('name')} <{ADA}>", "subject": word(f"{place}subject"), **headers})


def files_with_marks(home):
    return sorted(path.name for path in home.rglob("*") if path.is_file() and _ANY.search(path.read_bytes()))


def dumped(database_url):
    dump = subprocess.run([programs() / "pg_dump", database_url], check=True, capture_output=True).stdout
    assert b"COPY public.messages" in dump
    return dump


def dumped_marks(database_url):
    return [line[:200] for line in dumped(database_url).splitlines() if _ANY.search(line)]


def rows(store, table):
    return store.submit_read(lambda tx: tx.tuples(Statement(sa.select(metadata.tables[table])))).result()


def columns_with_marks(store):
    return {
        (name, column)
        for name, table in metadata.tables.items()
        for row in rows(store, name)
        for column, value in zip(table.c.keys(), row, strict=True)
        if _ANY.search(value if isinstance(value, bytes) else str(value).encode())
    }


class Dealings:
    """`deliver` returns once the hub has tried the action that it is given."""

    def __init__(self, hub, deliver):
        self.hub, self.owner, self.agent, self._deliver = hub, hub.owner, hub.agent, deliver
        self.mails = []
        self._a_bystander()
        self._a_whole_task()
        self._a_bounce()
        self._calls()
        self._a_correction()
        self._a_failure_and_its_undo()
        self._a_form_and_a_copy()
        self._jobs_that_expect()
        self._held_and_doubtful_replies()
        self._an_admitted_stranger()
        self._a_memory()
        self._outreach()
        self._open_work()

    def receive(self, message, sender=ADA, to="help@hub.test"):
        self.mails.append((message, sender, to))
        return self.hub.receive(message, sender=sender, to=[to])

    def redeliver(self):
        for message, sender, to in self.mails:
            self.hub.receive(message, sender=sender, to=[to])

    def _take(self, message, **claim):
        self.receive(message)
        return self.agent.claim(lease=3600, **claim)

    def _a_bystander(self):
        letter = mail("Words of a bystander.", sender=BOB)
        letter.add_attachment(b"terms that both have", "application", "pdf", filename="terms.pdf")
        self.hub.receive(letter, sender=BOB)
        lease = self.bystander = self.agent.claim()
        lease.do("notes", text="A bystander's note.")
        self._deliver(lease.reply("Hello, bystander."))
        lease.do("complete")

    def _a_whole_task(self):
        first = from_ada("body", cc=f"{word('friend')}@friend.test", message_id=f"<{word('id')}@customer.test>")
        first.add_attachment(word("file").encode() * 2000, "application", word("type"), filename=word("filename"))
        first.add_attachment(b"terms that both have", "application", "pdf", filename="terms.pdf")
        self.first, lease = first, self._take(first, requires=[word("check")])
        run = {"source": word("source"), "authority": "operator", "sha256": "0" * 64, "characters": 1}
        run = {"lease": lease.claim["lease"], "command": [word("command")], "pieces": [run]}
        manifest = self.agent.post(f"{lease.path}/manifests", run, key=word("key"))
        lease.do("notes", text=PRIVATE)
        lease.begin(word("step"), input=word("input"), undo=word("undo"))
        lease.finish(word("step"), word("stepresult"))
        lease.upload(word("unsent"), word("unsentfile").encode())
        upload = lease.upload(word("upload"), word("uploaded").encode())
        more = {"attachments": [upload["id"]], "choices": [word("choice")]}
        self.reply = lease.reply(word("reply"), reply_all=True, key=word("key"), **more)
        self._deliver(self.reply)
        job = lease.post("/tasks", {"title": word("job"), "input": word("in"), "lock": word("lock")}, key="job")
        self.owner.post(f"{lease.path}/signals/{word('signal')}", {"payload": word("payload")}, key=word("key"))
        self.owner.post(f"/conversations/{lease.conversation}/shares")
        follow_on = self.agent.claim()
        assert follow_on.id == job["id"]
        follow_on.post("/tasks", {"title": word("grandchild"), "depends_on": [job["id"]], "requires": [word("r")]})
        follow_on.do("wait", signal=word("go"), step=word("waitstep"))
        self.owner.post(f"{follow_on.path}/signals/{word('go')}", {"payload": word("woke")})
        self.agent.claim().do("complete")
        self.agent.claim().do("wait", signal=word("never"))

        self.dependent = self.hub.job(title="Another's job", depends_on=[lease.id])
        assert lease.cannot("complete", result=word("proposed")) == "contract_unmet"
        end = {"outcome": "succeeded", "stdout": word("out"), "stderr": word("err"), "model": word("model")}
        self.agent.post(f"/manifests/{manifest['id']}/finish", end)
        self.owner.post(f"{lease.path}/checks/{word('check')}", {"passed": True, "evidence": word("evidence")})
        lease.do("complete", result=word("result"))
        self.agent.claim().do("complete")

    def _a_correction(self):
        lease = self._take(first := from_ada("corrected"))
        self.receive(answer(first, word("correction"), sender=ADA))
        assert lease.request("POST", "/outbox", {"text": word("outdated")}, key="k").status_code == 409
        lease.do("complete", no_reply="Only a correction.")

    def _calls(self):
        """One is allowed, one is made, and one is still held when its task ends."""
        lease = self._take(from_ada("calls"))
        with Service() as service:
            service.connect(self.owner)
            service.answer(word("answer").encode(), headers={"X-Name": word("answerheader")})
            lease.request("GET", f"/via/shop/{word('read')}")
            headers = {"Authorization": f"Bearer {lease.token}", "X-Name": word("header")}
            for each in ("held", "made"):
                asked = lease.http.post(f"/v1/via/shop/{word(each)}", content=word("call"), headers=headers)
            path = f"/calls/{asked.json()['id']}"
            self.owner.post(f"{path}/approve", {"digest": self.owner.get(path)["digest"]})
            self._deliver(lease.reply("It is ordered."))
            until(lambda: self.owner.get(path)["state"] == "sent")
        lease.do("complete")

    def _a_bounce(self):
        sent = next(each for each in self.hub.provider.received if ADA in each.recipients)
        self.receive(delivery_report(sent.raw, {ADA: "failed"}), sender="")

    def _a_failure_and_its_undo(self):
        quoted = self.first.get_body(("plain",)).get_content().strip().replace("\n", "\n> ")
        lease = self._take(answer(self.first, f"{word('fresh')}\n\nOn Monday, Ada wrote:\n> {quoted}", sender=ADA))
        lease.finish("charge", word("charged"), undo="refund")
        lease.do("fail", error=word("error"), retry=False)
        undo = self.agent.claim()
        undo.finish("charge", word("refunded"))
        undo.do("complete")
        self.owner.post(f"/attention/{self.owner.items('/attention', kind='task_failed')[0]['id']}/dismiss")

    def _a_form_and_a_copy(self):
        form = mail(word("form"), sender="form@site.test", reply_to=ADA)
        copy = mail(word("about"), sender="carol@customer.test", to=f"help@hub.test, {ADA}")
        for letter in (form, copy):
            self.receive(letter, sender=letter["From"])
            self.agent.claim().do("complete", no_reply=word("noreply"))

    def _jobs_that_expect(self):
        self.hub.job(title=word("signup"))
        self.agent.claim().do("expect", **{"from": f"*@{MARK}.test"})
        self._take(from_ada("code")).do("complete", result=word("drawn"))

    def _held_and_doubtful_replies(self):
        lease = self._take(from_ada("held"))
        held = lease.reply(f"As noted: {PRIVATE}")
        assert held["state"] == "held"
        draft = lease.reply(word("draft"), follow_up=True, send_at=(datetime.now(UTC) + timedelta(days=9)).isoformat())
        upload = self.owner.upload(word("owners"), word("ownersfile").encode())
        self.owner.post(f"/outbox/{draft['id']}/edit", {"text": word("edited"), "attachments": [upload["id"]]})
        rejected = lease.reply(f"Again: {PRIVATE}", follow_up=True, hold=word("wish"))
        self.owner.post(f"/outbox/{rejected['id']}/reject", {"reason": word("rejection")})
        self.hub.provider.hang_up("stored")
        self._deliver(lease.reply(word("doubtful"), follow_up=True))
        lease.do("escalate", reason=word("plea"))

    def _an_admitted_stranger(self):
        self.hub.add_channel("closed", "closed@hub.test", allow=[], accept_from=[ADA])
        self.receive(from_ada("stranger"), to="closed@hub.test")
        (message,) = self.owner.items("/messages", status="quarantined")
        self.owner.post(f"/messages/{message['id']}/admit", {"remember": True})
        self.hub.provider.refuse("rcpt", f"550 5.4.5 Daily limit reached at {ADA}")
        lease = self.agent.claim()
        self._deliver(deferred := lease.reply(word("deferred")))
        self.owner.request("POST", f"/outbox/{deferred['id']}/cancel")
        lease.do("complete", no_reply=word("gaveup"))

    def _a_memory(self):
        """Only a proven sender has one, and the tests' usual channel proves nobody."""
        with DnsServer() as dns:
            dns.add(f"mail._domainkey.{MARK}.test", key_record())
            self.hub.add_channel("proven", "proven@hub.test", settings={"verify_sender": True, "dns": dns.address})
            letter = signed(from_ada("remembered", to="proven@hub.test"), f"{MARK}.test")
            self.receive(letter, to="proven@hub.test")
        lease = self.agent.claim()
        lease.call("PUT", f"/memory/{word('factkey')}", {"value": word("fact")})
        lease.do("complete", no_reply="Noted.")
        self.owner.post("/people", {"addresses": [ADA, f"{word('linked')}@friend.test"]})

    def _outreach(self):
        self.outreach = {"channel": "support", "to": [ADA], "subject": word("offer"), "text": word("outreach")}
        self.outreach["bcc"] = [f"{word('blind')}@friend.test"]
        self._deliver(self.owner.post("/outbox", self.outreach, key=word("outreachkey")))

    def _open_work(self):
        self.running = self._take(started := from_ada("running"))
        self.running.post("/schedules", {"title": word("reminder"), "input": word("remind"), "every": 86_400})
        self.running.begin("midway", undo="back")
        self.receive(answer(started, word("blocked"), sender=ADA))
        self.hub.job(title=word("second"))
        self.agent.claim().do("expect", **{"from": ADA})
