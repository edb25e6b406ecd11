import pytest
from hypothesis import given
from hypothesis import strategies as st

from vouchgate.policy.matching import (
    by_containing,
    by_exact_match,
    by_number,
    chosen,
    final_number,
)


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
        ("The 3 boxes hold twenty five.", "25", "3"),
        ("There are 25 in the two boxes.", "25", "2"),
        ("The 3 boxes hold seven.", "7", "3"),
        ("The answer is seven apples in 3 boxes.", "7", "3"),
        ("It is $5 for each one.", "5", "1"),
        ("It is 12 between the two.", "12", "2"),
        ("She drove 300 km on her two-week-long trip.", "300", "2"),
        ("She ran five on the second day.", "5", "2"),
        ("It holds 5 litres of H2O.", "5", "2"),
        ("The area is 12 m^2.", "12", "2"),
        (r"It holds $8 \text{ cm}^{3}$.", "8", "3"),
        ("#### 1. Eggs\n9\n#### 2. Money\nShe makes $18", "18", "2"),
        ("Answer:\n1. Eggs: 9\n2. Money: 18", "18", "1"),
        ("**Answer:**\nStep 1: 16 - 7 = 9\nStep 2: 9 * 2 = 18", "18", "9"),
        ("To find the answer: 16 - 7 = 9.\nThen 9 * 2 = 18.", "18", "9"),
        ("Answer:\n\\[\n18\n\\]\nin 2 steps", "18", "2"),
        ('{"answer": 18, "steps": 3}', "18", "3"),
        ("<answer>18</answer> in 2 steps", "18", "2"),
        ("[THINK]The answer is 9.[/THINK]8", "8", "9"),
        ("It is \u20135, on days 3\u20134. Answer: \u20135", "-5", "5"),
        *((half, "2.5", "1/2") for half in ("2½ cups", "2 1/2 cups", r"\boxed{2\frac12}")),
        ("0.5", "½", "1"),
        (r"$1.5 \times 10^{-3}$", "0.0015", "-3"),
        ("3\u00d710⁸ m/s", "3e8", "10"),
        (r"\boxed{90^\circ}", "90", "0"),
        *((rf"\boxed{{10{gap}000}}", "10000", "10") for gap in ("{,}", r",\!", r"\,")),
    ],
)
def test_the_final_number_counts(reply, right, wrong):
    assert (by_number(reply, [right]), by_number(reply, [wrong])) == (True, False)


@pytest.mark.parametrize("formula", [r"2\sqrt{3}", r"\sqrt{2}", "2π", "2^{10}"])
def test_a_formula_is_not_its_first_number(formula):
    assert final_number(rf"\boxed{{{formula}}}") is None


IN_WORDS = {
    "zero": 0,
    "twenty five": 25,
    "Twenty-Five": 25,
    "twenty\u2011five": 25,
    "ninety": 90,
    "one hundred and five": 105,
    "a hundred and five": 105,
    "fifteen hundred": 1500,
    "two thousand": 2000,
    "two thousand, five hundred sixty-one": 2561,
    "one million two hundred and three thousand and four": 1_203_004,
    "$1.5 million": 1_500_000,
    "-2 thousand": -2000,
    "2 million 500 thousand": 2_500_000,
    "3 thousand and 5": 3005,
    "minus forty": -40,
    "negative 7": -7,
    **dict.fromkeys(("two and a half", "2 and a half", "two-thirds", "three quarters")),
    **dict.fromkeys(("half a million", "a quarter of a million", "a few hundred", "two dozen")),
    **dict.fromkeys(("two point five", "point five", "nineteen eighty-four", "one oh five")),
    **dict.fromkeys(("twenty first", "one hundredth", "twenty five-dollar bills", "five sixths")),
    **dict.fromkeys(("five dollars and ten cents", "one hundred and two hundred")),
}


@pytest.mark.parametrize("words", IN_WORDS)
def test_a_number_in_words_is_read_whole_or_not_at_all(words):
    replies = ("{}", "The three boxes hold {}.", "The answer is {}, in 3 boxes.")
    assert {final_number(reply.format(words)) for reply in replies} == {IN_WORDS[words]}


