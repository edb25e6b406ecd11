import pytest

from vouchgate.conversation.request import Tool
from vouchgate.policy.leaks import leaks_call

TOOLS = [
    Tool("bash", schema={"properties": {"command": {}}}),
    Tool("search", schema={"properties": {"input": {}, "query": {}}}),
    Tool("list_rooms", schema={"properties": {}}),
]
BAR = "\uff5c"


@pytest.mark.parametrize(
    "text",
    [
        f'<{BAR}DSML{BAR}invoke name="bash">\n<{BAR}DSML{BAR}parameter name="command">ls',
        'to=functions.bash {"command": "ls reports"}',
        'to=functions.bash <|constrain|>json<|message|>{"command": "ls"}',
        '<|python_start|>{"name": "bash", "parameters": {"command": "ls"}}<|python_end|>',
        'I will look first.\n\n[bash(command="ls reports"), bash(command="du -sh reports")]',
        'Let me check that with bash(command="ls the whole folder")',
        'bash(command="ls")\nThe folder has three files in it.',
        'bash("ls")',
        '```python\nprint(default_api.search(query="ferns"))\n```',
        'Action: search\nAction Input: {"query": "ferns"}',
        "<search>\n<input>ferns</input>\n</search>",
        "<call>bash\n<arg_key>command</arg_key>\n<arg_value>ls</arg_value>",
        '{"tool": "bash", "args": {"command": "ls"}}',
        "{'function': {'name': 'bash', 'arguments': {'command': 'ls'}}}",
        'bash[ARGS]{"command": "ls"}',
        "[list_rooms()]",
        '{"name": "list_rooms"}',
        '{"name": "list_rooms"} {"name": "list_rooms"}',
        '{\n  "arguments": {\n    "cmd": "ls"\n  },\n  "name": "bash"\n}',
        '{"tool": "bash", "command": "ls"}',
        '{"tool_uses": [{"recipient_name": "functions.bash", "parameters": {"cmd": "ls"}}]}',
        'Calling {"name": "bash", "arguments": "{\\"command\\": \\"ls\\"}"}',
        '<|tool_call>call:bash{command:<|"|>ls<|"|>}<tool_call|>',
        "call:bash{command:ls}",
        "ls}<tool_call|>",
        '<TOOLCALL>[{"name": "shell"',
        "<ifm|tool_call>shell",
        '<|START_ACTION|>[{"tool_call_id": "0"',
        'assistantcommentary to=functions.bash json{"command": "ls"}',
        '[Calling tool: bash({"command": "ls"})]',
        'functions.bash:0{"command": "ls"}',
        "Action: search\nAction Input: ferns",
        "name: bash\nparameters:\n  command: ls",
        '**Tool call:** bash\n**Arguments:** {"command": "ls"}',
        '@@bash@@{"command": "ls"}',
        '<call>bash<sep>{"command": "ls"}</call>',
        '`bash(command="ls")`',
        '[bash(cmd="ls")]',
        'to=functions.bash {"cmd": "ls"}',
        "<list_rooms/>",
        'browser.search("ferns")',
        'Sure: {"arguments": {"command": "ls"}, "name": "bash"}',
        'I will check it with bash(command="ls"). Please wait a moment.',
        'Let me look.\n```json\n{"name": "bash", "arguments": {}}\n```\nI will tell you soon.',
        "<bash>ls reports</bash>",
        '<bash command="ls"/>',
        '<|a|>{"name": "list_rooms", "arguments": {}}',
    ],
)
def test_a_call_is_known_by_its_tool_and_its_shape(text):
    assert leaks_call(text, TOOLS)


@pytest.mark.parametrize(
    "text",
    [
        "I ran bash with the command: ls.",
        "I would call `bash(command='ls')`.",
        'Use bash(command="ls") to list the files.',
        'You could write bash(command="ls"), which lists the files.',
        'For example:\n```python\nsearch(query="ferns")\n```\nThat finds every page on ferns.',
        "```python\ndef search(query=None):\n    pass\n```",
        "```bash\ncommand -v ls\n```",
        "The search (query and all) found nothing.",
        'search(query="ferns") returned three pages.',
        "- list_rooms(): gives every room",
        "```python\nprint(hotel.list_rooms())\n```",
        '```python\nre.search("a+", line)\n```',
        'A call looks like this:\n```json\n{"name": "bash", "arguments": {"command": "ls"}}\n```',
        "Qwen wraps its calls in <tool_call> tags.",
        '<input type="search"/>',
        '{"name": "search", "description": "Finds.", "parameters": {"properties": {}}}',
        "I used bash (a shell).",
        'grep(pattern="x")',
        '{"name": "search", "description": "Finds pages."}',
        '{"tool": "bash", "reason": "It can list files."}',
        '{"name": "Ada", "input": "search"}',
        "Put <search>the form</search> in the header of the page.",
        "{\n" * 10_000,
        "search " * 10_000,
    ],
    ids=lambda text: text[:30],
)
def test_talk_of_a_call_is_an_answer(text):
    assert not leaks_call(text, TOOLS)
