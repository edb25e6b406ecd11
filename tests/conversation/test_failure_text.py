import pytest

from vouchgate.conversation.failure_text import WINDOW, text_failed


def traceback(function="<module>", raised="ValueError: no such colour"):
    frame = f'  File "paint.py", line 3, in {function}\n    mix()'
    return f"Traceback (most recent call last):\n{frame}\n{raised}"


ENDINGS = [
    "bash: line 1: frob: command not found",
    "sh: 1: frob: not found",
    "zsh: command not found: frob",
    "Segmentation fault (core dumped)",
    "Command timed out after 30 seconds",
    "cat: notes.txt: No such file or directory",
    "mkdir: cannot create directory 'a': File exists",
    "sed: -e expression #1, char 3: unterminated `s' command",
    "cp: missing file operand\nTry 'cp --help' for more information.",
    "curl: (6) Could not resolve host: example.invalid",
    "fatal: not a git repository (or any of the parent directories): .git",
    "Automatic merge failed; fix conflicts and then commit the result.",
    "/usr/bin/python3: No module named frob",
    "usage: paint [-h]\npaint mix: error: unrecognized arguments: -x",
    traceback(),
    traceback("main"),
    "Traceback (most recent call last):\n  ...\nKeyError: 'red'",
    traceback(raised="AssertionError: \nArrays are not equal\n x: 1\n y: 2"),
    '  File "a.py", line 1\n    def\n       ^\nSyntaxError: invalid syntax',
    "===== 2 failed, 5 passed in 0.12s =====",
    "\x1b[32m5 passed\x1b[0m, \x1b[31m1 error\x1b[0m in 0.12s",
    "Ran 2 tests in 0.001s\n\nFAILED (failures=1)" + "\ntearing down" * 20,
    "ERROR: No matching distribution found for frob\n\n[notice] A new release of pip is available",
    "npm error Missing script: x\nnpm error A complete log of this run can be found in: /a.log",
    "Error: x\n    at run (/app/a.js:1:7)\n\nNode.js v20.1.0",
    "Tests:       1 failed, 3 passed, 4 total\nSnapshots:   0 total\nTime:        1 s",
    "error: could not compile `paint` (bin) due to 1 previous error",
    "--- FAIL: TestMix (0.00s)\nFAIL\nFAIL\texample.com/paint\t0.002s",
    "a.c:1:19: error: expected ';'\n    1 | int x\n      |      ^",
    "make: *** [Makefile:2: all] Error 1",
    "java.lang.IllegalStateException: x\n\tat Paint.main(Paint.java:3)",
    "[INFO] BUILD FAILURE\n[INFO] Total time:  1.2 s",
    "Found 2 errors in 1 file (checked 3 source files)",
]


@pytest.mark.parametrize("ending", ENDINGS)
def test_output_that_ends_in_a_failure(ending):
    assert text_failed(ending)
    assert text_failed("working\n" * 1000 + ending + "\n")
    assert text_failed(ending.replace("\n", "\r\n") + "\r\n")


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_middle_is_not_read(ending):
    filler = "a line\n" * WINDOW
    assert not text_failed(f"{filler}{ending}\n{filler}")


@pytest.mark.parametrize(
    "text",
    [
        "Error: no such customer",
        "error: pathspec 'x' did not match\nhint: check the spelling",
        "ls: cannot access 'x': No such file or directory\na.txt",
        "usage: paint COLOUR",
        "Usage: paint [OPTIONS]\nTry again.\n\nError: Got an extra argument",
        traceback() + "\nmixing red\nmixing blue",
        f"a.py:1: DeprecationWarning: old\n{traceback()}\nmixing red",
    ],
)
def test_output_that_begins_with_a_failure(text):
    assert text_failed(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "===== 5 passed, 1 xfailed in 0.12s =====",
        "test result: ok. 3 passed; 0 failed; 0 ignored",
        "1 failed in 0.1s\nagain\n1 passed in 0.1s",
        traceback() + "\nRan 1 test in 0.001s\n\nOK",
        traceback() + "\nCaught it, as expected",
        traceback() + "\nno such colour",
        "Could not mix: no such colour\n" + traceback("main"),
        f"started\n{traceback()}\nrestarted\nready",
        'def mix():\n    raise ValueError("error: no such colour")',
        '    ValueError: no such colour\n    """\n    return 1',
        "paint.py:12:    print('No such file or directory')",
        "docs/a.md:3:Error: this is only an example",
        "name: paint\nstatus: failed",
        "a.c:1:5: warning: unused variable 'x'",
        "bash: warning: setlocale: LC_ALL: cannot change locale",
        "usage: paint [-h]\n\noptions:\n  -h, --help  show this help",
        "Found 0 errors.",
    ],
)
def test_clean_output(text):
    assert not text_failed(text)


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [("a", traceback(), True), ("fatal: x", "b", True), ("a", "b", False)],
)
def test_the_wrapping_of_clipped_output_is_ignored(start, end, expected):
    text = (
        f"<warning>\nToo long.\n</warning><output_head>\n{start}\n</output_head>\n"
        f"<output_tail>\n{end}\n\n</output_tail>"
    )
    assert text_failed(text) is expected
