"""Log-odds, and how far one label should move them."""

import math

_HALVINGS = 24


def chance_of(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def surprise(log_odds: float, outcome: bool) -> float:
    """The log loss."""
    against = -log_odds if outcome else log_odds
    return max(against, 0) + math.log1p(math.exp(-abs(against)))


def step_towards(log_odds: float, outcome: bool, reach: float) -> float:
    """A gradient step that takes the slope where it lands, so that no weight makes it overshoot."""
    low, high = (0.0, reach) if outcome else (-reach, 0.0)
    for _ in range(_HALVINGS):
        step = (low + high) / 2
        if step < reach * (outcome - chance_of(log_odds + step)):
            low = step
        else:
            high = step
    return (low + high) / 2
