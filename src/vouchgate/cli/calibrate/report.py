"""What `calibrate` prints."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from vouchgate.cli.terminal import printable
from vouchgate.config.calibration import Calibration
from vouchgate.tuning.fit import Fit

_HEADINGS = ("group", "rows", "threshold", "local share", "harm", "harm among served")


def as_json(
    fits: Mapping[str, Fit], max_harm: float, confidence: float, calibration: Calibration | None
) -> str:
    result = {"max_harm": max_harm, "confidence": confidence, "groups": msgspec.to_builtins(fits)}
    if calibration:
        result["uncovered"] = calibration.uncovered
    return json.dumps(result, indent=2)


def as_text(fits: Mapping[str, Fit], max_harm: float, confidence: float, *, together: bool) -> str:
    scope = "for all branches at once" if together else "for each group alone"
    table = [_HEADINGS, *(_cells(name, fit) for name, fit in fits.items())]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        f"Bound: harm of at most {max_harm * 100:g}%, with {confidence * 100:g}% confidence"
        + (f" {scope}." if len(fits) > 1 else "."),
        "",
        *("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table),
        "",
        "Harm: served locally and wrong, where the capable model is right, as a share of all rows.",
        "Its share of the answers served locally can be far higher, and is not bounded.",
        *(_why_none(name, fit) for name, fit in fits.items() if fit.threshold is None),
    ]
    return "\n".join(lines)


def next_steps(calibration: Calibration, out: Path) -> str:
    key = json.dumps(str(out.absolute()), ensure_ascii=False)
    lines = ["", f"Wrote {out}. To apply it, add this to the route:", f"calibration = {key}"]
    if uncovered := ", ".join(calibration.uncovered):
        lines.append(f"These branches have no rows, so the bound does not cover them: {uncovered}.")
    return printable("\n".join(lines))


def _cells(name: str, fit: Fit) -> tuple[str, ...]:
    return (
        _one_line(name),
        str(fit.rows),
        # Every digit: a threshold that is rounded down serves rows that the fit did not.
        "none" if fit.threshold is None else repr(fit.threshold),
        f"{fit.local_share:.1%}",
        f"{fit.harm:.1%}",
        "-" if fit.harm_among_served is None else f"{fit.harm_among_served:.1%}",
    )


def _why_none(name: str, fit: Fit) -> str:
    start = f"{_one_line(name)}: nothing is safe to serve."
    if not fit.scored:
        return f"{start} No row has a score: `vouchgate doctor` checks the judge."
    labels = "1 more label" if fit.more_labels == 1 else f"{fit.more_labels} more labels"
    return f"{start} {labels} could change that, if none is harmful."


def _one_line(name: str) -> str:
    return printable(" ".join(name.split()))
