"""Find a tool call that a model wrote as text, because its server failed to parse it."""

import re
from collections.abc import Mapping, Sequence, Set
from itertools import islice

from vouchgate.conversation.call_forms import ARGUMENT_KEYS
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
_ARGUMENT_KEYS = frozenset(ARGUMENT_KEYS)
_JSON_LINE = re.compile(r"(?:^|[.:`] ?)[ \t]{0,40}+(?:\[\s*+)?\{", re.MULTILINE)
_INLINE_CODE = re.compile(r"(?<!`)`[^`\n]{1,200}`(?!`)")
_WORD = re.compile(r"[\w-]+")
# Between a tool's name and its first argument stand only brackets, markers and wrapping keys.
_WRAPPER = r"(?:arguments|parameters|params|args|(?:tool|action)?[_ ]?input|json|code)\b"
_GLUE = re.compile(
    r"<[^<>\n]{0,40}? name=|<[|\uff5c][^<>\n]{0,40}>|:\d+|[^\w.)}]"
    rf"""|{_WRAPPER}|(?<=[^\w\s"'(,])\w{{1,20}}(?=[^\w\s"',:=)])""",
    re.IGNORECASE,
)
# These follow a name only in a call, even one whose arguments are misnamed.
_CALL_SYNTAX = re.compile(
    r"""\(\s*+(?:["']|\w+=|\{\s*+["'])| ?\{"\w+":"""
    r"|\W{0,4}\n\W{0,4}(?:action input|arguments|args)\W{0,2}:",
    re.IGNORECASE,
)
_AFTER_KEY = re.compile(r"""\\?["']?\s?(?:[:=><]|\w+=)""")
_NO_ARGUMENTS = re.compile(r"\s*[)}]")
_METHOD = re.compile(r"\w\.(?<!functions\.)(?<!tools\.)(?<!api\.)")
_QUALIFIER = re.compile(r"\[?[\w.]+")
_QUOTED = re.compile(r""""(?>(?:[^"\\]|\\.)*)"|'[^'\n]*+'|<[^<>\n]{0,60}>""")
_PROSE = re.compile(r"\b[^\W\d_]{2,},? [^\W\d_]+,? [^\W\d_]{2,}")
_LEAD_IN = re.compile(r"[^\W\d_] [^\W\d_]+ ")
_EXPLAINED = re.compile(r"[\w-]+\([^()\n]*\)[,:]? [^\W\d_]+ \w")
_IN_A_SENTENCE = re.compile(r"(?<=[^\W\d_] )<[^<>\s]{1,30}>(?= (?:tag|token|block|marker)s?\b)")
_AS_EXAMPLE = re.compile(r"\b(?:example|like this|looks? like|would (?:be|look))\b", re.IGNORECASE)
_INTENT = re.compile(r"\b(?:I will|I.ll|I.m going to|Let me)\b")
_LABEL = r"\W{0,2}(?i:action|tool(?: call)?)\W{0,2}:\W{1,3}"
_HANDED_OVER = re.compile(rf"(?:{_LABEL}|.*{_INTENT.pattern}[^`]*: )`[^`]+`")
# A call that is all of a reply's last line needs no names for its arguments.
_BARE_CALL = re.compile(
    rf"(?P<label>{_LABEL})?[`\[/]?(?P<name>[\w-]+)"
    r"(?P<arguments>\([^()]*\)|\[[^\]]*\]| \w+[=:]\S+)(?:, [\w-]+\([^()]*\))*[`\]]?"
)
# Models copy the words in which a client shows them earlier calls.
_NARRATED = re.compile(
    r"^\[?(?:call|invok|execut)(?:ing|ed) (?:the )?(?:tool |function )?\W?([\w-]++)\W?"
    r"[\w ]{0,40}:? ?\{.*\}\]?$",
    re.IGNORECASE | re.MULTILINE,
)
_MOST_GLUE = 40  # pieces
_NEARBY = 2000  # characters
_MOST_MENTIONS = 200


def leaks_call(text: str, tools: Sequence[Tool]) -> bool:
    """A call in inline code, or one that prose goes on to explain, is only talked about."""
    last_line = text.strip().rpartition("\n")[2][-_NEARBY:]
    if not (_INLINE_CODE.fullmatch(text.strip()) or _HANDED_OVER.fullmatch(last_line)):
        text = _IN_A_SENTENCE.sub("", _INLINE_CODE.sub("", text))
    by_name = {tool.name.rpartition(".")[2]: tool for tool in tools}
    if _MARKUP.search(text) or _has_json_call(text, by_name) or _ends_on_call(text, by_name):
        return True
    if any(name in by_name for name in _NARRATED.findall(text)):
        return True
    mentions = [word for word in _WORD.finditer(text) if word[0] in by_name]
    return any(
        _has_arguments(text, word.end(), by_name[word[0]]) and not _is_example(text, word.start())
        for word in mentions[-_MOST_MENTIONS:]
    )


