"""Work through the questions that a results file lacks, within a spend cap."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec import structs

from vouchgate.backends.caller import Caller
from vouchgate.config.spending import targets_of
from vouchgate.errors import BackendError, RequestError, VouchgateError
from vouchgate.sandbox.checker import Checker
from vouchgate.tuning.evaluation.asking import Asker
from vouchgate.tuning.evaluation.evaluated_route import EvaluatedRoute
from vouchgate.tuning.evaluation.grading import MODEL_GRADES, graded
from vouchgate.tuning.evaluation.questions import Question
from vouchgate.tuning.evaluation.results import Result, ResultsFile
from vouchgate.tuning.grader import most_grade_cost
from vouchgate.tuning.isolation import isolated
from vouchgate.tuning.kept_local import KeptLocal
from vouchgate.tuning.spend import CapReachedError, SpendCap, most_tokens

log = logging.getLogger(__name__)

_MOST_FAILURES_IN_A_ROW = 5


def comparable(questions: Sequence[Question], subject: EvaluatedRoute) -> list[Question]:
    """Without those that must stay local. A grader is also sent the reference answers."""
    config = isolated(subject.config)
    kept = KeptLocal(config, subject.route, targets_of(config, subject.route))

    def texts(one: Question) -> list[str | None]:
        references = one.references if one.method in MODEL_GRADES else ()
        return [one.system, *(text for _, text in one.history), one.text, *references]

    return [question for question in questions if not kept.holds(texts(question))]


def finished(questions: Sequence[Question], results: ResultsFile) -> list[Result]:
    return [
        structs.replace(results.rows[question.key], id=question.id)
        for question in questions
        if _is_finished(question, results)
    ]


def _is_finished(question: Question, results: ResultsFile) -> bool:
    row = results.rows.get(question.key)
    return row is not None and row.grading_key == question.grading_key


class Runner:
    def __init__(
        self,
        asker: Asker,
        results: ResultsFile,
        cap: SpendCap,
        checker: Checker | None,
        on_result: Callable[[Result], None],
    ) -> None:
        self._asker = asker
        self._results = results
        self._cap = cap
        self._checker = checker
        self._on_result = on_result
        self._failures = 0
        self._last_failure: str | None = None
        self._stopped: str | None = None

    async def run(self, questions: Sequence[Question], concurrency: int) -> str | None:
        """Answer and grade the questions. Returns why some are left, if any are."""
        waiting = iter([q for q in questions if not _is_finished(q, self._results)])
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(concurrency):
                    workers.create_task(self._work(waiting))
        except* VouchgateError as errors:
            raise errors.exceptions[0] from None
        finally:
            with suppress(VouchgateError):  # the rows are saved already
                self._results.tidy(question.key for question in questions)
        return self._stopped or self._last_failure

    async def _work(self, waiting: Iterator[Question]) -> None:
        while not self._stopped and (question := next(waiting, None)):
            try:
                row = await self._result(question)
            except CapReachedError as error:
                fix = "Raise --max-spend, or lower --max-tokens."
                self._stopped = f"Stopped at the cap: {error} {fix}"
            except (BackendError, RequestError) as error:
                self._note_failure(question, error)
            else:
                self._failures = 0
                self._on_result(row)

    def _note_failure(self, question: Question, error: VouchgateError) -> None:
        log.warning("Question %s is left for the next run: %s", question.id, error)
        self._failures += 1
        self._last_failure = f"A call failed ({error}) `vouchgate doctor` may name the fix."
        if self._failures >= _MOST_FAILURES_IN_A_ROW:
            self._stopped = f"Stopped after {self._failures} failures. {self._last_failure}"

    async def _result(self, question: Question) -> Result:
        asker, grading = self._asker, Caller(model=self._asker.name)
        row = self._results.rows.get(question.key)
        most = self._most_grading_cost(question) + (0 if row else asker.most_cost(question))
        incoming = asker.incoming(question)
        async with self._cap.holding(most, lambda: incoming.caller.calls() + grading.calls()):
            # The gate's clock starts after any wait for the cap.
            incoming = asker.incoming(question)
            row = row or await asker.ask(question, incoming)
            try:
                row = await graded(
                    row, question, asker.plan(grading), asker.route.cloud_target, self._checker
                )
            finally:  # the answers are paid for, graded or not
                row = structs.replace(row, other_calls=row.other_calls + grading.calls())
                self._results.add(row)
        return row

    def _most_grading_cost(self, question: Question) -> float:
        asker = self._asker
        given = most_tokens("".join([question.whole_text, *question.references]))
        price = asker.targets[asker.route.cloud_target].price
        each = most_grade_cost(price, given + 2 * asker.most_answer_tokens)
        return MODEL_GRADES.get(question.method, 0) * each
