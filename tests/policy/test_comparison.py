import pytest

from vouchgate.conversation.messages import ToolCall
from vouchgate.conversation.reply import Reply
from vouchgate.policy.comparison import agree, results_differ, same_answer

SUM = "Ann has 12 pens and gives 5 away. How many are left?"


@pytest.mark.parametrize(
    ("attempt", "reference", "same"),
    [
        ("Paris.", " Paris\n", True),
        ("Paris", "paris", None),
        ("Paris", "Lyon", None),
        ("B", "(b)", True),
        ("The answer is **B**.", "C", False),
        ("Yes.", "yes", True),
        ("Yes", "No", False),
        ("Yes", "True", None),
        ("Yes, if it rains.", "Yes, if it is dry.", None),
        ("1,000", "1000.0", True),
        ("$5", "5", True),
        ("$5", "€5", None),
        ("0.5", "1/2", True),
        ("50%", "0.5", None),
        ("-3", "3", False),
        (".5", "5", False),
        ("1969", "1970", False),
        ("3.10", "3.1", None),
        ("3 + 4 = 7. It comes at 8:30.", "3 + 4 = 7. It comes at 7:30.", None),
        ("3.14", "3.1416", None),
        ("About 60 minutes.", "About 1 hour.", None),
        ("Born in 1961 in Kenya.", "Born in 1961 in Hawaii.", None),
        ('{"a": 1, "b": [2]}', '```json\n{"b":[2],"a":1.0}\n```', True),
        ('{"a": 1, "b": "x"}', '{"a": 2, "b": "y"}', False),
        ('{"ok": true}', '{"ok": false}', False),
        ('{"ok": true}', '{"ok": 1}', None),
        ("[true]", "[1]", None),
        ('{"title": "Cats"}', '{"title": "On cats"}', None),
        ("[1, 2]", "[2, 1]", None),
        ("```\nx = 1\n```", "```\nx = 2\n```", None),
    ],
)
def test_only_what_is_exact_is_settled_in_code(attempt, reference, same):
    assert same_answer(attempt, reference) is same


@pytest.mark.parametrize(
    ("task", "attempt", "differs"),
    [
        (SUM, "12 + 5 = 17.\n\nSo Ann has 17 pens.", True),
        (SUM, "Ann has 12 pens.", True),
        (SUM, "She is left with seven.", False),
        (SUM, "She has 7 left after giving away 5.", False),
        (SUM, "That is 700 hundredths.", False),
        (SUM, "Either 6 or 8.", False),
        (SUM, "I cannot tell.", False),
        (f"{SUM} And what colour are they?", "8", False),
        ("Explain subtraction.", "It leaves 8.", False),
    ],
)
def test_a_word_problems_wrong_result_needs_no_grader(task, attempt, differs):
    assert results_differ(task, attempt, "12 - 5 = 7. Of the 12, 7 pens are left.") is differs


def test_final_calls_are_compared_by_their_arguments():
    def calling(name, arguments):
        return Reply((ToolCall("id", name, arguments),))

    ours = calling("rate", '{"stars": 4}')
    assert agree(ours, calling("rate", '{"stars":4}')) is True
    assert agree(ours, calling("rate", '{"stars": 1}')) is False
    assert agree(ours, calling("skip", '{"stars": 4}')) is None
