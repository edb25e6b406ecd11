"""Have the capable model grade attempts against the answers that it served."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from vouchgate.backends.caller import Caller
from vouchgate.backends.pool import Pools
from vouchgate.config import Price
from vouchgate.errors import BackendError, SetupError
from vouchgate.tuning.grader import grade, most_grade_cost
from vouchgate.tuning.isolation import plan_for
from vouchgate.tuning.shadow.grades import Grades
from vouchgate.tuning.shadow.labels import Labelling, in_turn
from vouchgate.tuning.shadow.sample import ShadowTurn
from vouchgate.tuning.spend import (
    CapReachedError,
    SpendCap,
    most_cost,
    most_tokens,
)

_VERDICTS = {True: "agrees", False: "disagrees", None: "no verdict"}
_MOST_FAILURES_IN_A_ROW = 5
_LIKELY_REPLY_TOKENS = 200
_LIKELY_PROMPT_TOKENS = 200  # the grader's own wording


def likely_cost_of(turn: ShadowTurn, price: Price | None) -> float:
    return most_cost(price, _LIKELY_PROMPT_TOKENS + len(turn.text) // 4, _LIKELY_REPLY_TOKENS)


def most_cost_of(turn: ShadowTurn, price: Price | None) -> float:
    return most_grade_cost(price, most_tokens(turn.text))


class Grading:
    def __init__(
        self,
        pools: Pools,
        target: str,
        grades: Grades,
        cap: SpendCap,
        on_grade: Callable[[str], None],
    ) -> None:
        self._pools = pools
        self._target = target
        self._grades = grades
        self._cap = cap
        self._on_grade = on_grade
        self._failures = 0
        self.done = 0
        self.stopped: str | None = None  # why a grade that was needed is missing

    async def run(self, groups: Sequence[Labelling], concurrency: int) -> None:
        """Grade the turns that the groups need. Raises `SetupError` if the model keeps failing."""
        waiting = iter(in_turn(groups))
        workers = [asyncio.create_task(self._work(waiting)) for _ in range(concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)

    async def _work(self, waiting: Iterator[tuple[Labelling, ShadowTurn]]) -> None:
        for group, turn in waiting:
            try:
                if group.needs(turn):
                    await self._grade(group, turn)
            except CapReachedError as error:
                self.stopped = f"The cap was reached: {error} Run it again to grade more."
            except BackendError as error:
                self._note_failure(error)

    async def _grade(self, group: Labelling, turn: ShadowTurn) -> None:
        caller = Caller(model=turn.model)
        plan = plan_for(self._pools, caller)
        model = plan.model(self._target)
        most = most_cost_of(turn, model.server.pricing.of(model.id))
        async with self._cap.holding(most, caller.calls):
            if not group.needs(turn):  # settled during the wait for the cap
                return
            agrees = await grade(plan, self._target, turn.task, turn.attempt, turn.answer)
        self._grades.keep(turn.id, agrees)
        group.add(turn, agrees)
        self._failures = 0
        self.done += 1
        self._on_grade(f"{turn.id}: {_VERDICTS[agrees]}")

    def _note_failure(self, error: BackendError) -> None:
        self._failures += 1
        failure = f"targets.{self._target} failed to grade ({error.cause})."
        self.stopped = self.stopped or f"{failure} Run it again to retry."
        if self._failures >= _MOST_FAILURES_IN_A_ROW:
            raise SetupError(
                f"{failure} Stopped after {self._failures} failures in a row. "
                "`vouchgate doctor` may name the fix. The grades so far are kept."
            )
