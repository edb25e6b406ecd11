"""What the checker would run, read from tasks and attempts. tests/sandbox runs it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vouchgate.policy.attempt_code import code_in, is_code_with_checks, python_in
from vouchgate.policy.python_text import parse
from vouchgate.policy.task_checks import LONGEST_TEXT, find_checks

CHECK = "assert double(2) == 4"
CODE = "def double(n):\n    return n * 2"
STUB = 'def double(n):\n    """\n    >>> double(2)\n    4\n    """'


def steps(task):
    return [(step.source, step.want) for step in find_checks(task).steps]


@pytest.mark.parametrize(
    "task",
    [
        f"Write double.\n{CHECK}",
        f"Write double.\n```python\n{CHECK}\n```",
        f"It must pass: {CHECK}. Be brief.",
        f"It must pass `{CHECK}`, please.",
        f"Tests:\n1. {CHECK}",
        f"\ufeffWrite double.\r\n\r\n\t{CHECK}\r\n",
        f"I assert that this is easy.\n{CHECK}",
        f"# assert double(1) == 3\n{CHECK}",
    ],
)
def test_an_assert_is_found_however_it_is_typed(task):
    assert steps(task) == [(CHECK, None)]


@pytest.mark.parametrize(
    "task",
    [
        STUB,
        f"Complete this.\n```py\n{STUB}\n```",
        f"Complete this: {STUB}",
        STUB.replace("\n", "\r\n"),
        STUB.replace('4\n    """', '4"""'),
        ">>> double(2) => 4",
        ">>> double(1)  # doctest: +SKIP\n7\n>>> double(2)\n4\n\nThanks.",
    ],
)
def test_a_doctest_is_found_however_it_is_typed(task):
    assert steps(task) == [("double(2)", "4")]


def test_checks_keep_their_order_and_the_statements_that_they_need():
    task = (
        f"unused = 1\nn = 3\nassert double(n) == 6\nprint(unused)\n{CHECK}; assert double(0) == 0"
    )
    expected = ["n = 3", "assert double(n) == 6", CHECK, "assert double(0) == 0"]
    assert [source for source, _ in steps(task)] == expected


def test_a_tasks_imports_and_helpers_are_given_and_its_stub_is_not():
    helper = "def half(n):\n    return n // 2"
    checks = find_checks(f"import math\n\n{helper}\n\n{STUB}\n")
    assert (checks.given, checks.stubs) == (("import math", helper), {"double": STUB})


NOTHING_TO_RUN = {
    "no check": "Write a function that doubles a number.",
    "the word": "Explain what assert does.",
    "an input guard": "Fix this:\ndef double(n):\n    assert n > 0\n    return n",
    "an example with no result": ">>> double(2)",
    "only a helper's": 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'
    "def double(n):\n    pass",
    "one broken assert": f"{CHECK}\nassert double(3) == ",
    "one broken assert in prose": f"{CHECK}\nAlso assert double(3) equals six.",
    "one pasted with a no-break space": f"{CHECK}\nassert\xa0double(3) == 6",
    "one that cannot fail": f"{CHECK}\nassert(double(3) == 6, 'thrice')",
    "one broken example": f"{CHECK}\n>>> double(3\n6",
    "one test that needs pytest": f"{CHECK}\ndef test_it(tmp_path):\n    assert double(1) == 2",
    "too long to read": CHECK + "\n" * LONGEST_TEXT,
}


@pytest.mark.parametrize("task", NOTHING_TO_RUN.values(), ids=NOTHING_TO_RUN)
def test_checks_are_read_in_full_or_not_at_all(task):
    assert find_checks(task) is None


@pytest.mark.parametrize(
    ("attempt", "blocks"),
    [
        (CODE, [CODE]),
        (f"Sure:\n\n{CODE}\n\nThat's it.", [CODE]),
        (f"Sure: ```python\r\n{CODE}\r\n```", [CODE]),
        (f"```python\n{CODE}", [CODE]),
        (f"```py\n{CODE}\n```\n```\n4\n```\n```sh\npython a.py\n```", [CODE]),
        (f"```py\n{CODE}\n```\n```python\n>>> double(2)\n4\n```", [CODE]),
        (f"```py\n{CODE}\n```\nUse it so:\n```py\nprint(double(\n```", [CODE, "print(double("]),
        ("I cannot do that.", []),
    ],
)
def test_all_of_an_attempts_python_is_taken_even_if_broken(attempt, blocks):
    assert python_in(attempt, {}) == blocks


@pytest.mark.parametrize(
    "stub", ["def double(n): ...", "def double(n):\n\traise NotImplementedError"]
)
@pytest.mark.parametrize("body", ["return n * 2", "    return n * 2\n", "```\n  return n * 2\n```"])
def test_a_bare_body_completes_the_tasks_function(stub, body):
    (code,) = python_in(body, find_checks(f"{stub}\n{CHECK}").stubs)
    assert code.replace("    ...\n", "") == CODE


def test_talk_about_checks_is_not_code():
    assert is_code_with_checks(STUB, CODE)
    assert is_code_with_checks(STUB, "return n * 2")
    assert not is_code_with_checks(STUB, "It should return twice the number.")
    assert not is_code_with_checks("Write double.", f"{CODE}\n{CHECK}")


def test_a_command_gets_the_blocks_in_its_language():
    attempt = "```js\none()\n```\n```sh\nnode a.js\n```\n```javascript\ntwo()\n```\n```\n3\n```"
    assert code_in(attempt, "javascript") == "one()\n\ntwo()"
    assert code_in(attempt, "ruby") == "3"


FRAGMENTS = [CHECK, CODE, STUB, "assert ", ">>> ", "... ", "```", '"""', "return ", "é", "\\", "\0"]
texts = st.lists(st.sampled_from([*FRAGMENTS, *"\n\n\r\t\f ;:()[#'`@"]), max_size=12).map("".join)


@given(texts, texts)
def test_any_text_gives_checks_that_parse_or_none(task, attempt):
    if checks := find_checks(task):
        assert checks.steps
        for step in checks.steps:
            assert parse(step.source)
        assert all(python_in(attempt, checks.stubs))
