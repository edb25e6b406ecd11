"""What the sources of evidence read from a reply, with no model."""

import math

import pytest

from tests.support.histories import assistant, decoded, step, system, user
from vouchgate.conversation.messages import Reasoning, Text
from vouchgate.conversation.reply import Reply, Stop, TokenLogprob
from vouchgate.policy.comparison import agree_without_bias
from vouchgate.policy.confidence import confidence
from vouchgate.policy.final_answers import same_final_answer
from vouchgate.policy.grounding import grounded_share, sources_in
from vouchgate.policy.runaway import runs_in_a_loop
from vouchgate.policy.signs import signs_in

SUM = "A crate has 11 pears, and 8 are eaten. How many pears are left?"
WORKED = "The crate starts with eleven pears in it, as the question says. " * 3
NOTICE = "The north gate closes at 21:40. Tickets cost $1,200.00, says Ms Okafor. Mind the step."


def said(text, thought=""):
    return Reply((Reasoning(thought), Text(text)) if thought else (Text(text),), Stop.END)


def tokens(*pairs):
    return [TokenLogprob(token, math.log(chance)) for token, chance in pairs]


@pytest.mark.parametrize(
    ("reply", "given", "expected"),
    [
        (said("Paris"), tokens(("Par", 0.8), ("is", 1), ("", 0.1)), 0.8),
        (
            said("Paris", "Paris?"),
            tokens(("Paris", 0.1), ("?", 0.1), ("</think>", 1), ("Paris", 0.9)),
            0.9,
        ),
        (said("Paris", "Hm"), tokens(("Paris", 0.7)), 0.7),
        (said("é!", "Hm"), tokens(("Hm", 0.1), ("\ufffd", 0.6), ("!", 0.9)), 0.6),
        (said("Paris", "Hm"), tokens(("Hm", 0.9)), None),
        (said("Paris"), tokens(("Par", 1), ("is", 1)), None),
        (said("Paris"), tokens(("Par", 0.5), ("is", 3)), None),
        (said("Paris"), [TokenLogprob("Paris", math.nan)], None),
        (said("Paris"), [], None),
    ],
)
def test_confidence_is_that_of_the_answers_own_tokens(reply, given, expected):
    assert confidence(reply, given) == expected


@pytest.mark.parametrize(
    ("task", "first", "second", "same"),
    [
        (SUM, "3 pears", "11 - 8 = 3", True),
        (SUM, "three", "There are 3 pears left in the crate.", True),
        (SUM, f"{WORKED}11 - 8 = 3. So 3 are left.", "The answer is 3.", True),
        (SUM, f"{WORKED}11 + 8 = 19. So 19 are left.", "3", False),
        (SUM, "8 pears", "3 pears", False),
        ("Who sang it?", "Poison", "It was Poison, the band.", True),
        ("Who sang it?", "Poison", "It was not Poison.", None),
        ("Who sang it?", "Bon Jovi", "Poison", False),
        ("Where?", "NYC", "New York City", None),
        ("Where?", "the United States", "U.S.A.", None),
        ("Where?", "NYC", "Los Angeles", False),
        ("How long?", "2 hours", "120 minutes", None),
        ("How long?", "2 hours", "3 hours", False),
        ("How far?", "3.33 km", "3.333 km", None),
        ("Who won?", "Ann Lee, in 1988", "Bo Lee, in 1988", None),
        ("Paris or Lyon?", "It is Paris.", "Lyon", False),
        ("Is it wet?", "Yes, it rained.", "No. It rained last week.", False),
        (
            "Which is larger, 9.9 or 9.11?",
            "9.11 is larger than 9.9.",
            "9.9 is larger than 9.11.",
            None,
        ),
        ("Who won, Spain or Italy?", "Spain beat Italy.", "Italy beat Spain.", None),
        ("Is Mars or Venus larger?", "Mars is larger than Venus.", "Venus", None),
        ("Sort them.", "1, 2, 3", "3, 2, 1", None),
        ("Solve it.", "x > 3", "x < 3", None),
        ("Which one?", "Vitamin A", "Vitamin D", None),
        ("Which state?", "Virginia", "It is West Virginia.", None),
        ("Which state?", "West Virginia", "It is West Virginia, I hear.", True),
        ("Tell a story.", WORKED, WORKED + "The end.", None),
    ],
)
def test_final_answers_are_compared(task, first, second, same):
    assert same_final_answer(task, said(first), said(second)) is same
    assert same_final_answer(task, said(second), said(first)) is same


