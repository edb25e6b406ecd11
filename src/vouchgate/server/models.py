"""The routes, listed so that OpenAI's clients, Anthropic's and Codex can each read them."""

from collections.abc import Sequence

from vouchgate.config import Route
from vouchgate.conversation.messages import Json
from vouchgate.gate.routes import offers_tiers
from vouchgate.policy.reasons import Tier
from vouchgate.wire.documents import without_none


def model_list(routes: Sequence[Route]) -> Json:
    cards = [model_card(route) for route in routes]
    cards += [model_card(route, tier) for route in routes if offers_tiers(route) for tier in Tier]
    ids = [card["id"] for card in cards] or [None]
    page = {"has_more": False, "first_id": ids[0], "last_id": ids[-1]}
    # Codex reads `models`, and keeps its own catalogue when that is empty.
    return {"object": "list", "data": cards, **page, "models": []}


def model_card(route: Route, tier: Tier | None = None) -> Json:
    name = f"{route.id}:{tier}" if tier else route.id
    openai = {"object": "model", "created": 0, "owned_by": "vouchgate"}
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    anthropic["lifecycle"] = "active"
    advertised = {
        "context_window": route.context_window,
        "max_input_tokens": route.context_window,
        "tool_calling": route.tool_calling,
        "reasoning": route.reasoning,
        "vision": route.vision,
    }
    return {"id": name} | openai | anthropic | without_none(advertised)
