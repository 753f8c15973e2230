"""No secret leaves in a call. In a model call, what the hub does not hold is blanked, so that the agent can go on."""

import base64
import gzip
import json
from urllib.parse import quote

import pytest

from letterlock_outbox.gate import patterns
from letterlock_service.via import asking
from letterlock_service.via.scanning import Found, Known, PromptScanner, Scanner
from tests.connections.via import ALLOW_ALL, begin, call, rows, settled
from tests.support.service import SECRET, Service
from tests.support.waiting import until

GITHUB_KEY = "ghp_" + "aB3dE6gH9jK2" * 3
PEM_LINE = "MIIEowIBAAKCAQEA" + "7vKq2Lm9Xc4Tz8Rb" * 3
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{PEM_LINE}\n{PEM_LINE}\n-----END RSA PRIVATE KEY-----"
FILLER = b"Some ordinary words.\n"


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def service(hub):
    with Service() as running:
        running.connect(hub.owner, rules=ALLOW_ALL)
        running.connect(hub.owner, "model", preset="openai", for_anyone=False)
        yield running


def test_a_key_is_refused_in_any_part_of_a_request_and_is_not_recorded(hub, service):
    lease = hub.take_job()
    for place, rule, *asked in (
        ("URL", "key_format", f"/{GITHUB_KEY}"),
        ("URL", "hub_token", f"/../a?key={lease.token}"),
        ("headers", "key_format", "/", None, {"X-Note": f"see {GITHUB_KEY}"}),
        ("body", "hub_token", "/", json.dumps({"text": f"a\n{hub.agent.token}"})),
        ("body", "key_format", "/", base64.b64encode(GITHUB_KEY.encode())),
        ("body", "private_key", "/", gzip.compress(json.dumps(PEM).encode()), {"Content-Encoding": "gzip"}),
    ):
        problem = call(hub, lease, "POST", *asked).json
        assert (problem["code"], problem["rule"], problem["place"]) == ("leak_detected", rule, place)
    for body, encoding in ((b"anything", "br"), (gzip.compress(FILLER)[:-4], "gzip")):
        assert call(hub, lease, "POST", "/", body, {"Content-Encoding": encoding}).refusal == (400, "bad_request")
    assert not service.requests
    assert {row.url.removeprefix(service.url) for row in rows(hub)} == {"/", "/[secret]"}
    assert call(hub, lease, "POST", "/", b"<thinking>A reply's other rules do not apply.</thinking>").status == 200


@pytest.mark.parametrize(
    ("name", "path", "body"),
    [("shop", f"/?q={quote(SECRET)}", None), ("model", "/responses", json.dumps({"input": f"It is {SECRET}"}))],
)
def test_a_secret_of_the_vault_escalates_the_task(hub, service, name, path, body):
    lease = hub.take_job()

    assert call(hub, lease, "POST", path, body, name=name).json["rule"] == "vault_secret"
    assert hub.task(lease.id)["reason"] == "escalated"
    assert not service.requests
    assert "Zq7" not in rows(hub)[0].url


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_large_body_streams_and_is_cut_off_before_a_secret(hub, service, monkeypatch, is_compressed):
    monkeypatch.setattr(asking, "WHOLE_BYTES", 1000)
    lease, pack = hub.take_job(), gzip.compress if is_compressed else bytes
    headers = {"Content-Encoding": "gzip"} if is_compressed else {}

    def pieces(*last):
        count = len(service.requests)
        yield pack(FILLER * 100)
        until(lambda: len(service.requests) > count)
        yield from map(pack, last)

    assert call(hub, lease, "PUT", "/", pieces(b"The end"), headers).status == 200
    assert (gzip.decompress if is_compressed else bytes)(service.last.body) == FILLER * 100 + b"The end"

    line = begin(hub, lease, "PUT", "/", pieces(SECRET[:15].encode(), SECRET[15:].encode()), headers)
    assert "cut off before the secret" in json.load(line.getresponse())["detail"]
    assert (settled(hub).state, settled(hub).reason) == ("failed", "leak_detected")
    assert not service.last.is_whole
    assert hub.task(lease.id)["reason"] == "escalated"


def test_no_byte_of_a_secret_leaves_wherever_a_piece_ends():
    known = Known((SECRET, "correct horse battery"), (), ())
    encoded = (quote(SECRET, safe=""), base64.b64encode(b"x" + SECRET.encode()).decode(), SECRET.encode().hex())
    for secret in (SECRET, "correct horse battery", GITHUB_KEY, *encoded):
        for cut in range(len(secret)):
            scanner, left = Scanner(known), b""
            with pytest.raises(Found):  # noqa: PT012
                left += scanner.feed(FILLER + secret[:cut].encode())
                left += scanner.feed(secret[cut:].encode() + b"\n", is_last=True)
            assert FILLER.startswith(left)


def test_a_prompt_is_blanked_and_goes_on(hub, service):
    hub.job()
    lease = hub.agent.claim(secrets=["tulip-88-garden"])
    wrapped = f"{lease.token[:20]}\n{lease.token[20:]}"
    prompt = f'env\nKEY={lease.token}\n{GITHUB_KEY}\n"{PEM}"\ntulip-88-garden\n{wrapped}\n<thinking> café \\ stays'
    body = json.dumps({"input": prompt}).encode()

    assert (
        call(hub, lease, "POST", "/responses", gzip.compress(body), {"Content-Encoding": "gzip"}, "model").status == 200
    )

    seen = service.last.json["input"]
    assert len(seen) == len(prompt)
    assert seen.endswith("<thinking> café \\ stays")
    for secret in (lease.token[4:16], lease.token[-20:], GITHUB_KEY[4:16], PEM_LINE[:16], "tulip"):
        assert secret not in seen


def test_a_key_in_a_long_prompt_is_blanked_wherever_a_piece_ends():
    filler = FILLER * 800
    prompt = filler + json.dumps(PEM).encode() + filler
    for cut in (len(filler) + 50, len(filler) + 130, len(filler) + 16_384 + 10, len(filler) + 16_384 + 60):
        scanner = PromptScanner(Known((), (), ()), "llt_" + "0" * 52, [])
        passed = scanner.feed(prompt[:cut]) + scanner.feed(prompt[cut:], is_last=True)
        assert passed == prompt.replace(PEM_LINE.encode(), b"*" * len(PEM_LINE))


def test_a_piece_of_a_prompt_is_searched_again_only_if_it_or_the_secrets_have_changed(monkeypatch):
    searched, search = [], patterns.keys_in
    monkeypatch.setattr(patterns, "keys_in", lambda text: searched.append(text) or search(text))
    piece, token = b"tulip-88-garden " + FILLER * 2000, "llt_" + "1" * 52

    def passed(piece, of_vault=(), confided=()):
        return PromptScanner(Known(of_vault, (), ()), token, list(confided)).feed(piece)

    assert passed(piece) == passed(piece) == piece[: -patterns.LONGEST_KEY]
    assert len(searched) == 1
    for _ in range(2):
        assert GITHUB_KEY.encode() not in passed(f"{GITHUB_KEY} ".encode() + piece)
        assert b"tulip" not in passed(piece, confided=["tulip-88-garden"])
        with pytest.raises(Found):
            passed(piece, of_vault=("tulip-88-garden",))
