"""What a call through a connection costs, beside the same call straight to its service."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from statistics import median

from bench import hub, outside
from bench.gate import prose
from bench.machine import CannotMeasure

CALLS = 300
STREAMS = 200
DOWNLOAD_MEGABYTES = 500
MOST_ADDED_MS = 5
MOST_ADDED_MEGABYTES = 50


@dataclass
class Way:
    """To the service: straight, or through the hub."""

    port: int
    prefix: str
    key: str
    calls: int = 0

    def line(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=30)

    def ask(self, line: HTTPConnection, path: str, body: bytes | None = None) -> HTTPResponse:
        self.calls += 1
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        line.request("POST" if body else "GET", self.prefix + path, body, headers | {"X-Request": str(self.calls)})
        if (response := line.getresponse()).status != 200:
            raise CannotMeasure(f"A call got {response.status}: {response.read()!r}")
        return response


def run(scratch: Path) -> list[str]:
    command = [sys.executable, "-m", "bench.outside"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service,
        hub.running(scratch / "hub") as served,
    ):
        try:
            assert service.stdout
            direct = Way(int(service.stdout.readline()), "", outside.SECRET)
            via = _connect(served, direct)
            missed = _memory(served, direct, via) + _latency(direct, via)
            _expect_records(served, via.calls)
            return missed
        finally:
            service.terminate()


def _connect(served: hub.Hub, direct: Way) -> Way:
    new = {"name": "model", "preset": "openai", "url": f"http://127.0.0.1:{direct.port}", "secret": direct.key}
    served.call("POST", "/connections", json=new | {"agents": ["triage"]})
    served.call("POST", "/tasks", json={"agent": "triage"})
    as_agent = {"Authorization": f"Bearer {served.agent_token}"}
    claim = served.call("POST", "/tasks/claim", json={"lease": 900}, headers=as_agent)
    return Way(served.http.base_url.port or 0, "/v1/via/model", claim["token"])


def _prompt(words: int) -> bytes:
    text = "\n".join(f'{prose(9)} "{prose(1)}" (100%).' for _ in range(words // 10))
    return json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}).encode()


def _latency(direct: Way, via: Way) -> list[str]:
    short = _prompt(200)
    long = _prompt(200 * 500_000 // len(short))

    def new_from(place: int) -> Callable[[int], bytes]:
        """The hub remembers the pieces that it has searched, and a change moves all that follow it."""
        place = long.index(b" ", max(place, long.index(b"content") + 20))
        return lambda count: long[:place] + b" " * (count % CALLS + 1) + long[place:]

    def whole(
        path: str, body_for: Callable[[int], bytes | None] = lambda _: None
    ) -> Callable[[Way, HTTPConnection], float]:
        def time_it(way: Way, line: HTTPConnection) -> float:
            body = body_for(way.calls)
            began = time.perf_counter()
            answer = way.ask(line, f"{path}?n={way.calls}", body).read()
            seconds = time.perf_counter() - began
            if json.loads(answer) != outside.COMPLETION:
                raise CannotMeasure("An answer was changed on its way.")
            return seconds

        return time_it

    def first_chunk(way: Way, line: HTTPConnection) -> float:
        began = time.perf_counter()
        response = _begin_stream(way, line, short, pause=0)
        seconds = time.perf_counter() - began
        _finish_streams(direct, [response])
        return seconds

    kinds = {
        "A GET": (whole("/orders/1042"), CALLS, True),
        f"A model call of {len(short) / 1000:.0f} kB": (whole("/chat/completions", lambda _: short), CALLS, True),
        "A stream's first chunk": (first_chunk, CALLS, True),
        f"A model call of {len(long) / 1000:.0f} kB": (whole("/chat/completions", new_from(0)), CALLS // 10, False),
        "Its next turn, in which the last 80 kB differ": (
            whole("/chat/completions", new_from(len(long) - 80_000)),
            CALLS // 10,
            False,
        ),
    }
    print("\n| Median | Straight | Through the hub | Added |\n|---|---|---|---|")
    missed = []
    for kind, (time_it, count, has_a_target) in kinds.items():
        medians = []
        for way in (direct, via):  # Back to back, so that each call waits for the record of the one before.
            with closing(way.line()) as line:
                medians.append(median(time_it(way, line) for _ in range(count)) * 1000)
        added = medians[1] - medians[0]
        print(f"| {kind} | {medians[0]:.2f} ms | {medians[1]:.2f} ms | {added:.2f} ms |", flush=True)
        if has_a_target and added > MOST_ADDED_MS:
            missed.append(f"the hub adds at most {MOST_ADDED_MS} ms to {kind[0].lower()}{kind[1:]}")
    return missed


def _memory(served: hub.Hub, direct: Way, via: Way) -> list[str]:
    """Both count from before the hub's first call, so they include loading its HTTP client."""
    process = Path(f"/proc/{served.pid}")
    before = int(re.findall(r"VmRSS:\s+(\d+)", (process / "status").read_text())[0]) * 1024 / 1e6

    def streams() -> None:
        lines, body = [via.line() for _ in range(STREAMS)], _prompt(200)
        _finish_streams(direct, [_begin_stream(via, line, body, pause=0.05) for line in lines])
        for line in lines:
            line.close()

    def download() -> None:
        blanked = outside.BLOCK.replace(direct.key.encode(), b"*" * len(direct.key))
        with closing(via.line()) as line:
            response = via.ask(line, f"/file?megabytes={DOWNLOAD_MEGABYTES}")
            time.sleep(2)  # A reader that falls behind must slow the service, and not fill the hub.
            if not all(response.read(len(blanked)) == blanked for _ in range(DOWNLOAD_MEGABYTES)):
                raise CannotMeasure("The download was changed on its way, or kept the credential.")

    print("| Peak memory | Added | Took |\n|---|---|---|")
    missed = []
    for kind, work in {
        f"{STREAMS} streams at once": streams,
        f"A download of {DOWNLOAD_MEGABYTES} MB": download,
    }.items():
        (process / "clear_refs").write_text("5")  # Forgets the peak so far.
        began = time.perf_counter()
        work()
        added = served.peak_megabytes() - before
        print(f"| {kind} | {added:.0f} MB | {time.perf_counter() - began:.1f} s |", flush=True)
        if added >= MOST_ADDED_MEGABYTES:
            missed.append(f"under {MOST_ADDED_MEGABYTES} MB more memory for {kind.lower()}")
    return missed


def _begin_stream(way: Way, line: HTTPConnection, body: bytes, *, pause: float) -> HTTPResponse:
    try:
        response = way.ask(line, f"/chat/completions?stream={pause}", body)
        if response.read(len(outside.EVENT)) == outside.EVENT:
            return response
    except TimeoutError:
        pass
    raise CannotMeasure("A stream's first chunk was held back, or changed.")


def _finish_streams(direct: Way, responses: list[HTTPResponse]) -> None:
    with closing(direct.line()) as line:
        direct.ask(line, "/release").read()
    if any(response.read() != outside.EVENT * (outside.EVENTS - 1) for response in responses):
        raise CannotMeasure("A stream was changed on its way.")


def _expect_records(served: hub.Hub, count: int) -> None:
    time.sleep(0.5)
    recorded = 0
    after: dict[str, object] = {}
    while events := served.call("GET", "/events", params={"limit": 100, **after})["items"]:
        recorded += sum(event["type"] == "call.sent" for event in events)
        after = {"after": events[-1]["id"]}
    if recorded != count:
        raise CannotMeasure(f"{count} calls left {recorded} results in the ledger.")
