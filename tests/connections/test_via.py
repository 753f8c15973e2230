"""A call through a connection reaches its service with the credential, and its answer comes back without."""

from tests.support.service import SECRET, Service


def test_the_credential_is_swapped_in_and_the_call_is_recorded(hub):
    with Service() as service:
        service.connect(hub.owner, rules=[{"then": "allow"}])
        service.answer({"key": SECRET})
        lease = hub.take_job()
        assert lease.post("/via/shop/orders?page=2", {"item": 7}) == {"key": "*" * len(SECRET)}
        assert (service.last.path, service.last.json) == ("/orders?page=2", {"item": 7})
        assert service.last.headers["authorization"] == f"Bearer {SECRET}"
        lease.do("complete")
        hub.sweep()
        types = [event["type"] for event in hub.owner.items("/events") if event["type"].startswith("call.")]
        assert types == ["call.requested", "call.allowed", "call.sent"]
