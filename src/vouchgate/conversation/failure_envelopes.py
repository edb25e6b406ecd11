"""What a client says about a tool call, in the wrapping that it puts around the output."""

import re

from vouchgate.conversation.failure_json import json_failed

# Every pattern is tied to the place where its client writes it, so that quoted ones do not count.
_STATUS = re.compile(
    # Codex
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines)\b.{0,80}\n){0,4}"
    r"(?:Process exited with code|Exit code:?) (-?\d{1,20})[ \r]{0,4}(?:\n|\Z)"
    # mini-swe-agent. Its JSON is read here too, since that may be long, or cut short.
    r"|(?:<exception>(?s:.{0,2000}?)</exception>\n)?<returncode>(-?\d{1,20})</returncode>"
    r'|\{\s{0,9}"returncode": ?(-?\d{1,20})\s{0,9}[,}]'
    # Roo Code, Cline
    r"|Command executed in terminal.{0,1000}\n?Exit code: (-?\d{1,20})"
    r"|Command (?:failed with|executed successfully \(|executed with) ?exit code (-?\d{1,20})"
)

_CLEAN = re.compile(
    # Codex
    r"(?:(?:Chunk ID|Wall time)\b.{0,80}\n){0,2}Process running with session ID"
    # OpenCode
    r"|<path>.{0,1000}</path>\n<type>|<file>\n|Edit applied successfully|Wrote file successfully"
    # Cline
    r"|The content was successfully saved"
)

_REFUSED = re.compile(
    "|".join(
        (
            # Claude Code, behind a proxy that dropped `is_error`
            r"<tool_use_error>",
            r"File does not exist\.",
            # Codex
            r"Script failed(?:\r?\n|\Z)",
            r"apply_patch verification failed",
            r"unsupported (?:custom tool )?call:",
            r"failed to parse function arguments",
            r"(?:exec_command|write_stdin) failed",
            r"(?:patch|exec command) rejected",
            r"aborted(?: by user|\Z)",
            # OpenCode
            r"Could not find oldString",
            r"Found multiple matches for oldString",
            r"oldString (?:not found|found multiple times|and newString must be different)",
            r"No changes to apply: oldString",
            r"File not found:",
            r"File \S{1,500} (?:not found|has been modified since it was last read)",
            r"Path is a directory, not a file:",
            r"Cannot read binary file:",
            r"Offset \d{1,20} is out of range",
            r"You must read (?:the )?file .{1,500} before overwriting",
            r"The arguments provided to the tool are invalid",
            r"The \S{1,100} tool was called with invalid arguments",
            r"The user rejected permission",
            r"\[?Tool execution (?:aborted|was interrupted)",
            # mini-swe-agent
            r"The last command <command>",
            # Cline, Roo Code, Kilo Code
            r"The tool execution failed",
            r"The user denied this operation",
            r"Unable to apply (?:all )?diff",
            r"Access to .{1,500} is blocked by the \.\w{1,20}ignore",
            r"Tool call repetition limit reached",
            r"The command was terminated after exceeding",
            r"Command executed in terminal.{0,1000}\sProcess terminated by signal",
            r"<files>\s{0,9}<file>\s{0,9}<path>[^<]{0,1000}</path>\s{0,9}<error>",
            r"<error(?:_details)?>",
            r'\{"status": ?"(?:error|denied)"',
            # OpenHands, smolagents, SWE-agent
            r"(?:Call id: .{1,80}\n)?(?:ERROR|Error):\n",
            r"Your proposed edit has introduced new syntax error",
            # CrewAI, LangChain, Continue
            r"I encountered an error while trying to use the tool",
            r"I tried reusing the same input",
            r"\S{1,100} is not a valid tool, try",
            r"\S{1,100} failed (?:with the message:|because the arguments were invalid)",
            r"(?i:tool|function) error:",
            # openai-agents
            r"An error occurred while (?:running the tool|parsing tool arguments)",
            r"Tool '.{1,100}' (?:not found|timed out after)",
            r"Tool execution was not approved",
        )
    )
)

# Codex's headers that carry no status: a script's, and the one around patches and MCP results.
_HEADER = re.compile(
    r"Script (?P<script>completed|terminated|running with cell ID .{1,80})\n"
    r"(?:Wall time\b.{0,80}\n)?(?:Output:\n?)?"
    r"|(?:Chunk ID: .{0,80}\n)?Wall time: .{0,80}\n(?:Original token count: .{0,20}\n)?Output:\n?"
    r"|Command executed\.\n(?:Output:\n?)?"  # Cline's
)
_CLOSING_STATUS = re.compile(  # OpenHands
    r"\[(?:Command finished|The command completed) with exit code (-?\d{1,20})"
    r"(?:\.[^\]\n]{0,40})?\]"
    r"(?:\n\[.{0,300}\]){0,3}\Z"
)
# Inside a command's own output the quotes are escaped, so that cannot match.
_PRINTED_STATUS = re.compile(r'"exit_code": ?(-?\d{1,20})')

_SHELL_NOTE_ENDS = ("</shell_metadata>", "</bash_metadata>")
_SHELL_STOPPED = re.compile(
    r"<(?:shell|bash)_metadata>[^<]{0,300}(?:exceeding timeout|User aborted)[^<]*</\w+>\Z"
)
_LONGEST_SHELL_NOTE = 1000


def verdict_or_output(text: str) -> bool | str:
    """Whether the call failed, where the client says so. Otherwise the output, unwrapped."""
    if header := _HEADER.match(text):
        text = text[header.end() :].lstrip("\n")
        # One script may run many commands, and any of them may fail.
        if header["script"] and (statuses := _PRINTED_STATUS.findall(text)):
            return any(map(int, statuses))
    if status := _STATUS.match(text):
        return any(int(code) for code in status.groups() if code)
    if text.endswith("]") and (status := _CLOSING_STATUS.search(text[-_LONGEST_SHELL_NOTE:])):
        return int(status[1]) != 0
    if _CLEAN.match(text):
        return False
    if _REFUSED.match(text) or _shell_was_stopped(text):
        return True
    verdict = json_failed(text.lstrip())
    return text if verdict is None else verdict


def _shell_was_stopped(text: str) -> bool:
    if text.endswith("]"):  # OpenHands
        return text[-_LONGEST_SHELL_NOTE:].rpartition("\n")[2].startswith("[The command timed out")
    return text.endswith(_SHELL_NOTE_ENDS) and bool(
        _SHELL_STOPPED.search(text[-_LONGEST_SHELL_NOTE:])
    )
