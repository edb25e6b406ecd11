"""One loss account in the state store, which every worker and replica changes in turn."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Callable, Mapping

import msgspec
from msgspec import structs

from vouchgate.learning import account as moves
from vouchgate.learning.account import Account, Audit, Draws, Outcome, Result
from vouchgate.learning.book import Book
from vouchgate.learning.learner import EXPLORING, Learner
from vouchgate.learning.standing import State, state_of
from vouchgate.learning.subject import Subject
from vouchgate.state.records import Record
from vouchgate.state.store import Store, StoreAwayError

log = logging.getLogger(__name__)

Change = Callable[[Account], Account]

# A live process keeps renewing its open audits, so those of a dead one soon count as lost.
LEASE_SECONDS = 10
_RENEWALS_PER_LEASE = 4
_PAUSE_SECONDS = 1  # after a failure, or each request in the queue would wait out its own
_KEPT_SECONDS = 365 * 86_400
_NEWS = {
    State.SERVING: (logging.INFO, "is serving local answers"),
    State.CLOSED: (logging.WARNING, "has closed, because recent audits were bad or lost"),
}
_UNLUCKY = Draws(0.999, 0.999)
_draw = random.SystemRandom().random  # forked workers must not share their lots


class Keeper:
    def __init__(
        self, store: Store, subject: Subject, on_change: Callable[[Subject, Book], None]
    ) -> None:
        self.subject = subject
        self.book: Book | None = None  # as last seen
        self.has_access: dict[str, bool] = {}  # to the capable model, by a hash of key and name
        self._store = store
        self._key = subject.key
        self._on_change = on_change
        self._stored: bytes | None = None
        self._one_at_a_time = asyncio.Lock()  # or a worker's requests would race each other
        self._queued: list[Change] = []
        self._applying: asyncio.Task[Book | None]  # those that are queued
        self._must_read = False
        self._retry_at = 0.0
        self._open_audits: list[Audit] = []
        self._renewing: asyncio.Task[None] | None = None

    async def open(self) -> None:
        """Say so if the route last used another account."""
        route, latest = self.subject.route, await self._latest()
        if not (book := await self.read()):
            log.warning("%s: the state store is away, so no answer is served locally.", route)
            return
        if latest.value and (changes := self.subject.changes_since(latest.value)):
            effect = (
                "its earlier loss account resumes"
                if book.account.answers
                else "a new loss account opens"
            )
            log.warning("%s: %s changed, so %s.", route, changes, effect)
        await latest.set(self.subject.parts)

    async def read(self) -> Book | None:
        """The book as it stands now. None if the store is away."""
        self._must_read = True
        return await self.change(lambda account: moves.expire(self._leased(account), time.time()))

    async def is_learning(self) -> bool:
        """Learning never begins again, so a book that has got past it needs no second look."""
        if self.book and moves.can_serve(self.book.account, self.subject.terms):
            return False
        book = await self.read()
        return not (book and moves.can_serve(book.account, book.terms))

    @property
    def learner(self) -> Learner:
        """As last seen."""
        return self.book.account.learner if self.book else Learner()

    @property
    def is_serving(self) -> bool:
        return bool(self.book and state_of(self.book.account, self.book.terms) is State.SERVING)

    def explores(self) -> bool:
        return _draw() < EXPLORING

    def preview(self, score: float) -> Outcome | None:
        """What `offer` would say, by the book as last seen, if the score lost its ties."""
        if not self.book:
            return None
        account, terms = self.book.account, self.book.terms
        return moves.offer(account, terms, score, _UNLUCKY, now=time.time(), timeout=0)[1]

    async def teach(self, lesson: Callable[[Learner], Learner]) -> None:
        await self.change(lambda one: structs.replace(one, learner=lesson(one.learner)))

    async def withdraw(self, outcome: Outcome) -> None:
        """Undo an offer that was served."""
        if outcome.audit:
            self._open_audits.remove(outcome.audit)
        await self.change(lambda account: moves.withdraw(account, outcome))

    async def offer(self, score: float) -> Outcome | None:
        """Decide on an approved answer, and count it if it is served. None if the store is away."""
        draws, outcome = Draws(_draw(), _draw()), None

        def decide(account: Account) -> Account:
            nonlocal outcome
            account = self._leased(account)
            offered, outcome = moves.offer(
                account, self.subject.terms, score, draws, now=time.time(), timeout=LEASE_SECONDS
            )
            # What the capable model then gives may be a tool step, or an error.
            return offered if outcome.served else structs.replace(offered, answers=account.answers)

        if not await self.change(decide):
            return None
        if outcome and outcome.audit:
            self._open_audits.append(outcome.audit)
            if not self._renewing or self._renewing.done():
                self._renewing = asyncio.create_task(self._renew())
        return outcome

    async def settle(self, audit: Audit, result: Result) -> None:
        """If the store stays away, the audit runs out and counts as lost."""
        tries = 1 if result is Result.LOST else LEASE_SECONDS // _PAUSE_SECONDS
        try:
            while not await self.change(lambda account: moves.settle(account, audit, result)):
                if not (tries := tries - 1):
                    break
                await asyncio.sleep(_PAUSE_SECONDS)
        finally:
            self._open_audits.remove(audit)

    async def change(self, change: Change) -> Book | None:
        """Apply `change` to the newest account. None if the store is away."""
        if not (self._queued or self._one_at_a_time.locked()):
            return await self._apply([change])
        # All that wait share one write. Singly, each would cost a whole turn of a busy event loop.
        if not self._queued:
            self._applying = asyncio.create_task(self._apply(self._queued))
        self._queued.append(change)
        return await asyncio.shield(self._applying)

    def close(self) -> None:
        if self._renewing:
            self._renewing.cancel()

    async def _apply(self, changes: list[Change]) -> Book | None:
        async with self._one_at_a_time:
            if changes is self._queued:
                self._queued = []
            if time.monotonic() < self._retry_at:
                return None
            if self._must_read:
                await self._read_again()
            try:
                while not await self._try(changes):
                    pass
            except StoreAwayError:
                self._retry_at = time.monotonic() + _PAUSE_SECONDS
                return None
            return self.book

    async def _read_again(self) -> None:
        self._must_read = False
        (stored,) = await self._store.get([self._key], _KEPT_SECONDS)
        if stored and self.book:
            self._found(stored)
        else:  # only a write tells an empty store from one that is away
            self._stored = None

    async def _try(self, changes: list[Change]) -> bool:
        """False if another process wrote first."""
        before = self.book if self.book and self._stored else await self._new_book()
        account = before.account
        for change in changes:
            account = change(account)
        if account is before.account and before is self.book:
            return True
        after = structs.replace(before, account=account, write_id=secrets.token_hex(8))
        encoded = msgspec.json.encode(after)
        stored = await self._store.commit(self._key, self._stored, encoded, _KEPT_SECONDS)
        if stored != encoded:
            self._found(stored)
            return False
        if before is not self.book and self.book:
            log.warning(
                "%s: the store has lost the loss account, so it starts again.", self.subject.route
            )
        self._keep(stored, after)
        state = state_of(account, after.terms)
        if state != state_of(before.account, after.terms) and state in _NEWS:
            level, news = _NEWS[state]
            log.log(level, "%s: the %s loss account %s.", self.subject.route, after.mode, news)
        return True

    def _found(self, stored: bytes | None) -> None:
        if stored is None:
            self._stored = None
            return
        try:
            self._keep(stored, msgspec.json.decode(stored, type=Book))
        except (msgspec.DecodeError, ValueError):
            log.warning("%s: the loss account is damaged, so it starts again.", self.subject.route)
            self._keep(stored, None)

    def _keep(self, stored: bytes | None, book: Book | None) -> None:
        self._stored, self.book = stored, book
        if book:
            self._on_change(self.subject, book)

    async def _latest(self) -> Record[dict[str, str]]:
        """The parts of the account that the route used last."""
        key = "latest loss account", self.subject.route, self.subject.mode
        record = Record(self._store, _KEPT_SECONDS, dict[str, str], *key)
        record.found(*await self._store.get([record.key], _KEPT_SECONDS))
        return record

    async def _new_book(self) -> Book:
        subject, parts = self.subject, (await self._latest()).value
        changes = subject.changes_since(parts) if parts else ""
        return Book(
            mode=subject.mode,
            terms=subject.terms,
            opened=time.time(),
            opened_because=changes or None,
        )

    def _leased(self, account: Account) -> Account:
        """Mend the leases before any is found overdue.

        Ours may be, if their renewal waits in a long queue or the clock leaps. And after a step
        back, a dead process's would last until the clock caught up.
        """
        now, ours = time.time(), {audit.identity for audit in self._open_audits}
        wrong = [
            audit
            for audit in account.open
            if audit.due > now + 2 * LEASE_SECONDS
            or (audit.due < now + LEASE_SECONDS / 2 and audit.identity in ours)
        ]
        return moves.renew(account, wrong, now + LEASE_SECONDS) if wrong else account

    async def _renew(self) -> None:
        def renew(account: Account) -> Account:
            return moves.renew(account, self._open_audits, time.time() + LEASE_SECONDS)

        while self._open_audits:
            await asyncio.sleep(LEASE_SECONDS / _RENEWALS_PER_LEASE)
            await self.change(renew)


class Keepers:
    """Every account that this process has used. `mirror` is shown each route's current one."""

    def __init__(self, store: Store, mirror: Callable[[str, Book | None], None] | None) -> None:
        self._store = store
        self._mirror = mirror
        self._by_key: dict[str, Keeper] = {}
        self._current: Mapping[str, Subject | None] = {}

    def of(self, subject: Subject) -> Keeper:
        if subject.key not in self._by_key:
            self._by_key[subject.key] = Keeper(self._store, subject, self._changed)
        return self._by_key[subject.key]

    async def open(self, subjects: Mapping[str, Subject | None]) -> None:
        """`subjects` has every route, with None for one that keeps no account."""
        self._current = subjects
        for route, subject in subjects.items():
            if subject:
                await self.of(subject).open()
            elif self._mirror:
                self._mirror(route, None)

    def close(self) -> None:
        for keeper in self._by_key.values():
            keeper.close()

    def _changed(self, subject: Subject, book: Book) -> None:
        if self._mirror and self._current.get(subject.route, subject) == subject:
            self._mirror(subject.route, book)
