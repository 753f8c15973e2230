"""`letterlock via`."""

from tests.support.service import Service


def test_it_prints_the_answer_and_fails_on_a_refusal_or_a_bad_status(hub, task):
    with Service() as service:
        service.connect(hub.owner, rules=[{"path": "/search", "then": "allow"}])
        assert task("via", "shop", "/search?all=1", "-d", "-", "-H", "X-Page: 2", stdin='{"q": 1}') == '{"ok": true}'
        sent = service.last
        assert (sent.method, sent.path, sent.json, sent.headers["x-page"]) == ("POST", "/search?all=1", {"q": 1}, "2")
        assert "letterlock task wait --call cal_" in task.fails("via", "shop", "/orders/1", "-X", "DELETE")
        assert "NAME:VALUE" in task.fails("via", "shop", "/", "-H", "X-Page")
        assert "No URL" in task.fails("via", "shop", "/\n")
        task("via", "shop", f"{service.url}/orders?page=2")
        assert service.last.path == "/orders?page=2"
        outside = task.fails("via", "shop", f"{hub.url}/v1/me")
        assert ("outside the connection" in outside, "LETTERLOCK_URL" in outside) == (True, False)
        service.answer(b"", status=404)
        assert "shop answered with HTTP 404" in task.fails("via", "shop", "/orders/2")
        assert len(service.requests) == 3
