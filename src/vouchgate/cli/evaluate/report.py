"""The report, as text. Its table is also Markdown."""

from collections.abc import Iterator, Mapping, Sequence

from vouchgate.tuning.evaluation.intervals import Estimate
from vouchgate.tuning.evaluation.summary import Summary

_ARMS = {
    "local": "Local alone",
    "capable": "Capable alone",
    "gate": "The gate",
    "random": "Random split",
}
_HEADINGS = ("", "Local", "Accuracy, %", "USD per 1,000", "Capable tokens", "Seconds")


def as_text(summary: Summary) -> str:
    labelled = " The grades are model-labelled." if summary.model_labelled else ""
    heading = [
        f"Local: {summary.local_model}. Judge: {summary.judge_model}. "
        f"Capable: {summary.capable_model}.",
        f"Questions: {summary.questions}, graded by {counted(summary.graded_by)}.{labelled}",
        f"Tokens and seconds are means. Brackets are {summary.confidence:.0%} intervals.",
    ]
    sections = (heading, _table(summary), _findings(summary), _notes(summary))
    return "\n\n".join(filter(None, map("\n".join, sections)))


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in counts.items())


def _table(summary: Summary) -> list[str]:
    slowest = max(arm.seconds.value for arm in summary.arms.values())
    rows = [_HEADINGS] + [
        (
            _ARMS[name],
            f"{arm.local_share:.0%}",
            shown(arm.accuracy, 100, ".1f"),
            shown(arm.cost_usd, 1000, ".2f"),
            f"{arm.capable_tokens:.0f}",
            shown(arm.seconds, 1, ".0f" if slowest >= 30 else ".1f" if slowest >= 3 else ".2f"),
        )
        for name, arm in summary.arms.items()
    ]
    return markdown_table(rows)


def markdown_table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = (rows[0], ["-" * width for width in widths], *rows[1:])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled]


def _findings(summary: Summary) -> Iterator[str]:
    lines = {
        f"The gate minus {_ARMS[name].lower()}": f"{shown(gain, 100, '+.1f')} points"
        for name, gain in summary.gate_accuracy_minus.items()
    }
    if extra := summary.gate_cost_minus_capable:
        lines["Its cost minus capable alone"] = f"{shown(extra, 1000, '+.2f')} USD per 1,000"
    lines["Served locally, %"] = (
        f"{shown(summary.local_share, 100, '.1f')}; "
        f"{summary.served_wrong} of those {summary.served_locally} are wrong"
    )
    lines["Harm, %"] = f"{shown(summary.harm, 100, '.1f')}: served wrong where capable is right"
    lines["The readout's AUROC"] = (
        f"{shown(summary.auroc, 1, '.2f')}, over {summary.scored} scores"
        if summary.auroc
        else "none: it needs scores of both right and wrong answers"
    )
    lines["Reasons"] = counted(summary.reasons)
    if summary.spent_usd is not None:
        lines["These results cost"] = f"${summary.spent_usd:.4f}"
    width = max(map(len, lines))
    return (f"{label.ljust(width)}  {figure}" for label, figure in lines.items())


def _notes(summary: Summary) -> Iterator[str]:
    if (extra := summary.gate_cost_minus_capable) and extra.value > 0:
        yield "On these questions the gate costs more than the capable model alone."
    if summary.spent_usd is None:
        yield "A cost is unknown where a target has no `price`."
    if count := summary.graded_by.get("agreement"):
        yield (
            f"With no reference ({count}), the capable answer counts as right, "
            "so accuracy is agreement with it."
        )
    if any(summary.cut_off.values()):
        yield f"Cut off by the token limit, and graded as they are: {counted(summary.cut_off)}."
    counts = {
        "Local answers that failed, counted as wrong": summary.failed_attempts,
        "Verifier calls that failed or were cancelled": summary.failed_verifier_calls,
        "Grades with no verdict, counted against the gate": summary.no_verdict,
        "Calls whose tokens are estimates": summary.estimated_calls,
    }
    yield from (f"{what}: {count}." for what, count in counts.items() if count)


def shown(estimate: Estimate | None, scale: float, style: str) -> str:
    if estimate is None:
        return "unknown"
    style = style.replace(".", "z.")  # no minus before a zero
    value = format(estimate.value * scale, style)
    if estimate.low is None or estimate.high is None:
        return value
    return f"{value} [{estimate.low * scale:{style}}, {estimate.high * scale:{style}}]"
