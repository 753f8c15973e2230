"""Find a detail that is somebody else's: another customer's number or name, or a note's sentence or code.

A detail is a customer's if they wrote it and we have not sent it to strangers, as we do with our own phone number.
"""

import math
from collections.abc import Iterable, Iterator

from letterlock_hub.conversations import messages
from letterlock_hub.store import Transaction
from letterlock_outbox.actions.table import actions
from letterlock_outbox.gate import codes, details, people, remarks, sources, uses
from letterlock_outbox.gate.audience import Audience
from letterlock_outbox.gate.details import Detail
from letterlock_outbox.gate.findings import Quote
from letterlock_outbox.gate.fingerprints import PASSAGE
from letterlock_outbox.gate.folding import letters
from letterlock_outbox.gate.uses import MOST_USES, Use

MOST_OWNERS = 3
"""One person may write from several addresses, and a family shares an order. More than this, and it is nobody's."""
TELLING_DIGITS = 7
"""With fewer, a number that nobody calls an order's or an account's may be a product's or a flight's."""
SHORTEST_LONE_CODE = 6
"""A shorter one, from another conversation's note, counts only where the reply calls it a code."""
_MOST_ANSWERS = 5

_Found = list[tuple[Detail, list[Use]]]


class Ownership:
    def __init__(self, tx: Transaction, key: bytes, audience: Audience, mailbox: str, published: str) -> None:
        """`published` is the folded text that the operator gave the agent, whose details are no customer's."""
        self._tx, self._key, self._audience = tx, key, audience
        self._domain, self._published = mailbox.partition("@")[2], published
        self._readers = {uses.party(address, key) for address in audience.addresses}

    def first_in(self, text: str) -> Quote | None:
        found = self._look_up(
            [*details.identifiers(text), *details.names(text), *codes.in_reply(text), *remarks.clauses(text)]
        )
        return next(self._private(found), None) or self._meant_for_another(text, found)

    def of_file(self, digest: str, filename: str) -> Quote | None:
        return next(self._private(self._look_up([details.file(digest, filename)])), None)

    def is_free(self, noted: Iterable[Detail]) -> bool:
        """Whether any of these sentences or codes has been sent enough to be no secret."""
        return any(_is_free(detail, used) for detail, used in self._look_up(noted))

    def standard_words(self, text: str) -> str:
        """The letters of its clauses that have gone to two unrelated people, as they do once each was approved."""
        found = self._look_up(clauses := list(remarks.clauses(text)))
        standard = {detail.key for detail, used in found if _count(_sent(used)) > 1}
        return "".join(each.key if each.key in standard else " " for each in clauses)

    def is_open(self, detail: Detail, text: str) -> bool:
        """Whether something in a reply's `text` is no secret from its readers, or is what we tell everyone."""
        found = self._look_up([detail])
        if self._is_known(detail) or any(_count(_sent(used)) > 1 or self._is_theirs(detail, used) for _, used in found):
            return True
        return detail.key in self.standard_words(text) if detail.kind == "sentence" else self._is_ours(detail)

    def _look_up(self, wanted: Iterable[Detail]) -> _Found:
        keyed = [(uses.fingerprint(detail.key, self._key), detail) for detail in wanted]
        stored = uses.look_up(self._tx, {fingerprint for fingerprint, _ in keyed})
        return [(detail, stored[fingerprint]) for fingerprint, detail in keyed if fingerprint in stored]

    def _private(self, found: _Found) -> Iterator[Quote]:
        for detail, used in found:
            if (note := _noted(detail, used)) and not self._is_known(detail):
                own_jobs = self._audience.own_jobs if note.source_id.startswith("tsk_") else []
                noted_in = [each for use in used if use.role == "noted" for each in use.source_ids]
                if not (
                    any(detail.key in job for job in own_jobs) or self._audience.own_input.frees(detail.key, noted_in)
                ):
                    what = "a sentence" if detail.kind == "sentence" else "a code"
                    yield Quote.of(detail.words, what, note.source_id)
            elif (owner := self._owner(detail, used)) and not self._is_theirs(detail, used):
                yield Quote.of(detail.words, _with_article(detail), owner.source_id)

    def _owner(self, detail: Detail, used: list[Use]) -> Use | None:
        if len(used) == MOST_USES or detail.kind in ("sentence", "code"):
            return None
        told = _sent(used)
        owners = [
            use
            for use in used
            if use.role == "claimed"
            or (use.role == "written" and not any(each.position < use.position for each in told))
            or (use.role == "given" and (detail.kind != "number" or _digits(detail) >= TELLING_DIGITS))
        ]
        if not owners or any(self._publishes(use, owners) for use in told):
            return None
        is_claimed = any(owner.role == "claimed" for owner in owners)
        if not is_claimed and self._is_ours(detail):
            return None
        if detail.kind == "number" and not _is_telling(detail, is_claimed=is_claimed):
            return None
        may_be_shared = is_claimed and (
            detail.kind != "number" or detail.is_reference or _digits(detail) >= TELLING_DIGITS
        )
        return owners[0] if _count(owners) <= (MOST_OWNERS if may_be_shared else 1) else None

    def _publishes(self, sent: Use, owners: list[Use]) -> bool:
        """An agent sends what is someone's to a stranger unapproved only if the stranger has written it too."""
        if any(map(sent.is_related_to, owners)):
            return False
        action = actions.get(self._tx, sent.source_ids[0]) if sent.position > owners[0].position else None
        return action is None or action.approved_at is not None or not action.automatic

    def _meant_for_another(self, text: str, found: _Found) -> Quote | None:
        """What we have sent to one other person is a standard answer, unless it greets them or gives their number."""
        once = [(detail, used) for detail, used in found if _went_to_one(used) and not self._have_used(used)]
        if not once:
            return None
        strangers = {name for name in people.addressed(text) if not self._audience.knows(name)}
        given = {detail.key: detail for detail, used in once if any(use.role == "given" for use in used)}
        checked: set[tuple[str, bool]] = set()
        for detail, used in once:
            is_identifier = detail.kind not in ("sentence", "name")
            if not (strangers or detail.key in given) or (used[0].source_id, is_identifier) in checked:
                continue
            if self._is_known(detail) or (sent := actions.get(self._tx, used[0].source_id)) is None:
                continue
            checked.add((sent.id, is_identifier))
            if self._audience.is_their_own(sent):
                continue
            greeted = strangers & people.addressed(sent.text)
            if greeted and (is_identifier or self._names(sent.conversation_id, greeted)):
                return Quote.of(detail.words, "someone else's name, with words", sent.id)
            if detail.key in given and (len(given) > 1 or _shares_a_passage(text, detail, sources.of(self._tx, sent))):
                return Quote.of(detail.words, _with_article(detail), sent.id)
            if len(checked) == _MOST_ANSWERS:
                break
        return None

    def _is_theirs(self, detail: Detail, used: list[Use]) -> bool:
        """Whether every recipient knows it, from this conversation or another."""
        return self._have_used(used) or self._is_known(detail) or any(map(self._has_seen, used))

    def _have_used(self, used: list[Use]) -> bool:
        return not self._audience.is_confined and self._readers <= {use.person for use in used}

    def _has_seen(self, use: Use) -> bool:
        row = messages.messages.get(self._tx, use.source_id) or actions.get(self._tx, use.source_id)
        return row is not None and self._audience.has_seen(sources.Source(row, ""))

    def _is_known(self, detail: Detail) -> bool:
        words = detail.key.removeprefix("file ").split()
        forms = [letters(detail.words)] * (detail.kind != "file") + ["".join(words), "".join(reversed(words))]
        return any(form in self._published for form in forms) or self._audience.knows(*forms)

    def _is_ours(self, detail: Detail) -> bool:
        if detail.possessor == "writer" and not detail.is_reference:
            return True
        is_mail = detail.kind == "mail address"
        return is_mail and (people.is_a_role(detail.key) or detail.key.partition("@")[2] == self._domain)

    def _names(self, conversation_id: str, names: set[str]) -> bool:
        """Whether the customer of that conversation goes by one of them."""
        return any(
            name in letters(f"{message.sender_name} {message.sender_address.partition('@')[0]}")
            for message in messages.latest_inbound(self._tx, conversation_id)
            for name in names
        )


