"""Find the passages that a clipped record lacks, and that bear on the task or the answer."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# A sentence or a line, in pieces if it is very long.
_PASSAGE = re.compile(r"\S[^\n]{0,300}?(?:[.!?](?=\s)|\u3002|(?=\n)|\Z)|\S{1,300}[^\n]{0,100}")
# Scripts that put no spaces between words are matched by pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TERM = re.compile(rf"[{_UNSPACED}]{{2}}|\d(?>(?:[.,:-]?\d)*)|[^\W\d_{_UNSPACED}]{{3,}}")
_STEM = 5  # letters: "closes" is found by "close"
_MOST_TERMS = 32
_MARGIN = 100  # characters either side, where a heading or a value may stand
_FRAMING = 40


class Origin(NamedTuple):
    """A text that an answer may rest on."""

    tag: str
    text: str
    is_document: bool  # given to be consulted, as opposed to said in passing


class Passage(NamedTuple):
    origin: Origin
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.origin.text[self.start : self.end]

    @property
    def in_context(self) -> str:
        return self.origin.text[max(0, self.start - _MARGIN) : self.end + _MARGIN]


class Selection(NamedTuple):
    shown: list[Passage]
    lacks_some: bool  # of the task, or of those that match the task best


def unseen_passages(origins: Iterable[Origin], record: str) -> list[Passage]:
    """In their order. One that is repeated counts once."""
    found: dict[str, Passage] = {}
    for origin in origins:
        if origin.text not in record:
            for match in _PASSAGE.finditer(origin.text):
                if match[0] not in found:
                    found[match[0]] = Passage(origin, *match.span())
    return [passage for text, passage in found.items() if text not in record]


def select(unseen: Sequence[Passage], task: str, answer: str, room: int) -> Selection:
    """As many as fit in `room` characters. The rarer a shared word, the more it counts."""
    asked = _terms(task)
    terms = asked | _terms(answer)
    shared = [{t for t in terms if t in text} for text in (p.text.lower() for p in unseen)]
    counts = Counter(term for found in shared for term in found)
    # A wrong answer's words must not crowd out the passage that the task asks about.
    weights = {
        term: math.log(1 + len(unseen) / count) * (2 if term in asked else 1)
        for term, count in counts.items()
    }
    scores = [math.fsum(weights[term] for term in found) for found in shared]
    all_fit = sum(len(passage.in_context) + _FRAMING for passage in unseen) <= room
    chosen, seen = [], ""
    for place in sorted(range(len(unseen)), key=lambda place: -scores[place]):
        passage = unseen[place]
        if passage.text in seen:
            continue
        room -= len(passage.in_context) + _FRAMING
        if room < 0 or not (scores[place] or all_fit):
            break
        chosen.append(place)
        seen += f"\n{passage.in_context}"
    matches = [len(found & asked) for found in shared]
    best = max(*matches, len(asked) / 2, 1)
    lacks_some = any(
        (passage.origin.tag == "task" or (passage.origin.is_document and count >= best))
        and passage.text not in seen
        for passage, count in zip(unseen, matches, strict=True)
    )
    return Selection([unseen[place] for place in sorted(chosen)], lacks_some)


def _terms(text: str) -> set[str]:
    """Of a long text, those at its two ends: a question stands before or after its material."""
    words = _TERM.findall(f"{text[:1000]} {text[-1000:]}".lower())
    stems = [word if word[0].isdigit() else word[:_STEM] for word in words]
    half = _MOST_TERMS // 2
    return {*list(dict.fromkeys(stems))[:half], *list(dict.fromkeys(reversed(stems)))[:half]}
