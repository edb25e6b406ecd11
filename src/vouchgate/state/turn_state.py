"""What is stored about one user turn, and the pure rules for changing it."""

from typing import Self

from msgspec import Struct, structs

from vouchgate.conversation.fingerprints import Anchor, Fingerprints
from vouchgate.handoff.rewrite import Rewrite

_MOST_BRANCHES = 16  # runs without ids that share their task and their first step


class Escalation(Struct, frozen=True, omit_defaults=True):
    """`history` limits the hold to the requests that extend it."""

    history: Anchor | None = None
    rewrite: Rewrite | None = None


class Vote(Struct, frozen=True):
    """The trajectory judge has seen `history`, and said "stuck" so many times in a row."""

    history: Anchor
    streak: int


class TurnState(Struct, frozen=True, omit_defaults=True):
    started: float
    offers_tools: bool = False
    has_stepped: bool = False
    label: str | None = None  # empty where the judge was asked and gave none
    votes: tuple[Vote, ...] = ()
    escalations: tuple[Escalation, ...] = ()

    def escalation_of(self, prints: Fingerprints) -> Escalation | None:
        held = (e for e in self.escalations if e.history is None or prints.extends(e.history))
        return next(held, None)

    def escalated(self, escalation: Escalation, prints: Fingerprints) -> Self:
        """The first escalation of a history stands."""
        if self.escalation_of(prints):
            return self
        return structs.replace(self, escalations=(*self.escalations, escalation)[-_MOST_BRANCHES:])

    def voted(self, vote: Vote) -> Self:
        if any(earlier.history == vote.history for earlier in self.votes):
            return self
        return structs.replace(self, votes=(*self.votes, vote)[-_MOST_BRANCHES:])

    def after_summary(self) -> Self:
        """The hold and the clock, for a history that the client is about to replace."""
        held = (Escalation(),) if self.escalations else ()
        return type(self)(self.started, self.offers_tools, escalations=held)

    def restarted(self, start: "TurnState") -> Self:
        """A run without ids takes its clock, its label and any early hold from its start."""
        own = tuple(escalation for escalation in self.escalations if escalation.history)
        return structs.replace(
            self, started=start.started, label=start.label, escalations=own + start.escalations
        )
