from math import inf, log, nan

import pytest

from vouchgate import readout, verdict


@pytest.mark.parametrize(
    ("chances", "score"),
    [
        ({"yes": 0.7, "no": 0.3}, 0.7),
        ({" Yes": 0.2, '"YES"': 0.1, "y": 0.1, "True.": 0.2, "**No": 0.1, "false": 0.1}, 0.75),
        ({"yes": 0.01, "The": 0.9}, 1.0),
        ({"n": 0.5}, 0.0),
        ({"Yesterday": 0.5, "not": 0.5}, None),
        ({}, None),
    ],
)
def test_the_readout(chances, score):
    assert readout({token: log(chance) for token, chance in chances.items()}) == score


def test_the_readout_needs_its_mass():
    alternatives = [("yes", log(0.4)), ("no", log(0.1))]
    assert readout(alternatives, 0.5) == 0.8
    assert readout(alternatives, 0.51) is None


@pytest.mark.parametrize("odd", [nan, inf, 0.5, None, "-1"])
def test_one_odd_logprob_voids_the_score(odd):
    assert readout({"yes": -1.0, "no": odd}) is None


def test_a_yes_with_no_chance_is_no_score():
    assert readout({"yes": -9999.0}) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("yes", True),
        ("It holds.\n\n**Yes.**\n  \n", True),
        ("_YES_!", True),
        ("yes\r\nNo.", False),
        ("<think>no</think>yes", True),
        ("<think>so it is\nyes", None),
        ("Answer: yes", None),
        ("yes, mostly", None),
        ("yes?", None),
        ("~~yes~~", None),
        ("yes\nBut I doubt it.", None),
        ("", None),
    ],
)
def test_the_verdict(text, expected):
    assert verdict(text) is expected
