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


LOOP = "for n, want in [(3, 6)]:\n    "
CASE = "class Spec(unittest.TestCase):\n    {}\n    def test_it(self):\n        self.{}"
NOT_UNDERSTOOD = [
    "assert double(0) == 0, double(3) == 6",
    "assert double(3), 6",
    "assert double(3) == 6 or 7",
    "assert double(3) == double(3)",
    "assert (double(n) == 6 for n in [3])",
    "assert [double(3) == 6]",
    "assert double(3) == ",
    LOOP + "print('PASS' if double(n) == want else 'FAIL')",
    LOOP + "if double(n) != want:\n        print('FAIL')",
    LOOP + "print(double(n), want)",
    LOOP + "if n > 2:\n        continue\n    assert double(n) == want",
    LOOP + "assert double(n) == want\n    break",
    LOOP + "passed += double(n) == want",
    LOOP + "results.append(double(n))\nprint(results)",
    LOOP + "got = double(n)\n    word = 'PASS' if got == want else 'FAIL'\n    print(word)",
    LOOP + "got = double(n)\n    if got:\n        assert got == want",
    "def grade(pairs):\n    return sum(double(n) == m for n, m in pairs)",
    "def main():\n    bad = double(3) != 6\n    return bad\nmain()",
    "def main():\n    print(double(3) == 6)\n    return 0\nsys.exit(main())",
    CASE.format("def ok(self): return double(3) == 6", "ok()"),
    "exec('assert double(3) == 6')",
    "for line in ['double(3) == 6']:\n    eval(line)",
    *(
        f"def grade(f):\n    if f(3) != 6:\n        print('FAIL')\n{use}"
        for use in ("grade(double)", "print(grade(double))", "score = grade(double)")
    ),
    LOOP + "got = double(n)\nassert got == want",
    LOOP + "ok = double(n) == want\nassert ok",
    "checks = [lambda: double(3) == 6]\nassert all(checks)",
    "assert all([double(n) == 2 * n] for n in range(4))",
    "assert map(lambda n: double(n) == 2 * n, range(4))",
    "assert str(double(3) == 6)",
    "assert 'double(3) == 6'",
    "why = 'wrong'\nassert double(3) == 6 or why",
    CASE.format("", "assertIsNotNone(double(3) == 6)"),
    CASE.format("", "assertEqual(double(0), 0, double(3) == 6)"),
    "more = [(3, 6)]",
    "For 3 it should return 6.",
    "| n | result |\n|---|---|\n| 3 | 6 |",
    "def run():\n    print(double(3) == 6)",
    "def test_it():\n    return double(3) == 6",
    "def test_it():\n    double(3) == 6",
    "def test_it():\n    return\n    assert double(3) == 6",
    "def verify(f):\n    assert f(3) == 6",
    "def show(a, b):\n    print(a == b)\nshow(double(3), 6)",
    "expect(double(3)).to_equal(6)",
    "try:\n    double(None)\nexcept TypeError:\n    pass",
    "@pytest.mark.parametrize('n', [3])\ndef test_it(n):\n    assert double(n) == 6",
    "@pytest.mark.skip\ndef test_it():\n    assert double(3) == 6",
    CASE.format("@unittest.expectedFailure", "assertEqual(double(3), 6)"),
    CASE.format("", "skipTest('later')"),
    CASE.format("", "assertTrue(double(3), 6)"),
    CASE.format("", "assertRaises(TypeError)"),
    "double(3) == 6",
    "ok = double(3) == 6",
    "got = double(3)\nprint(got)",
    "got = double(3)\ngot = double(0)\nassert got == 0",
    "print(double(3))",
    "double(3)  # 6",
    "# double(3) == 6",
    "Also, `double(3)` should return 6.",
    "double(3) -> 6",
    "Input: 3\nOutput: 6",
    "| n | double(n) |\n|---|---|\n| 3 | 6 |",
    "test_cases = [(3, 6)]",
    'def double(n):\n    """So double(3) is 6."""',
    ">>> double(0)\n0\nAnd double(3) is 6.",
]


@pytest.mark.parametrize("check", NOT_UNDERSTOOD)
def test_a_check_that_is_not_understood_leaves_code_that_nothing_can_approve(check):
    task = f"{CHECK}\n{check}"
    assert find_checks(task) is None
    assert is_code_with_checks(task, CODE)


@pytest.mark.parametrize("text", ["double(n)", "It has to raise nothing.", "Output: an integer"])
def test_a_description_is_no_check(text):
    assert steps(f"{text}\n{CHECK}") == [(CHECK, None)]


@pytest.mark.parametrize(
    "attempt",
    [
        f"<think>\nx = 1\n</think>\n{CODE}",
        f"x = 1\n</think>\n{CODE}",
        f"Let me see. <thinking>\n```py\nx = 1\n```\n</thinking>\n{CODE}",
        f"{CODE}\n[THINK]\nx = 1",
    ],
)
def test_reasoning_is_not_code(attempt):
    assert python_in(attempt, {}) == [CODE]
    assert "x = 1" not in code_in(attempt, "python")


@pytest.mark.parametrize("shape", ["{}", "```python\n{}\n```"])
def test_code_may_quote_the_marks_of_reasoning(shape):
    code = "def strip(text):\n    return re.sub('<think>.*</think>', '', text)"
    assert python_in(shape.format(code), {}) == [code]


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
