"""Fit a Chat request to a stricter server. One that already fits is given back as it is."""

import hashlib
import re

from vouchgate.conversation.messages import Json
from vouchgate.wire.chat.raw_messages import as_parts, calls_of, each_message, joined, messages_of
from vouchgate.wire.documents import Fields, dump
from vouchgate.wire.mending import objects_in

# Google documents this value for a call that another model wrote.
_PLACEHOLDER = "skip_thought_signature_validator"
_NO_SIGNATURE = {"google": {"thought_signature": _PLACEHOLDER}}
_NO_DETAILS = {"type": "reasoning.encrypted", "data": _PLACEHOLDER, "format": "google-gemini-v1"}
_OPAQUE = re.compile(rb'"(?:reasoning_details|extra_content|thinking)"')
_MESSAGE_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id", "function_call", "prefix")
_CALL_KEYS = ("id", "type", "function", "custom")
_REASONING = ("reasoning_content", "reasoning", "reasoning_details")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_FILLER = "OK."  # templates that want a message in some place also refuse an empty one
_GO_ON = "(Go on from where your last message ends.)"


def completion_limit(fields: Fields) -> Fields:
    return _renamed(fields, "max_tokens", "max_completion_tokens")


def plain_limit(fields: Fields) -> Fields:
    return _renamed(fields, "max_completion_tokens", "max_tokens")


def no_stop(fields: Fields) -> Fields:
    return _without(fields, ("stop",)) if "stop" in fields else fields


def thought_signatures(fields: Fields) -> Fields:
    def signed(message: Json) -> Json:
        calls = calls_of(message)
        if not calls or calls[0].get("extra_content"):
            return message
        return message | {"tool_calls": [calls[0] | {"extra_content": _NO_SIGNATURE}, *calls[1:]]}

    return each_message(fields, signed)


def signatures_in_details(fields: Fields) -> Fields:
    """Google's placeholder, in the place where OpenRouter carries a signature."""

    def signed(message: Json) -> Json:
        calls, details = calls_of(message), objects_in(message.get("reasoning_details"))
        if not calls or any(detail.get("type") == _NO_DETAILS["type"] for detail in details):
            return message
        placeholder = _NO_DETAILS | {"id": calls[0].get("id"), "index": 0}
        return message | {"reasoning_details": [*details, placeholder]}

    return each_message(fields, signed)


def has_opaque_data(message: Json) -> bool:
    """For a message that is decoded already, which is quicker than searching its bytes."""
    if "reasoning_details" in message or "extra_content" in message:
        return True
    calls, parts = message.get("tool_calls"), message.get("content")
    if calls and any("extra_content" in call for call in calls):
        return True
    return type(parts) is list and any(part.get("type") == "thinking" for part in parts)


def no_opaque_data(fields: Fields) -> Fields:
    """Drop the signatures and the forms of reasoning that only their own provider can read."""

    def bare(message: Json) -> Json:
        message = _without(message, ("reasoning_details", "extra_content"))
        if isinstance(parts := message.get("content"), list):  # Mistral's reasoning is a part
            said = [part for part in objects_in(parts) if part.get("type") != "thinking"]
            message["content"] = parts if said == parts else said or ""
        calls = [_without(call, ("extra_content",)) for call in calls_of(message)]
        return message | {"tool_calls": calls} if calls else message

    return each_message(fields, bare) if _OPAQUE.search(dump(fields.get("messages"))) else fields


def known_keys(fields: Fields) -> Fields:
    """Drop what clients and other servers add to messages. Reasoning has its own adaptation."""

    def plain(message: Json) -> Json:
        message = {key: message[key] for key in message if key in _MESSAGE_KEYS + _REASONING}
        calls = [
            {key: call[key] for key in call if key in _CALL_KEYS} for call in calls_of(message)
        ]
        return message | {"tool_calls": calls} if calls else message

    return each_message(fields, plain)


def no_developer_role(fields: Fields) -> Fields:
    return each_message(fields, lambda m: m | {"role": "system"} if _is(m, "developer") else m)


