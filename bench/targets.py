"""The project's targets for speed. Each is a ratio to a peer or to an earlier release, measured in one run."""

from dataclasses import dataclass

from bench.release import VERSION


@dataclass(frozen=True)
class Target:
    work: str
    against: str
    target: float
    aim: float

    def is_met(self, ratio: float) -> bool:
        # The aim lies beyond the target, so it shows whether more is better.
        return ratio >= self.target if self.aim > self.target else ratio <= self.target


_MAILDIR = "Postfix into a maildir"

TARGETS = {
    "jobs SQLite": Target("Jobs a second, one a call, SQLite", "pgqueuer", 1.5, 2),
    "jobs PostgreSQL": Target("Jobs a second, one a call, PostgreSQL", "pgqueuer", 1, 2),
    "batches SQLite": Target("Jobs a second in batches, SQLite", "pgqueuer in batches", 0.4, 1),
    "batches PostgreSQL": Target("Jobs a second in batches, PostgreSQL", "pgqueuer in batches", 0.4, 1),
    "idle start SQLite": Target("Time until an idle worker starts, SQLite", "pgqueuer", 1, 0.5),
    "idle start PostgreSQL": Target("Time until an idle worker starts, PostgreSQL", "pgqueuer", 1, 0.5),
    "ingest SQLite": Target("Mails a second into tasks, SQLite", _MAILDIR, 2, 3),
    "ingest PostgreSQL": Target("Mails a second into tasks, PostgreSQL", _MAILDIR, 1, 1.5),
    "chat answer": Target("Time from a chat message to its answer", VERSION, 0.1, 0.03),
    "imap": Target("Mails a second from an IMAP backlog", VERSION, 3, 5),
    "trips mail SQLite": Target("Trips a second by mail, SQLite", VERSION, 2, 4),
    "trips mail PostgreSQL": Target("Trips a second by mail, PostgreSQL", VERSION, 2, 4),
    "trips chat SQLite": Target("Trips a second by chat, SQLite", VERSION, 2, 4),
    "trips chat PostgreSQL": Target("Trips a second by chat, PostgreSQL", VERSION, 2, 4),
    "slow relay": Target("Trips a second through a relay that takes 200 ms", VERSION, 3, 5),
    "gate index": Target("CPU to index 1 MB for the gate", VERSION, 0.2, 0.1),
    "serve": Target("Time from `serve` to ready", VERSION, 0.5, 0.3),
    "reply": Target("Time of `letterlock reply`", VERSION, 0.5, 0.3),
    "idle memory": Target("Memory of an idle mail hub", VERSION, 0.85, 0.6),
    "disk": Target("Disk for a mail of 4 kB", VERSION, 0.8, 0.5),
}

_measured: dict[str, float] = {}


def judge(name: str, ratio: float) -> list[str]:
    """Keep the ratio for the closing table, and return the miss if it is one."""
    target, _measured[name] = TARGETS[name], ratio
    if target.is_met(ratio):
        return []
    return [f"{target.work}: {ratio:.2f} times {target.against}, not {target.target:g}"]


def table() -> str:
    rows = [
        f"| {each.work} | {each.against} | {_measured[name]:.2f} | {each.target:g} | {each.aim:g}"
        f" | {'met' if each.is_met(_measured[name]) else '**missed**'} |"
        for name, each in TARGETS.items()
        if name in _measured
    ]
    return (
        "\n".join(["| Work | Against | Ratio | Target | Aim | |", "|---|---|---|---|---|---|", *rows]) if rows else ""
    )
