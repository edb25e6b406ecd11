"""Teach each learner its users' feedback, which any process may have put into the ledger."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from vouchgate.errors import SetupError
from vouchgate.gate.background import Background
from vouchgate.learning.keeper import Keepers
from vouchgate.learning.learner import Learner
from vouchgate.learning.subject import Subject
from vouchgate.observe.ledger.feedback import Rating, take_new_feedback

_EVERY_SECONDS = 10


class FeedbackReader:
    def __init__(self, ledger: Path | None, keepers: Keepers) -> None:
        self._ledger, self._keepers = ledger, keepers
        self._subjects: Mapping[str, Subject | None] = {}
        self._polling = Background()

    def follow(self, subjects: Mapping[str, Subject | None]) -> None:
        self._subjects = subjects
        if self._ledger and any(subjects.values()) and not self._polling:
            self._polling.start(self._poll())

    async def read(self) -> None:
        ratings = []
        if self._ledger:
            with suppress(SetupError):  # the ledger's writer warns of that
                ratings = await asyncio.to_thread(take_new_feedback, self._ledger)
        for rating in ratings:
            if subject := self._subjects.get(rating.route):
                keeper = self._keepers.of(subject)
                if keeper.book and rating.time >= keeper.book.opened:  # or it is of other models
                    await keeper.teach(partial(_taught, rating))

    async def close(self) -> None:
        await self._polling.finish(0)

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_SECONDS)
            await self.read()


def _taught(rating: Rating, learner: Learner) -> Learner:
    """The ledger has no marks of the request, as they are made from its words."""
    return learner.after_label((), rating.features, good=rating.good)