def test_a_reply_that_runs_on_is_no_number():
    assert final_number("one hundred " * 5000) is None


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
        ("Yes\n\nIt is red.", "true", "false"),
        ("From the passage, no, it is blue.", "FALSE", "TRUE"),
        ("It is not true. It is **false**.", "no", "yes"),
        ("不是。", "否", "是"),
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


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("Das sind 2,5 Liter.", "2.5", "5"),
        ("Es kostet 1.234,50 €.", "1234,5", "50"),
        ("Es sind 1.234 Äpfel.", "1234", "234"),
        ("It is 1.234.", "1.234", "1234"),
        ("It is 1,234.", "1234", "1.234"),
        ("Il y en a 12\u202f500.", "12500", "500"),
        ("CHF 1'250.50", "1250.5", "250.5"),
        ("₹1,23,456", "123456", "456"),
        ("The point is (3,4)", "4", "3.4"),
        ("Count 1,2,3", "3", "2.3"),
        ("Die Antwort lautet 12, bei 3 Kisten.", "12", "3"),
        ("La réponse est 0,125 pour 8 parts.", "1/8", "8"),
        ("答案是\uff14\uff12。共3步。", "42", "3"),
        ("一共有四十二个。", "42", "1"),
        ("一百零五", "105", "5"),
        ("3万5000円です。", "35000", "5000"),
        ("约1.2亿", "120000000", "1.2"),
        ("全长5千米", "5", "5000"),
        ("42", "四十二", "四十"),
        ("负五", "-5", "5"),
        ("Es sind 1,5 Millionen.", "1500000", "1.5"),
        ("₹2 lakh", "200000", "2"),
        ("\u0663\u066b\u0665", "3.5", "5"),
        ("42", "४२", "४"),
    ],
)
def test_other_languages_numbers_are_read_whole(reply, right, wrong):
    assert (by_number(reply, [right]), by_number(reply, [wrong])) == (True, False)


@pytest.mark.parametrize(
    ("match", "reply", "right", "wrong"),
    [
        (by_exact_match, "答案\uff1a北京。上海不是。", "北京", "上海"),
        (by_exact_match, "\uff08\uff22\uff09鲸鱼", "B", "A"),
        (by_exact_match, "Réponse : « Paris ».", "Paris", "Lyon"),
        (by_exact_match, "दिल्ली।", "दिल्ली", "दिल्ला"),
        (by_containing, "수도는 서울입니다.", "서울", "부산"),
        (by_containing, "Washington DC", "Washington, D.C.", "Washington, D."),
        (by_containing, "It is 15km.", "15 km", "5 km"),
        (by_containing, "Es sind 2,5 km.", "2.5 km", "5 km"),
    ],
)
def test_other_languages_punctuation_is_only_form(match, reply, right, wrong):
    assert (match(reply, [right]), match(reply, [wrong])) == (True, False)


@pytest.mark.parametrize(
    ("reply", "index"),
    [
        *((reply, 1) for reply in ("B", "b", "(B)", "**B.** Danube", "B) Danube", "Danube.")),
        ("A river called the Danube does.", 1),
        ("B. Danube, and not the Rhine.", 1),
        ("B, the Danube.", 1),
        ("B\n\nThe Rhine is further west.", 1),
        ("Not the Rhine. The answer is B because of Vienna.", 1),
        ("The correct option is B.", 1),
        ("It is B", 1),
        (r"\boxed{\text{B}}", 1),
        *((reply, 1) for reply in ("答案是B。", "正解はBです。", "정답은 B입니다", "【B】")),
        *((reply, 1) for reply in ('{"answer": "B"}', "<answer>B</answer>", "Answer: $B$")),
        ("The correct option is B. Option A is shorter.", 1),
        ("I'd pick B as it is longer", 1),
        ("Not B", None),
        ("A. Rhine: no\nB. Danube: yes\nC. Blue Danube: no\nSo it is B.", 1),
        ("B. Danube\nThe others:\nA. Rhine is west.\nC. Blue Danube is a waltz.", 1),
        ("The Blue Danube.", 2),
        ("A) Danube", 0),
        *((reply, None) for reply in ("", "Rhine or Danube", "A or B", "A, B", "I cannot say.")),
        ("A. Rhine\nB. Danube\nC. Blue Danube", None),
    ],
)
def test_a_reply_picks_one_choice_or_none(reply, index):
    assert chosen(reply, [("A", "Rhine"), ("B", "Danube"), ("C", "Blue Danube")]) == index


_BITS = st.sampled_from([*"019.,/-e$%{}= \n٣²", "answer is", r"\boxed{", r"\frac{1}{0}", "9" * 70])


@given(st.lists(_BITS).map("".join), st.integers(-(10**12), 10**12))
def test_a_boxed_number_wins_whatever_stands_before_it(noise, number):
    by_number(noise, [noise])  # raises nothing
    reply = f"{noise.replace('{', '')} \\boxed{{{number:,}}}"
    assert (by_number(reply, [str(number)]), by_number(reply, [str(number + 1)])) == (True, False)
