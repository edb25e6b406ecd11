"""Read from a refusal which of a call's settings to drop or replace, in any format.

A setting is a field's name, or `field.key`. Only those that leave the question as it is are here.
"""

import re
from collections.abc import Mapping, Set
from typing import NamedTuple

from vouchgate.conversation.messages import Json
from vouchgate.errors import BackendError, Fault
from vouchgate.wire.documents import Fields, dump, read, salvage
from vouchgate.wire.faults import words_of
from vouchgate.wire.forced_choice import forced_in, relaxed
from vouchgate.wire.messages.write_request import without_thinking_edits

Changes = Mapping[str, object]  # each setting's new value. None drops it.


class Leeway(NamedTuple):
    """How freely one call may be corrected."""

    rewritten: bool  # the gateway wrote its fields, and not the client
    fixed: Set[str] = frozenset()  # the operator's fields
    switches: Set[str] = frozenset()  # added on the chance that the server knows them


_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")
_COMMON_LEVELS = ("low", "medium", "high")
_EFFORTS = ("reasoning_effort", "reasoning.effort", "output_config.effort")
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty")
# A model that refuses one value of these may well take another.
_BY_VALUE = (*_EFFORTS, "store", "include", "service_tier", "verbosity", "text.verbosity")
# These are everyday words too, so they count only where a refusal calls them a field.
_WORDS = ("user", "store", "metadata", "include", "seed", "usage", "prediction")