def _parameters(tool: Tool) -> Set[str]:
    properties = (tool.schema or {}).get("properties")
    return properties.keys() if isinstance(properties, dict) else set()


def _ends_on_call(text: str, by_name: Mapping[str, Tool]) -> bool:
    before, _, line = text.strip().rpartition("\n")
    call = _BARE_CALL.fullmatch(line[-_NEARBY:])
    if not (call and (tool := by_name.get(call["name"]))) or before.count("```") % 2:
        return False
    lead_in = before.rstrip().rpartition("\n")[2]
    is_signature = {*_WORD.findall(call["arguments"])} <= _parameters(tool)
    is_shown = lead_in and not (call["label"] or _INTENT.search(lead_in))
    return not (is_signature or is_shown)


def _has_json_call(text: str, by_name: Mapping[str, Tool]) -> bool:
    """Is there an object with a tool's name, and with arguments or nothing else?"""
    for opening in islice(_JSON_LINE.finditer(text), _MOST_MENTIONS):
        nearby = text[opening.start() : opening.start() + _NEARBY].partition("\n\n")[0]
        keys = set(_KEY.findall(nearby))
        if {"description", "parameters", "properties"} <= keys and "arguments" not in keys:
            continue  # a tool's definition
        for tool in (by_name[name] for name in _NAMED.findall(nearby) if name in by_name):
            is_bare = len(keys) == 1 and not _parameters(tool)
            is_call = is_bare or keys & _ARGUMENT_KEYS or (keys - {"name"}) & _parameters(tool)
            if is_call and not _is_shown_as_example(text, opening.end()):
                return True
    return False


def _has_arguments(text: str, start: int, tool: Tool) -> bool:
    """Does a bracket follow the name, and then one of the tool's own parameters, or none?"""
    keys, place = _parameters(tool), start
    name = tool.name.rpartition(".")[2]
    is_method = _is_method(text, start - len(name))
    if not is_method and _CALL_SYNTAX.match(text, start):
        return True
    is_tag = text.endswith(f"<{name}", 0, start)
    if is_tag and text.startswith(">", start) and f"</{name}>" in text[start : start + _NEARBY]:
        return True
    if is_tag and not keys and text.startswith(("/>", " />"), start):
        return True
    for _ in range(_MOST_GLUE):
        glue, word = text[start:place], _WORD.match(text, place)
        is_open = is_tag or any(opening in glue for opening in ("(", "{", "<", "parameters:\n"))
        if is_open and word and word[0] in keys and _AFTER_KEY.match(text, word.end()):
            return True
        is_empty = glue.endswith(("(", "{")) and _NO_ARGUMENTS.match(text, place)
        if is_empty and not (keys or is_method):
            return True
        if not (more := _GLUE.match(text, place)):
            break
        place = more.end()
    return False


def _is_method(text: str, start: int) -> bool:
    """As in `datetime.now()`. A dotted name that opens a line outside code may be a namespace."""
    if start < 2 or not _METHOD.match(text, start - 2):
        return False
    opens_line = _QUALIFIER.fullmatch(text, text.rfind("\n", 0, start) + 1, start)
    return bool(text.count("```", 0, start) % 2 or not opens_line)


def _is_example(text: str, start: int) -> bool:
    before = text[max(text.rfind("\n", 0, start) + 1, start - _NEARBY) : start]
    if before.rstrip().endswith(("def", "function")) or _is_shown_as_example(text, start):
        return True
    if _INTENT.search(before):
        return False
    after = _QUOTED.sub("", text[start : start + _NEARBY])
    if _EXPLAINED.match(after):
        return True
    is_fenced = text.count("```", 0, start) % 2
    if not (is_fenced or _LEAD_IN.search(_QUOTED.sub("", before)) or before.istitle()):
        return False
    return bool(_PROSE.search(after))


def _is_shown_as_example(text: str, start: int) -> bool:
    """Models fence their real calls too, so the words before the fence must say so."""
    before, is_fenced = text[:start].rpartition("```")[0], text.count("```", 0, start) % 2
    lead_in = before.rstrip().rpartition("\n")[2]
    return bool(is_fenced and _AS_EXAMPLE.search(lead_in) and not _INTENT.search(lead_in))
