import random
from math import comb
from statistics import NormalDist

import pytest
from msgspec.structs import astuple

from vouchgate.tuning.evaluation.intervals import Estimate, auroc, mean, paired_difference, share


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def paired(wins, losses, count):
    ties = [True] * (count - wins - losses)
    return paired_difference(
        [True] * wins + [False] * losses + ties, [False] * wins + [True] * losses + ties
    )


@pytest.mark.parametrize(
    ("right", "count", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (20, 20, 0.8389, 1)],
)
def test_a_share_has_wilsons_bounds(right, count, low, high):
    found = share([1] * right + [0] * (count - right))
    assert astuple(found) == pytest.approx((right / count, low, high), abs=1e-4)


def test_a_mean_has_students_bounds_or_none():
    assert astuple(mean([1, 2, 3, 4, 5])) == pytest.approx((3, 1.037, 4.963), abs=0.01)
    assert mean([1, 2]) == Estimate(1.5)


def test_two_routes_that_never_differed_may_still_differ():
    assert astuple(paired(0, 0, 20)) == pytest.approx((0, -0.1611, 0.1611), abs=1e-4)


@pytest.mark.parametrize(("win", "lose"), [(0.1, 0.02), (0.01, 0.2), (0.3, 0.3)])
def test_a_paired_difference_covers_the_truth(win, lose):
    count, tie = 30, 1 - win - lose
    covered = sum(
        comb(count, w) * comb(count - w, lost) * win**w * lose**lost * tie ** (count - w - lost)
        for w in range(count + 1)
        for lost in range(count + 1 - w)
        if holds(paired(w, lost, count), win - lose)
    )
    assert 0.93 <= covered <= 0.99


def test_the_auroc_halves_ties_and_needs_both_kinds():
    assert (auroc([0.9, 0.5], [0.5, 0.1]).value, auroc([0.9], [])) == (3.5 / 4, None)


def test_the_auroc_covers_the_truth():
    draw, truth = random.Random(1).gauss, NormalDist().cdf(2**-0.5)
    found = [
        auroc([draw(1, 1) for _ in range(15)], [draw(0, 1) for _ in range(45)]) for _ in range(500)
    ]
    assert 0.93 <= sum(holds(one, truth) for one in found) / len(found) <= 0.99