_EFFORT = (
    r"effort|(?:think|reasoning) (?:value|level)|thinking level|support (?:thinking|reasoning)"
    r"|reasoning is mandatory"
)
_MENTIONS = {
    setting: re.compile(words or setting.rpartition(".")[2].replace("_", "_?"), re.IGNORECASE)
    for setting, words in {
        **dict.fromkeys((*_SAMPLING, "repetition_penalty", "verbosity", "text.verbosity")),
        **dict.fromkeys(("prompt_cache_key", "prompt_cache_retention", "safety_identifier")),
        **dict.fromkeys(("parallel_tool_calls", "service_tier", "client_metadata")),
        **dict.fromkeys(("context_management", "enable_thinking", "reasoning.summary")),
        "stream_options": "stream_options|include_usage",
        "chat_template_kwargs": "chat_template_kwargs|enable_thinking",
        "reasoning": "support (?:thinking|reasoning)|reasoning is mandatory",
        "frequency_penalty": r"frequency_?penalty|\Apenalty",
        "presence_penalty": r"presence_?penalty|\Apenalty",
        "thinking": r"adaptive|thinking\.type|support (?:extended )?thinking",
    }.items()
}
_SWITCHES = {
    "chat_template_kwargs": "chat_template_kwargs|enable_thinking",
    "reasoning_effort": _EFFORT,
    "reasoning": rf"{_EFFORT}|\breasoning\b",
    "thinking": "thinking|adaptive",
    "logprobs": "logprobs",
    "top_logprobs": "logprobs",
}
_UNKNOWN_FIELDS = re.compile(
    r"(?:unknown|unsupported|unrecognized|unexpected)(?: \w+)? (?:name|param\w*|field|arguments?)"
    r"(?: supplied)?:? ([\w.]+(?:, [\w.]+)*)"
    r"|(?<![\w.])([\w.]+)(?: (?:is|are) (?:not supported|unsupported|deprecated)|: extra inputs)"
    r"|extra_forbidden, ?loc: ?[\[(]body, ?(\w+)[\])]"
    r"|param: ?([\w.]+), ?code: ?(?:unsupported|unknown)_",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(
    r"support|deprecated|unknown|unrecogni[sz]ed|compatible|\bonly\b|cannot|may not|must be unset"
    r"|not (?:permitted|allowed|available|accept|enabled)",
    re.IGNORECASE,
)
_BAD_VALUE = re.compile(
    r"\brange\b|between|less than|greater than|m(?:in|ax)imum|too long|invalid type|a valid \w",
    re.IGNORECASE,
)
_IN_THE_HISTORY = re.compile(r"\b(?:messages|input|tools)(?:[.\[]|, ?)\d")
_FORCING = re.compile(r"tool.?choice|forced? tool", re.IGNORECASE)
_BAD_CHOICE = re.compile(rf"{_UNSUPPORTED.pattern}|invalid |(?:must|should) be", re.IGNORECASE)
_WANTS_STRING = re.compile(r"string|(?:one of|should be|values).{0,40}required", re.IGNORECASE)
# Claude behind a Chat host, in a tool loop that another model began.
_NO_THINKING_BLOCK = re.compile(r"expected thinking or redacted_thinking", re.IGNORECASE)
# These refusals ask for a setting that the call may lack, and depend on its history or its stream.
_DEMANDS: dict[str, Changes] = {
    "content[].thinking in the thinking mode must be passed": {"thinking": {"type": "disabled"}},
    "enable_thinking must be set to false": {"enable_thinking": False},
}
_MOST_LOGPROBS = re.compile(r"top_logprobs: must be less than or equal to (\d\d?)\b")


def called_for(error: BackendError, sent: Fields, leeway: Leeway) -> Changes:
    if error.fault not in (Fault.REFUSED, Fault.NOT_FOUND, Fault.SERVER):
        return {}
    said = words_of(error)
    if "tool_choice" in sent and _FORCING.search(said) and _BAD_CHOICE.search(str(error)):
        return _weaker_choice(sent, said)
    if demanded := _demanded(said):
        return demanded
    if leeway.rewritten and (most := _MOST_LOGPROBS.search(said)):
        return {"top_logprobs": int(most[1])}
    changes: dict[str, object] = dict.fromkeys(_unknown_fields(said) & {*_MENTIONS, *_WORDS})
    if error.fault is Fault.REFUSED:  # another kind of error may quote what the model wrote
        changes |= {
            name: None
            for name in leeway.switches
            if re.search(_SWITCHES.get(name, name), said, re.I)
        }
        changes |= _other_efforts(sent, said, leeway)
        changes = _present(changes, sent, leeway) or _mentioned(error, said, leeway)
    changes = _present(changes, sent, leeway)
    if {"temperature", "top_p"} <= changes.keys() and "both" in said:
        del changes["temperature"]
    if "thinking" in changes and "adaptive" in said and _value(sent, "thinking.type") == "enabled":
        changes["thinking"] = {"type": "adaptive"}
    return changes


def is_about_this_call(error: BackendError) -> bool:
    """One client's bad value must not cost the others their setting."""
    said = words_of(error)
    is_of_value = _BAD_VALUE.search(str(error)) and not re.search(_EFFORT, said)
    is_of_history = _NO_THINKING_BLOCK.search(said) or _demanded(said)
    return bool((is_of_value and not _FORCING.search(said)) or is_of_history)


def situation(fields: Fields, setting: str) -> bytes | None:
    """All that a refusal of the setting may depend on. None if the call lacks the setting."""
    if (value := _value(fields, setting)) is None:
        return None
    if setting == "tool_choice":
        forced = forced_in(fields)
        return dump([bool(forced.name) if forced else str(value)[:40], _thinks(fields)])
    if setting in _SAMPLING:
        return dump([_thinks(fields), setting == "top_p" and "temperature" in fields])
    if setting == "thinking":
        return dump(_value(fields, "thinking.type"))[:100]
    if setting == "reasoning":
        return dump(_value(fields, "reasoning.effort"))[:100]
    return dump(value)[:100] if setting in _BY_VALUE else b""


def corrected(fields: Fields, changes: Changes) -> Fields:
    for setting, value in changes.items():
        name, _, key = setting.partition(".")
        if setting == "tool_choice" and isinstance(value, str):
            fields = relaxed(fields, value)
        elif setting == "tool_choice":
            fields = _put(relaxed(fields, "auto"), name, None)
        elif key and name in fields:
            holder = _put(salvage(read(fields, name), Json) or {}, key, value)
            fields = _put(fields, name, holder or None)
        elif not key:
            fields = _put(fields, name, value)
    stops_thinking = changes.get("thinking", True) in (None, {"type": "disabled"})
    return without_thinking_edits(fields) if stops_thinking else fields


def _demanded(said: str) -> Changes:
    return next((changes for words, changes in _DEMANDS.items() if words in said), {})


def _put(holder: Json, key: str, value: object) -> Json:
    if value is None:
        return {name: kept for name, kept in holder.items() if name != key}
    return holder | {key: value}


def _value(fields: Fields, setting: str) -> object:
    name, _, key = setting.partition(".")
    return (salvage(read(fields, name), Json) or {}).get(key) if key else read(fields, name)


def _thinks(fields: Fields) -> bool | None:
    """None if that is left to the model."""
    given = [_value(fields, one) for one in (*_EFFORTS, "thinking.type", "enable_thinking")]
    stated = [value not in ("none", "disabled", False) for value in given if value is not None]
    return all(stated) if stated else None


def _present(changes: Changes, sent: Fields, leeway: Leeway) -> dict[str, object]:
    return {
        setting: value
        for setting, value in changes.items()
        if setting.partition(".")[0] not in leeway.fixed and _value(sent, setting) is not None
    }


def _unknown_fields(said: str) -> set[str]:
    lists = ("".join(groups) for groups in _UNKNOWN_FIELDS.findall(said))
    return {name.rstrip(".") for names in lists for name in names.split(", ")}


def _mentioned(error: BackendError, said: str, leeway: Leeway) -> dict[str, object]:
    """A value of the client's own that is out of range is the client's to hear of."""
    is_unsupported = _UNSUPPORTED.search(str(error)) and not _BAD_VALUE.search(str(error))
    if (
        _IN_THE_HISTORY.search(said)
        or "prefill" in said
        or not (leeway.rewritten or is_unsupported)
    ):
        return {}
    return {setting: None for setting, words in _MENTIONS.items() if words.search(said)}


def _weaker_choice(sent: Fields, said: str) -> Changes:
    if forced := forced_in(sent):
        return {"tool_choice": "required" if forced.name and _WANTS_STRING.search(said) else "auto"}
    return {"tool_choice": None} if read(sent, "tool_choice") == "auto" else {}


def _other_efforts(sent: Fields, said: str, leeway: Leeway) -> Changes:
    listed = [level for level in _LEVELS if re.search(rf"(?<![\w-]){level}(?![\w-])", said)]
    is_about_effort = re.search(_EFFORT, said, re.IGNORECASE) or _NO_THINKING_BLOCK.search(said)
    is_about_value = "supported value" in said.lower() and "verbosity" not in said
    return {
        setting: _nearest(level, listed)
        for setting in _EFFORTS
        if setting.partition(".")[0] not in leeway.switches
        and (level := _value(sent, setting)) is not None
        and (is_about_effort or (is_about_value and level in listed))
    }


def _nearest(level: object, listed: list[str]) -> str | None:
    """Of the levels that a refusal lists. One that names only the bad level gets a common one."""
    others = [other for other in listed if other not in (level, "none")]
    if not others and level in listed and level not in _COMMON_LEVELS:
        others = [*_COMMON_LEVELS]
    if level not in _LEVELS or not others:
        return None
    place, middle = _LEVELS.index(level), _LEVELS.index("medium")
    return min(others, key=lambda one: [abs(_LEVELS.index(one) - at) for at in (place, middle)])
