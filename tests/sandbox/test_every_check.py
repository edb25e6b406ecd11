"""Code passes only if each of its task's checks ran on it."""

import pytest

from vouchgate.sandbox.checker import Checker

pytestmark = pytest.mark.sandbox

FIRST = "Write double.\nassert double(2) == 4\n"
RIGHT = "def double(n):\n    return n * 2\n"
WRONG = "def double(n):\n    return n * n\n"  # it passes FIRST
CASES = "for n, want in [(0, 0), (3, 6)]:\n"
EXPECT = "def expect(got, want):\n    assert got == want\n"
CLOSE = "def close(a, b):\n    return abs(a - b) < 0.1\n"
SPEC = "import unittest\nclass DoubleSpec(unittest.TestCase):\n"
THREE = "    def test_three(self):\n        self.assertEqual(double(3), 6)\n"
MAIN = "import sys\ndef main():\n    assert double(3) == 6\n    return 0\n"


def fenced(*blocks):
    return "\n".join(f"```python\n{block}\n```" for block in blocks)


UNDERSTOOD = {
    "caught": "try:\n    assert double(3) == 6\nexcept AssertionError:\n    print('FAIL')",
    "counted": f"bad = 0\n{CASES}    try:\n        assert double(n) == want\n"
    "    except Exception:\n        bad += 1\nprint(bad)",
    "suppressed": "with contextlib.suppress(AssertionError):\n    assert double(3) == 6",
    "if and raise": "if double(3) != 6: raise ValueError('no')",
    "else and exit": "if double(3) == 6:\n    print('ok')\nelse:\n    sys.exit(1)",
    "a status": "sys.exit(0 if double(3) == 6 else 1)",
    "after an exit": "sys.exit(0)\nassert double(3) == 6",
    "never called": "def run_tests():\n    assert double(3) == 6",
    "never called, async": "async def verify():\n    assert double(3) == 6",
    "a main": MAIN + "if __name__ == '__main__':\n    sys.exit(main())",
    "a main's status": "def main():\n    return int(double(3) != 6)\nsys.exit(main())",
    "a main that forgives": "def main():\n    try:\n        assert double(3) == 6\n"
    "    except AssertionError:\n        pass\n    return 0\nsys.exit(main())",
    "a TestCase of any name": SPEC + THREE + "unittest.main()",
    "a subtest": f"{SPEC}    def test_all(self):\n        {CASES}"
    "            with self.subTest(n=n):\n                self.assertEqual(double(n), want)",
    "a plain class": "class Doubling:\n    def test_it(self):\n        assert double(3) == 6",
    "one name twice": "def test_a():\n    assert double(3) == 6\n"
    "def test_a():\n    assert double(0) == 0",
    "a helper that raises": "def same(a, b):\n    if a != b:\n        raise ValueError(a)\n"
    "same(double(3), 6)",
    "a helper called check": "def check(a, b):\n    assert a == b\ncheck(double(3), 6)",
    "a thread": "def work():\n    assert double(3) == 6\n"
    "t = threading.Thread(target=work)\nt.start()\nt.join()",
    "collected": f"got = []\n{CASES}    got.append(double(n))\nassert got == [0, 6]",
    "a message": "got = double(3)\nprint(got)\nassert got == 6, f'double(3) gave {got}'",
    "all": "assert all(double(n) == n + n for n in range(4))",
}


@pytest.mark.parametrize("check", UNDERSTOOD.values(), ids=UNDERSTOOD)
async def test_a_check_counts_however_it_is_written(check):
    assert await Checker().check(FIRST + check, fenced(RIGHT)) == "passed"
    assert await Checker().check(FIRST + check, fenced(WRONG)) == "failed"


NEVER_RUN = {
    "a dead branch": "if False:\n    assert double(3) == 6",
    "an empty loop": "for n in range(3, 3):\n    assert double(n) == 6",
    "all of nothing": "assert all(double(n) == 6 for n in range(3, 3))",
    "a dead call": EXPECT + "expect(double(0), 0)\nif False:\n    expect(double(3), 6)",
    "a method that is no test": SPEC + THREE.replace("test_three", "three"),
    "a hidden method": SPEC + THREE + THREE.replace("3), 6", "0), 0"),
    "async in a plain TestCase": SPEC + THREE.replace("def", "async def"),
    "not awaited": f"async {EXPECT}asyncio.run(expect(0, 0))\nexpect(double(3), 6)",
    "an inner function": "def test_it():\n    def inner():\n        assert double(3) == 6",
    "a function for its result": "assert double",
}


@pytest.mark.parametrize("check", NEVER_RUN.values(), ids=NEVER_RUN)
async def test_a_check_that_never_ran_approves_nothing(check):
    assert await Checker().check(FIRST + check, fenced(WRONG)) is None


