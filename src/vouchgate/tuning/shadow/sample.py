"""Choose the turns to calibrate on. No choice here may depend on how good an attempt was."""

from collections import Counter
from collections.abc import Callable, Iterable
from enum import StrEnum
from hashlib import sha256

import msgspec
from msgspec import Struct, structs

from vouchgate.config.calibration import Provenance
from vouchgate.observe.ledger.rows import Row
from vouchgate.policy.branch import Branch
from vouchgate.policy.evidence import Checked
from vouchgate.policy.reasons import Reason
from vouchgate.tuning.route_file import UNASKED_SCORE, fitted_with

_SETUP = Provenance.__struct_fields__


class LeftOut(StrEnum):
    """Why requests are left out. Each value is worded to follow a count of them."""

    KEPT_LOCAL = "must stay local, and the capable model's server is not `private`"
    NOT_TRIED = "have no shadow decision, as when too many were under way"
    STEPS = "had tool steps, which in shadow are the capable model's"
    NOT_JUDGED = "got no final answer in a branch that a score decides"
    CLOSED = "were not scored, because a calibration file had closed their branch"
    OTHER_SETUP = "ran with other models, prompts or settings than the route has now"
    NO_TEXT = "have no text: set `record_text = true` under [ledger]"
    NO_ANSWER = "got no whole answer from the capable model"
    SAME_CONVERSATION = "share a conversation with a turn that is used"
    OLDER = "are older than --limit reaches"


class ShadowTurn(Struct, frozen=True, kw_only=True):
    id: str
    branch: Branch
    score: float | None
    model: str  # the one that gave `answer`
    task: str
    attempt: str
    answer: str

    @property
    def text(self) -> str:
        return self.task + self.attempt + self.answer


def sample(
    rows: Iterable[Row],
    running: Provenance,
    limit: int,
    stays_local: Callable[[Row], bool] = lambda row: False,
) -> tuple[list[ShadowTurn], Counter[LeftOut]]:
    """One turn from each of the first `limit` conversations in `rows`."""
    chosen: dict[str | None, ShadowTurn] = {}
    left_out: Counter[LeftOut] = Counter()
    for row in rows:
        turn = LeftOut.KEPT_LOCAL if stays_local(row) else _turn_of(row, running)
        if isinstance(turn, LeftOut):
            left_out[turn] += 1
        elif rival := chosen.get(row.conversation):
            chosen[row.conversation] = min(rival, turn, key=_lot)
            left_out[LeftOut.SAME_CONVERSATION] += 1
        elif len(chosen) < limit:
            chosen[row.conversation] = turn
        else:
            left_out[LeftOut.OLDER] += 1
    return list(chosen.values()), left_out


def _lot(turn: ShadowTurn) -> bytes:
    """A sort key that is random, as first turns are unlike later ones, yet stable across runs."""
    return sha256(turn.id.encode()).digest()


def _turn_of(row: Row, running: Provenance) -> ShadowTurn | LeftOut:
    if row.shadow_reason is None:
        return LeftOut.NOT_TRIED
    if row.has_steps:
        return LeftOut.STEPS
    branch = fitted_with(Branch(row.branch), has_steps=False) if row.branch else None
    if branch is None:
        return LeftOut.NOT_JUDGED
    evidence = row.evidence or {}
    # With no score they would count as harmless, and loosen the bound for the rest.
    if row.threshold is None and (
        evidence.get("calibrated") or evidence.get("rule", {}).get("calibrated")
    ):
        return LeftOut.CLOSED
    recorded = structs.asdict(row) | evidence
    then = msgspec.convert({name: recorded.get(name) for name in _SETUP}, Provenance)
    if any(then.mismatches(running)):
        return LeftOut.OTHER_SETUP
    if not (row.task and row.attempt):
        return LeftOut.NO_TEXT
    if not (row.outcome == "served" and row.answer and row.model):
        return LeftOut.NO_ANSWER
    # Under `max_loss` the reason may be the account's, whatever approved the attempt.
    passed = evidence.get("signals", {}).get("custom_check") == Checked.PASSED
    return ShadowTurn(
        id=row.id,
        branch=branch,
        score=UNASKED_SCORE if passed or row.shadow_reason == Reason.CHECKED else row.score,
        model=row.model,
        task=row.task,
        attempt=row.attempt,
        answer=row.answer,
    )
