"""The `connection` commands, and connections in `apply`."""

from tests.support.token_server import CLIENT_SECRET, TokenServer

KEY = "model-key-8Jd2Lq0xVb"
URL = "http://127.0.0.1:9"


def test_a_connection_from_adding_to_deleting(hub, owner):
    add = ("connection", "add", "model", "--preset", "anthropic", "--url", URL, "--agent", "triage")
    assert KEY not in owner.fails(*add, "--secret", KEY)
    assert "such as: allow POST" in owner.fails(*add, "--rule", "POST /x")
    said = owner(*add, "--secret", "MODEL_KEY", "--budget", "cost_per_day=20", MODEL_KEY=KEY)
    assert ("header:x-api-key" in said, KEY in said) == (True, False)

    more = ("--budget", "calls_per_task=5", "--rule", "deny /admin/*", "--rule", "post * allow", "--price", "m*=3,15")
    changed = owner.json("connection", "change", "model", *more, "--for-anyone")
    assert changed["budget"] == {"calls_per_task": 5, "tokens_per_task": None, "cost_per_day": 20}
    assert "deny * /admin/*; allow POST *" in owner("connection", "show", "model")
    assert owner.json("connection", "change", "model", "--clear", "rules")["rules"] == []

    ann = owner.using(hub.add_operator("ann", "viewer").token)
    assert "ann's own credential for model is set" in ann("connection", "credential", "model", stdin=f"{KEY}-ann\n")
    assert "shared, ann" in ann("connection", "list")
    assert "model" in owner.using(hub.agent.token)("connection", "list")
    ann.fails("connection", "credential", "model", "--shared", "--revoke")
    ann("connection", "credential", "model", "--revoke")
    owner("connection", "credential", "model", "--shared", "--revoke")
    assert "none" in owner("connection", "list")

    owner("connection", "delete", "model")
    assert owner.ids("connection", "list") == []


def test_options_are_read_as_people_type_them(hub, owner):
    add = ("connection", "add", "crm", "--url", URL)
    assert "agents[0]: must be lower-case" in owner.fails(*add, "--agent", "Triage")
    typed = ("--agent", "triage, *", "--auth", "Header: X-Key", "--rule", "ALLOW post /a", "--secret", "-")

    made = owner.json(*add, *typed, stdin=f"\N{BYTE ORDER MARK}{KEY}\r\n")

    assert (made["agents"], made["auth"], made["has_secret"]) == (["triage", "*"], "header:X-Key", True)
    assert made["rules"] == [{"method": "POST", "path": "/a", "then": "allow"}]


def test_authorize_finishes_with_a_pasted_address(hub, owner, clock):
    with TokenServer(clock) as tokens:
        oauth = [word for pair in tokens.settings(scopes="a,b").items() for word in ("--oauth", "=".join(pair))]
        owner("connection", "add", "crm", "--url", URL, *oauth, "--client-secret", "-", stdin=CLIENT_SECRET)
        link = hub.owner.post("/connections/crm/authorize", {"port": 8080, "operator": "owner"})["url"]

        owner("connection", "authorize", "crm", "--redirected-to", tokens.consent(link))
        stale = owner.run("connection", "authorize", "crm", "--shared", "--redirected-to", tokens.consent(link))

    assert ("scope=a+b" in link, hub.owner.get("/connections/crm")["credentials"]) == (True, ["owner"])
    assert "connection authorize crm --shared" in stale.stderr


def test_apply_takes_a_variables_name_and_keeps_a_secret_that_it_leaves_out(hub, owner, tmp_path):
    def apply(lines, how=owner.json):
        (file := tmp_path / "hub.toml").write_text(f'[[connections]]\nname = "crm"\nurl = "{URL}"\n{lines}')
        return how("apply", file, CRM_KEY=KEY)

    full = 'secret = "CRM_KEY"\nagents = ["*"]\nrules = [{ method = "POST", then = "deny" }]'
    outcomes = [apply(lines)["changes"][0]["outcome"] for lines in (full, full, 'agents = ["triage"]')]

    assert outcomes == ["created", "unchanged", "updated"]
    assert [hub.owner.get("/connections/crm")[name] for name in ("has_secret", "rules")] == [True, []]
    assert KEY not in apply(f'secret = "{KEY}"', owner.fails)
    assert '[[connections]] "crm", agents[0]' in apply('agents = ["nobody"]', owner.fails)
