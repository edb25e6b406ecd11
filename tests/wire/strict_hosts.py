"""Each profile's provider, as a rule that gives its refusal of a Chat body, or None."""

import json
import re

from tests.support.script import Say, error

NO_SIGNATURE = "Function call is missing a thought_signature in functionCall parts."


def steps(body):
    return [message for message in body["messages"] if message.get("tool_calls")]


def google_error(words):
    return Say(status=400, body=json.dumps([{"error": {"code": 400, "message": words}}]).encode())


def gemma(body):
    """https://github.com/huggingface/text-generation-inference/issues/3198

    Only the user's messages and the assistant's without calls are counted.
    """
    roles = [m["role"] for m in body["messages"] if m["role"] != "tool" and not m.get("tool_calls")]
    roles = roles[1:] if roles[0] == "system" else roles
    if roles != (["user", "assistant"] * len(roles))[: len(roles)]:
        return error(500, "Conversation roles must alternate user/assistant/user/assistant/...")
    return None


def no_system_role(body):
    """https://github.com/ggml-org/llama.cpp/blob/master/models/templates/google-gemma-2-2b-it.jinja"""
    is_first = body["messages"][0]["role"] == "system"
    return error(500, "System role not supported") if is_first else None


def mistral(body):
    """https://github.com/aliou/pi-neuralwatt/issues/12"""
    roles = " ".join(message["role"] for message in body["messages"])
    if "tool user" in roles:
        return error(400, "Unexpected role 'user' after role 'tool'")
    for call in (call for step in steps(body) for call in step["tool_calls"]):
        if not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]):
            return error(404, "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9.")
    if any("reasoning_content" in message for message in body["messages"]):
        return forbidden(["messages", 1, "assistant", "reasoning_content"])
    return gemma(body)


def forbidden(*places):
    """https://github.com/editor-code-assistant/eca/issues/231"""
    said = {"msg": "Extra inputs are not permitted", "input": "My effort, at any temperature."}
    detail = [{"type": "extra_forbidden", "loc": ["body", *place], **said} for place in places]
    return Say(status=422, body={"object": "error", "message": {"detail": detail}})


def gemini(body):
    """https://github.com/8monkey-ai/hebo-gateway/issues/226
    https://github.com/Routstr/routstr-core/issues/505
    """
    for name in body.keys() & {"store", "metadata", "prompt_cache_key"}:
        return google_error(f'Invalid JSON payload received. Unknown name "{name}".')
    signed = all(step["tool_calls"][0].get("extra_content") for step in steps(body))
    return None if signed else google_error(NO_SIGNATURE)


def deepseek(body):
    """https://github.com/skye-harris/hass_local_openai_llm/pull/60
    https://github.com/deepseek-ai/DeepSeek-V3/issues/1376
    """
    if body.get("tool_choice", "auto") not in ("auto", "none"):
        return error(400, "Thinking mode does not support this tool_choice")
    if all(isinstance(step.get("reasoning_content"), str) for step in steps(body)):
        return None
    words = "The `reasoning_content` in the thinking mode must be passed back to the API."
    return error(400, words)


def groq(body):
    """https://github.com/janhq/jan/issues/8136"""
    if any("reasoning_content" in message for message in body["messages"]):
        return error(400, "'messages.1' : property 'reasoning_content' is unsupported")
    return None


def openai_reasoning(body):
    """https://github.com/anomalyco/opencode/issues/37964"""
    for name in body.keys() & {"max_tokens", "stop", "temperature"}:
        words = f"Unsupported parameter: '{name}' is not supported with this model."
        words += " Use 'max_completion_tokens' instead." * (name == "max_tokens")
        return error(400, words, param=name, code="unsupported_parameter")
    return None


def openrouter_claude(body):
    """https://github.com/pydantic/pydantic-ai/issues/4392

    Stricter than the host, which takes a conversation with no markers and caches none of it.
    """
    parts = [p for m in body["messages"] if isinstance(m["content"], list) for p in m["content"]]
    marked = sum("cache_control" in part for part in parts)
    return None if 1 <= marked <= 4 else error(400, f"Found {marked} cache markers.")


def openrouter_gemini(body):
    """https://github.com/microsoft/agent-framework/issues/2947
    https://github.com/RooCodeInc/Roo-Code/pull/10640
    """
    for step in steps(body):
        signed = [detail.get("id") for detail in step.get("reasoning_details", ())]
        if signed != [step["tool_calls"][0]["id"]]:
            raw = "Gemini models require OpenRouter reasoning details to be preserved in each "
            raw += f"request. Upstream error: {NO_SIGNATURE}"
            return error(400, "Provider returned error", metadata={"raw": raw})
    return None


RULES = {
    rule.__name__: rule
    for rule in (
        *(gemma, no_system_role, mistral, gemini, deepseek, groq),
        *(openai_reasoning, openrouter_claude, openrouter_gemini),
    )
}
