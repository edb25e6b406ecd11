import pytest
from hypothesis import given
from hypothesis import strategies as st

from vouchgate.tuning.evaluation.matching import by_containing, by_exact_match, by_number


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("76 - 25 = 51 dollars.", "51", "76"),
        ("76-25", "25", "-25"),
        ("It falls to \u22124 degrees.", "-4", "4"),
        ("You pay $1,234.50.", "1234.5", "1"),
        ("1234", "1,234", "234"),
        ("2.5", "2,5", "25"),
        ("1234567", "1.234.567", "1.234"),
        ("1234", "1 234", "1"),
        ("25%", "25 %", "0.25"),
        ("51", "51.0", "51.1"),
        ("0.3", "0.30000000000000004", "0.3001"),
        ("The answer is 12, because 3 boxes hold 4.", "12", "4"),
        ("**Answer:** 3 * 4 = 12 pens in 3 boxes", "12", "3"),
        (r"So \boxed{\frac{3}{4}} of the 8 are left.", "0.75", "8"),
        ("3 and 4.\n#### 7\nThat took 2 steps.", "7", "2"),
        ("<think>The answer is 9.</think>8", "8", "9"),
        ("She has seven left.", "7", "1"),
        ("It holds 5 litres of H2O.", "5", "2"),
        ("The area is 12 m^2.", "12", "2"),
        (r"It holds $8 \text{ cm}^{3}$.", "8", "3"),
        *((rf"\boxed{{10{gap}000}}", "10000", "10") for gap in ("{,}", r",\!", r"\,")),
    ],
)
def test_the_final_number_counts(reply, right, wrong):
    assert (by_number(reply, [right]), by_number(reply, [wrong])) == (True, False)


@pytest.mark.parametrize("reply", ["", "I cannot say.", "<think>It is 0"])
def test_no_number_is_not_zero(reply):
    assert not by_number(reply, ["0"])


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("the Beatles.", "Beatles", "Beat"),
        ("Let me see.\nParis", "paris", "see"),
        ("Not Lyon. The answer is **Paris**.", "Paris", "Lyon"),
        ("(B) A whale", "B", "A"),
        ("No, and yes would be wrong.", "no", "yes"),
        ("C++", "c++", "C"),
        ("Cafe\u0301", "CAFÉ", "cafe"),
    ],
)
def test_an_exact_match_ignores_only_form(reply, right, wrong):
    assert (by_exact_match(reply, [right]), by_exact_match(reply, [wrong])) == (True, False)


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [("It is in New York City.", "new york", "ork"), ("首都は東京です", "東京", "京都")],
)
def test_containing_takes_whole_words(reply, right, wrong):
    assert (by_containing(reply, [right]), by_containing(reply, [wrong])) == (True, False)


_BITS = st.sampled_from([*"019.,/-e$%{}= \n٣²", "answer is", r"\boxed{", r"\frac{1}{0}", "9" * 70])


@given(st.lists(_BITS).map("".join), st.integers(-(10**12), 10**12))
def test_a_boxed_number_wins_whatever_stands_before_it(noise, number):
    by_number(noise, [noise])  # raises nothing
    reply = f"{noise.replace('{', '')} \\boxed{{{number:,}}}"
    assert (by_number(reply, [str(number)]), by_number(reply, [str(number + 1)])) == (True, False)
