"""The vault key: whether it opens everything, and whether a rotation was left half done."""

from collections.abc import Iterator

from letterlock_hub import rotation
from letterlock_hub.errors import CannotStart
from letterlock_ops import home, key_source, rotate
from letterlock_ops.doctor.context import Context
from letterlock_ops.doctor.findings import Finding, fault, ok, refused, warning


def opens(context: Context) -> Iterator[Finding]:
    source = key_source.source(context.settings)
    with context.reading() as tx:
        try:
            context.keys = keys = home.open_vault(tx, context.settings)
        except CannotStart as refusal:
            yield refused("key_unusable", refusal, source)
            return
        in_use, retired = keys.key_in_use(tx), rotation.retired(tx)
        yield ok(f"The key {in_use} is in use.", source)
        for sentence in rotate.damage(tx, keys):
            yield fault("secret_damaged", sentence, "Delete that channel, connection or webhook, and add it again.")
        others = set(keys.ring.refresh()) - {in_use}
        if others - retired.keys() or not all(key.wiped for key in retired.values()):
            yield warning("rotation_unfinished", "A rotation is unfinished.", "Run `letterlock key rotate`.", source)
        elif others:
            by_hand = "Keep a copy for older backups, and take it out"
            cure = f"{by_hand}." if context.settings.vault_key else f"{by_hand}, or run `letterlock key rotate`."
            yield warning("rotation_unfinished", "It still holds a retired key.", cure, source)
        for node in rotation.nodes_without(tx, in_use):
            detail = "This node runs, but would not find the key in use after a restart."
            yield warning("node_lacks_key", detail, f"Put the key back in its {key_source.KEY_FILE}.", node)
