"""A real git client's push is held by its refs and commits, and passes once when it is repeated after approval."""

import gzip
import hashlib
import random
import re

import pytest

from letterlock_service.via.packs import PackReader
from tests.connections.test_held import approve, standing
from tests.support.git_server import GitServer, commit, git
from tests.support.waiting import until

PASSWORD = "git-Zq7vK2mW9xT4pL8"


class Clone:
    def __init__(self, hub, server, folder):
        self.hub, self.server, self.folder, self.lease = hub, server, folder / "shop", hub.take_job()
        git(folder, "clone", "--depth=1", hub.url.replace("//", f"//git:{self.lease.token}@") + "/v1/via/code/shop.git")

    def push(self, *arguments):
        return git(self.folder, "push", "origin", *(arguments or ["main"]), check=False)

    def held(self, *arguments):
        pushed = self.push(*arguments)
        assert pushed.returncode == 1
        assert "remote: This push needs a person's approval" in pushed.stderr, pushed.stderr
        return re.search(r"! \[remote rejected\] .*\(held for approval: (cal_\w+)\)", pushed.stderr)[1]

    def ended(self, call_id):
        return until(lambda: (now := standing(self.hub, call_id))[0] != "sending" and now)


@pytest.fixture
def clone(sqlite_hub, tmp_path):
    with GitServer(tmp_path, PASSWORD) as server:
        commit(tmp_path / "first", "Go on")
        git(tmp_path / "first", "push", server.repository, "main")
        fields = {"preset": "git", "url": server.url, "secret": PASSWORD, "agents": ["triage"], "for_anyone": True}
        sqlite_hub.owner.post("/connections", {"name": "code", **fields})
        yield Clone(sqlite_hub, server, tmp_path)


@pytest.mark.slow
def test_only_the_approved_push_passes_and_only_once(clone):
    hub, server, old = clone.hub, clone.server, clone.server.tip()
    first = commit(clone.folder, "Add a picture", "big.bin", random.Random(1).randbytes(3 * 2**20))
    new = commit(clone.folder, "Mend the till")
    call_id = clone.held()
    assert clone.held() == call_id
    call = hub.owner.get(f"/calls/{call_id}")
    assert (call["refs"], call["body"]) == ([{"ref": "refs/heads/main", "old": old, "new": new}], None)
    assert call["commits"] == [f"{new[:12]} Mend the till", f"{first[:12]} Add a picture"]
    approve(hub, call_id)
    hub.deliver()
    others = [clone.held("main:other"), clone.held("main~:main"), clone.held("-o", "ci.skip", "main")]
    assert (len({call_id, *others}), server.pushes) == (4, [])

    assert clone.push().returncode == 0
    assert (server.tip(), clone.ended(call_id), len(server.pushes)) == (new, ("sent", None), 1)
    git(server.repository, "update-ref", "refs/heads/main", old)
    again = clone.held()
    assert again != call_id
    approve(hub, again)
    git(server.repository, "update-ref", "refs/heads/main", first)
    assert clone.held() != again
    hub.owner.post(f"/calls/{others[0]}/reject", {"reason": "Not that branch."})
    said = clone.push("main:other").stderr
    assert f"(rejected by a person: {others[0]})" in said
    assert "Not that branch." in said
    assert clone.lease.do("wait", call=again)["reason"] == "woken_by_call"


@pytest.mark.slow
def test_a_push_that_the_server_declines_has_failed(clone):
    git(clone.folder, "fetch", "--unshallow")  # Git's server breaks off if a shallow clone only deletes.
    approve(clone.hub, call_id := clone.held(":main"))
    assert "deletion of the current branch prohibited" in clone.push(":main").stderr
    assert clone.ended(call_id) == ("failed", "push_refused")
    assert clone.hub.attention() == [("call_failed", call_id)]


@pytest.mark.slow
@pytest.mark.parametrize("padding", [0, 2 * 2**20])
def test_a_secret_in_a_commit_never_reaches_the_repository(clone, padding):
    old, content = clone.server.tip(), random.Random(1).randbytes(padding) + f"\npassword = {PASSWORD}\n".encode() * 50
    commit(clone.folder, "Configure", content=content)
    if padding:  # Only the beginning of a pack is read before it is held.
        approve(clone.hub, call_id := clone.held())
    assert clone.push().returncode != 0
    assert (clone.server.tip(), clone.server.pushes) == (old, [])
    assert clone.hub.standing(clone.lease.id) == ("blocked", "escalated")
    assert not padding or clone.ended(call_id) == ("failed", "leak_detected")


def test_another_client_gets_the_usual_answer_also_for_a_compressed_push(sqlite_hub):
    fields = {"url": "http://127.0.0.1:1", "auth": "none", "agents": ["triage"], "for_anyone": True}
    sqlite_hub.owner.post("/connections", {"name": "code", **fields})
    line = f"{'1' * 40} {'0' * 40} refs/heads/old\0 report-status".encode()
    headers = {"Authorization": f"Bearer {sqlite_hub.take_job().token}", "Content-Encoding": "gzip"}
    body = gzip.compress(b"%04x%s0000" % (len(line) + 4, line))
    answer = sqlite_hub.http.post("/v1/via/code/shop.git/git-receive-pack", content=body, headers=headers)
    assert answer.status_code == 409
    assert sqlite_hub.owner.get(f"/calls/{answer.json()['id']}")["refs"][0]["ref"] == "refs/heads/old"


@pytest.mark.slow
def test_a_pack_with_deltas_is_read_wherever_it_is_cut(tmp_path):
    git(tmp_path, "init")
    text = b"".join(hashlib.sha1(bytes([number])).hexdigest().encode() for number in range(50))
    for number in range(3):
        commit(tmp_path, f"Step {number}", content=text + b"added %d" % number)
    git(tmp_path, "repack", "-ad")
    pack = next(tmp_path.glob(".git/objects/pack/*.pack")).read_bytes()
    readings = []
    for step in (1, 7, len(pack)):
        reader = PackReader(20)
        pieces = [each for at in range(0, len(pack), step) for each in reader.feed(pack[at : at + step])]
        readings.append(b"".join(each.content for each in pieces))
        assert (sum(each.is_last for each in pieces), max(each.kind for each in pieces)) == (9, 6)
    assert len(set(readings)) == 1
    assert text in readings[0]
    assert readings[0].endswith(pack[-20:])
