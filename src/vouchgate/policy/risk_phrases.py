"""What an agent and its user say about how the work went. The phrases are English."""

import re

_END = 1500  # characters that are read at each end of a text
_THINKING = re.compile(r"\A.*</(?:think|thinking)>", re.DOTALL)
_DONE = (
    "sent|paid|booked|scheduled|rescheduled|cancell?ed|created|added|updated|changed|modified"
    "|deleted|removed|fixed|implemented|applied|saved|shared|submitted|processed|transferred"
    "|refunded|placed|posted|installed|deployed|pushed|committed|merged|renamed|moved|written"
    "|refactored|reserved|invited|appended|resolved|set up"
)
_DO = (
    "send|pay|book|schedule|reschedule|cancel|create|add|update|change|modify|delete|remove|fix"
    "|implement|apply|save|share|submit|transfer|refund|return|exchange|post|install|deploy|push"
    "|commit|merge|rename|move|write|refactor|reserve|invite|append|adjust|edit|replace|set|make"
)

CLAIMS_A_CHANGE = re.compile(
    rf"\b(?:i|we|i've|we've|i have|we have|been|successfully|is now|are now) (?:\w+ly |now )?"
    rf"(?:{_DONE})\b|\A\W*(?:all )?(?:done|{_DONE})\b|\btests? (?:now |all )?pass"
)
ASKS_FOR_A_CHANGE = re.compile(
    rf"(?:^|[.,:!?] |\b(?:please|and|then|you|me|like to|want to|need to|sure to) )({_DO})\b",
    re.MULTILINE,
)
GIVES_UP = re.compile(
    r"\b(?:i|we)(?:'m| am| was| were| have been)? (?:\w+ly |still )?"
    r"(?:can(?:no|')t|could(?: no|n')t|(?:un|not )able|wasn't able|failed|g[ia]ve up|giving up"
    r"|(?:do|did)(?: no|n')t (?:have|know|find|see))"
    r"|\bunable to\b|\bunfortunately\b|\bnot possible\b|\bstill fail"
)
ASKS_FOR_HELP = re.compile(
    r"\b(?:please|(?:could|can) you) (?:\w+ )?(?:provide|confirm|specify|clarify|tell|check|give)\b"
    r"|\b(?:would you like|do you want) me to\b|\b(?:shall|should) i\b|\bi (?:\w+ )?need\b"
    r"|\byou(?:'ll| will| may| might)? (?:need|have) to\b"
)
PROMISES = re.compile(r"\b(?:i will|i'll|let me(?! know)|let's|i am going to|i'm going to)\b")
AGREES = re.compile(r"\Ayes\b|\b(?:proceed|go ahead|i confirm)\b")
LACKS_A_FACT = re.compile(r"\b(?:don't|do not|can't) (?:have|remember|recall|know)\b|\bnot sure\b")


def plain(text: str) -> str:
    """The two ends of a text, as the phrases are spelt, and without leaked reasoning."""
    if len(text) > 2 * _END:
        text = f"{text[:_END]}\n{text[-_END:]}"
    return _THINKING.sub("", text).lower().replace("\u2019", "'").strip()
