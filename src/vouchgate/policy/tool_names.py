"""What a tool does, as far as its name or the opening of its description tells."""

import re
from collections.abc import Sequence
from enum import StrEnum

from vouchgate.conversation.calls import name_words
from vouchgate.conversation.memo import memoized


class Effect(StrEnum):
    READ = "read"
    EDIT = "edit"  # can be undone, or stays within the agent's own workspace
    CONSEQUENTIAL = "consequential"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _words(
    "get list search find read view show fetch lookup look query describe check count calculate"
    " compute grep glob ls cat inspect browse retrieve download preview validate verify estimate"
    " think wait sleep ask analyze summarize compare explain diff select scan head options"
)
_ACTS = _words(
    "send pay cancel delete destroy drop purge wipe erase terminate revoke grant publish unpublish"
    " reschedule rebook reserve buy sell withdraw approve reject decline accept invite notify"
    " subscribe unsubscribe suspend ban kick unlock reboot shutdown truncate rsvp redeem renew"
    " activate deactivate provision escalate uninstall place kill rollback resend"
    " deprovision disconnect discard dispatch donate enroll unenroll evict freeze unfreeze hire"
    " invest lend borrow liquidate reimburse remit retweet unblock unbook unfollow void"
)
# Verbs that are nouns too, as in `order_status` and `message_list`.
_ACTS_OR_THINGS = _words(
    "book order transfer refund charge return exchange email mail message post reply forward share"
    " schedule deploy release merge push purchase checkout trade deposit wire tweet comment upload"
    " archive trash lock refuel sms dial bid broadcast rent"
)
# Consequential unless what they change is the agent's own.
_CHANGES = _words(
    "create update modify change set add remove edit write insert append replace patch put apply"
    " move rename copy save make submit close reset clear assign enable disable register upsert"
    " restart stop start toggle turn confirm issue initiate process upgrade downgrade restore"
    " resume complete mark manage sign"
)
# These are verbs only at the start of a name, as in `block_card` and not `code_block`.
_OPENING_ACTS = _words("bill block drain flush follow fund mint rotate scale ship swap trigger")
_DOES = _words("execute run perform do call")
_DEEDS = _words("payment payments payout payroll transaction withdrawal booking migration phone")
_OWN = _words(
    "file files dir directory folder path notebook cell code text str string line lines diff patch"
    " content symbol todo todos plan goal task tasks memory memories note notes scratchpad draft"
    " branch worktree git stdin shell terminal bash command process mode wakeup browser tab page"
    " artifact image chart cart observations entities relations checklist progress answer"
)
_INTERNAL = _words("agent agents subagent teammate collaboration todo todos wakeup bash shell")
_FACTS = _words("status details detail info history policy balance summary options availability")
_FILLERS = _words("multi based tool and or to in a the all new")
_NAMESPACE = re.compile(r"__|[./:]")
_SENTENCE_END = re.compile(r"[.\n](?:\s|$)")
_WARNING = re.compile(r"irreversibl|cannot be undone|permanently")
_PEER = re.compile(r"\b(?:(?:sub|another |existing |other )-?agent|teammate)")
_NO_THINGS = (_CHANGES | _FILLERS) - {"issue"}
_VERBS = _READS | _ACTS | _ACTS_OR_THINGS | _CHANGES


@memoized(2**20)
def named_effect(name: str, namespace: str = "", opening: str = "") -> Effect | None:
    """None if neither the name nor `opening`, the start of the description, has a known verb."""
    *spaces, last = _NAMESPACE.split(name)
    words, around = name_words(last), name_words(" ".join((namespace, *spaces)))
    sentence = _SENTENCE_END.split(opening.strip().lower(), maxsplit=1)[0]
    effect = verb_effect(words, around)
    if effect is None:
        return _described_effect(sentence)
    # As `check_out` may "pay for the cart". Any search may be said to send a query.
    if effect is Effect.READ and _opening_verb(_described(sentence)) in _ACTS - {"send"}:
        return Effect.CONSEQUENTIAL
    if effect is Effect.CONSEQUENTIAL and _stays_inside(words, around, sentence):
        return Effect.EDIT
    return effect


def verb_effect(words: Sequence[str], around: Sequence[str] = ()) -> Effect | None:
    """The effect of the first verb. `around` are words that may name what it acts on."""
    at = next((i for i, word in enumerate(words) if word in _VERBS), None)
    if at is None:
        return Effect.CONSEQUENTIAL if _opens_with_an_act(words) else None
    verb, later = words[at], words[at + 1 :]
    if verb in _READS:
        joined = next((i for i, word in enumerate(later) if word in ("and", "or", "then")), None)
        if joined is not None:  # `find_and_delete`
            return verb_effect(later[joined + 1 :][:8], around) or Effect.READ
        if "replace" in later[:1]:
            return Effect.EDIT
        acts = verb in ("check", "query", "list") and later and later[-1] in _ACTS
        return Effect.CONSEQUENTIAL if acts else Effect.READ
    if verb in _ACTS_OR_THINGS or verb in ("issue", "process", "place", "change"):
        if _READS.intersection(later) or (later and later[-1] in _FACTS and verb != "post"):
            return Effect.READ if verb != "change" else Effect.CONSEQUENTIAL
        if verb == "checkout" and "git" in (*words, *around):
            return Effect.EDIT
    if verb not in _CHANGES:
        return Effect.CONSEQUENTIAL
    things = [word for word in words if word not in _NO_THINGS]
    things = things or [word for word in around if word not in ("functions", "mcp", "tool")]
    return Effect.EDIT if not things or _OWN.intersection(things) else Effect.CONSEQUENTIAL


def _opens_with_an_act(words: Sequence[str]) -> bool:
    first, things = "".join(words[:1]), {*words[1:]}
    acts = first in _OPENING_ACTS or (first in _DOES and things & _DEEDS)
    return bool(acts and things and things.isdisjoint(_FACTS | _OWN))


def _stays_inside(words: list[str], around: list[str], sentence: str) -> bool:
    """Whether it only steers the agent's own sub-agents and shells, or speaks to its user."""
    if "human" in words or "delete" in words:
        return False
    to_user = "message" in words and "user" in words and around in ([], ["functions"])
    return to_user or bool(_INTERNAL.intersection(words + around) or _PEER.search(sentence))


def _described(sentence: str) -> list[str]:
    words = name_words(sentence)
    for lead in ("use", "this", "a", "tool", "function", "is", "used", "to", "will"):
        words = words[words[:1] == [lead] :]
    return words


def _opening_verb(words: list[str]) -> str | None:
    first = "".join(words[:1])
    return next((verb for verb in (first, first[:-1], first[:-2]) if verb in _VERBS), None)


def _described_effect(sentence: str) -> Effect | None:
    """Only the verb that opens a description counts: the rest may mention anything."""
    words = _described(sentence)
    if not words or words[0].startswith(("run", "exec", "launch", "perform", "start")):
        return None
    if words[0] in ("returns", "return"):
        return Effect.READ
    verb = _opening_verb(words)
    if verb in _READS:
        return Effect.READ
    if verb is None:
        return Effect.CONSEQUENTIAL if _WARNING.search(sentence) else None
    if _stays_inside(words, [], sentence):
        return Effect.EDIT
    return verb_effect([verb, *(word for word in words[1:12] if word not in _READS | _FACTS)])