def no_prefill(fields: Fields) -> Fields:
    messages = messages_of(fields)
    if not messages or not _is(messages[-1], "assistant") or calls_of(messages[-1]):
        return fields
    if not messages[-1].get("content"):
        return fields | {"messages": messages[:-1]}
    return fields | {"messages": [*messages, {"role": "user", "content": _GO_ON}]}


def reasoning_on_calls(fields: Fields) -> Fields:
    def with_reasoning(message: Json) -> Json:
        lacks_it = calls_of(message) and not isinstance(message.get("reasoning_content"), str)
        return message | {"reasoning_content": ""} if lacks_it else message

    return each_message(fields, with_reasoning)


def reasoning_on_replies(fields: Fields) -> Fields:
    """Some of DeepSeek's models want it on every reply, and take an empty one for none."""

    def with_reasoning(message: Json) -> Json:
        lacks_it = _is(message, "assistant") and not message.get("reasoning_content")
        return message | {"reasoning_content": " "} if lacks_it else message

    return each_message(fields, with_reasoning)


def no_empty_replies(fields: Fields) -> Fields:
    def filled(message: Json) -> Json:
        is_empty = _is(message, "assistant") and not (message.get("content") or calls_of(message))
        return message | {"content": _FILLER} if is_empty else message

    return each_message(fields, filled)


def no_reasoning(fields: Fields) -> Fields:
    return each_message(fields, lambda message: _without(message, _REASONING))


def short_call_ids(fields: Fields) -> Fields:
    def short(given: object) -> str:
        text = str(given)
        return text if _SHORT_ID.fullmatch(text) else hashlib.sha256(text.encode()).hexdigest()[:9]

    def shortened(message: Json) -> Json:
        if calls := calls_of(message):
            return message | {
                "tool_calls": [call | {"id": short(call.get("id"))} for call in calls]
            }
        if "tool_call_id" in message:
            return message | {"tool_call_id": short(message["tool_call_id"])}
        return message

    return each_message(fields, shortened)


def cache_markers(fields: Fields) -> Fields:
    """Mark the system message and the last text, if the request is likely to be continued."""
    messages = messages_of(fields)
    goes_on = "tools" in fields or any(message.get("role") == "assistant" for message in messages)
    if not goes_on or b'"cache_control":' in dump(fields):  # the client's own may be all four
        return fields
    with_text = [message for message in messages if message.get("content")]
    leading = [message for message in with_text[:1] if message.get("role") == "system"]
    for message in (*leading, *with_text[-1:]):
        message["content"] = parts = as_parts(message["content"])
        texts = [part for part in parts if isinstance(part, dict) and part.get("text")]
        for part in texts[-1:]:
            part["cache_control"] = {"type": "ephemeral"}
    return fields | {"messages": messages}


def alternating_roles(fields: Fields) -> Fields:
    """One system message, then the user and the assistant in turn, and no user after a tool."""
    given = messages_of(fields)
    ordered: list[Json] = []
    for message in given:
        role, last = message.get("role"), ordered[-1].get("role") if ordered else None
        if role in ("system", "developer"):
            role = "system" if last in (None, "system") else "user"
        if role == "user" and last == "tool":
            ordered.append({"role": "assistant", "content": _FILLER})
        elif role == "assistant" and last in (None, "system"):
            ordered.append({"role": "user", "content": _FILLER})
        if role == last and role != "tool" and not calls_of(ordered[-1]):
            content = joined(ordered.pop().get("content"), message.get("content"))
            message = message | {"content": content}
        ordered.append(message | {"role": role})
    return fields if ordered == given else fields | {"messages": ordered}


def _renamed(fields: Fields, old: str, new: str) -> Fields:
    return {new: fields[old], **_without(fields, (old,))} if old in fields else fields


def _without(holder: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in holder.items() if key not in keys}


def _is(message: Json, role: str) -> bool:
    return message.get("role") == role
