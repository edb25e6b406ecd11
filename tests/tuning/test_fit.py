import random
from fractions import Fraction
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vouchgate.tuning.fit import Label, fit


def clean(score, count):
    return [Label(score, False)] * count


def harmful(score, count):
    return [Label(score, True)] * count


def walk(labels, max_harm, risk):
    """The textbook procedure, in exact arithmetic."""
    n, p, passed = len(labels), Fraction(max_harm), None
    for threshold in sorted({s for s, _ in labels if s is not None}, reverse=True):
        k = sum(bad and s is not None and s >= threshold for s, bad in labels)
        if sum(comb(n, i) * p**i * (1 - p) ** (n - i) for i in range(k + 1)) > risk:
            break
        passed = threshold
    return passed


scores = st.sampled_from([None, 0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0])
tables = st.lists(st.builds(Label, scores, st.sampled_from([False] * 3 + [True])), max_size=60)


@given(tables, st.sampled_from([0.05, 0.25, 0.6]), st.sampled_from([0.6, 0.9, 0.99]))
def test_it_is_the_fixed_sequence_of_exact_binomial_tests(labels, max_harm, confidence):
    assert fit(labels, max_harm, confidence).threshold == walk(labels, max_harm, 1 - confidence)


@pytest.mark.parametrize(
    ("labels", "threshold", "more_labels"),
    [
        (clean(0.9, 44), None, 1),
        (clean(0.9, 45), 0.9, None),
        (clean(0.9, 1) + harmful(None, 44), 0.9, None),
        (clean(0.0, 45), 0.0, None),
        (clean(1.0, 45) + harmful(0.999999, 1), 1.0, None),
        (clean(1.0, 45) + harmful(1.0, 1), None, 31),
        (clean(0.2, 482) + harmful(0.9, 18), 0.2, None),
        (clean(0.2, 481) + harmful(0.9, 19), None, 15),
        (clean(None, 500), None, 1),
    ],
)
def test_edges_ties_and_missing_scores(labels, threshold, more_labels):
    found = fit(labels, 0.05, 0.9)
    assert (found.threshold, found.more_labels) == (threshold, more_labels)


@pytest.mark.parametrize("bad", [0, 3, 40, 3000])
def test_the_labels_asked_for_are_just_enough(bad):
    labels = harmful(0.9, bad) + clean(0.9, 10)
    more = fit(labels, 0.05, 0.9).more_labels
    assert fit(labels + clean(0.9, more - 1), 0.05, 0.9).threshold is None
    assert fit(labels + clean(0.9, more), 0.05, 0.9).threshold == 0.9


def test_harm_is_given_for_all_rows_and_for_those_served():
    found = fit(clean(0.9, 6) + harmful(0.8, 2) + harmful(0.1, 92) + clean(None, 100), 0.05, 0.9)
    assert (found.threshold, found.rows, found.scored, found.served) == (0.8, 200, 100, 8)
    assert (found.local_share, found.harm, found.harm_among_served) == (0.04, 0.01, 0.25)


def test_the_bound_holds_and_most_of_the_best_share_is_kept():
    # Scores are uniform and harmful with chance 1 - score, so harm at t is (1 - t)^2 / 2.
    draw, shares = random.Random(0), []
    for _ in range(500):
        labels = [Label(s := draw.random(), draw.random() > s) for _ in range(500)]
        shares.append(1 - fit(labels, 0.05, 0.9).threshold)
    best = 0.1**0.5
    assert sum(share > best for share in shares) / 500 <= 0.1
    assert sum(shares) / 500 >= 0.83 * best


@pytest.mark.parametrize(
    "judge",
    [
        lambda u, draw: Label(1 - u, draw() > u),
        lambda u, draw: Label(u, draw() < 0.3),
        lambda u, draw: Label(round(u**0.2, 1), draw() > u**0.3),
        lambda u, draw: Label(1.0, u < 0.052),
        lambda u, draw: Label(u if draw() < 0.5 else None, draw() > u),
    ],
    ids=["backwards", "blind", "coarse", "constant, just over the bound", "often silent"],
)
def test_the_bound_holds_under_a_bad_judge(judge):
    draw = random.Random(0)
    traffic = [judge(number / 2000, draw.random) for number in range(2000)]
    harms = [score for score, bad in traffic if bad and score is not None]
    fitted = [fit(draw.choices(traffic, k=200), 0.05, 0.9).threshold for _ in range(400)]
    broken = [t for t in fitted if t is not None and sum(s >= t for s in harms) > 0.05 * 2000]
    assert len(broken) <= 0.1 * len(fitted)
