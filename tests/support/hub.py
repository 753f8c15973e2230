"""A real hub in a thread of the test's process. Its workers run only when the test says so."""

from letterlock.testing.api import PLAIN_HTTP, Remote
from letterlock.testing.manual import ManualHub, together
from letterlock.testing.process import ANY_PORTS
from letterlock_hub.store.sqlite import SqliteStore
from letterlock_ops.settings import Settings
from letterlock_service import setup
from letterlock_service.eraser import Eraser
from letterlock_workers.webhooks.dispatcher import Dispatcher
from tests.support import mail
from tests.support.api import Api

__all__ = ["PLAIN_HTTP", "Controls", "RunningHub", "hub_settings", "together"]


def hub_settings(home, database_url=None, **more):
    return Settings(home=home, database_url=database_url, **{**ANY_PORTS, **more})


class Controls(Remote):
    """What tests do to any hub, given `http`, `owner`, `smtp_address` and `provider`."""

    def api(self, token):
        return Api(self.http, token)

    def add_operator(self, name, role, by=None):
        return self.api((by or self.owner).post("/operators", {"name": name, "role": role})["token"])

    def add_workspace(self, name):
        return self.api(self.owner.post("/workspaces", {"name": name})["token"])

    def add_channel(self, name, address, by=None, *, settings=None, **fields):
        settings = {"address": address, "smtp": self.provider.url, "verify_sender": False, **(settings or {})}
        body = {"name": name, "kind": "email", "agent": "triage", "allow": ["*"], "settings": settings, **fields}
        return (by or self.owner).post("/channels", body)

    def receive(self, message=None, **envelope):
        """Send a mail to the hub over SMTP, and return it."""
        return mail.send(self.smtp_address, mail.mail() if message is None else message, **envelope)

    def job(self, **fields):
        """Queue a job for the usual agent, and return its id."""
        return self.agent.post("/tasks", fields)["id"]

    def standing(self, task_id):
        task = self.task(task_id)
        return task["state"], task["reason"]

    def task(self, task_id):
        return self.owner.get(f"/tasks/{task_id}")


class RunningHub(Controls, ManualHub):
    def __init__(self, settings, provider=None):
        super().__init__(settings)
        self.provider = provider
        self.hosts = {}
        """The addresses of webhooks' hosts. No other name resolves."""

    def reset(self, clock, provider):
        """Empty the database, then add the agent and the channel that most tests need."""
        self.empty(clock)
        self.provider, self.hosts = provider, {}
        self.agent = self.add_agent("triage")
        self.add_channel("support", "help@hub.test")

    def restart(self):
        with self.stopped():
            pass

    def deliver(self):
        """Try whatever is due, and return all that the provider has received so far."""
        super().deliver()
        return self.provider.received

    def erase(self, **wanted):
        """Ask for an erasure, if one is named, take every erasure as far as it can go, and return that one."""
        asked = wanted and self.owner.post("/erasures", wanted)
        self.run(Eraser(self.services).drain())
        return asked and self.owner.get(f"/erasures/{asked['id']}")

    def delete_without_erasing(self, workspace):
        """As 0.1.0 did."""
        self.run(self.run(self.services.call_as(self.owner.token)).write(setup.delete_workspace, workspace))

    def post_webhooks(self, **options):
        """Try every delivery that is due."""
        self.sweep()
        self.run(Dispatcher(self.services, self._node, **options).drain())

    def take(self, message=None, **claim):
        """Receive a mail, and claim its task."""
        self.receive(message)
        return self.agent.claim(**claim)

    def take_job(self, **fields):
        job, lease = self.job(**fields), self.agent.claim()
        assert lease.id == job
        return lease

    async def _resolve(self, host):
        return self.hosts.get(host, [])

    def _start(self):
        super()._start()
        self.services.resolve = self._resolve
        if isinstance(self.store, SqliteStore):
            # Only a loss of power could tell. A hub that a test kills is a process, and syncs.
            between_commits = ["COMMIT", " PRAGMA synchronous=OFF", " BEGIN IMMEDIATE", " SAVEPOINT job"]
            self.store.submit_write(lambda _: [*map(self.store._connection.execute, between_commits)] and None).result()
