"""Say whether it matters to a mail that its sender is proven, and so whether a proof is worth waiting for."""

from dataclasses import replace

from letterlock_connectors.contract import Incoming
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import threads
from letterlock_hub.inbox import admission, tombstones
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import expected_senders, waking
from letterlock_hub.vault import Vault

_EXPECTED = waking.waits.query(*expected_senders.MAY_COVER, limit=1)


def needs_proof(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, mail: Incoming) -> bool:
    """Without one it would be quarantined, miss its conversation, or miss a job. It locks, so give it a write."""
    if mail.kind == "bounce" or mail.problem or mail.passed_over:
        return False
    if tombstones.known_as(tx, keys, threads.scoped_digest(channel.id, mailbox, mail.key)):
        return False
    address = mail.sender.address
    if admission.why_not_allowed(channel, address, verified=False) == "not_verified":
        return True
    if tx.first(_EXPECTED, workspace=channel.workspace_id, **expected_senders.patterns_for(address)):
        return True
    if threads.continued(tx, channel.id, mailbox, mail, is_believed=False)[0]:
        return False
    proven = replace(mail, sender=replace(mail.sender, verified=True))
    return threads.continued(tx, channel.id, mailbox, proven, is_believed=True)[0] is not None