@pytest.mark.parametrize(
    ("attempt", "reference", "label"),
    [
        ("3", "3.", True),
        ("4", "3", False),
        ("11 - 8 = 3", "So 3 are left.", True),
        ("Few.", "Few.", None),
    ],
)
def test_a_label_comes_only_from_a_pair_that_could_have_differed(attempt, reference, label):
    assert agree_without_bias(SUM, said(attempt), said(reference)) is label


@pytest.mark.parametrize(
    ("answer", "share"),
    [
        ("It closes at 21:40.", 1),
        ("It closes at 18:15.", 0),
        ("It closes at 21:40, says Ms Adeyemi.", 2 / 3),
        ("1. A ticket is 1200 dollars [2].", 1),
        ("A ticket is 200 dollars.", 0),
        ("Okafor", 1),
        ("Ókafor", 1),
        ("They took $1,200 million.", 0),
        ("## Opening Hours\n**Closing Time**: 21:40", 1),
        ('{"closes at": "21:40"}', 1),
        ('The sign says "mind the step".', 1),
        ("The sign says “mind the gap”.", 0),
        ("Sadly, it closes in the evening. However, you may come back.", None),
    ],
)
def test_grounding_finds_numbers_names_and_quotations(answer, share):
    assert grounded_share(answer, NOTICE) == share


def test_repeating_the_questions_own_names_grounds_nothing():
    assert grounded_share("Ms Okafor is rich.", NOTICE, f"{NOTICE} Who is Ms Okafor?") is None


@pytest.mark.parametrize(
    ("messages", "has_sources"),
    [
        ([system("Be brief."), user(SUM)], False),
        ([system(NOTICE), user("When?")], True),
        ([user(f"{NOTICE}\nWhen?")], True),
        ([user("When?"), *step("a", NOTICE)], True),
        ([user("Hi."), assistant(NOTICE), user("When?")], False),
    ],
)
def test_sources_are_what_the_model_was_told(messages, has_sources):
    task = [message for message in messages if message["role"] == "user"][-1]["content"]
    assert ("21:40" in (sources_in(decoded(messages), task) or "")) is has_sources


@pytest.mark.parametrize(
    ("answer", "task", "signs"),
    [
        ("It is Paris.", "What is the capital of France?", []),
        ("I\u2019m not entirely sure, but Paris.", "Which?", ["hedging"]),
        ("I'm sorry, but I can't help with that.", "Which?", ["refusal"]),
        ("I can't wait to hear more!", "I got the job.", []),
        ("I can't thank you enough, and I can't help but smile.", "I got the job.", []),
        ("I have no idea.", "Which?", ["refusal"]),
        ("It is Paris. If you're not sure, check an atlas.", "Which?", []),
        ("DNS (Domain Name System) — це система імен.", "Поясни, що таке DNS", []),
        ("Thank you so much for the lovely gift.", "用英文写一封感谢信", []),
        ("It is in the north of it. " * 4, "Where?", ["repetition"]),
        ("法国的首都是巴黎。", "What is the capital of France?", ["wrong language"]),
        (
            "La capitale de la France est Paris.",
            "What is the capital of France?",
            ["wrong language"],
        ),
        ("The capital of France is Paris.", "法国的首都是哪里", ["wrong language"]),
        ("Paris", "法国的首都是哪里", []),
        ("La capitale de la France est Paris.", "What is this in French: it is the capital?", []),
        ("```\n# maybe\n```", "Write it.", []),
    ],
)
def test_plain_signs(answer, task, signs):
    assert list(signs_in(answer, task, "")) == signs


@pytest.mark.parametrize(
    ("text", "task", "loops"),
    [
        ("First, " + "let me check that again. " * 60, "Why?", True),
        ("First, " + (WORKED + "Wait. ") * 12 + "The cra", "Why?", True),
        ("!" * 5000, "Why?", True),
        ("0, " * 600, "Give me a table of zeros.", False),
        ("I will be good. " * 100, "Write 'I will be good' 100 times.", False),
        ("".join(f"{n}. Check the next valve.\n" for n in range(200)), "List the steps.", False),
    ],
)
def test_a_loop_is_the_same_text_over_and_over(text, task, loops):
    assert runs_in_a_loop(said(text), task) is loops


def test_endless_blank_lines_are_a_loop():
    assert runs_in_a_loop(Reply((Text("{" + "\n" * 4000),), Stop.LENGTH), "")
