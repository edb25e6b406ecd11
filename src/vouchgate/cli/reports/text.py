"""What `explain` and `stats` print."""

from collections.abc import Iterator, Mapping, Sequence

from vouchgate.cli.terminal import printable
from vouchgate.conversation.clipping import clip
from vouchgate.observe.explain.explanation import Explanation
from vouchgate.observe.explain.timeline import Moment
from vouchgate.observe.loss import LossFigures
from vouchgate.observe.stats.figures import Figures, KeyFigures, Stats
from vouchgate.observe.units import counted, dollars, duration

_LONGEST_TEXT = 2000
_BAR = 16  # characters
_MARKS = {True: "+", False: "-", None: "?"}

Sections = Mapping[str, Sequence[str | None]]


def explanation_text(found: Explanation) -> str:
    when = f"{found.time.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    evidence = [(f"{_MARKS[one.supports]} {one.name}", one.result) for one in found.evidence]
    calls = [
        (
            call["purpose"],
            call["model"],
            call["outcome"],
            f"{'~' * call['estimated']}{call['input_tokens']:,} in",
            f"{'~' * call['estimated']}{call['output_tokens']:,} out",
            dollars(call["cost_usd"]),
            duration(call["seconds"]),
        )
        for call in found.calls
    ]
    decided = f", decided after {duration(found.gate_seconds)}" if found.gate_seconds else ""
    texts = {"task": found.task, "attempt": found.attempt, "answer": found.answer}
    sections: Sections = {
        "request": [f"{found.id} to {found.route} ({found.mode}), {when}"],
        "why": found.why,
        "branch": [found.branch],
        "rule": [found.rule],
        "evidence": _table(evidence, left=2),
        "score": list(_learned_score(found)),
        "what if": found.would_change,
        "timeline": _timeline(found.trace),
        "calls": _table(calls, left=3),
        "cost": [_cost(dollars(found.spent_usd), dollars(found.baseline_usd), found.saved_usd)],
        "time": [duration(found.seconds) + decided],
        **{name: [text and clip(text, _LONGEST_TEXT)] for name, text in texts.items()},
    }
    return printable("\n".join([found.headline, "", *_labelled(sections)]))


def _learned_score(found: Explanation) -> Iterator[str]:
    if found.learned_score is not None:
        yield f"{found.learned_score:.3f} is the learned chance of a good answer. In log-odds:"
        yield from _table([(name, f"{added:+.2f}") for name, added in found.contributions.items()])


def _timeline(trace: Sequence[Moment]) -> list[str]:
    total = max((one.seconds + (one.start_seconds or 0) for one in trace), default=0) or 1
    rows = []
    for one in trace:
        first = min(int((one.start_seconds or 0) / total * _BAR), _BAR - 1)
        length = min(max(1, round(one.seconds / total * _BAR)), _BAR - first)
        bar = "" if one.skipped or one.start_seconds is None else " " * first + "#" * length
        called = " at ".join(filter(None, (one.model, one.server)))
        result = f"skipped: {one.skipped}" if one.skipped else one.result or ""
        rows.append(
            (
                one.stage,
                f"|{bar:<{_BAR}}|",
                "" if one.skipped else duration(one.seconds).rjust(7),
                dollars(one.cost_usd) if one.target else "",
                f"{result} ({called})" if called else result,
            )
        )
    return _table(rows, left=5)


def stats_text(stats: Stats) -> str:
    since = f" since {stats.since.astimezone():%Y-%m-%d %H:%M %Z}" if stats.since else ""
    unserved = f": {_unserved(stats)}" if _unserved(stats) else ""
    lines = [f"{counted(stats.requests, 'request')}{since}{unserved}.", ""]
    for route in stats.routes:
        loss = {"loss": route.loss.summary.split(". ") if route.loss else []}
        loss["evidence"] = _separation(route.loss) if route.loss else []
        lines += [
            f"{route.route} ({route.mode})",
            *_labelled({**loss, **_sections(route, stats)}),
            "",
        ]
    if len(stats.routes) > 1:
        total = {name: _sections(stats, stats)[name] for name in ("served", "cost")}
        lines += ["All routes", *_labelled(total), ""]
    if stats.keys:
        rows = [
            (
                name,
                counted(one.requests, "request"),
                f"{one.local:,} local",
                f"spent {_known(one.spent_usd, one.spent_on_priced_usd)}",
                f"saved {dollars(_saved(one))}{_coverage(one)}",
            )
            for name, one in stats.keys.items()
        ]
        lines += ["Keys", *(f"  {line}" for line in _table(rows)), ""]
    lines += [f"{'Warning: ' * note.warning}{note.text}" for note in stats.notes]
    return printable("\n".join(lines))


