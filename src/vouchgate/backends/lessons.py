"""Correct a call by the model's refusals, and remember the corrections that worked."""

import math
import time
from collections.abc import Awaitable, Callable, Set

from vouchgate.backends.http import Response
from vouchgate.backends.kept_reasoning import KeptReasoning
from vouchgate.errors import BackendError, Fault
from vouchgate.offload import offload
from vouchgate.wire import corrections, profiles, quirks
from vouchgate.wire.corrections import Changes, Leeway
from vouchgate.wire.documents import Fields, dump
from vouchgate.wire.profiles import Adaptation

_SUSPICION_SECONDS = 60  # a refusal that named no field may have had another cause
_MOST_TRIES = 10  # most servers name one fault at a time
_MOST_LESSONS = 64  # for one setting, whose values clients choose

_Situation = tuple[bytes | None, bool]  # and whether the setting was one of the switches


class ModelLessons:
    """What one model has shown of itself: its cap, the settings it refuses, its reasoning."""

    def __init__(self) -> None:
        self.largest_limit: int | None = None
        self.reasoning = KeptReasoning()
        self._settings: dict[str, dict[_Situation, tuple[object, float]]] = {}

    async def post(
        self,
        send: Callable[[bytes, Set[Adaptation]], Awaitable[Response]],
        complete: Callable[[Fields], Fields],
        fields: Fields,
        leeway: Leeway,
        known: set[Adaptation] | None,
        hinted: Set[Adaptation] = frozenset(),
    ) -> Response:
        """`complete` adds the operator's fields, which no correction removes.

        `known` is None in a format that has no adaptations. Those that work are added to it.
        """
        changes, most, needs = self._recall(fields, leeway), self.largest_limit, {*(known or ())}
        needs |= hinted
        lasting: dict[str, float] = {}

        def fit() -> tuple[Fields, bytes]:
            fitted = corrections.corrected(quirks.limited(fields, most), changes)
            return fitted, dump(
                profiles.adapted(complete(fitted), needs) if needs else complete(fitted)
            )

        fitted, body = await offload(fit) if changes or needs else fit()
        refused: list[bytes] = []
        while True:
            try:
                response = await send(body, needs)
                break
            except BackendError as error:
                more = corrections.called_for(error, fitted, leeway)
                asked = profiles.called_for_by(error) - needs if known is not None else set()
                seconds = 0 if corrections.is_about_this_call(error) else math.inf
                is_refusal = error.fault is Fault.REFUSED
                limit = quirks.largest_limit(error) if is_refusal else None
                if limit and limit < (most or math.inf):
                    most = limit
                elif not (more or asked):
                    if not (is_refusal and leeway.switches - changes.keys()):
                        raise
                    more = dict.fromkeys(leeway.switches - changes.keys())
                    seconds = _SUSPICION_SECONDS
                changes, needs = {**changes, **more}, needs | asked
                lasting |= dict.fromkeys(more, seconds)
                refused.append(body)
                fitted, body = await offload(fit)
                if body in refused or len(refused) == _MOST_TRIES:
                    raise
        for setting, seconds in lasting.items():
            self._learn(setting, _situation(fields, setting, leeway), changes[setting], seconds)
        if known is not None and (refused or hinted):
            known |= needs - profiles.NOT_REMEMBERED
        if most:  # a call beside this one may have learnt a lower cap meanwhile
            self.largest_limit = min(most, self.largest_limit or most)
        return response

    def _recall(self, fields: Fields, leeway: Leeway) -> Changes:
        changes = {}
        for setting, lessons in self._settings.items():
            if setting.partition(".")[0] not in leeway.fixed:
                value, until = lessons.get(_situation(fields, setting, leeway), (None, 0))
                if time.monotonic() < until:
                    changes[setting] = value
        return changes

    def _learn(self, setting: str, situation: _Situation, value: object, seconds: float) -> None:
        lessons = self._settings.setdefault(setting, {})
        if len(lessons) >= _MOST_LESSONS:
            lessons.clear()
        lessons[situation] = value, time.monotonic() + seconds


def _situation(fields: Fields, setting: str, leeway: Leeway) -> _Situation:
    return corrections.situation(fields, setting), setting in leeway.switches
