"""The list prices that ship with genai-prices. Nothing here uses the network."""

import re
import time
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from vouchgate.config.prices import FREE, Price, TieredPrice

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice, Provider

_PERIOD_SECONDS = 1800  # prices change by the date, and off-peak hours on the half hour
_LONGEST_NAME = 256

_providers: "list[Provider]" = []


def is_loaded() -> bool:
    return bool(_providers)


def load() -> None:
    """It takes 0.3 s and 15 MB, so nothing loads it until a price is wanted."""
    from genai_prices.data_snapshot import get_snapshot

    _providers[:] = get_snapshot().providers


def listed_price(model: str, url: str = "") -> Price | None:
    """The price at the provider that `url` belongs to, or else at the model's maker."""
    if len(model) > _LONGEST_NAME:
        return None
    return _look_up(model.lower(), url, int(time.time() // _PERIOD_SECONDS))


@lru_cache(1024)  # clients choose the names, and the library's own cache has no bound
def _look_up(model: str, url: str, period: int) -> Price | None:
    if not is_loaded():
        load()
    provider = next((one for one in _providers if re.match(one.api_pattern, url)), None)
    if not provider and ":" not in model:  # a tag, as in `deepseek-r1:8b`, marks one's own copy
        makers = (one for one in _providers if one.model_match and one.model_match.is_match(model))
        provider = next(makers, None)
    if not (found := provider and provider.find_model(model, all_providers=_providers)):
        return None
    price = _converted(found.get_prices(datetime.fromtimestamp(period * _PERIOD_SECONDS, UTC)))
    return price or (FREE if model.endswith(":free") else None)


def _converted(listed: "ModelPrice") -> Price | None:
    """To plain floats, as the library's own sums are too slow for every call."""
    rates: dict[str, Any] = {
        name: rate
        for name in Price.__struct_fields__
        if (rate := getattr(listed, f"{name}_mtok", None)) is not None
    }
    if "input" not in rates:
        return None

    def above(tokens: int) -> dict[str, float]:
        return {"output": 0.0} | {name: _rate_above(tokens, one) for name, one in rates.items()}

    starts = {tier.start for one in rates.values() for tier in getattr(one, "tiers", ())}
    tiers = tuple((start, Price(**above(start))) for start in sorted(starts, reverse=True))
    return TieredPrice(**above(-1), tiers=tiers)


def _rate_above(tokens: int, rate: Any) -> float:
    passed = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= tokens]
    return float(passed[-1] if passed else getattr(rate, "base", rate))