def _separation(loss: LossFigures) -> list[str]:
    """How well the score, and each source alone, tells bad answers from good."""
    signals = {"score": loss.score, **(loss.sources or {})}
    rows = [
        (name, f"AUROC {one.auroc:.2f}", f"{one.good:,} good", f"{one.bad:,} bad")
        for name, one in signals.items()
        if one and one.auroc is not None
    ]
    dropped = f"seldom asked, as it adds nothing: {', '.join(loss.dropped)}" if loss.dropped else ""
    return [*_table(rows), dropped]


def _unserved(figures: Figures) -> str:
    return ", ".join(f"{n:,} {name}" for name, n in figures.outcomes.items() if name != "served")


def _sections(figures: Figures, stats: Stats) -> Sections:
    others = _unserved(figures)
    overhead = (
        f"of which verifiers {dollars(figures.verifiers_usd)},"
        f" wasted attempts {dollars(figures.wasted_attempts_usd)}"
    ) + f", audits {dollars(figures.audits_usd)}" * (figures.audits_usd != 0)
    latency = [
        (tier, f"p50 {duration(one.p50_seconds)}", f"p95 {duration(one.p95_seconds)}")
        for tier, one in figures.latency.items()
        if one.p50_seconds is not None and tier != "all"
    ]
    calls = [
        (
            purpose,
            counted(one.calls, "call"),
            f"{one.input_tokens:,} in",
            f"{one.cache_read_tokens:,} cached",
            f"{one.output_tokens:,} out",
            dollars(one.cost_usd),
        )
        for purpose, one in figures.calls.items()
    ]
    return {
        "served": [
            f"{_percent(figures.local_share)} locally:"
            f" {figures.local:,} local, {figures.capable:,} capable"
            + (f" ({others})" if others else "")
        ],
        "cost": [
            _cost(
                _known(figures.spent_usd, figures.spent_on_priced_usd),
                _known(figures.baseline_usd, figures.baseline_on_priced_usd),
                _saved(figures),
            )
            + _coverage(figures),
            overhead if set(figures.calls) - {"serve"} else None,
        ],
        "latency": _table(latency),
        "waiting": list(_waiting(figures)),
        "reasons": _reasons(figures.reasons, stats),
        "unbounded": [", ".join(f"{n:,} {why}" for why, n in figures.outside_account.items() if n)],
        "if active": list(_projection(figures, stats)),
        "calls": _table(calls),
        "feedback": [", ".join(f"{n:,} {word}" for word, n in figures.feedback.items() if n)],
    }


def _cost(spent: str, baseline: str, saved: float | None) -> str:
    net = f"loss {dollars(-saved)}" if saved and saved < 0 else f"saving {dollars(saved)}"
    return f"spent {spent}; estimated: always-capable {baseline}, net {net}"


def _known(whole: float | None, part: float) -> str:
    return f"at least {dollars(part)}" if whole is None and part else dollars(whole)


def _saved(figures: Figures | KeyFigures) -> float | None:
    is_partial = 0 < figures.unpriced_requests < figures.requests
    return figures.saved_on_priced_usd if is_partial else figures.saved_usd


def _coverage(figures: Figures | KeyFigures) -> str:
    priced = figures.requests - figures.unpriced_requests
    return f" on {priced:,} of {figures.requests:,} requests" * (0 < priced < figures.requests)


def _waiting(figures: Figures) -> Iterator[str]:
    if figures.waited_seconds:
        yield f"escalated requests waited {duration(figures.waited_seconds)} in all for the gate"
    if saved := figures.saved_seconds:
        direction = "less" if saved > 0 else "more"
        yield f"estimated: {duration(abs(saved))} {direction} in all than always-capable"


def _projection(figures: Figures, stats: Stats) -> Iterator[str]:
    if (shadow := figures.shadow) and shadow.decided:
        priced = shadow.decided - shadow.unpriced_requests
        saved = shadow.projected_saved_on_priced_usd if priced else None
        yield (
            f"{_percent(shadow.local_share)} of {counted(shadow.decided, 'request')} local;"
            f" estimated net saving {dollars(saved)}"
            + f" on {priced:,} of them"
            * (0 < priced < shadow.decided)
        )
        yield from _reasons(shadow.reasons, stats)


def _reasons(counts: Mapping[str, int], stats: Stats) -> list[str]:
    total = sum(counts.values())
    lines = _table([(name, f"{n:,}", _percent(n / total)) for name, n in counts.items()])
    return [f"{line}  {stats.meanings[name]}" for line, name in zip(lines, counts, strict=True)]


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def _table(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Columns after the first `left` are figures, and align right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def _labelled(sections: Sections) -> Iterator[str]:
    """Every line is indented, so recorded text cannot pose as a section."""
    for label, texts in sections.items():
        lines = [line for text in texts if text for line in text.splitlines()]
        for place, line in enumerate(lines):
            yield f"  {'' if place else label:<11}{line}"
