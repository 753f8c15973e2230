from tests.support.endpoint import Endpoint


def test_a_webhook_from_adding_to_deleting(hub, owner):
    with Endpoint() as endpoint:
        assert "--allow-network" in owner.fails("webhook", "add", endpoint.url)
        added = owner("webhook", "add", "-", "--allow-network", "127.0.0.1", stdin=f"{endpoint.url}\n")
        (webhook,) = owner.ids("webhook", "list")
        endpoint.status = 410
        hub.post_webhooks()
        assert endpoint.posts[0].verify(added.split()[-1])["type"] == "webhook.created"
        assert f"letterlock webhook enable {webhook}" in owner("attention", "list")
        assert "http_410" in owner("webhook", "show", webhook)
        assert "http_410" in owner("webhook", "deliveries", webhook, "--state", "pending")

        endpoint.status = 204
        owner("webhook", "set", webhook, "--event", "agent.*")
        owner("webhook", "enable", webhook)
        secret = owner.json("webhook", "rotate", webhook, "--overlap", 0)["secret"]
        owner("webhook", "replay", webhook, "--since", "2000-01-01")
        endpoint.posts.clear()
        hub.post_webhooks()
        assert {post.verify(secret)["type"] for post in endpoint.posts} == {"webhook.created", "agent.created"}

    assert "is disabled" in owner("webhook", "disable", webhook)
    assert hub.attention() == []
    assert "not both" in owner.fails("webhook", "set", webhook, "--public-only", "--allow-network", "127.0.0.1")
    assert owner.json("webhook", "set", webhook, "--public-only")["allow_networks"] == []
    owner("webhook", "delete", webhook)
    assert owner.ids("webhook", "list") == []


def test_following_says_why_it_cannot_begin(owner):
    assert "past the end" in owner.fails("events", "--follow", "--after", "evt_999999")
    assert "--newest" in owner.fails("events", "--follow", "--newest")
