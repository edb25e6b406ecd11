"""Tell what a person wrote from what a client put into a user message."""

import re

_CLIENT_TAG = re.compile(
    r"\s*<("
    # Claude Code
    r"system-reminder|task-notification|local-command-[a-z-]+|command-(?:name|message|args)"
    r"|tools-used-before-summary|bash-(?:input|stdout|stderr)|ide_[a-z_]+"
    # Codex
    r"|environment_context|user_instructions|subagent_notification|turn_aborted"
    r")(?: [^<>]*)?>"
)

_CLIENT_PREFIXES = (
    # Claude Code
    "[Request interrupted by user",
    "Base directory for this skill:",
    # Codex
    "# AGENTS.md instructions",
    # mini-swe-agent
    "Tool call error:",
    "Format error:",
    "Your previous response reached the output token limit",
    "Please always provide EXACTLY ONE action",
)


def written_by_person(text: str, own_prefixes: tuple[str, ...] = ()) -> str:
    """`text` without the client's leading blocks: empty if the client wrote all of it."""
    start = 0
    while opening := _CLIENT_TAG.match(text, start):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            break
        start = end + len(closing)
    rest = text[start:].strip()
    return "" if rest.startswith(_CLIENT_PREFIXES + own_prefixes) else rest
