"""Bayesian logistic regression on a few named features, learnt online and slowly forgotten.

Features are measured from their recent means, so one that is missing counts as usual.
"""

from collections.abc import Mapping
from operator import mul

from msgspec import Struct
from msgspec.structs import replace

from vouchgate.learning.odds import chance_of, step_towards, surprise

Features = Mapping[str, float]

_FIRST_VARIANCE = 1.0
_DRIFT = 1 / 2000  # the share of that doubt which each label brings back
_MEMORY = 200  # in answers for a mean, and in labels for a gain
_DIGITS = 6


class Term(Struct, frozen=True, array_like=True, gc=False):
    weight: float
    mean: float = 0.0
    seen: int = 0  # answers that had this feature
    labels: int = 0
    gain: float = 0.0  # the log loss that it has lately saved, on labels not yet learnt from


class Regression(Struct, frozen=True, gc=False):
    bias: float = 0.0
    terms: dict[str, Term] = {}
    covariance: tuple[tuple[float, ...], ...] = ((_FIRST_VARIANCE,),)  # the bias, then the terms

    def __post_init__(self) -> None:
        if {len(self.covariance), *map(len, self.covariance)} != {len(self.terms) + 1}:
            raise ValueError("the covariance has the wrong size")

    def knowing(self, starting_weights: Features) -> "Regression":
        """With a term for each of these."""
        new = {name: Term(one) for name, one in starting_weights.items() if name not in self.terms}
        if not new:
            return self
        old, places = self.covariance, range(len(self.covariance) + len(new))
        covariance = tuple(
            tuple(old[i][j] if max(i, j) < len(old) else _FIRST_VARIANCE * (i == j) for j in places)
            for i in places
        )
        return Regression(self.bias, self.terms | new, covariance)

    def contributions(self, features: Features) -> dict[str, float]:
        """To the log-odds, beside the bias."""
        terms = ((name, self.terms.get(name)) for name in features)
        return {name: term.weight * (features[name] - term.mean) for name, term in terms if term}

    def having_seen(self, features: Features) -> "Regression":
        """With new means. The bias makes up for them, so no prediction changes."""
        terms, moved = dict(self.terms), 0.0
        for name, part in self.contributions(features).items():
            term = terms[name]
            fresh = 1 / min(term.seen + 1, _MEMORY)
            mean = term.mean + fresh * (features[name] - term.mean)
            terms[name] = replace(term, mean=mean, seen=term.seen + 1)
            moved += fresh * part
        return replace(self, bias=self.bias + moved, terms=terms)

    def after(self, features: Features, outcome: bool, weight: float) -> "Regression":
        added, terms = self.contributions(features), dict(self.terms)
        log_odds = self.bias + sum(added.values())
        for name, part in added.items():
            term = terms[name]
            saved = surprise(log_odds - part, outcome) - surprise(log_odds, outcome)
            gain = term.gain + (saved - term.gain) / min(term.labels + 1, _MEMORY)
            terms[name] = replace(term, labels=term.labels + 1, gain=gain)
        return replace(self, terms=terms)._fitted(features, outcome, weight)

    def _fitted(self, features: Features, outcome: bool, weight: float) -> "Regression":
        """One step of an extended Kalman filter."""
        point = [1.0, *(features.get(n, term.mean) - term.mean for n, term in self.terms.items())]
        pull = [sum(map(mul, row, point)) for row in self.covariance]
        variance = sum(map(mul, pull, point))
        log_odds = self.bias + sum(self.contributions(features).values())
        step = step_towards(log_odds, outcome, weight * variance)
        chance = chance_of(log_odds + step)
        curvature = weight * chance * (1 - chance)
        shrink = curvature / (1 + curvature * variance)
        moves = [one * step / variance for one in pull]
        terms = {
            name: replace(term, weight=term.weight + move)
            for (name, term), move in zip(self.terms.items(), moves[1:], strict=True)
        }
        covariance = tuple(
            tuple(
                round(
                    (cell - shrink * pull[i] * pull[j]) * (1 - _DRIFT)
                    + _DRIFT * _FIRST_VARIANCE * (i == j),
                    _DIGITS,
                )
                for j, cell in enumerate(row)
            )
            for i, row in enumerate(self.covariance)
        )
        return Regression(self.bias + moves[0], terms, covariance)
