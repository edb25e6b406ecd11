"""Tell what a person wrote from what a client put into the conversation."""

import re

from vouchgate.conversation.churn import without_environment

CLIENT_TAGS = (
    # Claude Code
    r"system-reminder|task-notification|local-command-[a-z-]+|command-(?:name|message|args)"
    r"|tools-used-before-summary|bash-(?:input|stdout|stderr)|ide_[a-z_]+"
    # Codex
    r"|environment_context|user_instructions|subagent_notification|turn_aborted|skill"
    # Cline, Roo Code, Kilo Code, and their like
    r"|(?:environment|workspace|editor|system)[-_](?:details|state|info|reminder|notice)"
    r"|explicit_instructions|hook_context"
    # OpenHands, Goose
    r"|EXTRA_INFO|REPOSITORY_INFO|REPOSITORY_INSTRUCTIONS|RUNTIME_INFORMATION|info-msg"
)
_OPENING_TAG = re.compile(rf"\s*<({CLIENT_TAGS})(?: [^<>]*)?>")
_TAG = re.compile(rf"<(/?)({CLIENT_TAGS})(?: [^<>]*)?>")
_MOST_BLOCKS = 100  # in one text, since the search for each one's end may read all of it

# How a client asks for a summary of its own history.
SUMMARY_REQUESTS = (
    "CRITICAL: Respond with TEXT ONLY",  # Claude Code
    "Output token limit hit again, so this summary is too long",
    "You are performing a CONTEXT CHECKPOINT",  # Codex
    "Provide a detailed prompt for continuing our conversation above",  # OpenCode
    "Here is the conversation so far:\n\n<conversation>",
    "Create a new anchored summary from the conversation history",
    "Update the anchored summary below",
)
# How a client resumes from that summary. Claude Code's summary takes the task's place.
_AFTER_SUMMARY = (
    "Another language model started to solve",  # Codex
    "Continue if you have next steps",  # OpenCode
)
SUMMARY_QUESTION = "What did we do so far?"  # OpenCode shows its summary as the answer to this
RESUMPTIONS = ("This session is being continued from", *_AFTER_SUMMARY)
RESUMED_TASK = "[TASK RESUMPTION]"  # Cline, which may add a new message to it

_CLIENT_PREFIXES = (
    *SUMMARY_REQUESTS,
    *_AFTER_SUMMARY,
    # Claude Code
    "Base directory for this skill:",
    "Stop hook feedback:",
    "Tool loaded.",
    "Output token limit hit",
    "[Your previous response had no visible output",
    "Your tool call was malformed and could not be parsed",
    "The previous response failed to produce a valid tool call",
    # Codex
    "# AGENTS.md instructions",
    # OpenCode
    "Attached image(s) from tool result:",
    "Attached media from tool result:",
    # mini-swe-agent
    "Tool call error:",
    "Format error:",
    "Your previous response reached the output token limit",
    "Please always provide EXACTLY ONE action",
    # Cline, Roo Code, Kilo Code
    "[ERROR] You did not use a tool",
    "Skipping tool [",
    RESUMED_TASK,
    "# TODO LIST UPDATE REQUIRED",
    "# task_progress ",
    # CrewAI
    "Analyze the tool result. If requirements are met",
    # OpenHands, SWE-agent
    "Please continue working on the task on whatever approach",
    "Please continue on whatever approach",
    "Your output was not formatted correctly",
    "Missing required parameters for function '",
)
_INTERRUPTION = re.compile(r"\A\[Request interrupted by user[^\]]{0,40}\]\s*")
_ATTRIBUTION = "x-anthropic-billing-header:"


def after_client_blocks(text: str) -> str:
    start = 0
    for _ in range(_MOST_BLOCKS):
        opening_tag = _OPENING_TAG.match(text, start)
        if not (opening_tag and (end := _block_end(text, opening_tag))):
            break
        start = end
    return text[start:].strip()


def _block_end(text: str, opening_tag: re.Match[str]) -> int | None:
    """Find the end of the block that `opening_tag` begins.

    A block may quote a file or a tool's output that holds the same tag, paired or not.
    """
    depth, end = 1, None
    for tag in _TAG.finditer(text, opening_tag.end()):
        closes, name = tag.groups()
        if depth <= 0 and not closes:
            break
        if name == opening_tag[1]:
            depth, end = (depth - 1, tag.end()) if closes else (depth + 1, end)
    return end


def written_by_person(text: str, route_prefixes: tuple[str, ...] = ()) -> str:
    """`text` without the client's leading blocks: empty if the client wrote all of it."""
    rest = _INTERRUPTION.sub("", without_environment(after_client_blocks(text)))
    return "" if rest.startswith(_CLIENT_PREFIXES + route_prefixes) else rest


def without_attribution(text: str) -> str:
    """Remove Claude Code's attribution line, which differs from one request to the next."""
    return text.partition("\n")[2].lstrip("\n") if text.startswith(_ATTRIBUTION) else text
