"""Ask in other ways for the call that `tool_choice` forces, where a model refuses to be forced."""

from typing import NamedTuple

from vouchgate.conversation.messages import Json
from vouchgate.wire.documents import Fields, dump, read, salvage
from vouchgate.wire.mending import object_at, objects_in


class Forced(NamedTuple):
    name: str | None  # None: any of the tools


def forced_in(fields: Fields) -> Forced | None:
    """None also if the tool is not on offer, which is the client's own mistake."""
    choice = read(fields, "tool_choice")
    given = salvage(choice, Json) or {}
    if choice == "required" or given.get("type") == "any":
        return Forced(None) if "tools" in fields else None
    name = _name_in(given)
    return Forced(name) if name and _tools_named(fields, name) else None


def relaxed(fields: Fields, mode: str) -> Fields:
    """Offer only the tool that is named, under `mode`. "auto" also gets an instruction."""
    if not (forced := forced_in(fields)):
        return fields
    choice = salvage(read(fields, "tool_choice"), Json) or {}
    fields = fields | {"tool_choice": mode}
    is_bound = False
    if choice.get("type") in ("any", "tool"):  # Messages
        kept = {key: value for key, value in choice.items() if key != "name"}
        fields["tool_choice"] = kept | {"type": "any" if mode == "required" else mode}
        is_bound = b'"signature"' in dump(fields.get("messages"))  # to the list of tools too
    if forced.name and not is_bound:
        fields["tools"] = _tools_named(fields, forced.name)
    if mode == "required":
        return fields
    which = f"the tool `{forced.name}`" if forced.name else "one of the tools"
    return _instructed(fields, f"You must call {which} now. Do not answer in text.")


def _name_in(holder: Json) -> str | None:
    named = object_at(holder, "function") or object_at(holder, "custom") or holder
    return salvage(named.get("name"), str)


def _tools_named(fields: Fields, name: str) -> list[Json]:
    return [tool for tool in objects_in(read(fields, "tools")) if _name_in(tool) == name]


def _instructed(fields: Fields, words: str) -> Fields:
    """At the very end, so that the history before it stays cached."""
    name = "input" if "input" in fields else "messages"
    given = read(fields, name)
    if isinstance(given, str):
        return fields | {name: f"{given}\n\n{words}"}
    history = objects_in(given)
    last = history[-1] if history and history[-1].get("role") == "user" else {}
    if isinstance(content := last.get("content"), str):
        last["content"] = f"{content}\n\n{words}"
    elif isinstance(content, list):
        content.append({"type": "input_text" if name == "input" else "text", "text": words})
    else:
        history.append({"role": "user", "content": words})
    return fields | {name: history}
