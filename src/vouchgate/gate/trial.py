"""Try a request locally, and find out whether the attempt may be served."""

import asyncio
from collections.abc import Awaitable, Coroutine, Mapping
from typing import Any

from vouchgate.backends.model import Buffered, Model
from vouchgate.config import GatedRoute
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Turn
from vouchgate.gate.attempt import Attempt
from vouchgate.gate.breaker import Breaker
from vouchgate.gate.decision import Finding
from vouchgate.gate.verifiers import Verifiers
from vouchgate.policy.attempts import answer_text, is_unusable
from vouchgate.policy.branch import Branch, choose_branch
from vouchgate.policy.reasons import Reason
from vouchgate.policy.run import Run
from vouchgate.policy.table import decide, rule_for


class LocalTier:
    """A route's local model, with its judges and its breaker."""

    def __init__(self, route: GatedRoute, models: Mapping[str, Model]) -> None:
        self.route = route
        self.model = models[route.local_target]
        self.breaker = Breaker(route.breaker_threshold, route.breaker_cooldown_seconds)
        cloud_judge = models[route.cloud_judge_target] if route.cloud_judge_target else None
        self.verifiers = Verifiers(route, models[route.judge], cloud_judge)


class Trial:
    """One request's attempt and verifier calls, under one deadline."""

    def __init__(self, tier: LocalTier, request: Request, turn: Turn) -> None:
        self._tier = tier
        self._request = request
        self._turn = turn
        self._deadline: float | None = None
        if tier.route.bounded_efficient:
            self._deadline = asyncio.get_running_loop().time() + tier.route.deadline_seconds

    async def run(self) -> Finding:
        request, tier = self._request, self._tier
        if request.has_media or request.choices > 1 or request.wants_audio:
            return Finding(Reason.UNSUPPORTED_CONTENT)
        attempt = Attempt(tier.model, request, await tier.model.window())
        if attempt.cannot_fit:
            return Finding(Reason.CONTEXT_OVERFLOW)
        ticket = tier.breaker.admit()
        if ticket is None:
            return Finding(Reason.BREAKER_OPEN)
        try:
            making = attempt.make(self._deadline, tier.breaker, ticket)
            if request.tools or self._turn.steps:
                return await self._weigh(await making, None)
            return await self._label_beside(making)
        finally:
            tier.breaker.release(ticket)

    async def _label_beside(self, making: Coroutine[Any, Any, Buffered | Reason]) -> Finding:
        # The label is asked first, so that a server with one slot can still cancel early.
        label = asyncio.create_task(self._label())
        attempt = asyncio.create_task(making)
        try:
            await asyncio.wait([label, attempt], return_when=asyncio.FIRST_COMPLETED)
            if not attempt.done() and label.result() is Branch.CODING:
                return Finding(Reason.CODING, branch=Branch.CODING)
            return await self._weigh(await attempt, label)
        finally:
            label.cancel()
            attempt.cancel()

    async def _label(self) -> Branch | None:
        if not self._tier.route.task_typing or not self._turn.task:
            return None
        return await self._tier.verifiers.label(self._turn, self._deadline)

    async def _weigh(
        self, attempt: Buffered | Reason, labelling: Awaitable[Branch | None] | None
    ) -> Finding:
        if isinstance(attempt, Reason):
            return Finding(attempt)
        reply, turn, policy = attempt.reply, self._turn, self._tier.route.policy
        answer = answer_text(reply)
        if is_unusable(reply, self._request):
            return Finding(Reason.UNVERIFIED, attempt, None if answer.strip() else Branch.UNKNOWN)
        if reply.calls and self._request.tool_choice.name is None:
            return Finding(Reason.TOOL_CALL, attempt)
        label = await (labelling or self._label()) if answer.strip() else None
        branch = choose_branch(turn.task, answer, label, has_steps=bool(turn.steps))
        run = Run.of(turn)
        rule = rule_for(branch, run, policy)
        asked, signals = await self._tier.verifiers.gather(
            rule, self._request, turn, reply, self._deadline
        )
        reason = decide(branch, signals, run, policy)
        return Finding(reason, attempt, branch, asked, signals, rule.threshold)
