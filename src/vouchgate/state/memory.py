"""Load and store one request's turn state. `turns/machine.py` has the rules for changing it.

A turn's record is found by the history through its task. Without ids, several runs may share that
history, so each gets a record of its own from its first step on.
"""

import time
from itertools import islice

from msgspec import Struct

from vouchgate.conversation.fingerprints import Anchor, Fingerprints, name_of
from vouchgate.conversation.request import Request
from vouchgate.conversation.summaries import (
    follows_a_summary,
    may_be_a_summary,
    resumes_from_summary,
)
from vouchgate.conversation.turns import Turn
from vouchgate.handoff.advice import Advice
from vouchgate.handoff.rewrite import Rewrite, after_last_result
from vouchgate.state.prompt_cache import PromptCache
from vouchgate.state.records import Record
from vouchgate.state.scope import Scope
from vouchgate.turns.machine import (
    Advised,
    Asked,
    Escalated,
    Event,
    Labelled,
    Stepped,
    StepTaken,
    Voted,
    after,
)
from vouchgate.turns.names import turn_name
from vouchgate.turns.state import Escalation, Taken, TurnState, Vote

_LATCHED_TURNS = 16  # each held turn renews the latch, so the newest few are enough


class _Latest(Struct, frozen=True):
    """The turn of a session's newest request that offered tools, and a hash of its task."""

    name: str
    task: str


class _Summarised(Struct, frozen=True):
    """What the turn of this name leaves to the request that resumes from its summary."""

    name: str
    state: TurnState
    task: str = ""  # a hash


