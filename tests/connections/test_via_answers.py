"""An answer streams back without the credential, for as long as the lease and the client last."""

import gzip
import http.client
import json
import threading
from urllib.parse import quote

import pytest

from letterlock_service.runtime import call_traffic
from letterlock_service.via import watching
from letterlock_service.via.blanking import Blanker
from tests.connections.via import ALLOW_ALL, begin, call, rows, settled
from tests.support.service import SECRET, Service
from tests.support.waiting import until

KEY, STARS = SECRET.encode(), b"*" * len(SECRET)


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def service(hub):
    with Service() as running:
        running.connect(hub.owner, rules=ALLOW_ALL)
        yield running


def test_the_credential_is_blanked_in_each_form_wherever_a_chunk_ends():
    for form in (SECRET, quote(SECRET, safe=""), SECRET.replace("/", "\\/"), SECRET.replace("=", "\\u003d")):
        content = f"shs{form} and {form}sh".encode()
        for cut in range(len(content)):
            blanker = Blanker([SECRET])
            blanked = blanker.feed(content[:cut]) + blanker.feed(content[cut:]) + blanker.rest()
            assert blanked == content.replace(form.encode(), b"*" * len(form))


def test_a_chunk_is_handed_on_at_once_except_for_what_may_begin_the_credential(hub, service):
    second, third = threading.Event(), threading.Event()
    service.stream([b"data: one\n\n", second, b"key " + KEY[:9], third, KEY[9:] + b" shared"])
    response = begin(hub, hub.take_job(), "GET", "/").getresponse()

    assert response.read1() == b"data: one\n\n"
    second.set()
    assert response.read1() == b"key "
    third.set()
    assert response.read() == STARS + b" shared"


def test_headers_and_compressed_answers_are_blanked_and_no_answer_can_act_as_a_page(hub, service):
    lease, page = hub.take_job(), b"<script>" + KEY * 20_000
    headers = {"Content-Type": "text/html", "Set-Cookie": "a=b", "X-Echo": SECRET, "Access-Control-Allow-Origin": "*"}
    service.answer(gzip.compress(page[:20]) + gzip.compress(page[20:]), headers={**headers, "Content-Encoding": "gzip"})

    answer = call(hub, lease, "GET", "/")

    assert (answer.body, answer.headers["x-echo"]) == (page.replace(KEY, STARS), STARS.decode())
    assert not {"set-cookie", "content-encoding", "access-control-allow-origin"} & set(answer.headers)
    assert answer.headers["content-security-policy"] == "sandbox; default-src 'none'"
    service.answer(KEY)
    assert {call(hub, lease, each, "/").headers["content-length"] for each in ("GET", "HEAD")} == {str(len(KEY))}
    assert "cookie" not in service.last.headers
    service.answer(KEY, headers={"Content-Encoding": "br"})
    assert call(hub, lease, "GET", "/").refusal == (502, "call_failed")


def test_the_credential_cannot_be_read_in_ranges(hub, service):
    content, lease = b"a" * 100 + KEY + b"z" * 10, hub.take_job()
    size, blanked = len(content), content.replace(KEY, STARS)

    def in_part(handler):
        if "range" not in handler.received.headers:
            return handler.answer(content)
        first, last = handler.received.headers["range"].removeprefix("bytes=").split("-")
        start, end = (int(first), min(size - 1, int(last or size))) if first else (size - int(last), size - 1)
        return handler.answer(content[start : end + 1], 206, {"Content-Range": f"bytes {start}-{end}/{size}"})

    service.script = in_part
    for wanted, first, last in (
        ("0-3", 0, 3),
        ("98-103", 98, 103),
        ("110-", 110, size - 1),
        ("-15", size - 15, size - 1),
    ):
        answer = call(hub, lease, "GET", "/", headers={"Range": f"bytes={wanted}"})
        assert (answer.status, answer.body) == (206, blanked[first : last + 1])
        assert answer.headers["content-range"] == f"bytes {first}-{last}/{size}"
    assert call(hub, lease, "GET", "/", headers={"Range": f"bytes={size}-"}).status == 416
    assert call(hub, lease, "GET", "/", headers={"Range": "bytes=100-105,106-130"}).body == blanked


@pytest.mark.parametrize("reason", ["lease_lost", "hung_up", "answer_lost"])
def test_a_stream_ends_on_both_sides_when_either_or_the_lease_does(hub, service, reason):
    closed, lease = threading.Event(), hub.take_job()

    def until_closed(handler):
        handler.close_connection = True
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none\n\r\n")
        if reason != "answer_lost":
            handler.rfile.read()
        closed.set()

    service.script = until_closed
    response = (line := begin(hub, lease, "POST", "/")).getresponse()
    if reason == "hung_up":
        response.close()
        line.close()
    else:
        if reason == "lease_lost":
            lease.do("complete")
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            response.read()

    assert closed.wait(30)
    assert (settled(hub).state, settled(hub).reason) == ("sent", reason)


def test_a_service_that_never_answers_holds_up_nothing_and_is_given_up(hub, service, monkeypatch):
    monkeypatch.setattr(call_traffic, "MOST_OF_A_TASK", 1)
    monkeypatch.setattr(watching, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(watching, "LONGEST_SECONDS", 100)
    service.hang()
    hub.job()
    line = begin(hub, lease := hub.agent.claim(lease=300), "POST", "/")
    until(lambda: service.requests)

    busy = call(hub, lease, "GET", "/")
    assert (busy.refusal, busy.headers["x-should-retry"]) == ((429, "too_many_calls"), "true")
    hub.take().reply()
    assert len(hub.deliver()) == 1
    promised = rows(hub)[0].deadline
    hub.clock.advance(40)
    until(lambda: rows(hub)[0].deadline > promised)
    hub.after(40)
    assert rows(hub)[0].state == "sending"
    hub.clock.advance(40)
    assert json.load(line.getresponse())["code"] == "call_unknown"
    until(lambda: (rows(hub)[0].state, rows(hub)[0].reason) == ("unknown", "timeout"))


def test_a_stop_ends_the_calls_under_way_and_records_them(hub, service, monkeypatch):
    monkeypatch.setattr(watching, "STOP_SECONDS", 0)
    service.hang()
    line = begin(hub, hub.take_job(), "POST", "/")
    until(lambda: service.requests)

    hub.restart()

    assert json.load(line.getresponse())["code"] == "call_unknown"
    assert (rows(hub)[0].state, rows(hub)[0].reason) == ("unknown", "hub_stopping")


def test_an_answer_is_taken_in_small_chunks_so_that_a_slow_reader_costs_little(hub, service, monkeypatch):
    sizes, feed = [], Blanker.feed
    monkeypatch.setattr(Blanker, "feed", lambda self, chunk: sizes.append(len(chunk)) or feed(self, chunk))
    service.answer(content := bytes(4 * 2**20))

    assert call(hub, hub.take_job(), "GET", "/file").body == content
    assert max(sizes) <= 32 * 1024
