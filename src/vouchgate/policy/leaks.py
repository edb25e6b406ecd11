"""Find a tool call that a model wrote as text, because its server failed to parse it."""

import re
from collections.abc import Mapping, Sequence, Set
from itertools import islice

from vouchgate.conversation.request import Tool

# These give a call away even where it names no offered tool, or was cut off.
_MARKUP = re.compile(
    r"</?(?:\w+[:|])?(?:tool_?calls?|function_calls?|tool_use|tool_code)\|?>"
    r"|<(?:\w+:)?invoke name=|<function=\w|\[TOOL_(?:CALLS|REQUEST)\]|```tool_(?:call|code)"
    r"|<[|\uff5c](?:python_tag|tool.calls?|function_call|start_action|channel\|>commentary to=)",
    re.IGNORECASE,
)
# A JSON object that names a tool. Its keys may come in any order.
_NAMED = re.compile(
    r"""["'](?:name|tool|function|action|(?:tool|function|recipient)_?name)["']: ?"""
    r"""["'](?:[\w-]{1,64}\.)?([\w-]{1,128})["']""",
    re.IGNORECASE,
)
_KEY = re.compile(r"""["']([\w-]{1,64})["']:""")
_ARGUMENT_KEYS = {"arguments", "parameters", "params", "args", "input", "tool_input"}
_JSON_LINE = re.compile(r"^[ \t]*+(?:\[\s*+)?\{", re.MULTILINE)
_INLINE_CODE = re.compile(r"(?<!`)`[^`\n]{1,200}`(?!`)")
_WORD = re.compile(r"[\w-]+")
# Between a tool's name and its first argument stand only brackets, markers and wrapping keys.
_WRAPPER = r"(?:arguments|parameters|params|args|(?:tool|action)?[_ ]?input|json|code)\b"
_GLUE = re.compile(
    rf"""(?:[\s\\"'`:,=>({{\[\]]|<[^<>\n]{{0,40}}? name=|<[|\uff5c][^<>\n]{{0,40}}>"""
    rf"|</\w+>|<arg_key>|<|{_WRAPPER})",
    re.IGNORECASE,
)
_AFTER_KEY = re.compile(r"""\\?["']?\s?(?:[:=><]|\w+=)""")
_NO_ARGUMENTS = re.compile(r"""\s*[)}]""")
_QUOTED = re.compile(r""""(?>(?:[^"\\]|\\.)*)"|'[^'\n]*+'|<[^<>\n]{0,60}>""")
_PROSE = re.compile(r"\b[^\W\d_]{2,},? [^\W\d_]+,? [^\W\d_]{2,}")
_LEAD_IN = re.compile(r"[^\W\d_] [^\W\d_]+ ")
_MOST_GLUE = 40  # pieces
_NEARBY = 2000  # characters
_MOST_MENTIONS = 200


def leaks_call(text: str, tools: Sequence[Tool]) -> bool:
    """A call in inline code, or one that prose goes on to explain, is only talked about."""
    text = _INLINE_CODE.sub("", text)
    by_name = {tool.name.rpartition(".")[2]: tool for tool in tools}
    if _MARKUP.search(text) or _has_json_call(text, by_name):
        return True
    mentions = [word for word in _WORD.finditer(text) if word[0] in by_name]
    return any(
        _has_arguments(text, word.end(), by_name[word[0]]) and not _is_example(text, word.start())
        for word in mentions[-_MOST_MENTIONS:]
    )


def _parameters(tool: Tool) -> Set[str]:
    properties = (tool.schema or {}).get("properties")
    return properties.keys() if isinstance(properties, dict) else set()


def _has_json_call(text: str, by_name: Mapping[str, Tool]) -> bool:
    """Does a line open an object with a tool's name, and with arguments or nothing else?"""
    for opening in islice(_JSON_LINE.finditer(text), _MOST_MENTIONS):
        nearby = text[opening.start() : opening.start() + _NEARBY].partition("\n\n")[0]
        keys = set(_KEY.findall(nearby))
        for tool in (by_name[name] for name in _NAMED.findall(nearby) if name in by_name):
            is_bare = keys == {"name"} and not _parameters(tool)
            if is_bare or keys & _ARGUMENT_KEYS or (keys - {"name"}) & _parameters(tool):
                return True
    return False


def _has_arguments(text: str, start: int, tool: Tool) -> bool:
    """Does a bracket follow the name, and then one of the tool's own parameters, or none?"""
    keys, place = _parameters(tool), start
    if text.startswith(('("', "('"), start):
        return True
    name = tool.name.rpartition(".")[2]
    is_tag = text.endswith(f"<{name}", 0, start)
    if is_tag and text.startswith(">", start) and f"</{name}>" in text[start : start + _NEARBY]:
        return True
    for _ in range(_MOST_GLUE):
        glue, word = text[start:place], _WORD.match(text, place)
        is_open = is_tag or any(bracket in glue for bracket in "({<")
        if is_open and word and word[0] in keys and _AFTER_KEY.match(text, word.end()):
            return True
        if not keys and glue.endswith(("(", "{")) and _NO_ARGUMENTS.match(text, place):
            return True
        if not (more := _GLUE.match(text, place)):
            break
        place = more.end()
    return False


def _is_example(text: str, start: int) -> bool:
    before = text[max(text.rfind("\n", 0, start) + 1, start - _NEARBY) : start]
    if before.rstrip().endswith(("def", "function")):
        return True
    is_fenced = text.count("```", 0, start) % 2
    if not (is_fenced or _LEAD_IN.search(_QUOTED.sub("", before)) or before.istitle()):
        return False
    return bool(_PROSE.search(_QUOTED.sub("", text[start : start + _NEARBY])))
