"""What is stored about one user turn."""

from typing import Self

from msgspec import Struct

from vouchgate.conversation.fingerprints import Anchor, Fingerprints
from vouchgate.handoff.advice import Advice
from vouchgate.handoff.rewrite import Rewrite


class Escalation(Struct, frozen=True, omit_defaults=True):
    """`history` limits the hold to the requests that extend it."""

    history: Anchor | None = None
    rewrite: Rewrite | None = None
    is_lasting: bool = True  # False: the cause was a moment's, so a resent task is tried again


class Vote(Struct, frozen=True):
    """The trajectory judge has seen `history`, and said "stuck" so many times in a row."""

    history: Anchor
    streak: int


class Taken(Struct, frozen=True):
    """The capable model took one step alone, after `history`, which had so many."""

    history: Anchor
    steps: int


class TurnState(Struct, frozen=True, omit_defaults=True):
    started: float
    offers_tools: bool = False
    has_stepped: bool = False
    label: str | None = None  # empty where the judge was asked and gave none
    votes: tuple[Vote, ...] = ()
    escalations: tuple[Escalation, ...] = ()
    taken: tuple[Taken, ...] = ()
    advice: tuple[Advice, ...] = ()

    def escalation_of(self, prints: Fingerprints) -> Escalation | None:
        held = (e for e in self.escalations if e.history is None or prints.extends(e.history))
        return next(held, None)

    def after_summary(self) -> Self:
        """The hold and the clock, for a history that the client is about to replace."""
        held = (Escalation(),) if self.escalations else ()
        return type(self)(self.started, self.offers_tools, escalations=held)
