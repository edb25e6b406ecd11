"""End a reply at the client's stop sequence, for a model that could not be given it."""

from collections.abc import Iterable

from vouchgate.conversation.messages import Text
from vouchgate.conversation.reply import Delta, Event, Finish, Stop


class StopSequences:
    def __init__(self, sequences: Iterable[str]) -> None:
        self._sequences = [sequence for sequence in sequences if sequence]
        self._held = ""  # text that the next piece may make a stop sequence of
        self._found: str | None = None

    def cut(self, events: Iterable[Event]) -> list[Event]:
        """What follows the sequence is still read, because the usage comes last."""
        passed: list[Event] = []
        for event in events:
            if self._found:
                if isinstance(event, Finish):
                    passed.append(Finish(Stop.END, event.usage, self._found, event.is_odd))
            elif isinstance(event, Delta) and event.kind is Text:
                text = self._clear_part(self._held + event.text)
                logprobs = () if self._found else event.logprobs
                passed += [Delta(Text, text, logprobs)] if text or logprobs else []
            else:
                passed += [Delta(Text, self._held), event] if self._held else [event]
                self._held = ""
        return passed

    def _clear_part(self, text: str) -> str:
        places = [(text.find(sequence), sequence) for sequence in self._sequences]
        if hits := [hit for hit in places if hit[0] >= 0]:
            end, self._found = min(hits, key=lambda hit: (hit[0] + len(hit[1]), hit[0]))
            return text[:end]
        end = min((_start_of_part(text, one) for one in self._sequences), default=len(text))
        self._held = text[end:]
        return text[:end]


def _start_of_part(text: str, sequence: str) -> int:
    """Where the text begins to spell the sequence, and runs out. Its end, if nowhere."""
    start = text.find(sequence[0], max(0, len(text) - len(sequence) + 1))
    while start >= 0 and not sequence.startswith(text[start:]):
        start = text.find(sequence[0], start + 1)
    return len(text) if start < 0 else start
