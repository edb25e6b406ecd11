"""What each provider and model family needs of a Chat request, and how it says so."""

import re
from collections.abc import Callable, Set
from typing import NamedTuple

from vouchgate.errors import BackendError, Fault
from vouchgate.wire.chat import adaptations, template_rules
from vouchgate.wire.documents import Fields
from vouchgate.wire.faults import words_of

Adaptation = Callable[[Fields], Fields]

# In the order that they are applied, each with the unquoted words of the refusal that calls for it.
_REFUSALS: dict[Adaptation, re.Pattern[str]] = {
    adaptation: re.compile(words, re.IGNORECASE)
    for adaptation, words in {
        adaptations.completion_limit: r"use max_completion_tokens|max_tokens is (?:not supp|unsupp)"
        r"|(?:unsupported|unknown) parameter: max_tokens"
        r"|max_tokens and max_completion_tokens|max_completion_tokens and max_tokens",
        adaptations.plain_limit: r"(?:body, ?|(?:name|parameter|field|argument|supplied):? )"
        r"max_completion_tokens|max_completion_tokens(?: is (?:not supp|unsupp)|: extra inputs)",
        adaptations.no_stop: r"(?:(?:unsupported|unknown) param\w*:?|not support(?: parameter)?)"
        r" stop\b|\bstop(?: parameter)? is (?:not supported|unsupported)"
        r"|(?:argument supplied|supported on this model): stop\b",
        adaptations.no_opaque_data: r"(?:invalid|corrupted) (?:thought )?signature"
        r"|signature is not valid|bound to a different conversation|encrypted content",
        adaptations.known_keys: r"messages\.\d+.{0,120}is unsupported"
        r"|extra_forbidden.{0,30}body, ?messages|messages[.\[]\d+\S*:? extra inputs"
        r"|not permitted, field: messages",
        adaptations.no_reasoning: r"reasoning_(?:content|details) is (?:unsupported|not supp)"
        r"|messages.{0,120}reasoning(?:_content|_details)?(?:\]| is unsupp|:? extra inputs)"
        r"|(?:unknown|unrecognized|unexpected) (?:field|param\w*):? \S{0,30}reasoning_(?:cont|det)"
        r"|reasoning_content was unexpected|remove the reasoning_content"
        r"|cannot pass both content and thinking|not permitted, field: messages\S+reasoning",
        adaptations.no_developer_role: r"(?:variant|role|value):? developer|developer is not"
        r"|tag developer|unexpected message role",
        adaptations.no_prefill: r"prefill is incompatible|not support assistant message prefill"
        r"|expected last role user",
        adaptations.no_empty_replies: r"must have either content or tool_calls"
        r"|role assistant must not be empty",
        adaptations.alternating_roles: r"(?:roles|message\S{0,3}) (?:must|should) (?:be )?alternat"
        r"|unexpected role .{1,12} after role"
        r"|system message must be at the beginning|not support successive user",
        template_rules.no_system_role: r"system (?:role|messages?) (?:is |are )?not supported"
        r"|role does not support system|developer instruction is not enabled"
        r"|only user and assistant roles are supported",
        template_rules.single_calls: r"only supports single tool-calls",
        template_rules.object_arguments: r"invalid tool call arguments"
        r"|: line \d+ column \d+ \(char \d+\)",  # vLLM passes on the words of Python's parser
        adaptations.short_call_ids: r"with a length of 9|call ids should be alphanumeric",
        adaptations.thought_signatures: r"\A(?![\s\S]*OpenRouter reasoning details)[\s\S]*"
        r"missing a thought_signature",
        adaptations.signatures_in_details: r"OpenRouter reasoning details",
        adaptations.reasoning_on_calls: r"reasoning_content.{0,40}(?:passed back|is missing)"
        r"|missing reasoning_content",
        adaptations.reasoning_on_replies: r"reasoning_content.{0,40}passed back",
    }.items()
}
_IN_ORDER = (*_REFUSALS, adaptations.cache_markers)
# These refusals are about one history, and say nothing of the next.
NOT_REMEMBERED = frozenset({adaptations.no_opaque_data, adaptations.no_prefill})
# A model that needs one of these wants its own reasoning back.
WANTING_REASONING = frozenset(
    {
        adaptations.thought_signatures,
        adaptations.signatures_in_details,
        adaptations.reasoning_on_calls,
        adaptations.cache_markers,
    }
)


class Profile(NamedTuple):
    needs: tuple[Adaptation, ...]
    matches: str  # a pattern for "HOST MODEL"


PROFILES: dict[str, Profile] = {
    "deepseek": Profile(
        (adaptations.reasoning_on_calls, adaptations.no_opaque_data),
        r"^api\.deepseek\.com | deepseek-(?:v[4-9]|reasoner)",
    ),
    "gemini": Profile(
        (adaptations.thought_signatures,), r"^generativelanguage\.googleapis\.com | gemini-[3-9]"
    ),
    "gemma": Profile((adaptations.alternating_roles,), r" .*gemma"),
    "groq": Profile((adaptations.no_reasoning, adaptations.no_opaque_data), r"^api\.groq\.com "),
    "mistral": Profile(
        (
            adaptations.alternating_roles,
            adaptations.short_call_ids,
            adaptations.no_reasoning,
            adaptations.no_opaque_data,
        ),
        r"^api\.mistral\.ai | .*(?:mis|minis|devs|magis|codes|mix|pix)tral",
    ),
    # Mistral Nemo's template drops the system message, unsaid, when a tool's result comes last.
    "no_system_role": Profile((template_rules.no_system_role,), r" .*(?:gemma-?2\b|mistral-nemo)"),
    "openai_reasoning": Profile(
        (adaptations.completion_limit, adaptations.no_stop, adaptations.no_opaque_data),
        r"^(?:api\.openai\.com|\S+\.openai\.azure\.com) (?:o[3-9]|gpt-[5-9])",
    ),
    "openrouter_claude": Profile((adaptations.cache_markers,), r"^openrouter\.ai .*claude"),
    "openrouter_gemini": Profile(
        (adaptations.signatures_in_details,), r"^openrouter\.ai .*gemini-[3-9]"
    ),
}


def needs_of(host: str, model: str, by_hand: str | None) -> set[Adaptation]:
    """Both a host's and a family's apply, as to Gemma on Groq."""
    subject = f"{host} {model}".lower()
    return {
        need
        for name, profile in PROFILES.items()
        if (name == by_hand if by_hand else re.search(profile.matches, subject))
        for need in profile.needs
    }


def called_for_by(error: BackendError) -> set[Adaptation]:
    """Whatever its status: a template's refusal may be a 400, a 404 or a 500."""
    if error.fault is Fault.OVERFLOW:
        return set()
    said = words_of(error)
    return {adaptation for adaptation, words in _REFUSALS.items() if words.search(said)}


def adapted(fields: Fields, needs: Set[Adaptation]) -> Fields:
    for adaptation in _IN_ORDER:
        if adaptation in needs:
            fields = adaptation(fields)
    return fields
