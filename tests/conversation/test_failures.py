import pytest

from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import Text, ToolResult

CODEX = "Chunk ID: 4f\nWall time: 0.1 seconds\n{}\nOriginal token count: 3\nOutput:\n{}"


@pytest.mark.parametrize(
    ("text", "is_error", "expected"),
    [
        ("fine", True, True),
        ('{"returncode": 1}', False, False),
        (CODEX.format("Process exited with code 3", "fine"), None, True),
        (CODEX.format("Process exited with code 0", "Exit code: 1\n1 failed"), None, False),
        (CODEX.format("Process running with session ID 6", "error: x"), None, False),
        ("Exit code: 10\nWall time: 1", None, True),
        ("Exit code 0", None, False),
        ("<returncode>-9</returncode>\n<output></output>", None, True),
        ('{\n "returncode": 3, "output": ""}', None, True),
        ('{"exit_code": 0, "error": "a warning"}', None, False),
        ('{"output": "", "metadata": {"exit_code": 2}}', None, True),
        ('{"error": {"code": 404}}', None, True),
        ('{"error": null, "rows": []}', None, False),
        ('{"error": ""}', None, False),
        ('The log says:\nExit code: 3\n{"error": "x"}\nand then it goes on.', None, False),
    ],
)
def test_structure_decides(text, is_error, expected):
    assert failed(ToolResult("id", (Text(text),), is_error)) is expected


def judge(*blocks):
    return failed(ToolResult("id", tuple(map(Text, blocks))))


CRASH = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 1'
SCRIPT = "Script {}\nWall time 0.1 seconds\nOutput:\n"
PATCH = "Wall time: 0.0000 seconds\nOutput:\nExit code: {}\nWall time: 0 seconds\nOutput:\n{}"
SHELL_NOTE = "(no output)\n\n<shell_metadata>\n{}\n</shell_metadata>"
TIMEOUT = SHELL_NOTE.format("shell tool terminated command after exceeding timeout 1000 ms.")
REMINDER = "<system-reminder>\n{}\n</system-reminder>"


@pytest.mark.parametrize(("is_error", "expected"), [(False, False), (True, True), (None, True)])
def test_text_counts_only_without_the_flag(is_error, expected):
    assert failed(ToolResult("id", (Text(CRASH),), is_error)) is expected


@pytest.mark.parametrize(
    "text",
    [
        PATCH.format(1, ""),
        "Wall time: 0.0 seconds\nOutput:\napply_patch verification failed: no such lines",
        "apply_patch verification failed: Failed to find expected lines in calc.py:\n    x",
        "unsupported call: no_such_tool",
        "failed to parse function arguments: missing field `cmd` at line 1 column 2",
        SCRIPT.format("failed") + '{"exit_code":0}',
        "Could not find oldString in the file. It must match exactly.",
        "File not found: /home/user/project/missing.py",
        "The arguments provided to the tool are invalid: Invalid input for tool bash",
        "The edit tool was called with invalid arguments: SchemaError(Missing key)",
        TIMEOUT,
        '{"returncode": 2, "output": "cut sh',
        "<exception>timed out</exception>\n<returncode>-1</returncode>\n<output></output>",
        "An error occurred while running the tool. Please try again.",
        "Tool 'search' timed out after 3 seconds.",
        '{"isError": true, "content": []}',
        ' {"exitCode": "2"}',
    ],
)
def test_a_client_reports_a_failure(text):
    assert judge(text)


@pytest.mark.parametrize(
    "text",
    [
        PATCH.format(0, CRASH),
        CODEX.format("Process exited with code 0", TIMEOUT),
        f"<returncode>0</returncode>\n<output>\n<returncode>1</returncode>\n{CRASH}",
        '{"returncode": 0, "output": "{\\"returncode\\": 1}"}',
        f"<path>/a.log</path>\n<type>file</type>\n<content>\n1: x\n{CRASH}\n</content>",
        SHELL_NOTE.format("output was truncated"),
        TIMEOUT + "\nis how a timeout looks.",
        "Notes\nExit code: 3",
        "Notes\nFile not found: x\nScript failed\nunsupported call: y",
        "Script failed is what Codex says.",
        'The reply had "exit_code":3 in it.',
        '{"rows": [{"error": "x", "exit_code": 3}]}',
        '{"exit_code": null}',
    ],
)
def test_an_envelope_counts_only_in_its_place(text):
    assert not judge(text)


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (['{"chunk_id":"b","exit_code":3,"output":"boom\\n"}'], True),
        (['{"exit_code":0,"output":"\\"exit_code\\":3"}'], False),
        (['{"exit_code":0}', '{"exit_code":1}', '{"exit_code":0}'], True),
        (['[{"status": "fulfilled", "value": {"exit_code": 2}}]'], True),
        (['{"exit_code":0}', CRASH], False),
        (['{"session_id":7,"output":"error: x"}'], False),
        (["{}"], False),
        ([], False),
        ([CRASH], True),
    ],
)
def test_a_completed_script_is_judged_by_what_it_printed(printed, expected):
    assert judge(SCRIPT.format("completed"), *printed) is expected


@pytest.mark.parametrize("reminder", [REMINDER.format("Error: x"), REMINDER.format("x\n" * 9000)])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CRASH, True),
        (TIMEOUT, True),
        ('{"error": "x"}', True),
        ("Exit code 1", True),
        ("ok", False),
    ],
)
def test_reminders_change_nothing(reminder, text, expected):
    assert judge(f"{text}\n\n{reminder}\n{reminder}\n") is expected
    assert judge(reminder, text) is expected
    assert judge(text.replace("\n", f"\n{reminder}", 1)) is expected


def test_a_quoted_opening_tag_hides_nothing():
    assert judge(f"<system-reminder> is a tag\n{CRASH}\n{REMINDER.format('x')}")


@pytest.mark.parametrize(
    "text",
    ['{"a":' * 50_000 + "}", '{"a": "\ud800"}', '{"error": 1e999', "Exit code: " + "9" * 9000],
    ids=["deep", "surrogate", "cut", "long number"],
)
def test_broken_structure_is_just_text(text):
    assert not judge(text)


@pytest.mark.parametrize(
    "text",
    [
        "Access to .env is blocked by the .clineignore file.",
        "Tool call repetition limit reached for ls.",
        "The command was terminated after exceeding 5s.",
        "Command executed in terminal in '/a'. Process terminated by signal SIGKILL",
        "<files>\n<file><path>a</path><error>ENOENT</error></file>\n</files>",
        "a\n[The command completed with exit code 130. CTRL+C was sent.]",
        "a\n[The command timed out after 9 seconds.]",
        "I encountered an error while trying to use the tool.",
        "I tried reusing the same input.",
        "fly is not a valid tool, try one of [walk].",
        "read_file failed with the message: gone",
    ],
)
def test_a_clients_report_of_failure_counts_unless_it_is_quoted(text):
    assert (judge(text), judge(f"The log says:\n{text}\nand goes on.")) == (True, False)
