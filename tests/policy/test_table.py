import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from vouchgate import Branch, Policy, Run, Signals, Thresholds, decide
from vouchgate.policy.table import Check, next_check, rule_for

ALL_YES = Signals(readout=1.0, deliberation=True, evidence=True, answer=True)


def run(pattern, earlier=None):
    """A result a step: `.` is clean and `x` failed."""
    return Run(tuple((mark == "x",) for mark in pattern), earlier)


def tail(length):
    return Policy(confirmed_recovery_min_clean_tail=length)


@pytest.mark.parametrize(
    ("branch", "results", "threshold"),
    [
        ("answer", "", 0.7),
        ("default", "", 0.7),
        ("chat", "", 0.3),
        ("chat", "..", 0.3),
        ("agentic", "", 0.7),
        ("agentic", ".", 0.2),
        ("agentic", "." * 150, 0.2),
        ("agentic", "x.", 0.2),
        ("agentic", "x" * 99 + ".", 0.2),
    ],
)
def test_each_threshold_from_both_sides(branch, results, threshold):
    below = math.nextafter(threshold, 0)
    assert decide(branch, Signals(readout=threshold), run(results)) == "verified"
    assert decide(branch, Signals(readout=below), run(results)) == "unverified"


@pytest.mark.parametrize(
    ("branch", "results", "sufficient"),
    [
        ("answer", "", [{"answer"}, {"evidence"}]),
        ("default", "", [{"deliberation"}]),
        ("chat", "", [{"deliberation"}, {"evidence", "answer"}]),
        ("agentic", "", [{"deliberation"}]),
        ("agentic", ".", [{"deliberation"}]),
        ("agentic", "x.", [{"deliberation"}]),
        ("agentic", "x" + "." * 100, [{"deliberation", "evidence"}]),
    ],
)
def test_every_combination_of_verdicts(branch, results, sufficient):
    names = ["deliberation", "evidence", "answer"]
    for bits in range(8):
        yes = {name for place, name in enumerate(names) if bits >> place & 1}
        signals = Signals(readout=0.0, **{name: name in yes for name in names})
        expected = "verified" if any(way <= yes for way in sufficient) else "unverified"
        assert decide(branch, signals, run(results), tail(1)) == expected, yes


@pytest.mark.parametrize(
    ("branch", "results", "policy", "reason"),
    [
        ("coding", run(""), Policy(), "coding"),
        ("unknown", run(""), Policy(), "unverified"),
        ("chat", run("x."), Policy(), "tool_errors"),
        ("agentic", run(".x"), Policy(), "tool_errors"),
        ("agentic", Run(((False,), (True, False))), Policy(), "tool_errors"),
        ("agentic", Run(((True,), ())), Policy(), "tool_errors"),
        ("agentic", run("x" + "." * 99), Policy(), "verified"),
        ("agentic", run("x" + "." * 100), Policy(), "tool_errors"),
        ("agentic", Run(((True,), (False,) * 100)), Policy(), "tool_errors"),
        ("agentic", run("x" * 96 + "." * 5), tail(5), "verified"),
        ("agentic", run("x" * 97 + "." * 4), tail(5), "tool_errors"),
        ("agentic", run("x" * 100 + "."), tail(0), "verified"),
        ("agentic", run("." * 100 + "x"), tail(0), "tool_errors"),
        ("agentic", run("", earlier=run(".x")), Policy(), "tool_errors"),
        ("agentic", run("", earlier=run("x.")), Policy(), "verified"),
        ("agentic", run(".", earlier=run(".x")), Policy(), "verified"),
        ("chat", run("", earlier=run(".x")), Policy(), "verified"),
    ],
)
def test_what_the_run_rules_out(branch, results, policy, reason):
    assert decide(branch, ALL_YES, results, policy) == reason


def test_a_long_recovery_needs_the_cloud_judge_beside_the_readout():
    long = run("x" + "." * 100)
    assert decide("agentic", Signals(readout=1.0), long, tail(3)) == "unverified"
    assert decide("agentic", Signals(readout=0.2, evidence=True), long, tail(3)) == "verified"
    assert decide("agentic", Signals(readout=0.199, evidence=True), long, tail(3)) == "unverified"


def test_a_threshold_of_zero_still_needs_a_score():
    lax = Policy(thresholds=Thresholds(answer=0))
    assert decide("answer", Signals(), policy=lax) == "unverified"
    assert decide("answer", Signals(readout=0.0), policy=lax) == "verified"


verdicts = st.sampled_from([True, False, None])
cases = st.tuples(
    st.sampled_from(Branch),
    st.builds(
        Signals,
        readout=st.none() | st.floats(0, 1),
        deliberation=verdicts,
        evidence=verdicts,
        answer=verdicts,
    ),
    st.builds(
        lambda long, end, earlier: run("x" * long + end, run(earlier)),
        st.sampled_from([0, 0, 98, 100]),
        st.text("..x", max_size=4),
        st.text(".x", max_size=2),
    ),
    st.builds(tail, st.none() | st.integers(0, 3)),
)
garble = st.sampled_from([None, math.nan, math.inf, -1.0, 1.5, "yes", "0.9", [True], 2])


@settings(max_examples=500)
@given(cases, st.dictionaries(st.sampled_from(list(Check)), garble, min_size=1))
@pytest.mark.slow
def test_lost_or_garbled_evidence_never_turns_a_rejection_into_an_acceptance(case, damage):
    branch, signals, results, policy = case
    damaged = structs.replace(signals, **{check.value: odd for check, odd in damage.items()})
    if decide(branch, damaged, results, policy) == "verified":
        assert decide(branch, signals, results, policy) == "verified"


@settings(max_examples=500)
@given(cases)
def test_asking_lazily_decides_the_same_as_asking_for_everything(case):
    branch, everything, results, policy = case
    rule, known, asked = rule_for(branch, results, policy), Signals(), []
    while check := next_check(rule, known, asked):
        assert check not in asked
        asked.append(check)
        known = structs.replace(known, **{check.value: getattr(everything, check)})
    assert decide(branch, known, results, policy) == decide(branch, everything, results, policy)