class TurnMemory:
    def __init__(
        self, scope: Scope, request: Request, turn: Turn, prints: Fingerprints, *, latch: bool
    ) -> None:
        self._scope = scope
        self.turn = turn
        self.prints = prints
        self._has_ids = bool(scope.identity.ids)
        self._fresh = TurnState(time.time(), bool(request.tools))
        self._is_aside = False
        self._name = turn_name(turn, prints, has_ids=self._has_ids)
        self._start = self._record = scope.record(TurnState, "turn", self._name)
        if turn.first_step_end and not self._has_ids:
            self._record = scope.record(TurnState, "run", prints.through(turn.first_step_end))
        self._summarised = scope.record(_Summarised, "summarised")
        self._latest = scope.record(_Latest, "latest")
        self._latches = self._latch_records() if latch else []

    async def read(self) -> None:
        """Load the state, and change nothing."""
        session = (self._summarised, self._latest) if self._has_ids else ()
        await self._scope.load(self._start, self._record, *session, *self._latches)

    async def enter(self) -> None:
        """Load the state, and go on with the turn or start it afresh."""
        await self.read()
        self._is_aside = self._is_aside_to(self._record.value)
        if self._is_aside:
            return
        if self._summarised.value:
            await self._resume(self._summarised.value)
        await self._apply(self._arrival())
        if self._has_ids and self._fresh.offers_tools:
            await self._latest.set(_Latest(self._name, name_of(self.turn.task)))
        if self._latches and not self._has_ids and not self.turn.first_step_end:
            await self._latches[0].set(self._is_latched or None)

    @property
    def state(self) -> TurnState:
        return self._fresh if self._is_aside else self._record.value or self._fresh

    @property
    def is_held(self) -> bool:
        return self._is_latched or self.state.escalation_of(self.prints) is not None

    @property
    def rewrite(self) -> Rewrite | None:
        escalation = self.state.escalation_of(self.prints)
        rewrite = escalation.rewrite if escalation else None
        return rewrite if rewrite and self.prints.extends(rewrite.results) else None

    @property
    def seconds_spent(self) -> float:
        return abs(time.time() - self.state.started)  # a clock's step back must not add to a budget

    @property
    def stuck_streak(self) -> int:
        """That of the newest vote on this history, or on the way to it."""
        votes = [vote for vote in self.state.votes if self.prints.extends(vote.history)]
        if not votes and self._has_ids:
            votes = list(self.state.votes[-1:])
        return max(votes, key=lambda vote: vote.history.count).streak if votes else 0

    @property
    def has_voted(self) -> bool:
        return any(vote.history == self.prints.anchor(self.turn.end) for vote in self.state.votes)

    @property
    def advice(self) -> list[Advice]:
        """All that this run has had. With ids, a client may since have rewritten its place."""
        return [
            one for one in self.state.advice if self._has_ids or self.prints.extends(one.results)
        ]

    @property
    def is_unstuck(self) -> bool:
        """It had advice for being stuck on this very history, and has taken no step since."""
        return any(one.was_stuck and one.results == self._results for one in self.state.advice)

    @property
    def follows_a_taken_step(self) -> bool:
        last = [one for one in self.state.taken if one.steps == len(self.turn.steps) - 1]
        return any(self._has_ids or self.prints.extends(one.history) for one in last)

    async def note_taken_step(self) -> None:
        await self._apply(StepTaken(self._fresh, Taken(self._results, len(self.turn.steps))))

    async def advise(self, text: str, *, was_stuck: bool) -> None:
        before = sum(one.results == self._results for one in self.state.advice)
        await self._apply(Advised(self._fresh, Advice(self._results, text, was_stuck), before))

    def prompt_cache(self) -> PromptCache:
        return PromptCache(self._scope, self.turn, self.prints)

    async def vote(self, *, is_stuck: bool) -> None:
        vote = Vote(self.prints.anchor(self.turn.end), self.stuck_streak + 1 if is_stuck else 0)
        await self._apply(Voted(self._fresh, vote))

    async def keep_label(self, label: str) -> None:
        await self._apply(Labelled(self._fresh, label))

    async def hold(self, rewrite: Rewrite | None, *, is_lasting: bool) -> None:
        """If another request of the turn has escalated meanwhile, its rewrite stands."""
        end = None if self._has_ids else after_last_result(self.turn)
        escalation = Escalation(self.prints.anchor(end) if end else None, rewrite, is_lasting)
        await self._apply(Escalated(self._fresh, escalation, self.prints))
        if self._latches and is_lasting and not self._is_aside:
            await self._latches[0].set(True)

    async def expect_summary(self) -> None:
        """Load the state, and leave it for the request that resumes from the summary."""
        await self.read()
        if not self._has_ids:
            return
        name, record, latest = self._name, self._record, self._latest.value
        is_latest = latest and (self.turn.start < 0 or latest.task == name_of(self.turn.task))
        if latest and is_latest and record.value is None:
            # OpenCode asks under instructions of its own, so the history does not name the turn.
            name, record = latest.name, self._scope.record(TurnState, "turn", latest.name)
            await self._scope.load(record)
        state, task = record.value, latest.task if latest and latest.name == name else ""
        left = _Summarised(name, state.after_summary(), task) if state else None
        await self._summarised.set(left)

    @property
    def _results(self) -> Anchor:
        """The history through the last result, or the task: what follows may be passing."""
        return self.prints.anchor(after_last_result(self.turn) or self.turn.start + 1)

    def _is_aside_to(self, stored: TurnState | None) -> bool:
        """A title request may repeat the task word for word, but it offers no tools."""
        is_bare = not self.turn.first_step_end and not self._fresh.offers_tools
        return is_bare and stored is not None and stored.offers_tools

    async def _apply(self, event: Event) -> None:
        # The turn itself may have begun while a title request was under way.
        if not self._is_aside:
            await self._record.change(
                lambda stored: stored if self._is_aside_to(stored) else after(stored, event)
            )

    def _arrival(self) -> Event:
        if not self.turn.first_step_end:
            return Asked(self._fresh, self._has_ids)
        start = None if self._record is self._start else self._start.value
        return Stepped(self._fresh, start, is_first_step=bool(start) and len(self.turn.steps) <= 1)

    async def _resume(self, summarised: _Summarised) -> None:
        if summarised.state.offers_tools != self._fresh.offers_tools:
            return
        if summarised.name != self._name:
            is_new = self._record.value is None
            # After an overflow, OpenCode says the task again.
            repeats = follows_a_summary(self.turn) and summarised.task == name_of(self.turn.task)
            may_resume = is_new and (repeats or may_be_a_summary(self.turn))
            if may_resume or resumes_from_summary(self.turn):
                await self._record.set(summarised.state)
            elif not is_new:
                return  # another conversation under the same id
        await self._summarised.set(None)

    def _latch_records(self) -> list[Record[bool]]:
        """The one that this turn sets comes first."""
        if self._has_ids:
            return [self._scope.record(bool, "latch", self._fresh.offers_tools)]
        turns = islice((self.turn, *self.turn.earlier()), _LATCHED_TURNS)
        # Every conversation begins with the empty history, so only a task can latch.
        tasks = [self.prints.through(turn.start + 1) for turn in turns if turn.start >= 0]
        return [self._scope.record(bool, "latch", task) for task in tasks]

    @property
    def _is_latched(self) -> bool:
        return any(latch.value for latch in self._latches[0 if self._has_ids else 1 :])
