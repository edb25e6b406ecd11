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