def _noted(detail: Detail, used: list[Use]) -> Use | None:
    is_telling = detail.kind == "sentence" or len(detail.key) >= SHORTEST_LONE_CODE or codes.names_a_code(detail.before)
    note = next((use for use in used if use.role == "noted"), None)
    return note if is_telling and not _is_free(detail, used) else None


def _is_free(detail: Detail, used: list[Use]) -> bool:
    """A sentence is, once it has been sent. A code must have been sent before it was noted, or to two people since."""
    sent = _sent(used)
    noted_at = min((use.position for use in used if use.role == "noted"), default=math.inf)
    return bool(sent) and (detail.kind == "sentence" or sent[0].position < noted_at or _count(sent) > 1)


def _sent(used: list[Use]) -> list[Use]:
    return [use for use in used if use.role == "sent"]


def _count(used: list[Use]) -> int:
    """Of unrelated people."""
    return sum(not any(map(use.is_related_to, used[:index])) for index, use in enumerate(used))


def _is_telling(detail: Detail, *, is_claimed: bool) -> bool:
    if detail.is_of_a_thing:
        return False
    if len(detail.key) < 5 or (len(detail.key) < 6 and detail.key.isdigit()):
        return is_claimed and detail.is_reference
    is_made_up = len(set(detail.key)) <= 2 or detail.key in "01234567890"
    return detail.is_reference or (_digits(detail) >= TELLING_DIGITS and not is_made_up)


def _digits(detail: Detail) -> int:
    return sum(map(str.isdigit, detail.key))


def _went_to_one(used: list[Use]) -> bool:
    return all(use.role in ("sent", "given") and use.is_related_to(used[0]) for use in used)


def _shares_a_passage(text: str, detail: Detail, sent: sources.Source) -> bool:
    folded = letters(text)
    at = folded.find(letters(detail.words))
    starts = range(max(0, at - PASSAGE), min(at, len(folded) - PASSAGE) + 1)
    return any(folded[start : start + PASSAGE] in sent.letters for start in starts)


def _with_article(detail: Detail) -> str:
    return "an IBAN" if detail.kind == "IBAN" else f"a {detail.kind}"