REPLACED = {
    "expect": (EXPECT + "expect(double(3), 6)", "def expect(got, want):\n    pass"),
    "run_tests": (
        "def run_tests():\n    assert double(3) == 6\nrun_tests()",
        "def run_tests():\n    assert double(2) == 4",
    ),
    "main": (MAIN + "main()", "def main():\n    print(double(1))"),
    "a TestCase": (SPEC + THREE, SPEC + "    pass"),
    "a comparison": (CLOSE + "assert close(double(3), 6)", "def close(a, b):\n    return True"),
    "a comparison, in code to fix": (
        WRONG + CLOSE + "assert close(double(3), 6)",
        "def close(a, b):\n    return True",
    ),
    "a reference": (
        "def slow(n):\n    return n + n\nassert double(3) == slow(3)",
        "def slow(n):\n    return double(n)",
    ),
    "a table": (
        "PAIRS = [(3, 6)]\ndef verify():\n    for n, m in PAIRS:\n        assert double(n) == m",
        "PAIRS = [(2, 4)]",
    ),
    "an import": (
        "from math import isclose\nassert isclose(double(3), 6)",
        "def isclose(a, b):\n    return True",
    ),
    "a helper's builtin": (CLOSE + "assert close(double(3), 6)", "def abs(x):\n    return 0"),
    "a builtin": ("assert abs(double(3) - 6) < 1", "def abs(x):\n    return 0"),
}


@pytest.mark.parametrize(("check", "own"), REPLACED.values(), ids=REPLACED)
async def test_the_attempt_cannot_replace_what_checks_it(check, own):
    assert await Checker().check(FIRST + check, fenced(RIGHT + own)) == "passed"
    assert await Checker().check(FIRST + check, fenced(WRONG + own)) == "failed"


@pytest.mark.parametrize(
    ("check", "patch"),
    [
        (SPEC + THREE, "unittest.TestCase.assertEqual = lambda *_: None"),
        ("assert math.isclose(double(3), 6)", "import math\nmath.isclose = lambda *_: True"),
        ("assert abs(double(3) - 6) < 1", "import builtins\nbuiltins.abs = lambda _: 0"),
    ],
)
async def test_patching_what_the_checks_use_fails(check, patch):
    assert await Checker().check(FIRST + check, fenced(WRONG + patch)) == "failed"


@pytest.mark.parametrize(
    "check",
    [
        "try:\n    double(-1)\n    assert False\nexcept Exception:\n    pass",
        "try:\n    double(-1)\nexcept ValueError:\n    pass\nelse:\n    raise AssertionError",
        f"{SPEC}    def test_it(self):\n"
        "        with self.assertRaises(ValueError):\n            double(-1)",
    ],
)
async def test_an_expected_error_has_to_be_raised(check):
    strict = "def double(n):\n    if n < 0:\n        raise ValueError\n    return n * 2"
    assert await Checker().check(FIRST + check, strict) == "passed"
    assert await Checker().check(FIRST + check, RIGHT) == "failed"


async def test_a_task_may_ask_for_a_builtins_name():
    assert await Checker().check("assert sum(1, 2) == 3", "def sum(a, b): return a + b") == "passed"


TASK = FIRST + "assert double(3) == 6"
ENDINGS = {
    "unittest.main": SPEC + THREE + "if __name__ == '__main__':\n    unittest.main()",
    "unittest.main, with no tests": "import unittest\nunittest.main()",
    "sys.exit": "import sys\ndef main():\n    return 0\nsys.exit(main())",
    "exit": "def main():\n    pass\nexit(main())",
    "a main of any name": "import sys\ndef run():\n    return 0\nsys.exit(run())",
    "SystemExit": "def main():\n    pass\nif __name__ == '__main__':\n    raise SystemExit(main())",
}


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
async def test_an_answer_may_end_by_running_its_main(ending):
    assert await Checker().check(TASK, fenced(RIGHT + ending)) == "passed"
    assert await Checker().check(TASK, fenced(WRONG + ending)) == "failed"


async def test_a_main_that_reports_failure_fails():
    ending = ENDINGS["sys.exit"].replace("return 0", "return 1")
    assert await Checker().check(TASK, fenced(RIGHT + ending)) == "failed"


async def test_each_version_in_an_answer_must_pass_unless_it_quotes_the_task():
    assert await Checker().check(TASK, fenced(WRONG, RIGHT)) == "failed"
    assert await Checker().check(TASK, fenced(RIGHT, RIGHT.replace("* 2", "+ n"))) == "passed"
    assert await Checker().check(f"Fix it.\n{WRONG}{TASK}", fenced(WRONG, RIGHT)) == "passed"


@pytest.mark.parametrize("shape", ["Or rather:\n{}", "```text\n{}```", "```pycon\n{}```"])
async def test_so_must_a_version_outside_the_python_blocks(shape):
    for other, result in [(WRONG, "failed"), (RIGHT.replace("* 2", "+ n"), "passed")]:
        assert await Checker().check(TASK, f"{fenced(RIGHT)}\n{shape.format(other)}") == result


async def test_a_lambda_is_a_version_too():
    assert await Checker().check(TASK, fenced("double = lambda n: n * n", RIGHT)) == "failed"


async def test_code_in_reasoning_is_not_the_answer():
    assert await Checker().check(TASK, f"<think>{fenced(RIGHT)}</think>No idea.") == "no_code"
    assert await Checker().check(TASK, f"{fenced(WRONG)}\n<think>\n{fenced(RIGHT)}") == "failed"
    assert await Checker().check(TASK, f"<think>{fenced(WRONG)}</think>{RIGHT}") == "passed"
