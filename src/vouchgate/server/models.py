"""The routes, listed so that OpenAI's clients, Anthropic's and Codex can each read them."""

from collections.abc import Iterable

from vouchgate.config import Route
from vouchgate.conversation.messages import Json
from vouchgate.wire.documents import without_none


def model_list(routes: Iterable[Route]) -> Json:
    cards = [model_card(route) for route in routes]
    page = {"has_more": False, "first_id": cards[0]["id"], "last_id": cards[-1]["id"]}
    # Codex reads `models`, and keeps its own catalogue when that is empty.
    return {"object": "list", "data": cards, **page, "models": []}


def model_card(route: Route) -> Json:
    openai = {"object": "model", "created": 0, "owned_by": "vouchgate"}
    anthropic = {"type": "model", "display_name": route.id, "created_at": "1970-01-01T00:00:00Z"}
    anthropic["lifecycle"] = "active"
    advertised = {
        "context_window": route.context_window,
        "max_input_tokens": route.context_window,
        "tool_calling": route.tool_calling,
        "reasoning": route.reasoning,
        "vision": route.vision,
    }
    return {"id": route.id} | openai | anthropic | without_none(advertised)
