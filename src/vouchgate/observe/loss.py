"""A route's loss account as users see it, in figures and in plain words."""

import time
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from vouchgate.evidence import SOURCES
from vouchgate.evidence.source import Cost
from vouchgate.learning.account import expire
from vouchgate.learning.book import Book
from vouchgate.learning.labels import Origin, Signal, Verdict
from vouchgate.learning.schedule import answers_to_start
from vouchgate.learning.standing import Loss, Standing, State, standing
from vouchgate.observe.units import counted, moment

WHAT_A_LOSS_IS = (
    "A loss is a local answer that the capable model's audit faults, or whose audit fails."
    " That is model-labelled, and is not ground truth."
)
STORE_AWAY = "the state store is away, so nothing is served on the account's credit"
_NO_BETTER = (
    "The {} score is no better than chance (AUROC {:.2f}). The bound holds all the same,"
    " but a better `judge_target`, or a `witness_target`, would save more."
)


class LossFigures(Struct, kw_only=True):
    """The account covers every caller since it opened, so one caller is not shown its counts."""

    state: State
    mode: str  # "shadow": what the account would have done
    max_loss: float
    confidence: float
    summary: str
    warnings: list[str] = []
    meaning: str = WHAT_A_LOSS_IS
    opened: datetime | None = None
    opened_because: str | None = None
    answers: int | None = None
    answers_to_start: int | None = None
    served: int | None = None
    audited: int | None = None
    bad: int | None = None  # the lost audits too
    lost: int | None = None
    open: int | None = None
    audit_rate: float | None = None
    of_answers: Loss | None = None
    of_served: Loss | None = None
    score: Signal | None = None
    labels: dict[Origin, Signal] | None = None
    sources: dict[str, Signal] | None = None
    dropped: list[str] | None = None  # those that cost a call, and add nothing


def loss_figures(book: Book, *, is_current: bool = True, in_full: bool = True) -> LossFigures:
    """`is_current` is False for the last book that was seen of a store that is away."""
    now = standing(expire(book.account, time.time()), book.terms)
    figures = LossFigures(
        state=now.state if is_current else State.CLOSED,
        mode=book.mode,
        max_loss=book.terms.max_loss,
        confidence=book.terms.confidence,
        summary=now.state if is_current else f"closed: {STORE_AWAY}",
    )
    if in_full:
        for name in set(Standing.__struct_fields__) - {"state"}:
            setattr(figures, name, getattr(now, name))
        figures.opened, figures.opened_because = moment(book.opened), book.opened_because
        figures.summary = _summary(book, now) if is_current else figures.summary
        paid = (name for name, source in SOURCES.items() if source.cost is not Cost.FREE)
        figures.dropped = [*filter(book.account.learner.adds_nothing, paid)]
        figures.warnings = list(_warnings(now, is_current=is_current))
    return figures


def learning_text(book: Book) -> str:
    return f"learning: {book.account.answers:,} of about {answers_to_start(book.terms):,} answers"


def _summary(book: Book, now: Standing) -> str:
    if now.state is State.LEARNING:
        because = book.opened_because
        return learning_text(book) + (f", since {because} changed" if because else "")
    served = "would have been served" if book.mode == "shadow" else "served"
    text = (
        f"{now.state}: {now.served:,} of {counted(now.answers, 'answer')} {served} locally;"
        f" {now.audited:,} audited, {now.bad:,} bad"
    )
    if now.of_answers.estimate is None or now.of_served.estimate is None:
        return text
    return (
        f"{text}. Estimated loss: {_share(now.of_answers)} of all answers, against a limit of"
        f" {book.terms.max_loss * 100:g}%, and {_share(now.of_served)} of those served"
    )


def _share(loss: Loss) -> str:
    return f"{loss.estimate:.1%} (at most {loss.upper:.1%})"


def _warnings(now: Standing, *, is_current: bool) -> Iterator[str]:
    if not is_current:
        yield f"{STORE_AWAY.capitalize()}."
    elif now.state is State.CLOSED:
        yield (
            "The gate has closed, because recent audits were bad or lost. It serves a few audited"
            " answers as probes, and reopens when those are good."
        )
    for whose, signal in (("judge's", now.sources.get("readout")), ("learned", now.score)):
        if signal and signal.verdict is Verdict.NO_BETTER_THAN_CHANCE:
            yield _NO_BETTER.format(whose, signal.auroc)
            break
