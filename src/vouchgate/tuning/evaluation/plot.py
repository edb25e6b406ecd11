"""Accuracy against local share, as an SVG file that loads nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from vouchgate.conversation.clipping import clip
from vouchgate.tuning.evaluation.summary import Arm, Summary

_WIDTH, _HEIGHT = 760, 440
_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 510, 76, 380
_OVERHANG = 16  # keeps the points at 0% and 100% off the frame
_KEY_LEFT, _KEY_STEP = 556, 48
_INK, _FAINT, _GRID, _CURVE = "#1f2328", "#59636e", "#e1e4e8", "#56b4e9"
# The gate comes last, so that it is drawn on top. The colours suit colour-blind readers.
_ARMS = {
    "capable": ("Capable alone", "#1f2328", "M-6 -6h12v12h-12z"),
    "local": ("Local alone", "#d55e00", "M0 -7l7 13h-14z"),
    "random": ("Random split", "#8c959f", "M0 -8l8 8l-8 8l-8 -8z"),
    "gate": ("The gate", "#0072b2", "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0 -12 0"),
}
_RANDOM_LINE = 'stroke="#8c959f" stroke-width="1.5" stroke-dasharray="5 4"'
_CURVE_LINE = f'stroke="{_CURVE}" stroke-width="2" stroke-linejoin="round"'


@dataclass(frozen=True)
class _Scale:
    low: int  # tenths of accuracy
    high: int

    def x(self, share: float) -> float:
        return round(_LEFT + share * (_RIGHT - _LEFT), 1)

    def y(self, accuracy: float) -> float:
        part = (accuracy * 10 - self.low) / (self.high - self.low)
        return round(_BOTTOM - part * (_BOTTOM - _TOP), 1)

    def line(self, points: Sequence[tuple[float, float]], style: str) -> str:
        places = " ".join(f"{self.x(share)},{self.y(accuracy)}" for share, accuracy in points)
        return f'<polyline points="{places}" fill="none" {style}/>'


def plot(summary: Summary, curve: Sequence[tuple[float, float]]) -> str:
    arms = summary.arms
    shown = [y for _, y in curve] + [y for arm in arms.values() for y in _span(arm)]
    scale = _Scale(math.floor(min(shown) * 10), math.ceil(max(shown) * 10))
    ends = [(arms[name].local_share, arms[name].accuracy.value) for name in ("capable", "local")]
    title = f"{clip(summary.local_model, 32)} in front of {clip(summary.capable_model, 32)}"
    labelled = ", model-labelled" if summary.model_labelled else ""
    note = f"{summary.questions} questions{labelled}. Bars are {summary.confidence:.0%} intervals."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" font-family="sans-serif" font-size="13">',
        f"<title>Accuracy against local share: {_escaped(title)}</title>",
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>',
        _text(20, 30, title, 'font-size="16" font-weight="bold"'),
        _text(20, 51, note, colour=_FAINT),
        *_axes(scale),
        scale.line(ends, _RANDOM_LINE),
        scale.line(curve, _CURVE_LINE),
        *(part for name in _ARMS for part in _point(scale, name, arms[name])),
        *_key(summary, has_curve=bool(curve)),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _span(arm: Arm) -> tuple[float, float]:
    return arm.accuracy.low or 0, arm.accuracy.high or 1


def _axes(scale: _Scale) -> Iterator[str]:
    left, right = _LEFT - _OVERHANG, _RIGHT + _OVERHANG
    step = 5 if scale.high - scale.low <= 4 else 10
    for percent in range(scale.low * 10, scale.high * 10 + 1, step):
        y = scale.y(percent / 100)
        yield f'<path d="M{left} {y}H{right}" stroke="{_GRID}"/>'
        yield _text(left - 6, y + 4, f"{percent}%", 'text-anchor="end"', _FAINT)
    for percent in range(0, 101, 20):
        x = scale.x(percent / 100)
        yield f'<path d="M{x} {_BOTTOM}v5" stroke="{_FAINT}"/>'
        yield _text(x, _BOTTOM + 21, f"{percent}%", 'text-anchor="middle"', _FAINT)
    yield _text((left + right) / 2, _BOTTOM + 45, "Served locally", 'text-anchor="middle"')
    yield _text(
        -(_TOP + _BOTTOM) / 2, 20, "Accuracy", 'text-anchor="middle" transform="rotate(-90)"'
    )


def _point(scale: _Scale, name: str, arm: Arm) -> Iterator[str]:
    x, (low, high) = scale.x(arm.local_share), map(scale.y, _span(arm))
    bar = f"M{x - 4:.1f} {low}h8M{x} {low}V{high}M{x - 4:.1f} {high}h8"
    yield f'<path d="{bar}" stroke="{_ARMS[name][1]}" stroke-width="1.5"/>'
    yield _marker(name, x, scale.y(arm.accuracy.value))


def _marker(name: str, x: float, y: float) -> str:
    _, colour, shape = _ARMS[name]
    return f'<path d="{shape}" transform="translate({x} {y})" fill="{colour}" stroke="#fff"/>'


def _key(summary: Summary, *, has_curve: bool) -> Iterator[str]:
    y = _TOP + 6
    for name in ("gate", "capable", "local", "random"):
        arm = summary.arms[name]
        figures = f"{arm.accuracy.value:.0%} right, {arm.local_share:.0%} local"
        yield _marker(name, _KEY_LEFT, y)
        yield _key_text(y, _ARMS[name][0], figures)
        y += _KEY_STEP
    lines = [(_RANDOM_LINE, "Random splits", "at every share")]
    lines += [(_CURVE_LINE, "The readout alone", "at every threshold")] * has_curve
    for style, label, detail in lines:
        yield f'<path d="M{_KEY_LEFT - 11} {y}h22" {style}/>'
        yield _key_text(y, label, detail)
        y += _KEY_STEP


def _key_text(y: float, label: str, detail: str) -> str:
    x = _KEY_LEFT + 20
    return _text(x, y + 4, label) + _text(x, y + 21, detail, colour=_FAINT)


def _text(x: float, y: float, words: str, style: str = "", colour: str = _INK) -> str:
    return f'<text x="{x:g}" y="{y:g}" fill="{colour}" {style}>{_escaped(words)}</text>'


def _escaped(words: str) -> str:
    return escape("".join(filter(str.isprintable, words)))
