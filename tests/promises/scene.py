"""A workspace with one of everything in it, and who may see each thing."""

from letterlock_hub.people import facts
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.delivery import reconcile
from letterlock_outbox.via import making
from tests.support.mail import mail

OWNER = frozenset({"owner"})
REVIEWERS = OWNER | {"reviewer"}
OPERATORS = REVIEWERS | {"viewer"}
ITS_AGENT = OPERATORS | {"agent"}
ITS_TASK = ITS_AGENT | {"task"}
ITS_OTHER_TASK = ITS_AGENT | {"other task"}
OTHER_AGENT = OPERATORS | {"other agent"}

# Each kind of token that a workspace has, and its role.
ROLES = {
    "owner": "owner",
    "reviewer": "reviewer",
    "viewer": "viewer",
    "agent": "agent",
    "other agent": "agent",
    "task": "task",
    "other task": "task",
    "dead task": "task",
}


class Scene:
    """Workspaces use the same names for their people and agents, so that a query by name alone shows."""

    def __init__(self, hub, name, owner):
        self.hub, self.name, self.owner = hub, name, owner
        self.things = {}
        """Ids and names, by what a route's line calls them."""
        self.audience = {}
        """Ids and words, with the kinds of token that may see each."""
        self.tokens = {"owner": owner}
        self.secrets = [f"{name}-password"]
        self._add_people()
        self._add_channels()
        self._add_webhook()
        self._add_connection()
        self._add_ended_tasks()
        self._add_running_tasks()
        self._add_unwanted_mail()
        self._add_memory()
        for agent in ("helper", "billing"):  # So that each has something to claim.
            owner.post("/tasks", {"agent": agent})
        share = owner.post(f"/conversations/{self.things['conversation']}/shares")
        self._keep("share", share["id"], OPERATORS)
        self.secrets.append(share["url"].rpartition("/")[2])
        self._keep("erasure", owner.post("/erasures", {"correspondent": "nobody@stranger.test"})["id"], OPERATORS)
        self._keep("attention", owner.items("/attention")[0]["id"], OPERATORS)
        self.secrets += [api.token for api in (*self.tokens.values(), *self.revoked.values())]

    def _add_people(self):
        hub, owner, leaver = self.hub, self.owner, f"{self.name}-leaver"
        self.tokens |= {role: hub.add_operator(role, role, owner) for role in ("reviewer", "viewer")}
        self.tokens |= {"agent": hub.add_agent("helper", owner), "other agent": hub.add_agent("billing", owner)}
        self.revoked = {
            "rotated owner": hub.add_operator(leaver, "owner", owner),
            "rotated agent": hub.add_agent(leaver, owner),
        }
        for kind in ("operator", "agent"):
            self.secrets.append(owner.post(f"/{kind}s/{leaver}/rotate")["token"])
            self._keep(kind, leaver, OPERATORS)

    def _add_channels(self):
        self.address, self.domain = f"help@{self.name}.test", f"{self.name}.test"
        routes = [{"subject": "invoice", "agent": "billing"}]
        allow = ["ada@customer.test"]
        self.hub.add_channel("front", self.address, self.owner, agent="helper", allow=allow, routes=routes)
        secrets = {"password": self.secrets[0]}
        self.hub.add_channel(f"{self.name}-back", f"back@{self.domain}", self.owner, agent="helper", secrets=secrets)
        self._keep("channel", f"{self.name}-back", OPERATORS | {"agent"})  # `/me` lists an agent's channels.

    def _add_webhook(self):
        path = f"{self.name}-webhook-path"
        webhook = self.owner.post("/webhooks", {"url": f"https://hooks.{self.domain}/{path}"})
        self.secrets += [path, webhook["secret"]]
        self._keep("webhook", webhook["id"], OPERATORS)

    def _add_connection(self):
        name, secrets = (
            f"{self.name}-service",
            [f"{self.name}-{whose}-credential" for whose in ("shared", "app", "own")],
        )
        service = {"name": name, "preset": "github", "url": f"https://api.{self.domain}", "agents": ["helper"]}
        keys = {"secret": secrets[0], "oauth": {"client_id": "app"}, "client_secret": secrets[1]}
        self.owner.post("/connections", service | keys)
        self.owner.call("PUT", f"/connections/{name}/credentials/{self.things['operator']}", {"secret": secrets[2]})
        self.secrets += secrets
        self._keep("connection", name, ITS_TASK | ITS_OTHER_TASK)

    def _add_ended_tasks(self):
        self._take("failed_task", ITS_AGENT).do("fail", error=self._words("error", ITS_AGENT), retry=False)
        self._take("escalated_task", ITS_AGENT).do("escalate", reason=self._words("plea", ITS_AGENT))

    def _add_running_tasks(self):
        self.question = self._mail("task", ITS_TASK, cc="eve@stranger.test")
        self._receive(self.question)
        dead = self.tokens["dead task"] = self.tokens["agent"].claim(lease=1)
        self.hub.after(1)
        self.hub.after(1)
        own = self.tokens["task"] = self.tokens["agent"].claim()
        assert own.id == dead.id
        run = {"lease": own.claim["lease"], "command": [self._words("command", OPERATORS)]}
        self._keep("lease", run["lease"], ITS_TASK)
        self._keep("manifest", self.tokens["agent"].post(f"/tasks/{own.id}/manifests", run)["id"], ITS_TASK)
        self._work("", own, ITS_TASK)
        self._keep("step", own.begin("first", input=self._words("step", ITS_TASK))["id"], ITS_TASK)
        check = {"passed": False, "evidence": self._words("evidence", ITS_TASK)}
        self._keep("check", self.owner.post(f"{own.path}/checks/tests", check)["id"], ITS_TASK)
        reminder = {"title": self._words("reminder", ITS_TASK), "every": 86_400}
        self._keep("schedule", own.post("/schedules", reminder)["id"], ITS_TASK)
        self._keep("paused_schedule", own.post("/schedules", {"every": 86_400, "paused": True})["id"], ITS_TASK)
        self._keep("job", self.owner.post("/tasks", {"agent": "helper", "depends_on": [own.id]})["id"], ITS_AGENT)
        self.owner.patch("/channels/front", {"policy": {"reply": "hold"}})
        held = own.reply(self._words("held-reply", ITS_TASK), follow_up=True)
        self.owner.patch("/channels/front", {"policy": {"reply": "allow"}})
        self._keep("held_action", held["id"], ITS_TASK)
        self._keep("digest", held["digest"], ITS_TASK)
        self._hold_calls(own)
        self.tokens["other task"] = self._take("sibling_task", ITS_OTHER_TASK)
        self._work("sibling_", self.tokens["other task"], ITS_OTHER_TASK)
        billed = self._take("billing_task", OTHER_AGENT, "other agent", subject="invoice")
        self._work("billing_", billed, OTHER_AGENT)
        self.secrets.append(billed.token)

    def _hold_calls(self, lease):
        """Neither leaves the hub. The second is begun by a node that dies at once."""
        name, store = self.things["connection"], self.hub.store
        self.owner.patch(f"/connections/{name}", {"for_anyone": True})
        for what in ("held_call", "unknown_call"):
            body = {"words": self._words(what, OPERATORS | {"task"})}
            self._keep(what, lease.request("POST", f"/via/{name}/orders", body).json()["id"], ITS_TASK)
        held, unknown = (self.owner.get(f"/calls/{self.things[what]}") for what in ("held_call", "unknown_call"))
        self._keep("call_digest", held["digest"], ITS_TASK)
        self.owner.post(f"/calls/{unknown['id']}/approve", {"digest": unknown["digest"]})
        self.hub.run(store.write(making.begin, unknown["id"], "a node that died"))
        self.hub.run(store.write(reconcile.mark_unknown_of_node, "a node that died"))
        self.owner.patch(f"/connections/{name}", {"for_anyone": False})

    def _work(self, prefix, lease, audience):
        (message,) = lease.claim["messages"]
        upload = lease.upload("label.txt", self._words(f"{prefix}upload", audience).encode())
        self.hub.provider.hang_up("stored")
        action = lease.reply(self._words(f"{prefix}reply", audience))
        self.hub.deliver()
        for what, thing in {
            "task": lease.task,
            "conversation": {"id": lease.conversation},
            "message": message,
            "attachment": message["attachments"][0],
            "upload": upload,
            "note": lease.do("notes", text=self._words(f"{prefix}note", audience)),
            "unknown_action": action,
        }.items():
            self._keep(prefix + what, thing["id"], audience)

    def _add_memory(self):
        """Nobody here is proven, so no task could remember the fact, or may read it."""
        person = self.owner.post("/people", {"addresses": [f"{each}@{self.domain}" for each in ("ann", "bea", "cy")]})
        self._keep("person", person["id"], OPERATORS)
        self._keep("linked_address", person["addresses"][0]["id"], OPERATORS)
        value = self._words("fact", OPERATORS)

        def remember(tx):
            task = tasks.must_get(tx, self.things["failed_task"])
            return facts.remember(tx, task, f"email:ann@{self.domain}", "name", value, [])

        self._keep("fact", self.hub.run(self.hub.store.write(remember)).id, ITS_AGENT)

    def _add_unwanted_mail(self):
        """The first two are in the task's own conversation."""
        cited = {"in_reply_to": self.question["Message-ID"]}
        for what, status, headers in [
            ("quarantined", "quarantined", {"sender": "eve@stranger.test", **cited}),
            ("ignored", "ignored", {"auto_submitted": "auto-replied", **cited}),
            ("stranger", "quarantined", {"sender": f"{self._words('address', OPERATORS)}@stranger.test"}),
        ]:
            self._receive(self._mail(what, OPERATORS, **headers))
            (message,) = self.owner.items("/messages", order="desc", limit=1)
            is_in_conversation = message["conversation"] == self.things["conversation"]
            assert (message["status"], is_in_conversation) == (status, what != "stranger")
            self._keep(f"{what}_message", message["id"], OPERATORS)
            self._keep(f"{what}_attachment", message["attachments"][0]["id"], OPERATORS)

    def _take(self, what, audience, agent="agent", **headers):
        self._receive(self._mail(what, audience, **headers))
        lease = self.tokens[agent].claim()
        self._keep(what, lease.id, audience)
        return lease

    def _mail(self, what, audience, *, subject="", **headers):
        words = self._words(f"{what}-mail", audience)
        message = mail(words, to=self.address, subject=f"{words} {subject}".strip(), **headers)
        message.add_attachment(words.encode(), "text", "plain", filename=f"{words}.txt")
        return message

    def _receive(self, message):
        self.hub.receive(message, to=[self.address])

    def _keep(self, what, value, audience):
        self.things[what], self.audience[value] = value, audience

    def _words(self, about, audience):
        words = f"{self.name}-{about.replace('_', '-')}-words"
        self.audience[words] = audience
        return words
