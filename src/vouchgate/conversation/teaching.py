"""Which calls a request's instructions teach the model to write as text.

Showing a form is not enough, since prompts also show the format of an answer. The instructions
must speak of tools too, or of running what the model writes.
"""

import re
from itertools import takewhile

from msgspec import Struct

from vouchgate.conversation import call_forms, tool_roles
from vouchgate.conversation.call_forms import Form, Written
from vouchgate.conversation.memo import memoized
from vouchgate.conversation.messages import parts_in, text_of
from vouchgate.conversation.request import Request

_LONGEST = 200_000
_MARKS = ("</", "```", "Action", '{"', "{\n")
_OF_TOOLS = re.compile(
    r"\b(?:us(?:e|ing)|call(?:ing)?|invoke|through|following|available|these|access to|have|one)"
    r" (?:\w+ ){0,3}(?:tool|function|action)s?\b|\btool[ _-](?:use|call|name)"
    r"|\b(?:tools|functions|actions)(?::|\n| are\b)"
)
_OF_RUNNING = re.compile(
    r"\binteract\w* .{0,30}\b(?:computer|shell|terminal)|\bobservation:|complete_task_and_submit"
    r"|\bwait for (?:a|the|its) (?:\w+ )?(?:response from|result|output|observation)"
    r"|\byou(?: will|'ll)? (?:then )?(?:see|get|receive|be shown) (?:the|its) (?:output|result)"
    r"|\b(?:output|result)s? (?:is|are|will be|comes?) (?:returned|sent back|shown to you|back)"
)
_TOOL_WORDS = ("tool", "function", "action")
_RUNNING_WORDS = ("interact", "observation", "_task_and", "wait for", "output", "result")
_NEAR = 60
_PROGRAMS = ("py", "python", "tool_code", "code")
_ACTION = re.compile(r"Action(?: \d)?: ")


class Teaching(Struct, frozen=True):
    forms: frozenset[Form] = frozenset()
    elements: frozenset[str] = frozenset()
    languages: frozenset[str] = frozenset()  # of the fences that are run
    words: frozenset[str] = frozenset()  # a tool that is taught is named somewhere

    def is_element(self, name: str, has_children: bool) -> bool:
        """Whether the element is meant as a call, if only of a tool that does not exist."""
        looks_so = has_children and ("_" in name or tool_roles.acts(name))
        return name in self.elements or (looks_so and not tool_roles.is_no_tool(name))

    @property
    def answers_by_call(self) -> bool:
        """Such a client runs a call wherever it stands in a reply, even in a fence."""
        return any(map(tool_roles.completes, self.elements))

    def names(self, call: Written) -> bool:
        return call.form is Form.FENCE or self.words.issuperset(call.name.split())


_NOTHING = Teaching()


def taught_by(request: Request) -> Teaching:
    opening = [*takewhile(lambda message: message.is_instruction, request.messages)]
    # A prompt that is all one user message shows that it is an agent's by where it stops.
    if any("Observation" in stop for stop in request.stop):
        opening = [*request.messages[: len(opening) + 1]]
    text = text_of([*request.system, *parts_in(opening)], "\n")[:_LONGEST]
    return _taught_in(text) if any(mark in text for mark in _MARKS) else _NOTHING


@memoized(2**19)
def _taught_in(text: str) -> Teaching:
    elements, languages = _elements(text), _languages(text)
    shown = {
        Form.FUNCTION: call_forms.FUNCTION.search(text),
        Form.LABELLED: call_forms.LABELLED.search(text),
        Form.OBJECT: "{" in text and any(f'"{key}":' in text for key in call_forms.ARGUMENT_KEYS),
        Form.ACTION: _ACTION.search(text) and ("Observation" in text or "Action Input:" in text),
        Form.ELEMENT: elements,
    }
    forms = {form for form, is_shown in shown.items() if is_shown}
    if not (forms or languages):
        return _NOTHING
    lowered = text.lower()
    if not _says(lowered, _OF_RUNNING, _RUNNING_WORDS):
        # No answer is fenced in a language like `bash_command`.
        languages = {name for name in languages if name.endswith("_command")}
        elements -= {*_PROGRAMS, "command"}
        if not _says(lowered, _OF_TOOLS, _TOOL_WORDS):
            forms &= {Form.FUNCTION, Form.LABELLED}
    if not elements:
        forms.discard(Form.ELEMENT)
    if languages:
        forms.add(Form.FENCE)
    if not forms:
        return _NOTHING
    words = {word.rstrip(".-") for word in re.findall(r"[\w.-]+", text)} - {"tool_name"}
    return Teaching(frozenset(forms), frozenset(elements), frozenset(languages), frozenset(words))


def _says(text: str, phrase: re.Pattern[str], words: tuple[str, ...]) -> bool:
    """Search only near `words`, which are far quicker to find."""
    places = (found.start() for word in words for found in re.finditer(word, text))
    return any(phrase.search(text, max(0, at - _NEAR), at + _NEAR) for at in places)


def _elements(text: str) -> set[str]:
    tags = {(name, child) for name, _, child in call_forms.ELEMENT.findall(text)}
    closed = set(re.findall(r"</([\w.-]{1,64})>", text))
    tags = {(name, child) for name, child in tags if name in closed}
    tags = {(name, child) for name, child in tags if not tool_roles.is_no_tool(name)}
    parents = {name for name, child in tags if child}
    names = {name for name, _ in tags} - ({child for _, child in tags} - parents)
    acting = {name for name in names if tool_roles.acts(name) or name in _PROGRAMS}
    ending = set(filter(tool_roles.completes, names))
    # Beside a tool that is plainly one, any element with parameters is one too.
    return acting | ending | parents if acting or ending & parents else set()


def _languages(text: str) -> set[str]:
    shown = set(re.findall(r"```([\w-]{1,40})", text))
    run = {name for name in shown if tool_roles.runs_shell(name)}
    if "Observation:" in text or not run:
        run |= shown.intersection(_PROGRAMS)
    return run or ({""} if "```" in text and "command" in text.lower() else set())
