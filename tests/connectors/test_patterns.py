"""How each kind reads senders that were typed or pasted."""

import pytest

from letterlock_connectors.loading import registry

PERSON = "0a1b2c3d-0000-4000-8000-00000000abcd"
READ = {
    "email": {
        "a@x.org, b@x.org": ["a@x.org", "b@x.org"],
        "a@x.org;b@x.org;": ["a@x.org", "b@x.org"],
        "a@x.org\u00a0b@x.org\n*@y.org": ["a@x.org", "b@x.org", "*@y.org"],
        "x.org": ["*@x.org"],
        " @X.org ": ["*@x.org"],
        "x.org, Ann <a@y.org>": ["*@x.org", "a@y.org"],
        '"Lee, Ann" <A@x.org>; Bob O\'Neil <b@x.org>': ["a@x.org", "b@x.org"],
        "a@x.org <a@x.org>; b@x.org<mailto:B@x.org>": ["a@x.org", "b@x.org"],
        "a@x.org Bob <b@x.org>": None,
        "mailto:a%2Bb@x.org?subject=Hello": ["a+b@x.org"],
        "<mailto:a@x.org>": ["a@x.org"],
        "'a@x.org', 'b@x.org'": ["a@x.org", "b@x.org"],
        "*@bücher.de": ["*@xn--bcher-kva.de"],
        "#1@x.org": ["#1@x.org"],
        "*.x.org": ["*.x.org"],
        "billing*@*.x.org": ["billing*@*.x.org"],
        "*": ["*"],
        **dict.fromkeys(["Ann", "Ann Lee", "@ann", "a@", "a@x..org", "https://x.org", "a@x.org\u200b", "Ann <a@x.org"]),
        # A slip must not open the channel to a domain, or to anyone.
        **dict.fromkeys(["* @x.org", "ann.lee @x.org", "*, x.org", "*,@x.org"]),
    },
    "slack": {
        "U012AB3CD, C0123456789": ["U012AB3CD", "C0123456789"],
        "<@U012AB3CD> <#C0123456789|help>": ["U012AB3CD", "C0123456789"],
        "U*": ["U*"],
        **dict.fromkeys(["@ann", "#help", "ursula", "a@x.org", "U012AB3CD *"]),
    },
    "discord": {"<@!80351110224678912>; user:42": ["80351110224678912", "42"], "ann#1234": None, "@ann": None},
    "telegram": {"7 -1001234": ["7", "-1001234"], "@ann": None, "+15550100001": None, "t.me/ann": None},
    "teams": {f"{PERSON}, 19:abc@thread.tacv2": [PERSON, "19:abc@thread.tacv2"], "ann@x.org": None, "Ann Lee": None},
    "web": {f"opr_{'a' * 27}": [f"opr_{'a' * 27}"], "ann": None},
    "imessage": {
        "+1 (555) 010-0001, Ada@x.org": ["+15550100001", "ada@x.org"],
        "+15550100001 +15550100002": ["+15550100001", "+15550100002"],
        "group:chat42;+49*": ["group:chat42", "+49*"],
        **dict.fromkeys(["555 010 0001", "Ada"]),
    },
}


@pytest.mark.parametrize("name", READ)
def test_senders_are_read_as_meant_or_refused(name):
    kind, found = registry.current().kinds[name], {}
    for text in READ[name]:
        try:
            found[text] = kind.patterns(text)
        except ValueError:
            found[text] = None

    assert found == READ[name]
    for pattern in (pattern for patterns in found.values() for pattern in patterns or ()):
        assert kind.patterns(pattern) == [pattern]
