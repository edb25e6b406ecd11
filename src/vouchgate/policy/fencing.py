"""Put untrusted text into a record: redacted, unable to pose as a tag or a role, and clipped."""

import re
from collections.abc import Iterable

from vouchgate.conversation.aliases import Aliases
from vouchgate.conversation.clipping import clip, clip_ends
from vouchgate.conversation.redaction import may_span_lines

# Whatever could be a tag of the record, or a chat template's mark for a role.
_TAG_LIKE = re.compile(r"<(?=[A-Za-z|\uff5c]|\s{0,20}/)")
_ROLE_MARK = re.compile(r"\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_[A-Z]+|AVAILABLE_TOOLS)\])")
_SHORT = 100  # a clip within this may have no room for its end, and is all start


class Quoter:
    """Quotes all the texts of one record, in which a secret has one alias throughout."""

    def __init__(self) -> None:
        self._aliases = Aliases()

    def quoted(self, text: str) -> str:
        return _ROLE_MARK.sub("&#91;", _TAG_LIKE.sub("&lt;", self._aliases.redact(text)))

    def entry(self, tag: str, text: str, limit: int) -> str:
        return f"<{tag}>{self.excerpt(text, limit)}</{tag}>"

    def excerpt(self, text: str, limit: int) -> str:
        """Quote and clip a text, without reading the lines of which nothing is shown."""
        half = max(limit // 2, min(limit, _SHORT), 1)
        first, last = text.find("\n", half) + 1, text.rfind("\n", 0, -half) + 1
        if 0 < first < last and not may_span_lines(text):
            start, end = self.quoted(text[:first]), self.quoted(text[last:])
            if min(len(start), len(end)) >= half:  # or redaction has made room for more
                return clip_ends(start, end, len(start) + last - first + len(end), limit)
        return clip(self.quoted(text), limit)

    def fence(self, **sections: str) -> str:
        """The finished record. Its aliases are no longer those that `quoted` gives."""
        body = "".join(f"<{tag}>\n{text}\n</{tag}>\n" for tag, text in sections.items() if text)
        return f"<record>\n{self._aliases.settle(body)}</record>"


def newest(entries_newest_first: Iterable[str], budget: int) -> str:
    omission = "[earlier entries omitted]"
    budget -= len(omission)
    kept: list[str] = []
    for one in entries_newest_first:
        budget -= len(one) + 1
        if budget < 0:
            kept.append(omission)
            break
        kept.append(one)
    return "\n".join(reversed(kept))
